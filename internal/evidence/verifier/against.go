package verifier

import (
	"context"
	"fmt"
	"slices"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
)

// SpotCheck says how far a package without a filter has confirmed an attestation.
type SpotCheck struct {
	// Range is the part of the package's range that the sample covers.
	audit.Range
	// Examined counts the sample's rows in it that were sealed by the package's cut-off, and Matches those that match.
	Examined int64 `json:"examined"`
	Matches  int64 `json:"matches"`
	// Later counts its other rows in it that match, or may: the ledger says that they were sealed after the cut-off.
	Later int64 `json:"later"`
}

// sampling merges the rows of a sample with those of the filtered package. What it finds
// counts only once the whole sample has been verified.
type sampling struct {
	SpotCheck
	query *audit.Expr
	// keys holds those of the filtered package's rows that are still to come.
	keys []audit.Key
	// missing and extra count the rows that wrongly are not, or are, in the filtered package. undecided
	// counts those that are not in it, and that only their details could rule out.
	missing, extra, undecided int64
	firstMissing              string
	// erased counts the sample's erased events in the package's range.
	erased int64
	// heldBack means that a segment is dated by the cut-off, although the filtered package's head lacks it.
	heldBack bool
}

// checkAgainst tests a verified package's attestation against the sample.
func (v *verifier) checkAgainst(ctx context.Context) error {
	r := &v.report
	switch r.Completeness {
	case audit.Proven:
		return refuse(Incomparable, "", "--against tests a package that has a filter, and this one has none").withHint("name the filtered package first")
	case audit.NotShown:
		return refuse(Incomparable, "", "--against tests an attestation, and a package of version 1 has none").
			withHint("ask the sender for the same export as a package of version 2")
	}
	s := &sampling{query: r.Manifest.Filter.Query, keys: v.keys}
	sample := &verifier{Options: Options{Keys: v.Keys, Identities: v.Identities, Since: r.Baseline()}, sampling: s}
	if err := sample.verify(ctx, v.Against); err != nil {
		return About("--against "+v.Against, err)
	}
	switch {
	case s.missing > r.Manifest.Erased:
		return refuse(Incomplete, "", "the attestation is false: the sample has events that match the query and are not in the package (%d). The first is %s",
			s.missing, s.firstMissing)
	case s.heldBack:
		return refuse(Rewritten, "", "the ledger has two histories: the sample has events that were sealed by the package's cut-off, and the package's head lacks them")
	case s.extra > 0:
		return refuse(BadRow, "", "the attestation is false: the sample shows that events of the package do not match the query (%d)", s.extra)
	case s.missing > 0:
		return refuse(Inconclusive, "", "the sample has events that match the query and are not in the package (%d). They may be among the %d that it counts as erased. The first is %s",
			s.missing, r.Manifest.Erased, s.firstMissing).withHint("ask the sender for a new sample: if that still has them, they were left out and not erased")
	case s.erased > 0:
		return refuse(Inconclusive, "", "events of the sample were erased (%d), so nobody can tell whether they match", s.erased).
			withHint("ask the sender for a sample of a part of the range that has no erased event")
	case s.undecided > 0:
		return refuse(Inconclusive, "", "the query reads details, which the sample leaves out, so nobody can tell whether its other events (%d) match", s.undecided).
			withHint("ask the sender for the sample with details")
	}
	r.Against = &s.SpotCheck
	return nil
}

// checkSampleScope is checkBaseline for a sample, whose baseline is the filtered package. Each day of the
// sample must begin with the segments that it has there, and those alone say which rows had been sealed.
func (v *verifier) checkSampleScope() error {
	filtered, head := v.Since, v.report.Head
	shared := filtered.covers.Intersect(v.report.Manifest.Range)
	switch {
	case !v.proven():
		return refuse(Incomparable, "", "a sample must have no filter")
	case head.Tenant != filtered.head.Tenant:
		return refuse(Incomparable, "", "it is of the log %.70q, not of %.70q", head.Tenant, filtered.head.Tenant)
	case shared.Empty():
		return refuse(Incomparable, "", "it covers no part of the package's range")
	case head.Sequence == filtered.head.Sequence && head.Hash() != filtered.head.Hash():
		return refuse(Rewritten, "", "the ledger has two histories: each package has its own head number %d", head.Sequence)
	}
	v.sampling.Range, v.report.Since = shared, &Comparison{Rollbacks: head.Rollbacks - filtered.head.Rollbacks}
	if head.Sequence < filtered.head.Sequence {
		if !slices.Equal(ledger.DaysIn(v.report.days, shared.Days()), ledger.DaysIn(filtered.days, shared.Days())) {
			return refuse(Incomparable, "", "it is older than the package, and their days differ").withHint("ask the sender for a new sample")
		}
		return nil
	}
	for _, d := range ledger.DaysIn(filtered.days, shared.Days()) {
		if !d.CouldGrowInto(ledger.FindDay(v.report.days, d.Day)) {
			return v.rewritten(d.Day)
		}
	}
	return nil
}

// compare takes the sample's next row that lies in the package's range. It is late if it was sealed after the cut-off.
func (s *sampling) compare(e *audit.Event, hasDetails, late bool) {
	var must, may bool
	if hasDetails {
		must = s.query.Matches(e)
		may = must
	} else if may = s.query.MayMatch(e); may {
		must = s.query.MustMatch(e)
	}
	if late {
		if may {
			s.Later++
		}
		return
	}
	for len(s.keys) > 0 && s.keys[0].Compare(e.Key) < 0 {
		s.keys = s.keys[1:]
	}
	listed := len(s.keys) > 0 && s.keys[0] == e.Key
	s.Examined++
	switch {
	case listed && may:
		s.Matches++
	case listed:
		s.extra++
	case must:
		if s.missing++; s.missing == 1 {
			s.firstMissing = fmt.Sprintf("%.128q of %s", e.ID, e.Time)
		}
	case may:
		s.undecided++
	}
}
