package sealer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
	"exhibit/internal/ledger/anchor"
	"exhibit/internal/store/postgres"
)

// maxRoundLeaves bounds a round's memory and time.
const maxRoundLeaves = 200_000

// haltError is a reason to sign nothing more for a tenant. Every round checks it again, so
// sealing resumes once the cause is gone.
type haltError struct{ error }

func damaged(err error) haltError {
	return haltError{fmt.Errorf("the ledger in the database is damaged: %w; restore the database from a backup", err)}
}

// thoroughEvery is the longest time between a tenant's thorough rounds, if it has any rounds.
const thoroughEvery = time.Hour

// round is one try at a tenant's next head. It costs what is new in it, unless it is thorough: then it
// also reads the hourly anchors, every day record, and all segments of the days that it extends. No
// signature depends on those, but damage to them should not wait for an export to show.
type round struct {
	*Sealer
	tenant   string
	keys     ledger.KeyFile
	thorough bool
	// follows says that the round comes straight after another of the tenant.
	follows bool
	// secrets is how many intake secrets it has checked batches with.
	secrets int

	stored postgres.Ledger
	tree   dayTree
	// held has the days whose batches wait for a cold file that cannot be read.
	held []audit.Day
}

// seal runs one round for a tenant, and reports whether no work is left.
func (s *Sealer) seal(ctx context.Context, tenant string, recent anchor.Recent, follows bool) (done bool, err error) {
	s.mu.Lock()
	r := &round{Sealer: s, tenant: tenant, follows: follows, thorough: time.Now().After(s.thoroughAt[tenant])}
	s.mu.Unlock()
	done, err = r.run(ctx, recent)
	if errors.Is(err, errHaltedBefore) {
		r.thorough = true
		done, err = r.run(ctx, recent)
	}
	reason, halted := errors.AsType[haltError](err)
	switch {
	case errors.Is(err, postgres.ErrOvertaken):
		return !r.awaited(), nil // the other head may be from before the request
	case halted:
		s.Log.Error("SEALING IS HALTED: nothing is signed or exported for this tenant", "tenant", tenant, "reason", reason.Error())
		if err = s.Sealing.SetHalted(ctx, tenant, r.stored, reason.Error()); err == nil {
			s.nextThorough(tenant, 0)
		}
		return true, err
	case err == nil && r.thorough:
		// At random, so that the tenants do not all have theirs in the same pass.
		s.nextThorough(tenant, thoroughEvery-rand.N(thoroughEvery/2))
	}
	return done, err
}

func (s *Sealer) nextThorough(tenant string, after time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.thoroughAt[tenant] = time.Now().Add(after)
}

// errHaltedBefore ends a round that is not thorough, since only a thorough one may end a halt.
var errHaltedBefore = errors.New("sealing is halted")

// errDayHeld has a round start again without the day that has just been added to held.
var errDayHeld = errors.New("a day waits for its cold file")

// awaited reports whether someone has asked for a head.
func (r *round) awaited() bool { return r.stored.Requested > r.stored.Answered }

func (r *round) run(ctx context.Context, recent anchor.Recent) (done bool, err error) {
	if r.keys, err = r.Keys.KeyFile(); err != nil {
		return false, err
	}
	newest, err := r.newestAnchor(ctx, r.tenant, recent, r.thorough, r.keys)
	if err != nil {
		return false, err
	}
	if err := r.readLedger(ctx); err != nil {
		return false, err
	}
	l := r.stored
	next, err := nextHead(r.tenant, l, newest, r.keys)
	if err != nil {
		return false, err
	}
	acknowledged := next.Rollbacks > l.Head.Rollbacks
	if !acknowledged && l.Sequence > 0 && (!l.Anchored || newest == nil || newest.Sequence < l.Sequence) {
		r.remember(new(l.Head), true) // a copy, so that the days are not kept with it
		if !l.Anchored {
			r.anchorNow.send()
		}
	}
	for {
		if done, err = r.extend(ctx, next, acknowledged); !errors.Is(err, errDayHeld) {
			return done, err
		}
	}
}

// readLedger reads the head with its last days, if those will do and are the ones that it was signed
// over. Whoever waits for a head reads all its days, so then the round checks them all.
func (r *round) readLedger(ctx context.Context) (err error) {
	if !r.thorough {
		if r.stored, err = r.Sealing.LastDays(ctx, r.tenant, lastDays); err != nil {
			return err
		}
		if r.stored.Halted != "" {
			return errHaltedBefore
		}
		var whole bool
		r.tree, whole = treeOf(r.stored)
		if whole && !r.awaited() && anchor.CheckHead(r.tenant, r.stored.Head, r.keys) == nil {
			return nil
		}
	}
	if r.stored, err = r.Sealing.LastDays(ctx, r.tenant, math.MaxInt32); err != nil {
		return err
	}
	if r.stored.Halted != "" && !r.thorough {
		return errHaltedBefore
	}
	return r.useAllDays(r.stored.State)
}

// readAllDays is for a round that turns out to change an earlier day.
func (r *round) readAllDays(ctx context.Context) error {
	all, err := r.Sealing.LastDays(ctx, r.tenant, math.MaxInt32)
	if err != nil {
		return err
	}
	if all.Sequence != r.stored.Sequence {
		return postgres.ErrOvertaken
	}
	return r.useAllDays(ledger.State{Head: r.stored.Head, Days: all.Days})
}

func (r *round) useAllDays(state ledger.State) error {
	if err := anchor.CheckState(r.tenant, state, r.keys); err != nil {
		return damaged(err)
	}
	r.tree = dayTree{days: state.Days}
	return nil
}

// nextHead returns the next head's sequence and link to the last, whose signature has been checked, or a
// haltError if the ledger is damaged or has been rolled back without consent.
func nextHead(tenant string, l postgres.Ledger, newest *ledger.Head, keys ledger.KeyFile) (ledger.Head, error) {
	if l.Head.Sequence != l.Sequence {
		return ledger.Head{}, damaged(fmt.Errorf("head %d is stored as number %d", l.Head.Sequence, l.Sequence))
	}
	next := ledger.Head{Tenant: tenant, Sequence: l.Sequence + 1}
	if l.Sequence > 0 {
		next.Previous, next.Rollbacks = l.Head.Hash(), l.Head.Rollbacks
	}
	if err := anchor.CheckAgainstAnchor(tenant, l.Head, newest, keys); err != nil {
		if !anchor.ValidConsent(l.Rollback, tenant, l.Head, *newest, keys) {
			return ledger.Head{}, haltError{fmt.Errorf("%w; if that was intended, run `exhibit ledger acknowledge --tenant %s`", err, tenant)}
		}
		next.Sequence, next.Rollbacks = max(l.Sequence, newest.Sequence)+1, max(l.Head.Rollbacks, newest.Rollbacks)+1
	}
	return next, nil
}

// extend signs next over the ledger and whatever is pending, unless nothing is new and nobody waits.
func (r *round) extend(ctx context.Context, next ledger.Head, acknowledged bool) (done bool, err error) {
	// First, so that no round reads its batches in vain while the key's service is down.
	key, err := r.Keys.LedgerKey()
	if err != nil {
		return false, err
	}
	l := r.stored
	// In this order: a batch that committed before a request that l shows, or
	// before its day was closed, is among those that are read last.
	closed, err := r.Sealing.ClosedDays(ctx, r.tenant)
	if err != nil {
		return false, err
	}
	batches, all, err := r.Sealing.PendingBatches(ctx, r.tenant, maxRoundLeaves, r.held...)
	if err != nil {
		return false, err
	}
	answers := l.Requested
	if r.held != nil {
		closed = slices.DeleteFunc(closed, func(day audit.Day) bool { return slices.Contains(r.held, day) })
		if waits, err := r.Sealing.ExportWaitsFor(ctx, r.tenant, r.held); err != nil {
			return false, err
		} else if waits { // its package would lack those batches
			answers = 0
		}
	}
	urgent := len(closed) > 0 || answers > l.Answered || acknowledged
	// While the archive is slow or takes nothing, more heads would only wait too.
	if !urgent && (len(batches) == 0 || l.Sequence > 0 && !l.Anchored && !r.follows) {
		return true, r.resume(ctx)
	}
	if next.AsOf, err = r.signingTime(ctx, l.Head); err != nil {
		return false, err
	}

	seal := postgres.Seal{Replaces: l.Sequence}
	if all {
		seal.Answers, seal.Tombstoned = answers, closed
	}
	tree, err := r.addDays(ctx, &seal, batches, next.AsOf)
	if err != nil {
		return false, err
	}
	next.Days = tree.earlier + int64(len(tree.days))
	next.Root, seal.Frontier = tree.sum()
	if seal.Head, err = next.Sign(key); err != nil {
		return false, err
	}
	if err := r.resume(ctx); err != nil {
		return false, err
	}
	if err := r.Sealing.CommitSeal(ctx, seal); err != nil {
		return false, err
	}
	for _, g := range seal.Segments {
		r.sealedEvents.Add(float64(g.Count))
	}
	for _, b := range seal.Refused {
		r.Log.Error("a batch is refused and stays unsealed", "tenant", r.tenant, "day", b.Day, "batch", b.ID, "reason", b.Refused)
	}
	if len(seal.Refused) > 0 {
		r.refusedWith(r.secrets)
	}
	if r.remember(new(seal.Head), true); urgent { // a copy, so that the leaves are not kept with it
		r.anchorNow.send()
	}
	return all, nil
}

// signingTime returns the time of the head after last. It is the database's, if the sealer's clock
// agrees: a head dated in the future would claim completeness for events that are yet to come.
// After a small step back it is just after last's, so that cut-offs keep the order of their heads.
func (s *Sealer) signingTime(ctx context.Context, last ledger.Head) (audit.Micros, error) {
	clock, err := s.Sealing.Clock(ctx)
	switch {
	case err != nil:
		return 0, err
	case !clock.Agrees():
		return 0, haltError{errors.New(audit.ClocksDiffer)}
	case time.Until(last.AsOf.UTC()) < audit.MaxClockSkew:
		return max(clock.Now, last.AsOf+1), nil
	}
	return clock.Now, nil
}

func (r *round) resume(ctx context.Context) error {
	if r.stored.Halted == "" {
		return nil
	}
	r.Log.Info("sealing resumes", "tenant", r.tenant)
	return r.Sealing.SetHalted(ctx, r.tenant, r.stored, "")
}

// addDays adds the batches and the tombstones to seal, and returns the tree after them.
func (r *round) addDays(ctx context.Context, seal *postgres.Seal, batches []postgres.Batch, at audit.Micros) (dayTree, error) {
	secrets, err := r.Keys.IntakeSecrets()
	if err != nil {
		return dayTree{}, err
	}
	r.secrets = len(secrets)
	pending := map[audit.Day][]postgres.Batch{}
	for _, b := range batches {
		if b.Authentic(secrets) {
			pending[b.Day] = append(pending[b.Day], b)
		} else {
			b.Refused = "intake did not make it"
			seal.Refused = append(seal.Refused, b)
		}
	}
	days := slices.Sorted(maps.Keys(pending))
	if touched := slices.Concat(days, seal.Tombstoned); len(touched) > 0 && !r.tree.shows(slices.Min(touched)) {
		if err := r.readAllDays(ctx); err != nil {
			return dayTree{}, err
		}
	}
	var frontiers map[audit.Day]ledger.Frontier
	if len(days) > 0 {
		if frontiers, err = r.Sealing.Frontiers(ctx, r.tenant, days, r.thorough); err != nil {
			return dayTree{}, err
		}
	}
	changed := map[audit.Day]postgres.NewDay{}
	for _, day := range days { // in the order that the feed will have
		before := ledger.FindDay(r.tree.days, day)
		builder := dayBuilder{source: r.Sealed, tenant: r.tenant, signed: before, sealedAt: at, seal: seal}
		builder.signed.Day = day
		after, err := builder.add(ctx, pending[day], frontiers[day])
		if audit.ColdFileFailed(err) {
			r.fail(fmt.Errorf("seal %s: %w", r.tenant, err))
			r.held, err = append(r.held, day), errDayHeld
		}
		if err != nil {
			return dayTree{}, err
		}
		if after.Segments > before.Segments {
			changed[day] = after
		}
	}
	for _, day := range seal.Tombstoned {
		d := cmp.Or(changed[day].Day, ledger.FindDay(r.tree.days, day))
		if d.Segments > 0 && d.PurgedAt == 0 && r.tenant != audit.TrailTenant {
			d.PurgedAt = at
			changed[day] = postgres.NewDay{Day: d}
		}
	}
	seal.Days = slices.Collect(maps.Values(changed))
	return r.tree.with(changed), nil
}
