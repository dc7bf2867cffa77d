package writer_test

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"

	"exhibit/internal/audit"
	"exhibit/internal/evidence"
	"exhibit/internal/evidence/evidencetest"
	"exhibit/internal/evidence/verifier"
	"exhibit/internal/evidence/writer"
	"exhibit/internal/ledger/ledgertest"
	"exhibit/internal/test"
)

func TestVersion1IsRefusedExactlyIfItsRangeHasAnErasedEvent(t *testing.T) {
	for name, change := range map[string]func(*audit.Export){
		"plain":          func(*audit.Export) {},
		"filtered":       func(x *audit.Export) { x.Filter.Actor = "service" },
		"allowed damage": func(x *audit.Export) { x.AllowDamaged = true },
	} {
		spec := evidencetest.Midweek(evidencetest.ErasedWeek())
		change(&spec.Export)
		if _, err := writer.Write(t.Context(), io.Discard, spec); audit.CodeOf(err) != audit.CodeEventsErased {
			t.Errorf("%s: got %v", name, err)
		}
		spec.Export.Range = audit.Range{From: ledgertest.At(2, 20), To: ledgertest.At(3, 3)} // both days have erased events
		evidencetest.Passes(t, evidencetest.Write(t, spec), verifier.Options{Keys: evidencetest.Keys()})
	}
}

func TestResultReadmeAndCoverCountTheErasedEvents(t *testing.T) {
	for name, change := range map[string]func(*writer.Spec){
		"whole": func(*writer.Spec) {},
		"filtered": func(s *writer.Spec) {
			s.Export.Filter.Query = audit.Is("actor", "service")
			s.Attestation = evidencetest.Attest(t, *s)
		},
		"damaged": func(s *writer.Spec) { s.Export.AllowDamaged, s.Damage = true, []string{"the ledger is halted"} },
	} {
		spec := evidencetest.MidweekV2(evidencetest.ErasedWeek(), nil)
		spec.Export.Format = audit.FormatXLSX
		change(&spec)
		var data bytes.Buffer
		result, err := writer.Write(t.Context(), &data, spec)
		test.Must(t, err)
		files := evidencetest.Unzip(t, data.Bytes())
		readme := string(files[evidence.ReadmeName])
		cover := slices.ContainsFunc(evidencetest.Parts(t, files[evidence.WorkbookName]), func(p evidencetest.Part) bool {
			return strings.Contains(p.Content, "and are not here: 7<")
		})
		if result.Erased != 7 || !cover || !strings.HasPrefix(readme, "EVIDENCE PACKAGE\r\n\r\n7 events of the range were erased") {
			t.Errorf("%s: the result counts %d, the cover says so: %t, and the README is\n%s", name, result.Erased, cover, readme)
		}
		if !result.Damaged {
			evidencetest.Passes(t, data.Bytes(), verifier.Options{Keys: evidencetest.Keys()})
			if !strings.Contains(readme, "unless it was erased") {
				t.Errorf("%s: the README claims that nothing is missing:\n%s", name, readme)
			}
		}
	}
}

func TestErasureUnderAKeyOutsideTheKeyFileIsAMismatch(t *testing.T) {
	l := evidencetest.ErasedWeek()
	l.Erased[1] = ledgertest.Signed(l.Erased[1], ledgertest.Key("stranger"))
	if _, err := writer.Write(t.Context(), io.Discard, evidencetest.MidweekV2(l, nil)); audit.CodeOf(err) != audit.CodeLedgerMismatch {
		t.Errorf("got %v", err)
	}
}

func TestErasureTooLongForAVerifierFailsTheExport(t *testing.T) {
	l := ledgertest.Week("acme")
	l.Erase(strings.Repeat("x", evidence.MaxErasureRecordSize), func(e *audit.Event) bool { return e.ID == "evt_3_5" })
	if _, err := writer.Write(t.Context(), io.Discard, evidencetest.MidweekV2(l, nil)); err == nil || !strings.Contains(err.Error(), "than a verifier reads") {
		t.Errorf("got %v", err)
	}
}
