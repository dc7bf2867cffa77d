// Package check compares stored events with the ledger. It trusts neither
// store, only the signed head that it is given.
package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
	"exhibit/internal/retry"
)

// Walk is one pass over a tenant's events, in key order and bounded memory.
// An error from one of its functions ends the pass with that error.
//
// A segment's leaves are known to be authentic only once all of them have been
// read. So nothing that Row was given counts as proven until Run has returned
// without a finding.
type Walk struct {
	// State must be signed by a ledger key, which is for the caller to check.
	State  ledger.State
	Ledger ledger.Source
	Events audit.Snapshot
	// Query selects the rows. If it has a filter and Events does not lag, only
	// matching rows are read, and so a removed row goes unnoticed.
	Query audit.Query

	// Keys has those under which an erasure counts. If it is nil any key will do, and whoever gets the result must check that.
	Keys ledger.KeyFile
	// ErasuresDone makes a finding of an erased event's row.
	ErasuresDone bool

	// WholeFiles also checks those parts of cold files that hold no value of a row.
	WholeFiles bool

	// Row gets each selected row that has a leaf, even one that was reported to
	// Found as changed.
	Row func(e *audit.Event, segment int64, digest ledger.Hash) error
	// Erased gets each erased event of the range in Row's place, and in key order with the rows. stored is its row, if that
	// is still stored whole. If the store filters, Erased gets only those whose row it gives.
	Erased func(e Erased, segment int64, stored *audit.Event) error
	// RowWithoutLeaf gets each selected row that has no leaf. If unchecked is true, the
	// ledger is damaged there, so the row may once have had one.
	RowWithoutLeaf func(e *audit.Event, unchecked bool) error
	// Found gets each difference.
	Found func(Finding) error
	// Tick, if set, is called every few thousand rows or leaves, and while
	// waiting for a lagging store.
	Tick func()
	// Prover, if set, gets what a package's proof needs besides the rows.
	Prover Prover
}

// Prover collects a proof. For each segment, its calls and those of Walk.Row and Walk.Erased
// come in the order of the segment's leaves.
type Prover interface {
	// Gap gives the subtree hashes of count leaves that the package does not show.
	Gap(segment, count int64, nodes []ledger.Hash)
	// Neighbour is the last leaf before the range or the first one after it.
	Neighbour(segment int64, leaf ledger.Leaf)
	// EndDay follows the last row of a day. shown marks the segments whose records the recipient needs.
	EndDay(day audit.Day, segments []ledger.Segment, shown []bool)
}

const rowsPerTick = 4096

var rescans = retry.Backoff{First: 20 * time.Millisecond, Max: time.Second}

// errLagging asks for the scan to be repeated from the last row that it read.
var errLagging = errors.New("a sealed row is not visible yet")

type walker struct {
	Walk
	ctx context.Context

	filtered     bool // rows outside the filter are withheld from the proof
	storeFilters bool // the store applies the filter, so most leaves have no row
	badHead      bool // the head is invalid, so no row can be checked
	mayLag       bool // a missing row may still appear

	coldDays   map[audit.Day]ColdDay
	erasedDays []audit.Day

	next int      // index of the next day to enter
	day  *dayWalk // nil between days
	last *audit.Key
	rows int64
}

// Run makes the pass. Purged days are left out. If it returns an error that Found did not give, the findings may be false.
func (w Walk) Run(ctx context.Context) error {
	report, found := w.Found, false
	w.Found = func(f Finding) error { found = true; return report(f) }
	err := w.run(ctx)
	// With a filter, a missing row may give no finding.
	if found || err == nil && !w.Query.Filter.Empty() {
		return cmp.Or(StillPinned(ctx, w.Events), err)
	}
	return err
}

func (w Walk) run(ctx context.Context) error {
	r := &walker{Walk: w, ctx: ctx, filtered: !w.Query.Filter.Empty()}
	if err := r.checkHead(); err != nil {
		return err
	}
	var err error
	if r.erasedDays, err = w.Ledger.ErasedDays(ctx, w.Query.Tenant, w.Query.Range); err != nil {
		return err
	}
	if tiered, ok := w.Events.(Tiered); ok && !r.badHead {
		if r.coldDays, err = tiered.Cold(ctx, w.Query.Range); err != nil {
			return err
		}
		r.Events, r.State.Days = tiered.Hot(), withColdDays(r.State.Days, r.coldDays)
	}
	defer func() {
		if r.day != nil {
			r.day.cold.close()
		}
	}()
	deadline := w.Events.LagsUntil()
	r.storeFilters = r.filtered && (deadline.IsZero() || r.badHead)
	r.next, _ = slices.BinarySearchFunc(r.State.Days, w.Query.Range.FirstDay(),
		func(d ledger.Day, day audit.Day) int { return cmp.Compare(d.Day, day) })

	// Every sealed row was acknowledged before the view was opened, so one deadline
	// serves them all. Only a scan that starts after it reports a row as removed.
	for idleScans := 0; ; idleScans++ {
		r.mayLag = time.Now().Before(deadline)
		before := r.rows
		if err := r.scan(); !errors.Is(err, errLagging) {
			return err
		}
		if r.rows > before {
			idleScans = 0
		}
		r.tick()
		if retry.Sleep(ctx, min(rescans.Delay(idleScans), time.Until(deadline))) != nil {
			return context.Cause(ctx)
		}
	}
}

func (w *walker) checkHead() error {
	err := w.State.Check()
	if err == nil && w.State.Head.Tenant != w.Query.Tenant {
		err = fmt.Errorf("the head is that of tenant %q", w.State.Head.Tenant)
	}
	if err == nil {
		return nil
	}
	w.badHead, w.State.Days = true, nil
	return w.Found(Finding{Kind: LedgerDamaged, Message: "the ledger is damaged: " + err.Error()})
}

func (w *walker) scan() error {
	q := w.Query
	if !w.storeFilters {
		q.Filter = audit.Filter{}
	}
	if w.last != nil {
		q.After = new(*w.last)
	}
	for e, err := range w.Events.Scan(w.ctx, q) {
		if err != nil {
			return fmt.Errorf("scan events: %w", err)
		}
		if !q.Range.Contains(e.Time) || w.last != nil && e.Compare(*w.last) < 0 {
			return fmt.Errorf("scan events: the event of %s is out of order or out of range", e.Time)
		}
		if err := w.visit(e); err != nil {
			return err
		}
		if w.last == nil {
			w.last = new(audit.Key)
		}
		*w.last = e.Key
		if err := w.countRow(); err != nil {
			return err
		}
	}
	// A store that stops early because ctx has ended has not lost rows.
	if w.ctx.Err() != nil {
		return context.Cause(w.ctx)
	}
	return w.leaveDaysBefore(w.Query.Range.LastDay() + 1)
}

func (w *walker) countRow() error {
	if w.rows++; w.rows%rowsPerTick != 0 {
		return nil
	}
	w.tick()
	return context.Cause(w.ctx)
}

// visit checks one stored row.
func (w *walker) visit(e *audit.Event) error {
	if day := e.Time.Day(); w.day == nil || w.day.record.Day != day {
		if err := w.leaveDaysBefore(day); err != nil {
			return err
		}
		if w.next == len(w.State.Days) || w.State.Days[w.next].Day != day {
			return w.leafless(e, w.badHead)
		}
		if err := w.enterDay(); err != nil {
			return err
		}
	}
	if w.day.record.PurgedAt != 0 {
		return nil
	}
	return w.day.visit(e)
}

// leaveDaysBefore finishes every sealed day before day, entered or not.
func (w *walker) leaveDaysBefore(day audit.Day) error {
	for {
		switch {
		case w.day != nil && w.day.record.Day < day:
			if err := w.day.finish(); err != nil {
				return err
			}
			w.day = nil
		case w.day != nil || w.next == len(w.State.Days) || w.State.Days[w.next].Day >= day:
			return nil
		case w.storeFilters && !w.coldMatches(w.State.Days[w.next].Day):
			w.next++
		default:
			if err := w.enterDay(); err != nil {
				return err
			}
		}
	}
}

func (w *walker) leafless(e *audit.Event, unchecked bool) error {
	if !w.selects(e) {
		return nil
	}
	return w.RowWithoutLeaf(e, unchecked)
}

func (w *walker) selects(e *audit.Event) bool { return !w.filtered || w.Query.Filter.Matches(e) }

func (w *walker) tick() {
	if w.Tick != nil {
		w.Tick()
	}
}
