package verifier

import (
	"cmp"
	"slices"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
)

// Baseline is what a recipient knows of a log's earlier state.
type Baseline struct {
	head   ledger.Head
	days   []ledger.Day
	covers audit.Range
	// complete means that days lists every day in the range covers that had events.
	complete bool
}

// Comparison says how a log has changed since a Baseline.
type Comparison struct {
	// CutOff is the baseline's.
	CutOff audit.Micros `json:"cut_off"`
	// Days counts the days with events that the package and the baseline both cover.
	Days int `json:"days"`
	// LateArrivals counts the rows in the range of both that were sealed after
	// the baseline.
	LateArrivals int64 `json:"late_arrivals"`
	// Rollbacks counts the database rollbacks acknowledged since the baseline.
	Rollbacks int64 `json:"rollbacks"`
}

// Baseline returns what the package shows of the log, for checking a later one.
func (r Report) Baseline() *Baseline {
	return &Baseline{head: r.Head, days: r.days, covers: r.Manifest.Range, complete: r.Complete}
}

// ParseBaseline reads a saved ledger.Checkpoint.
func ParseBaseline(text []byte) (*Baseline, error) {
	saved, err := decodeStrict[ledger.Checkpoint](text)
	if err != nil || saved.Records == nil {
		return nil, refuse(Incomparable, "", "it is not a signed head with its day_records, as `exhibit ledger head` prints it")
	}
	state := ledger.State{Head: saved.Head, Days: saved.Records}
	if err := state.Check(); err != nil {
		return nil, refuse(BadSignature, "", "%v", err)
	}
	return &Baseline{head: state.Head, days: state.Days, covers: audit.AllTime(), complete: true}, nil
}

// day returns a day's earlier record, which is zero if the day had no events.
func (b *Baseline) day(day audit.Day) (record ledger.Day, known bool) {
	if b == nil {
		return ledger.Day{}, false
	}
	if record, ok := findDay(b.days, day); ok {
		return record, true
	}
	return ledger.Day{}, b.complete && b.covers.FirstDay() <= day && day <= b.covers.LastDay()
}

func findDay(days []ledger.Day, day audit.Day) (ledger.Day, bool) {
	i, ok := slices.BinarySearchFunc(days, day, func(d ledger.Day, day audit.Day) int { return cmp.Compare(d.Day, day) })
	if !ok {
		return ledger.Day{}, false
	}
	return days[i], true
}

// checkBaseline compares the heads and the lists of days. readSegments then
// checks that each day starts with the segments that it had.
func (v *verifier) checkBaseline() error {
	b, head, m := v.Since, v.report.Head, &v.report.Manifest
	if b == nil {
		return nil
	}
	same := head.Hash() == b.head.Hash()
	first, last := max(m.FirstDay(), b.covers.FirstDay()), min(m.LastDay(), b.covers.LastDay())
	switch {
	case !v.trusts(ledger.LedgerKey, b.head.PublicKey):
		return refuse(UntrustedKey, "", "the earlier head is signed by key %s, which is not a ledger key of the key file", ledger.KeyID(b.head.PublicKey))
	case b.head.Tenant != head.Tenant:
		return refuse(Incomparable, "", "the earlier head is that of the log %.70q, not of %.70q", b.head.Tenant, head.Tenant)
	case b.head.Sequence > head.Sequence && b.head.AsOf >= head.AsOf:
		return refuse(Incomparable, "", "what --since names is newer than the package").withHint("swap the two")
	case !same && b.head.Sequence >= head.Sequence:
		return refuse(Rewritten, "", "the ledger has two histories: its head number %d does not follow the earlier head number %d", head.Sequence, b.head.Sequence)
	case !v.report.Complete:
		return refuse(Incomparable, "", "a package with a filter cannot show that the log was only added to").withHint("ask the sender for the same range without a filter")
	case first > last:
		return refuse(Incomparable, "", "the two packages have no day in common")
	}
	comparison := &Comparison{CutOff: b.head.AsOf, Rollbacks: head.Rollbacks - b.head.Rollbacks}
	v.report.Since = comparison
	for _, earlier := range b.days {
		if earlier.Day < first || earlier.Day > last {
			continue
		}
		if now, ok := findDay(v.report.days, earlier.Day); !ok || now.Segments < earlier.Segments || earlier.PurgedAt != 0 {
			return v.rewritten(earlier.Day)
		}
	}
	for _, d := range v.report.days {
		if _, known := b.day(d.Day); known {
			comparison.Days++
		}
	}
	if comparison.Days == 0 && !b.complete {
		return refuse(Incomparable, "", "what --since names shows none of the package's days").
			withHint("give an earlier package without a filter, or a saved head")
	}
	return nil
}

func (v *verifier) rewritten(day audit.Day) error {
	r := refuse(Rewritten, "", "events of %s that were sealed by %s have since been changed or removed", day, v.Since.head.AsOf)
	if v.report.Since.Rollbacks > 0 {
		r.Hint = "in between, the sender acknowledged putting their database back to an earlier state; ask them about it"
	}
	return r
}
