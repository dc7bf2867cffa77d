package verifier

import (
	"cmp"
	"context"
	"slices"

	"exhibit/internal/audit"
	"exhibit/internal/evidence"
)

// Member is one of several packages. It has passed by itself.
type Member struct {
	Path string
	Report
}

// VerifyEach verifies several packages, and stops at the first that fails. Options.Since applies to those that
// have a day in common with it, and Options.Against to those that the sample overlaps. Each must apply to one
// at least. The other options apply to all.
func VerifyEach(ctx context.Context, paths []string, opts Options) ([]Member, error) {
	var sample Report
	if opts.Against != "" {
		var err error
		if sample, err = Verify(ctx, opts.Against, Options{Keys: opts.Keys, Identities: opts.Identities}); err != nil {
			return nil, About("--against "+opts.Against, err)
		}
	}
	members := make([]Member, len(paths))
	for i, path := range paths {
		v := &verifier{Options: opts, oneOfSeveral: true}
		err := v.verify(ctx, path)
		if err == nil && !sample.Manifest.Intersect(v.report.Manifest.Range).Empty() {
			err = v.checkAgainst(ctx)
		}
		if err != nil {
			return nil, About(path, err)
		}
		members[i] = Member{Path: path, Report: v.report}
	}
	switch {
	case opts.Since != nil && !slices.ContainsFunc(members, func(m Member) bool { return m.Since != nil }):
		return nil, refuse(Incomparable, "", "none of the packages has a day in common with what --since names").withHint(hintSince)
	case opts.Against != "" && !slices.ContainsFunc(members, func(m Member) bool { return m.Against != nil }):
		return nil, refuse(Incomparable, "", "--against %s: it covers no part of the packages' ranges", opts.Against)
	}
	return members, nil
}

// Joined describes several packages together.
type Joined struct {
	// Members are in order of time.
	Members []Member
	// Faults lists all that keeps them from joining. The other fields hold only if there is none.
	Faults []*Refusal
	audit.Range
	Records int64
	// Erased counts the members' erased events, and Erasures joins their lists.
	Erased   int64
	Erasures Erasures
	// Completeness is the weakest that a member has.
	Completeness audit.Completeness
}

// Join checks that packages, of which there is one at least, are of one log and one filter, and that their
// ranges follow each other with no gap and no overlap.
func Join(members []Member) Joined {
	members = slices.SortedFunc(slices.Values(members), func(a, b Member) int {
		return cmp.Or(cmp.Compare(a.Manifest.From, b.Manifest.From), cmp.Compare(b.Manifest.To, a.Manifest.To), cmp.Compare(a.Path, b.Path))
	})
	own, faults := withoutForeign(members)
	j := Joined{
		Members: members, Faults: slices.Concat(faults, checkRanges(own), checkHistory(own)),
		Range: audit.Range{From: own[0].Manifest.From, To: own[len(own)-1].Manifest.To}, Completeness: own[0].Completeness,
	}
	for _, m := range own {
		j.Records += m.Manifest.RecordCount
		j.Erased += m.Manifest.Erased
		j.Erasures.add(m.Erasures)
		if !m.accountsForAll() {
			j.Completeness = audit.NotShown
		}
	}
	return j
}

// checkPart checks what a package says of its place among the parts of an export.
func (v *verifier) checkPart() error {
	m := &v.report.Manifest
	if m.Options.Part == nil {
		return nil
	}
	if !v.version2 {
		return refuse(BadManifest, evidence.ManifestName, "version 1 has no parts")
	}
	if err := m.Options.Part.Check(m.Range); err != nil {
		return refuse(BadManifest, evidence.RequestName, "%v", err)
	}
	return nil
}
