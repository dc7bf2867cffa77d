package verifier_test

import (
	"strings"
	"testing"

	"exhibit/internal/audit"
	"exhibit/internal/evidence"
	"exhibit/internal/evidence/evidencetest"
	"exhibit/internal/evidence/verifier"
	"exhibit/internal/evidence/writer"
	"exhibit/internal/ledger"
	"exhibit/internal/ledger/check"
	"exhibit/internal/ledger/ledgertest"
	"exhibit/internal/test"
)

func query(t *testing.T, text string) audit.Filter {
	t.Helper()
	parsed, err := audit.ParseQuery(text)
	test.Must(t, err)
	return audit.Filter{Query: parsed}
}

func requiring(claims ...verifier.Claim) verifier.Options {
	return verifier.Options{Keys: trusted.Keys, Require: claims}
}

func against(t *testing.T, sample writer.Spec) verifier.Options {
	return verifier.Options{Keys: trusted.Keys, Against: save(t, "sample.zip", evidencetest.Write(t, sample))}
}

func TestAttestedPackageIsCompleteButNotProven(t *testing.T) {
	story := evidencetest.NewStory(t)
	data := evidencetest.Write(t, story.Attested())
	r := passes(t, data, requiring(verifier.ClaimAttested))
	if r.Completeness != audit.Attested || r.Manifest.RecordCount != 6 || r.Attestation.Examined != 21 {
		t.Errorf("got %s, %d rows and %+v; want 6 of 21, attested", r.Completeness, r.Manifest.RecordCount, r.Attestation)
	}
	refused(t, data, requiring(verifier.ClaimProven), verifier.Incomplete, "has a filter")
	passes(t, story.Earlier, requiring(verifier.ClaimProven, verifier.ClaimAttested))

	old := midweek(story.Log)
	old.Export.Filter.Actor = "auditor"
	refused(t, evidencetest.Write(t, old), requiring(verifier.ClaimAttested), verifier.Incomplete, "no attestation")
}

func TestGenuineAttestationOfAnythingElseIsRefused(t *testing.T) {
	story := evidencetest.NewStory(t)
	genuine := evidencetest.Write(t, story.Attested())
	for words, change := range map[string]func(*ledger.Attestation){
		`the log "other"`:  func(a *ledger.Attestation) { a.Tenant = "other" },
		"another export":   func(a *ledger.Attestation) { a.ExportID = "exp_2" },
		"another head":     func(a *ledger.Attestation) { a.Head = story.Stamped.Head.Hash() },
		"another range":    func(a *ledger.Attestation) { a.From++ },
		"another query":    func(a *ledger.Attestation) { a.Query += " " },
		"key counts 1":     func(a *ledger.Attestation) { a.Erased = 1 },
		"counts 10 events": func(a *ledger.Attestation) { a.Examined = 10 },
		"counts 32 events": func(a *ledger.Attestation) { a.Examined = 32 },
		"are missing":      func(a *ledger.Attestation) { a.Matches.Count++ },
		"are not the 6":    func(a *ledger.Attestation) { a.Matches.Hash[0]++ },
	} {
		files := evidencetest.Unzip(t, genuine)
		a := evidencetest.Decode[ledger.Attestation](t, files, evidence.AttestationName)
		change(&a)
		evidencetest.Encode(t, files, evidence.AttestationName, ledgertest.Signed(a, story.Log.Key))
		if _, err := verify(t, files.Sign(t, files.Manifest(t), key).Zip(t), trusted); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want a refusal that says %q", err, words)
		}
	}
	spec := story.Attested()
	spec.Attestation = ledgertest.Signed(evidencetest.Attest(t, spec), ledgertest.Key("stranger"))
	refused(t, evidencetest.Write(t, spec), trusted, verifier.UntrustedKey, "the attestation is signed by key")
}

func TestSampleCatchesAMatchThatTheLedgerKeyLeftOut(t *testing.T) {
	story := evidencetest.NewStory(t)
	honest, lying := evidencetest.Write(t, story.Attested()), evidencetest.LeaveOut(t, story.Attested(), "evt_3_11")
	passes(t, lying, requiring(verifier.ClaimAttested))

	story.Log.Append(ledgertest.Event(3, 4, "auditor")) // it matches, and is rightly in neither
	story.Log.Seal()
	day := against(t, evidencetest.Spec(story.Log, at(3, 0), at(4, 0)))
	if got, want := *passes(t, honest, day).Against, (verifier.SpotCheck{Range: audit.Range{From: at(3, 0), To: at(4, 0)}, Examined: 11, Matches: 4, Later: 1}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	refused(t, lying, day, verifier.Incomplete, `The first is "evt_3_11"`)
	refused(t, lying, against(t, evidencetest.Spec(story.Log, at(0, 0), at(7, 0))), verifier.Incomplete, "attestation is false")
	passes(t, lying, against(t, evidencetest.Spec(story.Log, at(3, 12), at(5, 0))))
}

func TestSampleCannotPassOffALeftOutMatchAsALateOne(t *testing.T) {
	story := evidencetest.NewStory(t)
	lying := evidencetest.LeaveOut(t, story.Attested(), "evt_3_11")
	story.Log.Days[ledgertest.Start+3].Segments[1].SealedAt = story.Log.Now + 1e6
	story.Log.Seal()
	refused(t, lying, against(t, midweek(story.Log)), verifier.Rewritten, "--against")
	refused(t, lying, against(t, midweek(story.Rewrite("evt_3_11").Log)), verifier.Rewritten, "have since been changed")
}

func TestSampleThatCannotDecideIsNeverAPass(t *testing.T) {
	story := evidencetest.NewStory(t)
	spec := story.Attested()
	spec.Export.Filter = query(t, "details.hour:11 OR actor:service")
	honest := evidencetest.Write(t, spec)
	bare, detailed := midweek(story.Log), midweek(story.Log)
	detailed.Export.IncludeDetails = true
	refused(t, honest, against(t, bare), verifier.Inconclusive, "reads details")
	passes(t, honest, against(t, detailed))
	refused(t, evidencetest.LeaveOut(t, spec, "evt_3_11"), against(t, detailed), verifier.Incomplete, "evt_3_11")
	refused(t, evidencetest.LeaveOut(t, spec, "evt_3_23"), against(t, bare), verifier.Incomplete, "evt_3_23")

	// The ledger key can also say that an event's details match when they do not.
	files := evidencetest.Unzip(t, honest)
	m, a := files.Manifest(t), evidencetest.Decode[ledger.Attestation](t, files, evidence.AttestationName)
	m.Filter = query(t, "details.hour:11")
	a.Query = m.Filter.Query.String()
	evidencetest.Encode(t, files, evidence.AttestationName, ledgertest.Signed(a, story.Log.Key))
	refused(t, files.Sign(t, m, key).Zip(t), against(t, detailed), verifier.BadRow, "do not match the query (2)")

	refused(t, honest, against(t, story.Attested()), verifier.Incomparable, "must have no filter")
	refused(t, honest, against(t, evidencetest.Spec(story.Log, at(5, 0), at(6, 0))), verifier.Incomparable, "no part")
	refused(t, honest, against(t, midweek(ledgertest.Week("other"))), verifier.Incomparable, `"other"`)
	refused(t, honest, against(t, midweek(ledgertest.Week("acme"))), verifier.Incomparable, "older")
	refused(t, story.Earlier, against(t, bare), verifier.Incomparable, "has none")
}

func TestSampleExposesAHeadThatHeldBackSealedEvents(t *testing.T) {
	story := evidencetest.NewStory(t)
	spec := story.Attested()
	spec.State, spec.Witnesses = story.Stamped, nil
	passes(t, evidencetest.Write(t, spec), against(t, midweek(story.Log)))

	spec.State.Head.AsOf = story.Log.Now
	spec.State.Head = ledgertest.Signed(spec.State.Head, story.Log.Key)
	refused(t, evidencetest.Write(t, spec), against(t, midweek(story.Log)), verifier.Rewritten, "head lacks them")
}

func TestEventThatIsStoredTwiceIsNotAttested(t *testing.T) {
	story := evidencetest.NewStory(t)
	story.Log.Insert(story.Log.Rows[35])
	spec := story.Attested()
	_, err := check.Attest(t.Context(), check.AttestSpec{Export: spec.Export, State: spec.State, Ledger: spec.Ledger, Events: spec.Events})
	if audit.CodeOf(err) != audit.CodeLedgerMismatch || !strings.Contains(err.Error(), "stored twice") {
		t.Errorf("got %v, want a mismatch", err)
	}
}
