package check

import (
	"context"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
)

// AttestSpec says what Attest reads.
type AttestSpec struct {
	Export audit.Export
	// State must be signed by a ledger key, which is for the caller to check.
	State  ledger.State
	Ledger ledger.Source
	Events audit.Snapshot
	// Keys has those under which an erasure counts.
	Keys ledger.KeyFile
	// Progress, if set, gets the number of events examined, as often as Walk.Tick is called.
	Progress func(examined int64)
}

// Attest checks every sealed event of an export's range against its leaf, and only then tests it
// against the query. The store is never asked to filter, so it cannot hide a match. The result is
// not signed yet. An error with the code audit.CodeLedgerMismatch names the first difference.
func Attest(ctx context.Context, spec AttestSpec) (ledger.Attestation, error) {
	x := spec.Export
	if purged := Purged(spec.State.Days, x.Range); purged != "" {
		return ledger.Attestation{}, audit.LedgerMismatch(purged)
	}
	a, matches := ledger.Attestation{Question: ledger.QuestionOf(x, spec.State.Head)}, ledger.NewMatchHasher()
	var last audit.Key
	err := Walk{
		State: spec.State, Ledger: spec.Ledger, Events: spec.Events, Keys: spec.Keys,
		Query: audit.Query{Tenant: x.Tenant, Range: x.Range, Details: x.Filter.ReadsDetails()},
		Row: func(e *audit.Event, _ int64, digest ledger.Hash) error {
			if a.Examined, last = a.Examined+1, e.Key; x.Filter.Matches(e) {
				matches.Add(digest)
			}
			return nil
		},
		Erased: func(Erased, int64, *audit.Event) error {
			a.Examined, a.Erased = a.Examined+1, a.Erased+1
			return nil
		},
		RowWithoutLeaf: func(e *audit.Event, _ bool) error {
			if e.Key == last {
				return audit.LedgerMismatch(rowFinding(Inserted, e.Key, e.ID, "is stored twice").Message)
			}
			return nil // it arrived after the head, or was never taken in
		},
		Found: func(f Finding) error { return audit.LedgerMismatch(f.Message) },
		Tick: func() {
			if spec.Progress != nil {
				spec.Progress(a.Examined)
			}
		},
	}.Run(ctx)
	if err != nil {
		return ledger.Attestation{}, err
	}
	a.Matches = matches.Matches()
	return a, nil
}

// Purged says so if a range touches a tombstone, and otherwise returns "".
func Purged(days []ledger.Day, r audit.Range) string {
	for _, d := range ledger.DaysIn(days, r.Days()) {
		if d.PurgedAt != 0 {
			return "retention has purged days of the range, starting with " + d.Day.String()
		}
	}
	return ""
}
