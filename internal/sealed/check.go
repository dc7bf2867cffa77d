package sealed

import (
	"context"
	"fmt"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
)

// MaxFindings bounds the list of a Report. Its counts are never cut.
const MaxFindings = 1000

// CheckSpec says what Check goes over.
type CheckSpec struct {
	// State names the tenant. It must be signed by a ledger key, which is for
	// the caller to check.
	State   ledger.State
	Ledger  ledger.Source
	Events  audit.Snapshot
	Range   audit.Range
	LagWait time.Duration
	// Later returns the day's authentic leaves that are pending, or were sealed
	// after State. It is called at most once a day, and only for a day that has
	// a row without a leaf.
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
		State: spec.State, Ledger: spec.Ledger, Events: spec.Events, Query: c.query, LagWait: spec.LagWait,
		Row:      func(*audit.Event, int64, ledger.Hash) error { c.report.Rows++; return nil },
		Leafless: func(e *audit.Event, unknown bool) error { return c.leafless(ctx, e, unknown) },
		Found:    func(f Finding) error { c.report.Add(f); return nil },
	}.Run(ctx)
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
}

func (c *checker) leafless(ctx context.Context, e *audit.Event, unknown bool) error {
	c.report.Rows++
	if unknown {
		c.report.Unchecked++
		return nil
	}
	if day := e.Time.Day(); c.later == nil || c.laterDay != day {
		leaves, err := c.spec.Later(ctx, day)
		if err != nil {
			return fmt.Errorf("read the unsealed leaves of %s: %w", day, err)
		}
		c.laterDay, c.later = day, make(map[audit.Key]ledger.Hash, len(leaves))
		for _, l := range leaves {
			c.later[l.Key] = l.Digest
		}
	}
	digest, ok := c.later[e.Key]
	if !ok {
		c.report.Add(rowFinding(Inserted, e.Key, e.ID, "was inserted: intake never stored it"))
		return nil
	}
	delete(c.later, e.Key) // a second row with this key is an insertion
	c.report.Pending++
	if what := difference(c.query, e, digest); what != "" {
		c.report.Add(rowFinding(Changed, e.Key, e.ID, what))
	}
	return nil
}
