package verifier

import (
	"cmp"
	"slices"

	"exhibit/internal/audit"
	"exhibit/internal/evidence"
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
	// Added counts the events that those days have gained, whether or not they are rows of the package.
	Added int64 `json:"added"`
	// Purged counts the baseline's days that retention has since purged. NotCompared counts those of
	// which the package shows too little, purged or not.
	Purged      int `json:"purged"`
	NotCompared int `json:"not_compared"`
}

// Baseline returns what the package shows of the log, for checking a later one.
func (r Report) Baseline() *Baseline {
	return &Baseline{head: r.Head, days: r.days, covers: r.Manifest.Range, complete: r.accountsForAll()}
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

// Since returns what an export needs, to give a package that can be compared with the baseline.
func (b *Baseline) Since() *audit.Since { return ledger.SinceOf(b.days, b.covers.Days()) }

// Tenant names the baseline's log.
func (b *Baseline) Tenant() string { return b.head.Tenant }

// day returns a day's earlier record, which is zero if the day had no events.
func (b *Baseline) day(day audit.Day) (record ledger.Day, known bool) {
	if b == nil {
		return ledger.Day{}, false
	}
	record = ledger.FindDay(b.days, day)
	return record, record != ledger.Day{} || b.complete && b.covers.Days().Contains(day)
}

// checkSinceProof checks proof/since.json against the package's own head.
func (v *verifier) checkSinceProof() error {
	const file = evidence.SinceName
	if !v.report.Manifest.Lists(file) {
		return nil
	}
	since, err := readJSON[evidence.History](v, file, BadProof)
	if err != nil {
		return err
	}
	if since.First > since.Last {
		return refuse(BadProof, file, "its span holds no day")
	}
	if v.sinceDays, err = readDays(file, evidence.Days{Head: v.report.Head, Steps: since.Steps}, since.DaySpan, true); err != nil {
		return err
	}
	// The signer of a tree that is not sorted could show a day as absent in one file, and as unchanged in the other.
	if !slices.Equal(ledger.DaysIn(v.sinceDays, v.report.Manifest.Days()), ledger.DaysIn(v.report.days, since.DaySpan)) {
		return refuse(BadProof, file, "it does not show the range's days as %s does", evidence.DaysName)
	}
	for i, g := range since.Growth {
		if i > 0 && g.Day <= since.Growth[i-1].Day {
			return refuse(BadProof, file, "its proofs of growth are out of order")
		}
		if _, err := g.EarlierRoot(ledger.FindDay(v.sinceDays, g.Day)); err != nil {
			return refuse(BadProof, file, "%s: %v", g.Day, err)
		}
	}
	v.since, v.report.Covers = &since, &since.DaySpan
	return nil
}

const hintSince = "ask the sender to export again, with --since and the earlier package"

// checkBaseline compares the heads, and then the days.
func (v *verifier) checkBaseline() error {
	b, head := v.Since, v.report.Head
	switch {
	case b == nil:
		return nil
	case v.sampling != nil:
		return v.checkSampleScope()
	case !v.trusts(ledger.LedgerKey, b.head.PublicKey):
		return refuse(UntrustedKey, "", "the earlier head is signed by key %s, which is not a ledger key of the key file", ledger.KeyID(b.head.PublicKey))
	case b.head.Tenant != head.Tenant:
		return refuse(Incomparable, "", "the earlier head is that of the log %.70q, not of %.70q", b.head.Tenant, head.Tenant)
	case b.head.Sequence > head.Sequence && b.head.AsOf >= head.AsOf:
		return refuse(Incomparable, "", "what --since names is newer than the package").withHint("swap the two")
	case head.Hash() != b.head.Hash() && b.head.Sequence >= head.Sequence:
		return refuse(Rewritten, "", "the ledger has two histories: its head number %d does not follow the earlier head number %d", head.Sequence, b.head.Sequence)
	case !v.report.accountsForAll():
		return refuse(Incomparable, "", "a package of version 1 with a filter cannot show that the log was only added to").withHint(hintSince)
	case !b.covers.Days().Overlaps(v.report.Manifest.Days()) && (v.since == nil || !b.covers.Days().Overlaps(v.since.DaySpan)):
		if v.oneOfSeveral {
			v.Since = nil
			return nil
		}
		return refuse(Incomparable, "", "the two packages have no day in common").withHint(hintSince)
	}
	if err := v.compareDays(); err != nil {
		return err
	}
	if c := v.report.Since; c.Days == 0 && !b.complete {
		return refuse(Incomparable, "", "what --since names shows none of the package's days").
			withHint("give an earlier package without a filter, or a saved head")
	}
	return nil
}

// compareDays checks each day of the baseline that the package covers, in its range or in proof/since.json.
func (v *verifier) compareDays() error {
	b, span := v.Since, v.report.Manifest.Days()
	c := &Comparison{CutOff: b.head.AsOf, Rollbacks: v.report.Head.Rollbacks - b.head.Rollbacks}
	v.report.Since = c
	days := slices.SortedFunc(slices.Values(slices.Concat(v.report.days, v.sinceDays)), func(a, b ledger.Day) int { return cmp.Compare(a.Day, b.Day) })
	days = slices.Compact(days)
	for _, earlier := range b.days {
		if !span.Contains(earlier.Day) && (v.since == nil || !v.since.Contains(earlier.Day)) {
			c.NotCompared++
		} else if !earlier.CouldGrowInto(ledger.FindDay(days, earlier.Day)) {
			return v.rewritten(earlier.Day)
		}
	}
	for _, now := range days {
		earlier, known := b.day(now.Day)
		if !known {
			continue
		}
		if now.PurgedAt != 0 && earlier.PurgedAt == 0 {
			c.Purged++
		}
		switch {
		case earlier.Segments == 0 || earlier.Segments == now.Segments:
		case now.PurgedAt != 0: // its segments are gone
			c.NotCompared++
			continue
		case v.proven() && span.Contains(now.Day): // readSegments compares the roots
		default:
			if err := v.compareByProof(earlier, now); err != nil {
				return err
			}
		}
		c.Days, c.Added = c.Days+1, c.Added+now.Count-earlier.Count
	}
	return nil
}

// compareByProof checks a day that has grown, and whose segments the package withholds.
func (v *verifier) compareByProof(earlier, now ledger.Day) error {
	var proofs []ledger.Growth
	if v.since != nil {
		proofs = v.since.Growth
	}
	i, found := slices.BinarySearchFunc(proofs, now.Day, func(g ledger.Growth, day audit.Day) int { return cmp.Compare(g.Day, day) })
	if !found || proofs[i].Segments != earlier.Segments {
		return refuse(Incomparable, "", "%s differs from the earlier one, and the package does not show whether it was only added to", now.Day).withHint(hintSince)
	}
	if ledger.CheckGrowth([]ledger.Day{earlier}, []ledger.Day{now}, proofs[i:i+1]) != nil {
		return v.rewritten(now.Day)
	}
	return nil
}

const hintRollback = "in between, the sender acknowledged putting their database back to an earlier state; ask them about it"

func (v *verifier) rewritten(day audit.Day) error {
	r := refuse(Rewritten, "", "events of %s that were sealed by %s have since been changed or removed", day, v.Since.head.AsOf)
	if v.report.Since.Rollbacks > 0 {
		r.Hint = hintRollback
	}
	return r
}
