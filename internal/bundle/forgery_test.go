package bundle_test

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/bundle"
	"exhibit/internal/bundle/bundletest"
	"exhibit/internal/ledger"
	"exhibit/internal/ledger/ledgertest"
)

func TestHonestPackageReportsWhatItProves(t *testing.T) {
	l := ledgertest.Week("acme")
	r := passes(t, bundletest.Write(t, midweek(l)), trusted)
	if !r.Trusted || !r.Complete || r.Manifest.RecordCount != 20 || r.Head.AsOf != l.Now || r.LongestWait != 1004*time.Millisecond {
		t.Errorf("got %+v", r)
	}
	if r := passes(t, sample(t, audit.Options{}), bundle.VerifyOptions{}); r.Trusted {
		t.Error("a package is trusted without a key")
	}
}

func TestForgeriesFailThoughSignedWithTheRealPackageKey(t *testing.T) {
	applied := map[string]bool{}
	for _, format := range []string{audit.FormatCSV, audit.FormatJSONL} {
		for _, filter := range []audit.Filter{{}, {Actor: "auditor"}} {
			spec := midweek(ledgertest.Week("acme"))
			spec.Export.Format, spec.Export.IncludeDetails, spec.Export.Filter = format, true, filter
			honest := bundletest.Write(t, spec)
			passes(t, bundletest.Open(t, honest).Sign(key).Zip(t), trusted)
			for _, f := range bundletest.Forgeries(key) {
				p := bundletest.Open(t, honest)
				if !f.Apply(p, bundletest.Middle) {
					continue
				}
				applied[f.Name] = true
				if _, err := verify(t, p.Sign(key).Zip(t), trusted); err == nil {
					t.Errorf("%s passes as %s with the filter %+v", f.Name, format, filter)
				}
			}
		}
	}
	if len(applied) != len(bundletest.Forgeries(key)) {
		t.Errorf("only these were tried: %v", applied)
	}
}

// The row beside a neighbour is the easiest to hide: the gap before it can
// swallow both, and the root stays right.
func TestRowCannotBeHiddenTogetherWithItsNeighbour(t *testing.T) {
	l := ledgertest.Week("acme")
	for _, widened := range []audit.Range{{From: at(2, 9), To: at(2, 16)}, {From: at(2, 12), To: at(2, 18)}} {
		p := bundletest.Open(t, bundletest.Write(t, bundletest.Spec(l, at(2, 12), at(2, 16))))
		p.Manifest.Range = widened
		for i, s := range p.Shown[0].Leaves {
			if s.Kind == bundletest.Neighbour && widened.Contains(s.Leaf.Time) {
				p.Shown[0].Leaves[i] = bundletest.Step{Kind: bundletest.Gap, Index: s.Index, Count: 1, Nodes: []ledger.Hash{s.Leaf.Hash()}}
			}
		}
		refused(t, p.Sign(key).Zip(t), trusted, bundle.Incomplete, "withheld")
	}
}

func TestRewrittenProofNeedsTheLedgerKey(t *testing.T) {
	p, forgeries := bundletest.Open(t, sample(t, audit.Options{})), bundletest.Forgeries(key)
	forgeries[slices.IndexFunc(forgeries, func(f bundletest.Forgery) bool { return f.Name == "row-edited-and-roots-redone" })].Apply(p, bundletest.Middle)
	refused(t, p.Sign(key).Zip(t), trusted, bundle.BadProof, "its days are not those that were sealed")

	days := ledgertest.Week("acme").State.Days
	days[3] = *p.Days.Steps[3].Day
	p.Days.Head.Root = ledger.RootOf(days)
	refused(t, p.Sign(key).Zip(t), trusted, bundle.BadSignature, "head")
	p.Days.Head = p.Days.Head.Sign(key)
	refused(t, p.Sign(key).Zip(t), bundle.VerifyOptions{}, bundle.UntrustedKey, "signed by the package key")
	p.Days.Head = p.Days.Head.Sign(ledgertest.Key("ledger"))
	passes(t, p.Sign(key).Zip(t), trusted)
}

func TestRowsCannotBorrowAnotherTenantsProof(t *testing.T) {
	files := bundletest.Unzip(t, sample(t, audit.Options{}))
	other := bundletest.Unzip(t, bundletest.Write(t, midweek(ledgertest.Week("other"))))
	for _, name := range []string{bundle.DaysName, bundle.SegmentsName, bundle.LeavesName} {
		files[name] = other[name]
	}
	refused(t, files.Sign(t, files.Manifest(t), key).Zip(t), trusted, bundle.BadProof, `"other"`)
}

func TestTrustComesOnlyFromTheKeyFile(t *testing.T) {
	for name, keys := range map[string][2]string{
		"a stranger's package key": {"stranger", "ledger"},
		"a stranger's ledger key":  {"package", "stranger"},
		"keys that swap purposes":  {"ledger", "package"},
	} {
		t.Run(name, func(t *testing.T) {
			l := ledgertest.Week("acme")
			l.Key = ledgertest.Key(keys[1])
			l.Seal()
			spec := midweek(l)
			spec.Key = ledgertest.Key(keys[0])
			refused(t, bundletest.Write(t, spec), trusted, bundle.UntrustedKey, "key file")
		})
	}
}

func TestChangeWithoutTheKeyNamesTheRowOrFile(t *testing.T) {
	honest := sample(t, audit.Options{})
	for _, c := range []struct {
		file, old, new string
		cause          bundle.Cause
		words          string
	}{
		{bundle.CSVName, "evt_3_1,admin", "evt_3_1,nobody", bundle.BadRow, "records.csv, row 7:"},
		{bundle.CSVName, "evt_3_1,", `"evt_3_1",`, bundle.FileChanged, "records.csv"},
		{bundle.CSVName, `"'=1+1`, `"=1+1`, bundle.BadRow, "row 1: its reason lacks its formula guard"},
		{bundle.CSVName, "\uFEFF", "", bundle.FileChanged, "column names"},
		{bundle.ReadmeName, "acme", "acne", bundle.FileChanged, "README.txt"},
		{bundle.LeavesName, "R", "E", bundle.FileChanged, "leaves.bin"},
		{bundle.ManifestName, "quarterly", "yearly", bundle.BadSignature, "manifest.json"},
		{bundle.SumsName, "README.txt", "README.doc", bundle.FileChanged, "SHA256SUMS"},
	} {
		files := bundletest.Unzip(t, honest)
		files[c.file] = bytes.Replace(files[c.file], []byte(c.old), []byte(c.new), 1)
		refused(t, files.Zip(t), trusted, c.cause, c.words)
	}
}

func TestManifestThatParsersCouldReadDifferentlyIsRefused(t *testing.T) {
	files := bundletest.Unzip(t, sample(t, audit.Options{}))
	for _, member := range []string{`"tenant":"other",`, `"Tenant":"other",`, `"t\u0065nant":"other",`, `"complete":true,`} {
		text := append([]byte("{"+member), files[bundle.ManifestName][1:]...)
		refused(t, files.SignText(text, key).Zip(t), trusted, bundle.BadManifest, "manifest.json")
	}
}

func TestRangeOverAPurgedDayIsRefused(t *testing.T) {
	l := ledgertest.Week("acme")
	before := bundletest.Write(t, midweek(l))
	l.Purge(ledgertest.Start + 1)
	passes(t, before, trusted)

	p := bundletest.Open(t, bundletest.Write(t, bundletest.Spec(l, at(2, 0), at(3, 0))))
	p.Manifest.From = at(1, 0)
	p.Days.Steps[slices.IndexFunc(p.Days.Steps, func(s bundle.DayStep) bool { return s.Neighbour != nil })] = bundle.DayStep{Day: &l.State.Days[1]}
	p.Days.Steps[0] = bundle.DayStep{Neighbour: &bundle.DayNeighbour{Day: ledgertest.Start, Digest: l.State.Days[0].Digest()}}
	refused(t, p.Sign(key).Zip(t), trusted, bundle.Incomplete, "2026-03-02, whose events were purged")
}

func TestFilteredPackageIsNeverCalledComplete(t *testing.T) {
	spec := midweek(ledgertest.Week("acme"))
	spec.Export.Filter.Actor = "auditor"
	data := bundletest.Write(t, spec)
	if r := passes(t, data, trusted); r.Complete || r.Manifest.RecordCount != 6 {
		t.Errorf("got %+v", r)
	}
	refused(t, data, bundle.VerifyOptions{Keys: trusted.Keys, RequireComplete: true}, bundle.Incomplete, "filter")
}

func TestLaterPackageShowsThatTheLogWasOnlyAddedTo(t *testing.T) {
	l := ledgertest.Week("acme")
	earlier := passes(t, bundletest.Write(t, bundletest.Spec(l, at(5, 10), at(8, 0))), trusted).Baseline()
	saved, err := json.Marshal(l.State.Checkpoint())
	must(t, err)
	head, err := bundle.ParseBaseline(saved)
	must(t, err)
	_, err = bundle.ParseBaseline(bytes.Replace(saved, []byte(`"count":10`), []byte(`"count":11`), 1))
	wantRefusal(t, err, bundle.BadSignature, "day records")
	l.Append(ledgertest.Event(5, 2, "late"), ledgertest.Event(5, 12, "late"), ledgertest.Event(7, 1, "late"), ledgertest.Event(8, 1, "late"))
	l.Seal()
	later := bundletest.Write(t, bundletest.Spec(l, at(4, 0), at(9, 0)))
	for baseline, want := range map[*bundle.Baseline][2]int64{earlier: {3, 2}, head: {5, 4}} {
		g := passes(t, later, bundle.VerifyOptions{Keys: trusted.Keys, Since: baseline}).Since
		if got := [2]int64{int64(g.Days), g.LateArrivals}; got != want {
			t.Errorf("days and late arrivals are %v, want %v", got, want)
		}
	}
}

func TestEarlierPackageExposesARewriteByTheLedgerKeysHolder(t *testing.T) {
	since := bundle.VerifyOptions{Keys: trusted.Keys, Since: passes(t, sample(t, audit.Options{}), trusted).Baseline()}
	day := ledgertest.Start + 3
	for name, rewrite := range map[string]func(*ledgertest.Log){
		"a day removed":     func(l *ledgertest.Log) { delete(l.Days, day) },
		"a segment removed": func(l *ledgertest.Log) { l.Days[day].Segments = l.Days[day].Segments[:2] },
		"a segment replaced": func(l *ledgertest.Log) {
			l.Days[day].Segments, l.Days[day].Leaves = l.Days[day].Segments[:2], l.Days[day].Leaves[:2]
			l.Append(ledgertest.Event(3, 23, "nobody"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := ledgertest.Week("acme")
			rewrite(l)
			l.Seal()
			rewritten := bundletest.Write(t, midweek(l))
			passes(t, rewritten, trusted)
			refused(t, rewritten, since, bundle.Rewritten, "2026-03-04")
		})
	}
	l := ledgertest.Week("acme")
	l.State.Head.Sequence--
	l.Seal()
	refused(t, bundletest.Write(t, midweek(l)), since, bundle.Rewritten, "two histories")
}

func TestComparisonThatWouldShowNothingIsRefused(t *testing.T) {
	l := ledgertest.Week("acme")
	old := bundletest.Write(t, midweek(l))
	since := bundle.VerifyOptions{Keys: trusted.Keys, Since: passes(t, old, trusted).Baseline()}
	saved, err := json.Marshal(l.State.Head)
	must(t, err)
	_, err = bundle.ParseBaseline(saved)
	wantRefusal(t, err, bundle.Incomparable, "day_records")
	nobody := midweek(l)
	nobody.Export.Filter.Actor = "nobody"
	bare := passes(t, bundletest.Write(t, nobody), trusted).Baseline()

	l.Append(ledgertest.Event(3, 2, "late"))
	l.Seal()
	later, filtered := bundletest.Write(t, midweek(l)), midweek(l)
	filtered.Export.Filter.Actor = "admin"
	refused(t, later, bundle.VerifyOptions{Keys: trusted.Keys, Since: bare}, bundle.Incomparable, "none of the package's days")
	refused(t, bundletest.Write(t, filtered), since, bundle.Incomparable, "filter")
	refused(t, bundletest.Write(t, bundletest.Spec(l, at(6, 0), at(7, 0))), since, bundle.Incomparable, "no day in common")
	refused(t, bundletest.Write(t, midweek(ledgertest.Week("other"))), since, bundle.Incomparable, `"acme"`)
	refused(t, old, bundle.VerifyOptions{Keys: trusted.Keys, Since: passes(t, later, trusted).Baseline()}, bundle.Incomparable, "newer")
}
