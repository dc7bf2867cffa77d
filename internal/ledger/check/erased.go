package check

import (
	"context"
	"fmt"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
)

// Record is an erasure's record of one day, which has been checked, with its events.
type Record struct {
	ledger.ErasureRecord
	Events ledger.ErasedEvents
}

// Erased is an event that a record covers.
type Erased struct {
	*Record
	// Index is its place in the record's Events.
	Index int
}

// Event returns what is left of the event.
func (e Erased) Event() ledger.ErasedEvent { return e.Events[e.Index] }

// ErasedSet has the erased events of one day. If several records cover an event, it has the earliest.
type ErasedSet map[audit.Key]Erased

// Covers returns the erasure of the event that has this leaf, if there is one.
func (s ErasedSet) Covers(leaf ledger.Leaf) (Erased, bool) {
	e, ok := s[leaf.Key]
	return e, ok && e.Event().Digest == leaf.Digest
}

// ReadErased returns the events of a day that a record under one of the keys covers; nil keys trust any.
// faults says what is wrong with each other record.
func ReadErased(ctx context.Context, source ledger.Source, keys ledger.KeyFile, tenant string, day audit.Day) (set ErasedSet, faults []error, err error) {
	erasures, err := source.Erasures(ctx, tenant, day)
	if err != nil {
		return nil, nil, fmt.Errorf("read the erasures of %s: %w", day, err)
	}
	set = ErasedSet{}
	for _, e := range erasures {
		if err := e.Check(keys); err != nil {
			faults = append(faults, fmt.Errorf("erasure %.40q does not count: %w", e.ID, err))
			continue
		}
		// Tenant and day are signed, and those that were asked for are the ones that count.
		if d := e.Days[0]; e.Tenant == tenant && d.Day == day {
			record := &Record{e.Record(d), d.Events}
			for i, event := range d.Events {
				if _, earlier := set[event.Key]; !earlier {
					set[event.Key] = Erased{record, i}
				}
			}
		}
	}
	return set, faults, nil
}

func (d *dayWalk) readErased() error {
	set, faults, err := ReadErased(d.ctx, d.Ledger, d.Keys, d.Query.Tenant, d.record.Day)
	for i := 0; err == nil && i < len(faults); i++ {
		err = d.Found(ledgerFinding(d.record.Day, "%v", faults[i]))
	}
	d.erased = set
	return err
}

// takeErased is take for an erased event. stored is its row, if that is still whole.
func (d *dayWalk) takeErased(c *cursor, e Erased, stored *audit.Event) error {
	leaf := e.Event().Leaf
	if d.filtered {
		c.widenGap(leaf)
	} else {
		d.closeGap(c)
		c.tree.Append(leaf.Hash())
	}
	return d.Erased(e, int64(c.index), stored)
}

// lacksOnlyParts reports whether a row that differs from its leaf only lacks a large event's parts, as an erased row does that a restore has brought back.
func (d *dayWalk) lacksOnlyParts(e *audit.Event, leaf ledger.Leaf) bool {
	return e.TextsLost || len(e.Details) == 0 && ledger.LeafOf(d.Query.Tenant, e).Digest == leaf.Digest
}

// stillStored reports the row of an erased event, if the walk is to.
func (d *dayWalk) stillStored(row *audit.Event) error {
	if !d.ErasuresDone {
		return nil
	}
	return d.Found(rowFinding(Inserted, row.Key, "", "was erased, and is stored again; run `exhibit erasures apply`"))
}
