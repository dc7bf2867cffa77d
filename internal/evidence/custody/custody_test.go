package custody_test

import (
	"crypto/sha256"
	"encoding/base64"
	"regexp"
	"strings"
	"testing"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/evidence/custody"
	"exhibit/internal/wire"
)

func render(t *testing.T, x wire.Export) string {
	t.Helper()
	var page strings.Builder
	if err := custody.Write(&page, x, time.Unix(0, 0)); err != nil {
		t.Fatal(err)
	}
	return page.String()
}

func TestTheRecordTellsServedFromConfirmed(t *testing.T) {
	page := render(t, wire.Export{
		Result:    audit.Result{SHA256: "f11e", ManifestSHA256: "ab1e", SignerKeyID: "c0de", Damaged: true},
		Downloads: []audit.Download{{By: "counsel"}, {By: "auditor", Offset: 77, ConfirmedAt: 1}},
	})
	for _, want := range []string{`counsel.*<td>Served</td>`, `auditor.*<td>77</td><td>Confirmed<`, "f11e", "ab1e", "c0de", "is damaged", "Signature"} {
		if !regexp.MustCompile(want).MatchString(page) {
			t.Errorf("the page lacks %s", want)
		}
	}
}

func TestTheRecordListsCancellationsFailuresAndRetries(t *testing.T) {
	page := render(t, wire.Export{History: []audit.Change{
		{Kind: audit.Cancelled, By: "counsel", ByID: "1"}, {Kind: audit.Retried, By: "auditor", ByID: "2"}, {Kind: audit.Failed, ErrorCode: "ledger_halted"},
	}})
	if want := `Then cancelled.*counsel.*\n.*Then retried.*auditor.*\n.*Then failed.*ledger_halted`; !regexp.MustCompile(want).MatchString(page) {
		t.Errorf("the page lacks %s", want)
	}
}

func TestTheRecordGivesTheWholeQuery(t *testing.T) {
	query := audit.And(audit.Is("action", "login"), audit.Not(audit.Is("status", "success")))
	if page := render(t, wire.Export{Filter: audit.Filter{Query: query}}); !strings.Contains(page, "action:login -status:success") {
		t.Error(page)
	}
}

func TestTheRecordShowsWhereAFiltersValueEnds(t *testing.T) {
	page := render(t, wire.Export{Filter: audit.Filter{Exact: audit.Exact{Actor: "a or b "}, IPFingerprints: []string{"k1:0", "k2:1"}}})
	text := regexp.MustCompile(`<[^>]*>`).ReplaceAllString(page, "")
	for _, want := range []string{"actor is “a or b ”", "ip_fingerprint is “k1:0” or “k2:1”"} {
		if !strings.Contains(text, want) {
			t.Errorf("the page lacks %s", want)
		}
	}
}

func TestUsersTextStaysText(t *testing.T) {
	const hostile = "<script>\u202e\x1b"
	page := render(t, wire.Export{
		Reason: hostile, RequestedBy: hostile, RequesterID: hostile, Filter: audit.Filter{Exact: audit.Exact{Actor: hostile}},
		Downloads: []audit.Download{{By: hostile, ByID: hostile}},
	})
	if strings.Count(page, "<script") != 1 || strings.Count(page, "\u202e") != 6 || strings.Count(page, audit.MarkHTML(hostile)) != 6 {
		t.Error(page)
	}
}

func TestThePolicyAdmitsThePagesStyle(t *testing.T) {
	sum := sha256.Sum256([]byte(regexp.MustCompile(`(?s)<style>(.+)</style>`).FindStringSubmatch(render(t, wire.Export{}))[1]))
	if want := "style-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "';"; !strings.Contains(custody.Policy("'none'"), want) {
		t.Errorf("the policy is %s, and lacks %s", custody.Policy("'none'"), want)
	}
}

func TestTheRecordDoesNotCallAPackageWithErasedEventsComplete(t *testing.T) {
	for completeness, rest := range map[audit.Completeness]string{audit.Proven: "no other event", audit.Attested: "whether they matched"} {
		x := wire.Export{Result: audit.Result{SHA256: "f11e", Erased: 3}, Completeness: completeness}
		want := regexp.MustCompile(`(?s)warning">3 events of the range were erased.*Complete</th><td>No\. .*` + rest)
		if page := render(t, x); !want.MatchString(page) || custody.Claims(x)[1].Held {
			t.Errorf("%s: the claims are %+v, and the page is\n%s", completeness, custody.Claims(x), page)
		}
	}
}
