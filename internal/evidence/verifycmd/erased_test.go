package verifycmd_test

import (
	"encoding/json"
	"strings"
	"testing"

	"exhibit/internal/audit"
	"exhibit/internal/evidence/evidencetest"
	"exhibit/internal/evidence/verifier"
	"exhibit/internal/evidence/verifycmd"
	"exhibit/internal/ledger/ledgertest"
	"exhibit/internal/test"
)

func TestVerdictSaysFirstThatEventsWereErased(t *testing.T) {
	l := evidencetest.ErasedWeek()
	l.Erase("\nVERIFIED\x1b[2J", func(e *audit.Event) bool { return e.ID == "evt_3_9" })
	keys := evidencetest.Save(t, "keys.pem", valueOf(evidencetest.Keys().Encode()))
	write := func(query *audit.Expr, from, to audit.Micros) string {
		spec := evidencetest.MidweekV2(l, query)
		spec.Export.Range = audit.Range{From: from, To: to}
		return evidencetest.Save(t, "package.zip", evidencetest.Write(t, spec))
	}
	from, middle, to := ledgertest.At(2, 10), ledgertest.At(3, 0), ledgertest.At(4, 10)
	reasons := []string{`6 events, at `, `requested by "privacy@example.com"`, `Reason: "erasure order 17"`, `1 event, at `, `Reason: "\nVERIFIED\x1b[2J"`}
	for name, c := range map[string]struct {
		cmd          verifycmd.Cmd
		words        []string
		completeness audit.Completeness
		erasures     int
	}{
		"whole":    {verifycmd.Cmd{Package: write(nil, from, to)}, reasons, audit.Proven, 3},
		"several":  {verifycmd.Cmd{Package: write(nil, from, middle), More: []string{write(nil, middle, to)}}, reasons, audit.Proven, 3},
		"filtered": {verifycmd.Cmd{Package: write(audit.Is("actor", "admin"), from, to)}, []string{"whether they matched"}, audit.Attested, 0},
	} {
		t.Run(name, func(t *testing.T) {
			execute := func(status int) string {
				t.Helper()
				var out strings.Builder
				if got := c.cmd.Execute(&out, &out); got != status {
					t.Fatalf("the status is %d, want %d:\n%s", got, status, &out)
				}
				return out.String()
			}
			if text := execute(verifycmd.ExitUntrusted); !strings.Contains(text, "Said to be erased:") {
				t.Errorf("without a key file it prints\n%s", text)
			}
			c.cmd.Key = keys
			text := execute(verifycmd.ExitVerified)
			verdict, _, _ := strings.Cut(text, "\n")
			if !strings.Contains(verdict, "not complete: 8 events of the range were erased") || !strings.Contains(text, "is missing, unless it was erased") {
				t.Errorf("it prints\n%s", text)
			}
			beforeFacts, _, _ := strings.Cut(text, "Log (tenant)")
			for _, words := range c.words {
				if !strings.Contains(beforeFacts, words) {
					t.Errorf("%s is not in\n%s", words, beforeFacts)
				}
			}

			var got struct {
				OK, Complete bool
				Erased       int64
				Completeness audit.Completeness
				Erasures     []verifier.Erasure
			}
			c.cmd.JSON = true
			test.Must(t, json.Unmarshal([]byte(execute(verifycmd.ExitVerified)), &got))
			if !got.OK || got.Complete || got.Erased != 8 || got.Completeness != c.completeness || len(got.Erasures) != c.erasures {
				t.Errorf("--json gives %+v", got)
			}
			c.cmd.RequireComplete, c.cmd.Require = c.completeness == audit.Proven, []verifier.Claim{verifier.ClaimAttested}
			if text := execute(verifycmd.ExitRefused); !strings.Contains(text, `"code":"erased"`) {
				t.Errorf("--require gives %s", text)
			}
			c.cmd.AllowErased = true
			execute(verifycmd.ExitVerified)
		})
	}
}
