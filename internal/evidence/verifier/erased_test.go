package verifier_test

import (
	"bytes"
	"math/rand/v2"
	"strconv"
	"testing"

	"exhibit/internal/audit"
	"exhibit/internal/evidence"
	"exhibit/internal/evidence/evidencetest"
	"exhibit/internal/evidence/verifier"
	"exhibit/internal/ledger"
	"exhibit/internal/ledger/ledgertest"
)

var byAdmin = audit.Is("actor", "admin")

func midweekV2(t *testing.T, l *ledgertest.Log, query *audit.Expr) []byte {
	t.Helper()
	return evidencetest.Write(t, evidencetest.MidweekV2(l, query))
}

func TestPackageWithoutAFilterSaysWhenByWhomAndWhyEventsWereErased(t *testing.T) {
	l := evidencetest.ErasedWeek()
	data := midweekV2(t, l, nil)
	for _, data := range [][]byte{data, evidencetest.Open(t, data).Sign(key).Zip(t)} {
		r := passes(t, data, trusted)
		if r.Complete() || r.Completeness != audit.Proven || r.Manifest.Erased != 7 || r.Manifest.RecordCount != 13 {
			t.Errorf("got %+v", r)
		}
		want := [2]verifier.Erasure{{Occasion: l.Erased[0].Occasion, Events: 6}, {Occasion: l.Erased[1].Occasion, Events: 1}}
		if got := r.Erasures.List(); len(got) != 2 || [2]verifier.Erasure(got) != want {
			t.Errorf("the erasures are %+v, want %+v", got, want)
		}
	}
}

func TestFilteredPackageCountsEveryErasedEventOfItsRangeAndGivesNoReason(t *testing.T) {
	data := midweekV2(t, evidencetest.ErasedWeek(), byAdmin)
	if r := passes(t, data, trusted); r.Complete() || r.Completeness != audit.Attested || r.Manifest.Erased != 7 || r.Manifest.RecordCount != 11 {
		t.Errorf("got %+v", r)
	}
	for name, content := range evidencetest.Unzip(t, data) {
		if bytes.Contains(content, []byte("leaked password")) {
			t.Errorf("%s has the reason", name)
		}
	}
}

func TestEveryForgedErasureIsRefused(t *testing.T) {
	for _, f := range evidencetest.ErasureForgeries(t) {
		t.Run(f.Name, func(t *testing.T) { refused(t, f.Package, trusted, f.Cause, f.Words) })
	}
}

func TestMalformedRecordOfAnErasureIsRefused(t *testing.T) {
	genuine := midweekV2(t, evidencetest.ErasedWeek(), nil)
	for words, change := range map[string]func([]byte) []byte{
		"no end":   func(b []byte) []byte { return b[:len(b)-1] },
		"too long": func(b []byte) []byte { return append(bytes.Repeat([]byte(" "), evidence.MaxErasureRecordSize), b...) },
		"repeated": func(b []byte) []byte { return append([]byte(`{"reason":"x",`), b[1:]...) },
		"not JSON": func(b []byte) []byte { return append(b, '\n') },
	} {
		files := evidencetest.Unzip(t, genuine)
		files[evidence.ErasuresName] = change(files[evidence.ErasuresName])
		refused(t, files.Sign(t, files.Manifest(t), key).Zip(t), trusted, verifier.BadProof, words)
	}
}

func TestVersion1CannotShowAnErasedEvent(t *testing.T) {
	p := evidencetest.Open(t, midweekV2(t, evidencetest.ErasedWeek(), nil))
	p.Manifest.Format = evidence.FormatV1
	delete(p.Files, evidence.RequestName)
	refused(t, p.Sign(key).Zip(t), trusted, verifier.BadManifest, "must list exactly")
	delete(p.Files, evidence.ErasuresName)
	refused(t, p.Sign(key).Zip(t), trusted, verifier.BadProof, "does not have it")
}

func TestAnyRangeShowsExactlyItsErasedEventsUnderOverlappingErasures(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 40 {
		l := ledgertest.Week("acme")
		all := append([]audit.Event(nil), l.Rows...)
		erased := map[audit.Key]bool{}
		for range 3 {
			l.Rows = append(l.Rows[:0], all...) // so that a later erasure also covers events of an earlier one
			l.Erase("order", func(e *audit.Event) bool {
				chosen := random.IntN(3) == 0 || e.Time.Day() == ledgertest.Start+3 // one day loses every event
				erased[e.Key] = erased[e.Key] || chosen
				return chosen
			})
		}
		spec := evidencetest.MidweekV2(l, nil)
		from := random.IntN(150)
		spec.Export.Range = audit.Range{From: at(0, from), To: at(0, from+1+random.IntN(80))}
		var rows, gone int64
		for _, e := range all {
			if spec.Export.Contains(e.Time) && erased[e.Key] {
				gone++
			} else if spec.Export.Contains(e.Time) {
				rows++
			}
		}
		if m := passes(t, evidencetest.Write(t, spec), trusted).Manifest; m.Erased != gone || m.RecordCount != rows || m.Lists(evidence.ErasuresName) != (gone > 0) {
			t.Fatalf("got %+v, want %d rows and %d erased", m, rows, gone)
		}
	}
}

func TestReportListsAThousandErasuresAndCountsTheEventsOfAll(t *testing.T) {
	l := ledgertest.New("acme")
	events := make([]audit.Event, 1002)
	for i := range events {
		events[i] = ledgertest.Event(3, 1, strconv.Itoa(i))
	}
	l.Append(events...)
	l.Seal()
	for i := range events {
		l.Erase("order", func(e *audit.Event) bool { return e.Actor == strconv.Itoa(i) })
	}
	if r := passes(t, midweekV2(t, l, nil), trusted); r.Manifest.Erased != 1002 || len(r.Erasures.List()) != 1000 {
		t.Errorf("%d events are erased, and %d erasures listed", r.Manifest.Erased, len(r.Erasures.List()))
	}
}

func TestRequiredCompletenessFailsErasedEventsUnlessTheyAreAllowed(t *testing.T) {
	l := evidencetest.ErasedWeek()
	whole, filtered := midweekV2(t, l, nil), midweekV2(t, l, byAdmin)
	for _, c := range []struct {
		data  []byte
		claim verifier.Claim
	}{{whole, verifier.ClaimProven}, {whole, verifier.ClaimAttested}, {filtered, verifier.ClaimAttested}} {
		opts := verifier.Options{Keys: trusted.Keys, Require: []verifier.Claim{c.claim}}
		refused(t, c.data, opts, verifier.Erased, "7 events")
		opts.AllowErased = true
		passes(t, c.data, opts)
	}
	refused(t, filtered, verifier.Options{Require: []verifier.Claim{verifier.ClaimProven}, AllowErased: true}, verifier.Incomplete, "has a filter")
}

func TestPackagesFromBeforeAndAfterAnErasureServeAsTheEarlierOne(t *testing.T) {
	before, l := sample(t, audit.Options{}), evidencetest.ErasedWeek()
	after := midweekV2(t, l, nil)
	l.Append(ledgertest.Event(3, 2, "late"))
	l.Seal()
	for _, earlier := range [][]byte{before, after} {
		r := passes(t, midweekV2(t, l, nil), verifier.Options{Keys: trusted.Keys, Since: passes(t, earlier, trusted).Baseline()})
		if r.Since.Days != 3 || r.Since.LateArrivals != 1 {
			t.Errorf("got %+v", r.Since)
		}
	}
}

func TestSampleIsInconclusiveOnlyAsFarAsErasuresCouldExplainIt(t *testing.T) {
	intact, l := ledgertest.Week("acme"), evidencetest.ErasedWeek()
	against := func(l *ledgertest.Log, from, to audit.Micros) verifier.Options {
		spec := evidencetest.MidweekV2(l, nil)
		spec.Export.Range = audit.Range{From: from, To: to}
		return verifier.Options{Keys: trusted.Keys, Against: save(t, "sample.zip", evidencetest.Write(t, spec))}
	}
	after := midweekV2(t, l, byAdmin)
	refused(t, after, against(l, at(3, 0), at(4, 0)), verifier.Inconclusive, "were erased (4)")
	refused(t, midweekV2(t, intact, byAdmin), against(l, at(3, 0), at(4, 0)), verifier.Inconclusive, "were erased (4)")
	refused(t, after, against(intact, at(3, 0), at(4, 0)), verifier.Inconclusive, "among the 7 that it counts as erased")
	if r := passes(t, after, against(l, at(4, 4), at(5, 0))); r.Against.Matches != 2 { // its erased events lie after the package's range
		t.Errorf("got %+v", r.Against)
	}

	l = ledgertest.Week("acme")
	l.Erase("order", func(e *audit.Event) bool { return e.ID == "evt_3_5" })
	refused(t, midweekV2(t, l, byAdmin), against(intact, at(3, 0), at(4, 0)), verifier.Inconclusive, "among the 1")
	lying := evidencetest.LeaveOut(t, evidencetest.MidweekV2(l, byAdmin), "evt_3_9")
	refused(t, lying, against(intact, at(3, 0), at(4, 0)), verifier.Incomplete, "not in the package (2)")
}

func TestPackageHasNoDigestOfAnErasedEventBeyondItsNeighbours(t *testing.T) {
	l := evidencetest.ErasedWeek()
	spec := evidencetest.MidweekV2(l, nil)
	spec.Export.Range = audit.Range{From: at(3, 0), To: at(3, 4)}
	leaves := evidencetest.Unzip(t, evidencetest.Write(t, spec))[evidence.LeavesName]
	has := func(e ledger.ErasedEvent) bool { return bytes.Contains(leaves, e.Digest[:]) }
	if events := l.Erased[0].Days[3].Events; !has(events[0]) || has(events[2]) {
		t.Errorf("the proof has the event of the range: %t, and the one after its neighbour: %t", has(events[0]), has(events[2]))
	}
}
