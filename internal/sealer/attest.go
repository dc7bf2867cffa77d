package sealer

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
	"exhibit/internal/ledger/anchor"
	"exhibit/internal/ledger/check"
	"exhibit/internal/store/lease"
	"exhibit/internal/store/postgres"
)

// maxAttestations is how many exports one sealer attests at once: a long one does not hold up all the others.
const maxAttestations = 2

// attestUntilDone runs beside the rounds and shares no lock with them, so that it delays no seal.
func (s *Sealer) attestUntilDone(ctx context.Context) {
	wake := s.Attestations.Listen(ctx)
	var loops sync.WaitGroup
	defer loops.Wait()
	for range maxAttestations {
		loops.Go(func() {
			for ctx.Err() == nil {
				found, err := s.AttestNext(ctx)
				if err != nil && ctx.Err() == nil {
					s.Log.Error("attesting failed", "error", err)
				}
				if found && err == nil {
					continue
				}
				select {
				case <-ctx.Done():
				case <-wake:
				case <-time.After(time.Second):
				}
			}
		})
	}
}

// AttestNext answers the export that has waited longest for an attestation, and reports whether there was one.
// If the sealer dies, its lease runs out and another starts again.
func (s *Sealer) AttestNext(ctx context.Context) (found bool, err error) {
	l := audit.Lease{Token: rand.Text()}
	claiming, cancel := context.WithTimeout(ctx, s.RoundTime)
	defer cancel()
	x, seal, err := s.Attestations.Claim(claiming, l.Token, s.Lease)
	if x == nil || err != nil {
		return false, err
	}
	l.ExportID = x.ID
	a := &attesting{Sealer: s, export: *x, seal: seal}
	answer, failure := a.runUnder(ctx, l)

	ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	switch {
	case errors.Is(failure, audit.ErrLeaseLost):
		return true, nil
	case ctx.Err() != nil:
		_ = s.Attestations.Renew(ending, l, 0, audit.Progress{}) // hands it on at once; otherwise the lease runs out
		return true, nil
	case failure != nil:
		if answer = failedAnswer(failure); keyUnavailable(failure) {
			s.fail(failure)
		}
		s.Log.Warn("the export is not attested", "export", x.ID, "error", failure)
	}
	if err := s.Attestations.Answer(ending, l, answer); err != nil && !errors.Is(err, audit.ErrLeaseLost) {
		return true, fmt.Errorf("export %s: %w", x.ID, err)
	}
	s.examined.Add(float64(answer.Attestation.Examined))
	return true, nil
}

// failedAnswer keeps the cause of an outage, which may name hosts, from the requester.
func failedAnswer(err error) postgres.Answer {
	if refusal, ok := errors.AsType[*audit.Error](err); ok && (refusal.Kind == audit.Conflict || keyUnavailable(err)) {
		return postgres.Answer{Failure: refusal.Message, Code: refusal.Code, Hint: refusal.Hint}
	}
	return postgres.Answer{Failure: "the sealer could not attest the export; its log says why, and it needs access to the events"}
}

// attesting is one try at one attestation.
type attesting struct {
	*Sealer
	export      audit.Export
	seal        postgres.SealRequest
	done, total atomic.Int64
}

// runUnder stops the moment that the lease is lost, as it is when the export is cancelled, or progress has stalled.
func (a *attesting) runUnder(ctx context.Context, l audit.Lease) (postgres.Answer, error) {
	ctx, stop := lease.Keep(ctx, a.Lease, func(ctx context.Context) error {
		return a.Attestations.Renew(ctx, l, a.Lease, audit.Progress{Done: a.done.Load(), Total: a.total.Load()})
	})
	defer stop()
	ctx, alive, stopWatching := lease.Watch(ctx, a.Stall, fmt.Errorf("it made no progress for %s", a.Stall))
	defer stopWatching()
	answer, err := a.run(ctx, func(examined int64) { a.done.Store(examined); alive() })
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return answer, err
}

func (a *attesting) run(ctx context.Context, progress func(int64)) (answer postgres.Answer, err error) {
	if _, err := a.Keys.LedgerKey(); err != nil { // before the long part
		return answer, err
	}
	if answer.State, err = a.anchoredState(ctx); err != nil {
		return answer, err
	}
	for _, d := range ledger.DaysIn(answer.State.Days, a.export.Days()) {
		a.total.Add(d.Count)
	}
	keys, err := a.Keys.KeyFile()
	if err != nil {
		return answer, err
	}
	events, err := a.Events(ctx)
	if err != nil {
		return answer, err
	}
	// Opened after the head was read, the snapshot holds every event under it.
	snapshot, err := events.Snapshot(ctx, a.export.Tenant)
	if err != nil {
		return answer, err
	}
	defer snapshot.Close()
	unsigned, err := check.Attest(ctx, check.AttestSpec{Export: a.export, State: answer.State, Ledger: a.Sealed, Events: snapshot, Keys: keys, Progress: progress})
	if err != nil {
		return answer, err
	}
	key, err := a.Keys.LedgerKey()
	if err == nil {
		answer.Attestation, err = unsigned.Sign(key)
	}
	return answer, err
}

// anchoredState returns the current head with its days, if a round would build on them.
func (a *attesting) anchoredState(ctx context.Context) (ledger.State, error) {
	tenant := a.export.Tenant
	keys, err := a.Keys.KeyFile()
	if err != nil {
		return ledger.State{}, err
	}
	recent, err := a.anchors.Recent(ctx)
	if err != nil {
		return ledger.State{}, err
	}
	newest, err := a.newestAnchor(ctx, tenant, recent, true, keys)
	if err != nil {
		return ledger.State{}, err
	}
	l, err := a.Ledgers.AwaitSeal(ctx, tenant, a.seal, a.RoundTime)
	if err != nil {
		return ledger.State{}, err
	}
	if l.Halted != "" {
		return ledger.State{}, audit.LedgerHalted(l.Halted)
	}
	if err := cmp.Or(anchor.CheckState(tenant, l.State, keys), anchor.CheckAgainstAnchor(tenant, l.Head, newest, keys)); err != nil {
		return ledger.State{}, audit.LedgerHalted(err.Error())
	}
	return l.State, nil
}
