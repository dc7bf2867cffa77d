package check

import (
	"context"
	"fmt"
	"strings"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
)

// MaxFindings bounds the list of a Report. Its counts are never cut.
const MaxFindings = 1000

// CheckSpec says what Check goes over.
type CheckSpec struct {
	// State names the tenant. It must be signed by a ledger key, which is for
	// the caller to check.
	State  ledger.State
	Ledger ledger.Source
	Events audit.Snapshot
	Range  audit.Range
	// Later returns the day's authentic leaves that are pending, or were sealed
	// after State. It is called only for a day that has a row without a leaf:
	// once, unless Events lags and so shows rows that came after the call.
	Later func(ctx context.Context, day audit.Day) ([]ledger.Leaf, error)
}

// Report is what Check found.
type Report struct {
	Tenant string `json:"tenant"`
	OK     bool   `json:"ok"`
	// Sequence and AsOf are those of the head that the rows were held against.
	Sequence int64        `json:"sequence"`
	AsOf     audit.Micros `json:"as_of"`

	// Rows counts the stored rows that were read. Of those, Pending came after
	// the head, and Unchecked lie under a damaged part of the ledger.
	Rows      int64 `json:"rows"`
	Pending   int64 `json:"pending"`
	Unchecked int64 `json:"unchecked"`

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

// Check names what was changed, removed or inserted among a tenant's stored
// events, details included. An error means that it could not finish.
func Check(ctx context.Context, spec CheckSpec) (Report, error) {
	head := spec.State.Head
	c := checker{
		spec:   spec,
		query:  audit.Query{Tenant: head.Tenant, Range: spec.Range, Details: true},
		report: Report{Tenant: head.Tenant, OK: true, Sequence: head.Sequence, AsOf: head.AsOf, Findings: []Finding{}},
	}
	err := Walk{
		State: spec.State, Ledger: spec.Ledger, Events: spec.Events, Query: c.query,
		Row:      func(*audit.Event, int64, ledger.Hash) error { c.report.Rows++; return nil },
		Leafless: func(e *audit.Event, unknown bool) error { return c.leafless(ctx, e, unknown) },
		Found:    func(f Finding) error { c.report.Add(f); return nil },
	}.Run(ctx)
	if err == nil {
		err = c.judgeDoubtful(ctx)
	}
	if err != nil {
		return Report{}, fmt.Errorf("check the ledger of %s: %w", head.Tenant, err)
	}
	return c.report, nil
}

type checker struct {
	spec   CheckSpec
	query  audit.Query
	report Report

	laterDay audit.Day
	later    map[audit.Key]ledger.Hash
	// doubtful holds rows of laterDay that may be newer than later.
	doubtful []leaflessRow
	previous *audit.Key
}

// maxDoubtful bounds the rows that wait for their day's leaves to be read again.
const maxDoubtful = 50_000

// leaflessRow is as much of a row as it takes to judge it.
type leaflessRow struct {
	ledger.Leaf
	id string
	// flaw is how the row differs from its own leaf: in its details, if at all.
	flaw string
}

func (c *checker) leafless(ctx context.Context, e *audit.Event, unknown bool) error {
	c.report.Rows++
	if unknown {
		c.report.Unchecked++
		return nil
	}
	row := leaflessRow{Leaf: ledger.LeafOf(c.query.Tenant, e), id: strings.Clone(e.ID[:min(len(e.ID), maxQuotedID)])}
	row.flaw = difference(c.query, e, row.Digest)
	if c.previous != nil && *c.previous == e.Key {
		c.report.Add(row.inserted()) // a second row with one key
		return nil
	}
	c.previous = new(e.Key)

	if day := e.Time.Day(); c.later == nil || c.laterDay != day {
		if err := c.judgeDoubtful(ctx); err != nil {
			return err
		}
		if err := c.readLater(ctx, day); err != nil {
			return err
		}
	}
	if _, known := c.later[e.Key]; known || c.spec.Events.LagsUntil().IsZero() {
		c.judge(row)
		return nil
	}
	if c.doubtful = append(c.doubtful, row); len(c.doubtful) == maxDoubtful {
		return c.judgeDoubtful(ctx)
	}
	return nil
}

func (c *checker) readLater(ctx context.Context, day audit.Day) error {
	leaves, err := c.spec.Later(ctx, day)
	if err != nil {
		return fmt.Errorf("read the unsealed leaves of %s: %w", day, err)
	}
	c.laterDay, c.later = day, make(map[audit.Key]ledger.Hash, len(leaves))
	for _, l := range leaves {
		c.later[l.Key] = l.Digest
	}
	return nil
}

// judgeDoubtful reads the leaves again. Intake records a leaf before it writes
// its row, so every honest row that has been seen has one by now.
func (c *checker) judgeDoubtful(ctx context.Context) error {
	if len(c.doubtful) == 0 {
		return nil
	}
	if err := c.readLater(ctx, c.laterDay); err != nil {
		return err
	}
	for _, row := range c.doubtful {
		c.judge(row)
	}
	c.doubtful = c.doubtful[:0]
	return nil
}

func (c *checker) judge(row leaflessRow) {
	digest, ok := c.later[row.Key]
	if !ok {
		c.report.Add(row.inserted())
		return
	}
	c.report.Pending++
	if digest != row.Digest {
		row.flaw = "was changed"
	}
	if row.flaw != "" {
		c.report.Add(rowFinding(Changed, row.Key, row.id, row.flaw))
	}
}

func (r leaflessRow) inserted() Finding {
	return rowFinding(Inserted, r.Key, r.id, "was inserted: intake never stored it")
}
