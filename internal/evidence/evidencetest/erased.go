package evidencetest

import (
	"bytes"
	"encoding/json"
	"slices"

	"exhibit/internal/audit"
	"exhibit/internal/evidence"
	"exhibit/internal/evidence/verifier"
	"exhibit/internal/evidence/writer"
	"exhibit/internal/ledger"
	"exhibit/internal/ledger/ledgertest"
	"exhibit/internal/test"
)

// ErasedWeek returns a ledgertest.Week after two erasures: of every event by "auditor", and of evt_3_5, by "admin".
// Of the events of Midweek, they take 6 and 1, and leave 13.
func ErasedWeek() *ledgertest.Log {
	l := ledgertest.Week("acme")
	l.Erase("erasure order 17", func(e *audit.Event) bool { return e.Actor == "auditor" })
	l.Erase("leaked password", func(e *audit.Event) bool { return e.ID == "evt_3_5" })
	return l
}

// MidweekV2 is Midweek in version 2. The query may be nil.
func MidweekV2(l *ledgertest.Log, query *audit.Expr) writer.Spec {
	spec := Midweek(l)
	spec.Export.PackageVersion, spec.Export.Filter.Query, spec.Keys = 2, query, Keys()
	return spec
}

// ErasureForgery is a forged package of ErasedWeek, with the cause and some words of its refusal.
type ErasureForgery struct {
	Name    string
	Package []byte
	Cause   verifier.Cause
	Words   string
}

// ErasureForgeries returns what a holder of the package key could try with erasures, and what a ledger key could sign amiss.
func ErasureForgeries(t test.T) (all []ErasureForgery) {
	t.Helper()
	l := ErasedWeek()
	genuine := Write(t, MidweekV2(l, nil))
	forge := func(name string, cause verifier.Cause, words string, change func(*Package)) {
		p := Open(t, genuine)
		change(p)
		all = append(all, ErasureForgery{name, p.Sign(PackageKey()).Zip(t), cause, words})
	}
	forge("row-erased-by-the-package-key", verifier.UntrustedKey, "signed by the package key", func(p *Package) {
		p.eraseRow(func(r *ledger.ErasureRecord) { *r = ledgertest.Signed(*r, PackageKey()) })
	})
	forge("row-erased-by-a-stranger", verifier.UntrustedKey, "not a ledger key", func(p *Package) {
		p.eraseRow(func(r *ledger.ErasureRecord) { *r = ledgertest.Signed(*r, ledgertest.Key("stranger")) })
	})
	forge("row-erased-in-another-tenant", verifier.BadProof, `in the log "globex"`, func(p *Package) {
		p.eraseRow(func(r *ledger.ErasureRecord) { r.Tenant = "globex"; *r = ledgertest.Signed(*r, l.Key) })
	})
	forge("row-erased-on-another-day", verifier.BadProof, "does not have it", func(p *Package) {
		p.eraseRow(func(r *ledger.ErasureRecord) { r.Day++; *r = ledgertest.Signed(*r, l.Key) })
	})
	forge("row-erased-with-the-record-of-another", verifier.BadProof, "not those that the ledger key signed", func(p *Package) {
		p.eraseRow(func(r *ledger.ErasureRecord) { *r = l.Erased[1].Record(l.Erased[1].Days[0]) })
	})
	forge("row-added-to-an-erasure", verifier.BadProof, "not those that the ledger key signed", func(p *Package) {
		p.eraseRow(nil)
	})
	forge("erasure-reason-edited", verifier.BadSignature, "does not match its signature", func(p *Package) {
		p.Files[evidence.ErasuresName] = bytes.ReplaceAll(p.Files[evidence.ErasuresName], []byte("leaked password"), []byte("tidying"))
	})
	forge("erasures-removed", verifier.BadManifest, "must list exactly", func(p *Package) { delete(p.Files, evidence.ErasuresName) })
	forge("erasures-emptied", verifier.BadProof, "does not have it", func(p *Package) { p.Files[evidence.ErasuresName] = nil })
	forge("erasures-removed-and-not-counted", verifier.BadProof, "does not have it", func(p *Package) {
		delete(p.Files, evidence.ErasuresName)
		p.Manifest.Erased = 0
	})
	forge("erased-count-lowered", verifier.BadManifest, "counts 6 erased events", func(p *Package) { p.Manifest.Erased-- })
	forge("erased-event-hidden-in-a-gap", verifier.Incomplete, "withheld", func(p *Package) {
		s := p.at(p.places(Erased)[3])
		*s = Step{Kind: Gap, Index: s.Index, Count: 1, Nodes: []ledger.Hash{s.Leaf.Hash()}}
	})
	forge("erased-event-outside-the-range", verifier.BadProof, "outside the range", func(p *Package) {
		steps := p.Shown[0].Leaves // the neighbour of the auditor's segment is also the gap of the day's record
		gap := slices.IndexFunc(steps, func(s Step) bool { return s.Kind == ErasureGap })
		steps[slices.IndexFunc(steps, func(s Step) bool { return s.Kind == Neighbour && s.Index == 1 })].Kind = Erased
		p.Shown[0].Leaves = slices.Delete(steps, gap, gap+1)
		p.Manifest.Erased++
	})
	forge("erasure-of-no-shown-event", verifier.BadProof, "covers no event", func(p *Package) {
		p.addRecord(l.Erased[1].Record(l.Erased[1].Days[0]))
		p.Shown[1].Leaves = append(p.Shown[1].Leaves, Step{Kind: ErasureGap, Erasure: 2, Count: 1, Nodes: []ledger.Hash{l.Erased[1].Days[0].Events[0].Hash()}})
	})
	forge("erasure-of-a-later-day", verifier.BadProof, "does not show", func(p *Package) {
		p.Files[evidence.ErasuresName] = append(p.Files[evidence.ErasuresName], p.recordLine(l.Erased[0].Record(l.Erased[0].Days[6]))...)
	})

	genuine = Write(t, MidweekV2(l, audit.Is("actor", "admin")))
	attest := func(p *Package, change func(*ledger.Attestation)) {
		onAttestation(func(_ *Package, a *ledger.Attestation) { change(a); p.Manifest.Erased = a.Erased })(p, nil)
	}
	forge("attested-erasures-not-counted", verifier.BadManifest, "the ledger key counts 7", func(p *Package) { p.Manifest.Erased = 0 })
	forge("attested-erasures-edited", verifier.BadSignature, "does not match its signature", func(p *Package) {
		attest(p, func(a *ledger.Attestation) { a.Erased = 0 })
	})
	forge("too-many-erased", verifier.BadProof, "does not fit", func(p *Package) {
		attest(p, func(a *ledger.Attestation) {
			a.Erased = a.Examined - a.Matches.Count + 1
			*a = ledgertest.Signed(*a, l.Key)
		})
	})
	return all
}

// eraseRow shows the first row of the second day as erased, under a third record of that day, which sign
// completes. Without sign, it puts the row under the day's first record.
func (p *Package) eraseRow(sign func(*ledger.ErasureRecord)) {
	steps := p.Shown[1].Leaves
	s := &steps[slices.IndexFunc(steps, func(s Step) bool { return s.Kind == Row })]
	*s = Step{Kind: Erased, Index: s.Index, Leaf: p.leafOf(*s)}
	p.Manifest.Erased++
	if sign == nil {
		return
	}
	r := ledger.ErasureRecord{Occasion: ledger.Occasion{ID: "forged", Tenant: p.Manifest.Tenant}, Day: s.Leaf.Time.Day(), Count: 1, Root: s.Leaf.Hash()}
	sign(&r)
	s.Erasure = 2
	p.addRecord(r)
}

// addRecord puts a record after those of the second day. The last day has one.
func (p *Package) addRecord(r ledger.ErasureRecord) {
	lines := slices.Collect(bytes.Lines(p.Files[evidence.ErasuresName]))
	p.Files[evidence.ErasuresName] = slices.Concat(slices.Insert(lines, len(lines)-1, p.recordLine(r))...)
}

func (p *Package) recordLine(r ledger.ErasureRecord) []byte {
	line, err := json.Marshal(r)
	test.Must(p.t, err)
	return append(line, '\n')
}
