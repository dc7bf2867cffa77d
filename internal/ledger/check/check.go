package check

import (
	"context"
	"fmt"
	"strings"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
)

// MaxFindings bounds the list of a Report. Its counts include every finding.
const MaxFindings = 1000

// Spec says what Run reads.
type Spec struct {
	// State names the tenant. It must be signed by a ledger key, which is for
	// the caller to check.
	State  ledger.State
	Ledger ledger.Source
	Events audit.Snapshot
	Range  audit.Range
	// Keys and ErasuresDone are a Walk's.
	Keys         ledger.KeyFile
	ErasuresDone bool
	// LeavesAfterHead returns the day's authentic leaves that are pending, or were sealed
	// after State. It is called only for a day that has a row without a leaf, and
	// more than once only if Events lags, since newer rows can then still appear.
	LeavesAfterHead func(ctx context.Context, day audit.Day) ([]ledger.Leaf, error)
}

// Report is what Run found.
type Report struct {
	Tenant string `json:"tenant"`
	OK     bool   `json:"ok"`
	// Sequence and AsOf are those of the head that the rows were checked against.
	Sequence int64        `json:"sequence"`
	AsOf     audit.Micros `json:"as_of"`

	// Rows counts the stored rows that were read. Of those, Pending arrived
	// after the head, and Unchecked belong to a damaged part of the ledger.
	Rows      int64 `json:"rows"`
	Pending   int64 `json:"pending"`
	Unchecked int64 `json:"unchecked"`

	// Erased counts the events that a signed record covers. They are no damage, and not among Rows.
	Erased int64 `json:"erased"`

	Changed       int64 `json:"changed"`
	Removed       int64 `json:"removed"`
	Inserted      int64 `json:"inserted"`
	LedgerDamaged int64 `json:"ledger_damaged"`

	// Findings holds the first MaxFindings, and Omitted counts the rest.
	Findings []Finding `json:"findings"`
	Omitted  int64     `json:"omitted"`
}

// Add records a finding.
func (r *Report) Add(f Finding) {
	r.OK = false
	switch f.Kind {
	case Changed:
		r.Changed++
	case Removed:
		r.Removed++
	case Inserted:
		r.Inserted++
	case LedgerDamaged:
		r.LedgerDamaged++
	}
	if len(r.Findings) < MaxFindings {
		r.Findings = append(r.Findings, f)
	} else {
		r.Omitted++
	}
}

// Run names what was changed, removed or inserted among a tenant's stored
// events, details included. An error means that it could not finish.
func Run(ctx context.Context, spec Spec) (Report, error) {
	head := spec.State.Head
	c := checker{
		spec:   spec,
		query:  audit.Query{Tenant: head.Tenant, Range: spec.Range, Details: true},
		report: Report{Tenant: head.Tenant, OK: true, Sequence: head.Sequence, AsOf: head.AsOf, Findings: []Finding{}},
	}
	err := Walk{
		State: spec.State, Ledger: spec.Ledger, Events: spec.Events, Query: c.query, WholeFiles: true, Keys: spec.Keys, ErasuresDone: spec.ErasuresDone,
		Erased:         func(Erased, int64, *audit.Event) error { c.report.Erased++; return nil },
		Row:            func(*audit.Event, int64, ledger.Hash) error { c.report.Rows++; return nil },
		RowWithoutLeaf: func(e *audit.Event, unchecked bool) error { return c.leafless(ctx, e, unchecked) },
		Found:          func(f Finding) error { c.report.Add(f); return nil },
	}.Run(ctx)
	if err == nil {
		err = c.classifyDeferred(ctx)
	}
	if err != nil {
		return Report{}, fmt.Errorf("check the ledger of %s: %w", head.Tenant, err)
	}
	return c.report, nil
}

type checker struct {
	spec   Spec
	query  audit.Query
	report Report

	// later holds the digests that Spec.LeavesAfterHead returned for laterDay.
	laterDay audit.Day
	later    map[audit.Key]ledger.Hash
	// deferred holds rows of laterDay that have no leaf in later, but may have
	// arrived after it was read.
	deferred []leaflessRow
	previous *audit.Key
}

// maxDeferred bounds the rows that wait for their day's leaves to be read again.
const maxDeferred = 50_000

// leaflessRow is what classify needs of a row that has no leaf under the head.
type leaflessRow struct {
	ledger.Leaf
	id string
	// difference is set if the row's details do not match their commitment.
	difference string
}

func (c *checker) leafless(ctx context.Context, e *audit.Event, unchecked bool) error {
	c.report.Rows++
	if unchecked {
		c.report.Unchecked++
		return nil
	}
	row := leaflessRow{Leaf: ledger.LeafOf(c.query.Tenant, e), id: strings.Clone(e.ID[:min(len(e.ID), maxQuotedID)])}
	row.difference = difference(c.query, e, row.Digest)
	if c.previous != nil && *c.previous == e.Key {
		c.report.Add(row.inserted()) // a second row with one key
		return nil
	}
	c.previous = new(e.Key)

	if day := e.Time.Day(); c.later == nil || c.laterDay != day {
		if err := c.classifyDeferred(ctx); err != nil {
			return err
		}
		if err := c.readLater(ctx, day); err != nil {
			return err
		}
	}
	if _, known := c.later[e.Key]; known || c.spec.Events.LagsUntil().IsZero() {
		c.classify(row)
		return nil
	}
	if c.deferred = append(c.deferred, row); len(c.deferred) == maxDeferred {
		return c.classifyDeferred(ctx)
	}
	return nil
}

func (c *checker) readLater(ctx context.Context, day audit.Day) error {
	leaves, err := c.spec.LeavesAfterHead(ctx, day)
	if err != nil {
		return fmt.Errorf("read the unsealed leaves of %s: %w", day, err)
	}
	c.laterDay, c.later = day, make(map[audit.Key]ledger.Hash, len(leaves))
	for _, l := range leaves {
		c.later[l.Key] = l.Digest
	}
	return nil
}

// classifyDeferred reads the day's later leaves again. Intake records a leaf before
// it writes the row, so every genuine row that has been seen has one by now.
func (c *checker) classifyDeferred(ctx context.Context) error {
	if len(c.deferred) == 0 {
		return nil
	}
	if err := c.readLater(ctx, c.laterDay); err != nil {
		return err
	}
	for _, row := range c.deferred {
		c.classify(row)
	}
	c.deferred = c.deferred[:0]
	return nil
}

// classify counts a row as pending if it has a later leaf, and else as inserted.
func (c *checker) classify(row leaflessRow) {
	digest, ok := c.later[row.Key]
	if !ok {
		c.report.Add(row.inserted())
		return
	}
	c.report.Pending++
	if digest != row.Digest {
		row.difference = "was changed"
	}
	if row.difference != "" {
		c.report.Add(rowFinding(Changed, row.Key, row.id, row.difference))
	}
}

func (r leaflessRow) inserted() Finding {
	return rowFinding(Inserted, r.Key, r.id, "was inserted: intake never stored it")
}
