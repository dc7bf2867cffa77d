package service

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
	"exhibit/internal/ledger/anchor"
	"exhibit/internal/ledger/check"
)

// maxChecks bounds the checks that run at once. Each holds database connections
// throughout, and the sealer and the workers must not run out of them.
const maxChecks = 4

// CheckLedger goes over a tenant's stored events in a range, whose bounds may
// be missing, and names what differs from the ledger and from its anchors.
func (s *Service) CheckLedger(ctx context.Context, by audit.Caller, tenant, from, to, tz string) (check.Report, error) {
	if _, err := s.authorizedTenant(ctx, by, tenant, audit.Admin); err != nil {
		return check.Report{}, err
	}
	r, err := audit.ParseRange(from, to, tz)
	if err != nil {
		return check.Report{}, err
	}
	defer s.checks.Add(-1)
	if s.checks.Add(1) > maxChecks {
		busy := audit.Errorf(audit.Throttled, "quota_exceeded", "the server runs %d ledger checks at a time", maxChecks)
		busy.RetryAfter = 10 * time.Second
		return check.Report{}, busy.WithHint("try again when one has ended")
	}
	for {
		erased, err := s.DB.Ledgers.ErasedIn(ctx, tenant, r)
		if err != nil {
			return check.Report{}, err
		}
		report, state, err := s.checkOnce(ctx, tenant, r, !erased.UnderWay)
		if err != nil {
			return report, err
		}
		// Rows that retention purged during the check look removed, and those of an erasure that began during it look stored again.
		if !report.OK {
			after, err := s.DB.Ledgers.Get(ctx, tenant)
			if err != nil {
				return report, err
			}
			now, err := s.DB.Ledgers.ErasedIn(ctx, tenant, r)
			if err != nil {
				return report, err
			}
			if countTombstones(after.State) > countTombstones(state) || now.Events > erased.Events {
				continue
			}
		}
		entry := audit.Entry{By: by, Action: "ledger.check", Target: tenant, Tenant: tenant,
			Reason: fmt.Sprintf("%d rows against head %d", report.Rows, report.Sequence)}
		if !report.OK {
			entry.Failure = &audit.Error{Code: audit.CodeLedgerMismatch, Message: report.Findings[0].Message}
			err = s.DB.Ledgers.NoteMismatch(ctx, tenant, r, "a ledger check found: "+report.Findings[0].Message)
		} else {
			err = s.DB.Ledgers.NoteClean(ctx, tenant, r)
		}
		if err != nil {
			s.Log.Warn("the status does not show a ledger check's result", "tenant", tenant, "error", err)
		}
		s.tryRecord(ctx, entry)
		return report, nil
	}
}

func countTombstones(state ledger.State) (n int) {
	for _, d := range state.Days {
		if d.PurgedAt != 0 {
			n++
		}
	}
	return n
}

func (s *Service) checkOnce(ctx context.Context, tenant string, r audit.Range, erasuresDone bool) (check.Report, ledger.State, error) {
	l, err := s.readLedger(ctx, tenant)
	if err != nil {
		return check.Report{}, l.State, err
	}
	events, err := s.Events.Snapshot(ctx, tenant)
	if err != nil {
		return check.Report{}, l.State, err
	}
	defer events.Close()

	if err := anchor.CheckState(tenant, l.State, l.keys); err != nil {
		report := check.Report{Tenant: tenant}
		report.Add(check.Finding{Kind: check.LedgerDamaged, Message: "the ledger is damaged, so no row can be checked: " + err.Error()})
		return report, l.State, nil
	}
	state := l.State
	if state.Head.Sequence == 0 {
		if state, err = stateWithoutHead(tenant); err != nil {
			return check.Report{}, l.State, err
		}
	}
	report, err := check.Run(ctx, check.Spec{
		State: state, Ledger: s.Sealed, Events: events, Range: r, Keys: l.keys, ErasuresDone: erasuresDone,
		LeavesAfterHead: func(ctx context.Context, day audit.Day) ([]ledger.Leaf, error) { return s.leavesAfter(ctx, state, day) },
	})
	if err != nil {
		return report, l.State, err
	}
	if err := anchor.CheckAgainstAnchor(tenant, l.Head, l.anchor, l.keys); err != nil {
		report.Add(check.Finding{Kind: check.LedgerDamaged, Message: err.Error()})
	}
	refused, err := s.Events.Refused(ctx, tenant, r, check.MaxFindings)
	for _, b := range refused {
		report.Add(check.Finding{Kind: check.LedgerDamaged, Day: &b.Day,
			Message: fmt.Sprintf("the sealer refused a batch of %s, received %s: %.80q", b.Day, b.ReceivedAt, b.Reason)})
	}
	return report, l.State, err
}

// leavesAfter returns the authentic leaves of a day that came after state. It
// reads the unsealed ones first, so that one which is sealed meanwhile is not missed.
func (s *Service) leavesAfter(ctx context.Context, state ledger.State, day audit.Day) (leaves []ledger.Leaf, err error) {
	tenant := state.Head.Tenant
	if leaves, err = s.Events.Unsealed(ctx, tenant, day); err != nil {
		return nil, err
	}
	now, err := s.DB.Ledgers.Get(ctx, tenant)
	if err != nil {
		return nil, err
	}
	keys, err := s.Keys.KeyFile()
	if err != nil {
		return nil, err
	}
	if err := anchor.CheckState(tenant, now.State, keys); err != nil {
		return nil, errors.Join(errors.New("the ledger changed during the check"), err)
	}
	since, err := s.sealedSince(ctx, tenant, recordOf(now.State, day), recordOf(state, day).Segments)
	return append(leaves, since...), err
}

// stateWithoutHead stands in for the ledger of a tenant that has no head yet. It
// claims nothing, so any key may sign it.
func stateWithoutHead(tenant string) (ledger.State, error) {
	head := ledger.Head{Tenant: tenant, Root: ledger.NewTree(0).Root()}
	head, err := head.Sign(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	return ledger.State{Head: head}, err
}

func recordOf(state ledger.State, day audit.Day) ledger.Day {
	if i := slices.IndexFunc(state.Days, func(d ledger.Day) bool { return d.Day == day }); i >= 0 {
		return state.Days[i]
	}
	return ledger.Day{Day: day}
}

// sealedSince returns the leaves of the day's segments from index on, as far as
// they are those that were signed.
func (s *Service) sealedSince(ctx context.Context, tenant string, day ledger.Day, index int64) (leaves []ledger.Leaf, err error) {
	if index >= day.Segments {
		return nil, nil
	}
	segments, err := s.Sealed.Segments(ctx, tenant, day.Day, day.Segments)
	if err != nil || ledger.RootOf(segments) != day.Root {
		return nil, err
	}
	for ; index < day.Segments; index++ {
		read, err := s.Sealed.Leaves(ctx, tenant, day.Day, []ledger.Span{{Segment: index, Count: segments[index].Count}})
		if err != nil {
			return nil, err
		}
		if ledger.RootOf(read[0]) == segments[index].Root {
			leaves = append(leaves, read[0]...)
		}
	}
	return leaves, nil
}
