// Package eraser carries out signed erasures, and brings back those that a restored database has
// forgotten. It deletes nothing on the word of a record that the key file does not vouch for.
package eraser

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/intake/rejects"
	"exhibit/internal/ledger"
	"exhibit/internal/ledger/anchor"
	"exhibit/internal/retry"
	"exhibit/internal/store/cold"
	"exhibit/internal/store/postgres"
)

// Config is what an Eraser needs.
type Config struct {
	Erasures  *postgres.Erasures
	Ledgers   *postgres.Ledgers
	Addresses *postgres.Addresses
	Events    cold.Store
	Archive   audit.Archive
	Rejects   rejects.Store
	// Sweep removes the objects of these exports that will never be served.
	Sweep   func(ctx context.Context, exportIDs []string) error
	KeyFile func() (ledger.KeyFile, error)
	// Lease is how long a silent process keeps an erasure, and Stall how long that may make no progress.
	Lease, Stall time.Duration
	// RecallOnly has Run leave the deleting to other processes.
	RecallOnly bool
	// Explain returns what a caller may be told of an error, or nil.
	Explain func(error) *audit.Error
	Log     *slog.Logger
}

// Eraser is safe for concurrent use, also by several processes.
type Eraser struct {
	Config
	wake chan struct{}
}

// New returns an eraser.
func New(c Config) *Eraser { return &Eraser{Config: c, wake: make(chan struct{}, 1)} }

const (
	poll = time.Second
	// recallEvery is for a database that is replaced under a running process, as in a failover.
	recallEvery = 5 * time.Minute
	sealWait    = 20 * time.Second
)

// Wake has Run look for work now.
func (e *Eraser) Wake() {
	select {
	case e.wake <- struct{}{}:
	default:
	}
}

// Run works until ctx ends. recalled says whether Recall has just succeeded.
func (e *Eraser) Run(ctx context.Context, recalled bool) error {
	for last := time.Now(); ; {
		if since := time.Since(last); since > recallEvery || !recalled && since > 5*poll {
			last, recalled = time.Now(), e.Recall(ctx) == nil
		}
		if !e.RecallOnly {
			if err := e.step(ctx); err != nil && ctx.Err() == nil {
				e.Log.Error("looking for erasures failed", "error", err)
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-e.wake:
		case <-time.After(poll):
		}
	}
}

// step gives each erasure that is due a turn. One that fails keeps its error, and is tried again later.
func (e *Eraser) step(ctx context.Context) error {
	for failing := 0; ctx.Err() == nil; {
		// One at a time, since only the turn that is being taken renews its lease.
		turns, err := e.Erasures.Claim(ctx, e.Lease, 1-failing, failing)
		if err != nil || len(turns) == 0 && failing == 1 {
			return err
		}
		if len(turns) == 0 {
			failing = 1
		} else if err := e.take(ctx, turns[0]); err != nil {
			return err
		}
	}
	return nil
}

func (e *Eraser) take(ctx context.Context, t postgres.Turn) error {
	return e.Erasures.Take(ctx, t, postgres.Taking{
		Work:  func(ctx context.Context, alive func()) (time.Duration, error) { return 0, e.carryOut(ctx, t, alive) },
		Lease: e.Lease, Stall: e.Stall, Stalled: fmt.Errorf("it made no progress for %s", e.Stall),
		Pause: retry.Backoff{First: 200 * time.Millisecond, Max: 10 * time.Second},
		Explain: func(failure error) string {
			if refusal := e.Explain(failure); refusal != nil {
				return refusal.Message
			}
			return "the server failed; its log has the cause"
		},
		Warn: func(failure error) {
			e.Log.Warn("an erasure is not complete, and will go on", "erasure", t.ID, "tenant", t.Tenant, "error", failure)
		},
	})
}

// carryOut may stop anywhere. Nothing is deleted until the archive has the erasure and the trail's entry is sealed.
func (e *Eraser) carryOut(ctx context.Context, t postgres.Turn, alive func()) error {
	work, err := e.Erasures.Work(ctx, t.Tenant, t.ID)
	if err != nil {
		return err
	}
	keys, err := e.KeyFile()
	if err != nil {
		return err
	}
	if err := Check(work.Erasure, keys); err != nil {
		return err
	}
	if err := e.keep(ctx, work.Erasure); err != nil {
		return err
	}
	if !work.Again {
		if err := e.sealTrail(ctx); err != nil {
			return err
		}
	}
	if err := errors.Join(e.Sweep(ctx, work.Packages), e.deleteRejects(ctx, work.Rejects, alive)); err != nil {
		return err
	}
	l, err := e.Ledgers.Get(ctx, t.Tenant)
	if err != nil {
		return err
	}
	if err := anchor.CheckState(t.Tenant, l.State, keys); err != nil {
		return audit.LedgerHalted("the ledger is damaged: " + err.Error())
	}
	l.Head.Tenant = t.Tenant // a restored tenant may have no head yet
	// A day that cannot be finished does not keep the others waiting, but in an outage every day would fail.
	var failures []error
	for i := 0; i < len(work.Days) && len(failures) < 3; i++ {
		if _, done := slices.BinarySearch(work.Done, work.Days[i].Day); done {
			continue
		}
		if err := e.eraseDay(ctx, t, l.State, keys, work.Days[i], alive); err != nil {
			failures = append(failures, err)
		}
		alive()
	}
	if len(failures) > 0 {
		return errors.Join(failures...)
	}
	return e.Erasures.Complete(ctx, t, work.Erasure)
}

func (e *Eraser) sealTrail(ctx context.Context) error {
	asked, err := e.Ledgers.AskForSeal(ctx, audit.TrailTenant)
	if err != nil {
		return err
	}
	trail, err := e.Ledgers.AwaitSeal(ctx, audit.TrailTenant, asked, sealWait)
	if err == nil && trail.Halted != "" {
		return audit.LedgerHalted(trail.Halted)
	}
	return err
}

func (e *Eraser) eraseDay(ctx context.Context, t postgres.Turn, state ledger.State, keys ledger.KeyFile, day ledger.ErasedDay, alive func()) error {
	// Listed first, so that an address which arrives meanwhile is left alone.
	unused, err := e.Addresses.OfDay(ctx, t.Tenant, day.Day)
	if err != nil {
		return err
	}
	if err := e.Events.Erase(ctx, state, keys, day, alive); err != nil {
		return err
	}
	if len(unused) > 0 {
		used := map[string]bool{}
		err := e.Events.Group(ctx, audit.Query{Tenant: t.Tenant, Range: day.Day.Range()}, []string{audit.ColumnIP, audit.ColumnUserAgent},
			func(e *audit.Event, _ int64) error {
				used[e.IPFingerprint], used[e.UserAgentFingerprint] = true, true
				return nil
			})
		if err == nil {
			err = e.Addresses.Forget(ctx, t.Tenant, day.Day, slices.DeleteFunc(unused, func(fingerprint string) bool { return used[fingerprint] }))
		}
		if err != nil {
			return err
		}
	}
	return e.Erasures.FinishDay(ctx, t, day.Day)
}

func (e *Eraser) deleteRejects(ctx context.Context, ids []string, alive func()) (err error) {
	for i := 0; err == nil && i < len(ids); i++ {
		err = e.Rejects.Drop(ctx, audit.Reject{ID: ids[i]})
		alive()
	}
	return err
}
