package console_test

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"filippo.io/age"

	"exhibit/internal/audit"
	"exhibit/internal/evidence/verifier"
	"exhibit/internal/test"
	"exhibit/internal/test/env"
	"exhibit/internal/version"
	"exhibit/internal/wire"
)

func TestADoubleClickRequestsOneExport(t *testing.T) {
	t.Parallel()
	s := start(t)
	v := s.visit(s.Token)
	newForm := func() []string {
		page := v.get("/t/default/exports/new").is(http.StatusOK)
		form := []string{"reason", "Case 7"}
		for _, name := range []string{"once", "from", "to"} {
			form = append(form, name, page.find(`name="`+name+`" value="([^"]+)"`))
		}
		return form
	}
	form := newForm()
	var clicks sync.WaitGroup
	var pages [3]answer
	for i := range pages {
		clicks.Go(func() { pages[i] = v.requestExport(form...) })
	}
	clicks.Wait()
	made := s.exports()
	if len(made) != 1 {
		t.Fatalf("three clicks made %d exports", len(made))
	}
	for _, page := range pages {
		page.is(http.StatusOK, made[0].ID)
	}
	v.requestExport(append(form, "reason", "Case 8")...).is(http.StatusOK, "Case 8")
	v.requestExport(newForm()...).is(http.StatusOK, "Case 7")
	if n := len(s.exports()); n != 3 {
		t.Errorf("a changed form and a new one left %d exports, want 3", n)
	}
}

func TestEveryOptionOfTheFormReachesThePackage(t *testing.T) {
	t.Parallel()
	s := start(t, "--archive-url="+env.Bucket(t)+"&object_lock=true")
	days := lastDays(1)
	s.sendSample(20, days)
	identity, err := age.GenerateX25519Identity()
	test.Must(t, err)
	until := audit.MicrosOf(time.Now()).Day() + 3
	form := []string{
		"from", days.FirstDay().String(), "to", days.LastDay().String(), "reason", "Case 9", "format", "jsonl", "include_details", "on",
		"allow_damaged", "on", "recipients", " " + identity.Recipient().String() + "\r\n", "preserve_until", until.String(),
	}
	v := s.visit(s.Token)
	v.requestExport(form...).is(http.StatusForbidden, "not allowed", `value="Case 9"`, identity.Recipient().String())
	v.post("/operations/tenants/default", "allow_details", "on", "rate_limit", "0").is(http.StatusOK, "is saved")
	path := v.requestExport(form...).is(http.StatusOK).url.Path

	x := s.Await(audit.DefaultTenant, s.exports()[0].ID)
	if x.Format != audit.FormatJSONL || !x.IncludeDetails || !x.AllowDamaged || x.PreserveUntil != (until+1).Start() {
		t.Errorf("the export has the options %+v", x.Options)
	}
	v.get(path).is(http.StatusOK, x.SHA256, x.ManifestSHA256, "--identity", "Preserved until", "Nobody has downloaded it")
	file := filepath.Join(t.TempDir(), "package.zip.age")
	test.Must(t, os.WriteFile(file, []byte(v.post(path+"/download").is(http.StatusOK).body), 0o600))
	keys, err := s.Service.KeyFile()
	test.Must(t, err)
	report, err := verifier.Verify(t.Context(), file, verifier.Options{Keys: keys, Identities: []age.Identity{identity}})
	if test.Must(t, err); report.Manifest.RecordCount != 20 {
		t.Errorf("the package has %d records", report.Manifest.RecordCount)
	}
}

func TestAnExportIsCancelledRetriedAndExpires(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.queueDown.Store(true)
	x := s.requestExport("Case 4")
	path, v := "/t/default/exports/"+x.ID, s.visit(s.Token)
	v.get("/t/default/exports").is(http.StatusOK, "Case 4", "<progress")
	v.post(path+"/download").is(http.StatusConflict, "Wait until it is ready")
	env.Eventually(t, "the export is shown as stalled", func() bool {
		s.SQL(`UPDATE outbox SET status = 'dead', dead_at = now()`)
		x, err := s.Service.Export(t.Context(), s.Operator, x.Tenant, x.ID)
		return err == nil && x.StalledAt != 0
	})
	v.get(path).is(http.StatusOK, "The export is stalled", "cancel it and retry it")
	v.post(path+"/cancel").is(http.StatusOK, "Cancelled", `id="retry"`)
	v.get("/t/default/exports?status=queued").is(http.StatusOK, "No export is queued")
	s.SQL(`UPDATE exports SET status = 'failed'; UPDATE jobs SET status = 'failed', error_code = 'ledger_mismatch', error_message = 'a row is missing'`)
	v.get(path).is(http.StatusOK, "The export failed (ledger_mismatch)", "A row is missing.", `id="retry"`)
	s.queueDown.Store(false)
	v.post(path + "/retry").is(http.StatusOK)
	s.Await(x.Tenant, x.ID)
	v.post(path+"/retry").is(http.StatusConflict, "only a failed or cancelled one", `id="download"`).
		find(`(?s)(Requested</strong>.*Cancelled</strong> by.*Retried</strong> by.*Started</strong>.*Signed and stored)`)
	s.SQL(`UPDATE exports SET expires_at = now()`)
	v.post(path+"/download").is(http.StatusGone, "The package has expired", "Custody record")
}

func TestLoweringRetentionSaysHowManyEventsGoAndAsks(t *testing.T) {
	t.Parallel()
	s := start(t)
	old := func(days time.Duration) audit.Submission {
		return audit.Submission{Time: time.Now().Add(-days * day), Action: "read"}
	}
	s.send(old(1), old(40), old(40), old(60))
	v := s.visit(s.Token)
	kept := func(want int) {
		t.Helper()
		tenant, err := s.Service.Tenant(t.Context(), s.Operator, audit.DefaultTenant)
		if test.Must(t, err); tenant.RetentionDays != want {
			t.Fatalf("retention is %d days, want %d", tenant.RetentionDays, want)
		}
	}
	const path = "/t/default/retention"
	heldDay := old(60).Time.UTC().Format(time.DateOnly)
	v.post("/t/default/holds", "from", heldDay, "to", heldDay, "reason", " ").is(http.StatusUnprocessableEntity, "is required", `value="`+heldDay)
	v.post("/t/default/holds", "from", heldDay, "to", heldDay, "reason", "Matter 1").is(http.StatusOK)

	v.post(path, "retention_days", "soon").is(http.StatusUnprocessableEntity, "whole number")
	v.post(path, "retention_days", "-1").is(http.StatusUnprocessableEntity, "must be from 0")
	v.post("/operations/tenants", "name", "default", "retention_days", "1").is(http.StatusConflict, "already")
	v.post(path, "retention_days", "0").is(http.StatusOK, "For ever")
	agreed := v.post(path, "retention_days", "30").is(http.StatusOK, "will delete 2 events", "keep another 1 event").find(`name="agreed" value="(\d+)"`)
	kept(0)
	s.send(old(50))
	v.post(path, "retention_days", "30", "agreed", agreed).is(http.StatusOK, "will delete 3 events")
	kept(0)
	v.post(path, "retention_days", "30", "agreed", "3").is(http.StatusOK, "Retention is changed")
	kept(30)

	release := "/t/default/holds/" + s.holds()[0].ID + "/release"
	if v.post(release, "agreed", "0").is(http.StatusOK, "Release this hold?", "will delete 1 event"); len(s.holds()) != 1 {
		t.Fatal("the hold was released without asking")
	}
	v.post(release, "agreed", "1").is(http.StatusOK, "No hold is in place")
	v.get(path+"?released=yes").is(http.StatusOK, "Matter 1", "Released")
}

func TestLoweringRetentionCountsWhatAQueuedExportHoldsBack(t *testing.T) {
	t.Parallel()
	s := start(t)
	old := time.Now().Add(-40 * day)
	s.send(audit.Submission{Time: old, Action: "read"}, audit.Submission{Time: old, Action: "read"})
	s.queueDown.Store(true)
	_, err := s.Service.RequestExport(t.Context(), s.Operator, audit.DefaultTenant,
		wire.ExportRequest{From: old.Format(time.DateOnly), To: "9999-01-01", Reason: "Case 4"}, "")
	test.Must(t, err)
	s.visit(s.Token).post("/t/default/retention", "retention_days", "30", "agreed", "0").
		is(http.StatusOK, "will delete 2 events", "once the exports in progress have ended")
}

func TestStatusShowsAMismatch(t *testing.T) {
	t.Parallel()
	s := start(t)
	test.Must(t, s.Backend.DB.Ledgers.NoteMismatch(t.Context(), audit.DefaultTenant, audit.AllTime(), "the event <b> is missing"))
	s.visit(s.Token).get("/operations").is(http.StatusOK, "Stored events differ from the ledger in default", "The event <b> is missing",
		"runs Exhibit "+version.String())
}

func TestANewTokenIsShownOnce(t *testing.T) {
	t.Parallel()
	s := start(t)
	v := s.visit(s.Token)
	v.post("/operations/tenants", "name", "Not A Name", "retention_days", "7").is(http.StatusUnprocessableEntity, "is not valid")
	v.post("/operations/tenants", "name", "acme", "retention_days", "7").is(http.StatusOK, "7 days")
	secret := v.post("/operations/tokens", "name", "auditor", "role", "reader", "tenant", "acme").is(http.StatusOK).find(`(exh_\w+)`)
	by, err := s.Service.Authenticate(t.Context(), secret)
	if test.Must(t, err); by.Name != "auditor" || by.Role != audit.Reader || by.Tenant != "acme" {
		t.Errorf("the token is %+v", by)
	}
	if strings.Contains(v.get("/operations/tokens").is(http.StatusOK, "auditor").body+s.Log(), secret) {
		t.Error("the secret is shown again, or logged")
	}
	v.post("/operations/tokens/"+s.Operator.ID+"/revoke").is(http.StatusOK, "signed in with it yourself")
	page, err := s.Service.Tokens(t.Context(), s.Operator, wire.Paging{})
	if test.Must(t, err); page.Items[1].RevokedAt != 0 {
		t.Error("the token was revoked without asking")
	}
}

func TestHintsNameTheConsolesPagesAndNoFlagOrRoute(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.SetRetention(audit.DefaultTenant, 0)
	s.send(audit.Submission{Time: time.Date(2020, 3, 1, 12, 0, 0, 0, time.UTC), Action: "login"})
	s.SetRetention(audit.DefaultTenant, 30)
	_, err := s.Service.RunMaintenance(t.Context(), s.Operator, false)
	test.Must(t, err)
	v := s.visit(s.Token)
	for _, tc := range []struct {
		form   []string
		status int
		hint   string
	}{
		{[]string{"from", "2020-03-01", "to", "2020-03-31"}, http.StatusUnprocessableEntity, "Start the range on 2020-03-02;"},
		{[]string{"from", "2020-02-01", "to", "2020-03-01"}, http.StatusUnprocessableEntity, "End the range on 2020-02-29;"},
		{[]string{"from", "2020-03-02", "to", "2020-03-31", "include_details", "on"}, http.StatusForbidden, "An operator can change that on the Tenants page."},
	} {
		form := append([]string{"reason", "Case 5"}, tc.form...)
		preview := v.post("/t/default/exports/new", form...).is(http.StatusOK, tc.hint)
		refusal := v.requestExport(form...).is(tc.status, tc.hint)
		if found := append(preview.all(notForTheConsole), refusal.all(notForTheConsole)...); len(found) > 0 {
			t.Errorf("beside %q the page says %q", tc.hint, found)
		}
	}
}

func TestRefusalsUseTheFormsLabelsAndTimes(t *testing.T) {
	t.Parallel()
	s := start(t)
	v := s.visit(s.Token)
	const export = "/t/default/exports/new"
	today := time.Now().UTC().Format(time.DateOnly)
	for want, form := range map[string][]string{
		`“Time zone” "Mars" is not`:                           {export, "from", today, "to", today, "tz", "Mars"},
		"“From” (2026-03-02 09:00) is not before “To” (2026-": {export, "from", "2026-03-02 09:00", "to", "2026-03-01", "tz", "Asia/Tokyo"},
		"“From” (2999-01-01) is in the future":                {export, "from", "2999-01-01", "to", "2999-01-02"},
		"“From” and “To” span 731 days":                       {export, "from", "2020-01-01", "to", "2021-12-31"},
		"“Preserve until” (2999-01-01) is more than":          {export, "from", today, "to", today, "preserve_until", "2999-01-01"},
		"“Encrypt to”: number 1":                              {export, "from", today, "to", today, "recipients", "x"},
		"Reading details is not allowed":                      {export, "from", today, "to", today, "include_details", "on"},
		"“Days to keep” is -1":                                {"/t/default/retention", "retention_days", "-1"},
		"“Events a second” is -1":                             {"/operations/tenants/default", "rate_limit", "-1"},
		"“Last day” (2020-01-01) has passed":                  {"/operations/tokens", "name", "ci", "role", "operator", "expires_at", "2020-01-01"},
		"“Name” has what looks like a secret":                 {"/operations/tokens", "name", "password=hunter2", "role", "operator"},
		"“Reason” has what looks like a secret":               {"/t/default/holds", "from", today, "reason", "password=hunter2"},
	} {
		if got := v.post(form[0], form[1:]...).all(`<strong>([^<]+)`); len(got) == 0 || !strings.HasPrefix(got[0], want) {
			t.Errorf("%q is answered with %q, want %s", form, got, want)
		}
	}
}

func TestAFormTooLargeToKeepIsNotRestoredInPart(t *testing.T) {
	t.Parallel()
	s := start(t)
	v := s.visit(s.Token)
	s.SQL(endSessions)
	next := v.post("/t/default/exports", "reason", "Case 1", "recipients", strings.Repeat("age1", 1000)).find(`name="next" value="([^"]+)"`)
	if page := v.post("/sign-in", "token", s.Token, "next", next).is(http.StatusOK, "New export", "Please try again"); strings.Contains(page.body, "Case 1") {
		t.Error("the form has its reason without its recipients")
	}
}

// notForTheConsole matches a flag such as --from, a command, or a route of the API.
const notForTheConsole = `(\s--[a-z-]+|exhibit [a-z]+|/v1/tenants)`

func TestAnExportsPageNamesAnAddressFilterAsTheEventsDo(t *testing.T) {
	t.Parallel()
	s := start(t)
	day := lastDays(1).FirstDay().String()
	s.visit(s.Token).requestExport("from", day, "to", day, "source_ip", "192.0.2.1", "reason", "Case 5", "package_version", "1").is(http.StatusOK, "Address fingerprint is")
}

func TestSigningOutDiscardsAFormThatWasKept(t *testing.T) {
	t.Parallel()
	s := start(t)
	v := s.visit(s.Token)
	s.SQL(endSessions)
	v.post("/t/default/holds", "from", "2026-03-01", "reason", "Matter 4")
	v.csrf = v.post("/sign-in", "token", s.Token, "next", "/keys").find(`name="csrf" value="([^"]+)"`)
	v.post("/sign-out").is(http.StatusOK, "You are signed out")
	if page := v.post("/sign-in", "token", s.Token, "next", "/t/default/retention").is(http.StatusOK, "Place a hold"); strings.Contains(page.body, "Matter 4") {
		t.Error("the next person to sign in finds the form")
	}
}

func TestAKeptFormDoesNotReplaceTheScopeOfALink(t *testing.T) {
	t.Parallel()
	s := start(t)
	v := s.visit(s.Token)
	s.SQL(endSessions)
	v.post("/t/default/exports", "from", "2020-01-01", "to", "2020-01-02", "reason", "Case 1")
	page := v.post("/sign-in", "token", s.Token, "next", "/t/default/exports/new?from=2021-05-01&to=2021-05-02").is(http.StatusOK, "2021-05-01")
	if strings.Contains(page.body, "Case 1") {
		t.Error("the form has what was typed for another range")
	}
	v.get("/t/default/exports/new").is(http.StatusOK, "Case 1", "2020-01-01")
}

func TestAnExportWhosePreviewWasRefusedIsCountedBeforeItIsRequested(t *testing.T) {
	t.Parallel()
	s := start(t)
	v, form := s.visit(s.Token), []string{"from", lastDays(1).FirstDay().String(), "to", "9999-01-01", "reason", "Case 1"}
	previewed := v.post("/t/default/exports/new", append(form, "recipients", "nobody")...).is(http.StatusOK, "Cannot be exported yet").
		find(`name="previewed" value="([^"]*)"`)
	v.post("/t/default/exports", append(form, "previewed", previewed)...).is(http.StatusConflict, "nothing was requested yet", "The moment of the request")
}

func TestFormGivesAnAttestedPackageThatCanCoverAnEarlierOne(t *testing.T) {
	t.Parallel()
	s := start(t)
	days := lastDays(1)
	s.sendSample(20, days)
	v := s.visit(s.Token)
	form := []string{"from", days.FirstDay().String(), "to", days.LastDay().String(), "status", "success", "reason", "Case 9"}
	made := func(more ...string) (wire.Export, answer) {
		page := v.requestExport(slices.Concat(form, more)...).is(http.StatusOK).url.Path
		return s.Await(audit.DefaultTenant, filepath.Base(page)), v.get(page)
	}
	v.post("/t/default/exports/new", form...).is(http.StatusOK, "ledger key will attest")
	old, page := made("package_version", "1")
	page.is(http.StatusOK, "Version 1", "Not shown.")

	v.get("/t/default/exports/new").is(http.StatusOK, `<option value="`+old.ID+`"`)
	x, page := made("since_export", old.ID)
	page.is(http.StatusOK, "Version 2", "Attested by the ledger key", "It covers "+days.FirstDay().String(), "earlier.zip")
	v.get("/t/default/exports/"+x.ID+"/custody").is(http.StatusOK, "Attested by the ledger key", "no outsider")
}

func TestStatusOfManyTenantsListsThoseThatNeedAttention(t *testing.T) {
	t.Parallel()
	s := start(t, "--roles=api", "--redis-url="+env.Redis(t))
	s.SQL(`
		INSERT INTO tenants (name) SELECT 'customer-' || i FROM generate_series(100, 299) i;
		INSERT INTO heads (tenant) SELECT name FROM tenants WHERE name LIKE 'customer-%';
		UPDATE heads SET sequence = 1, anchored = true, unkept_since = now() - interval '3 hours' WHERE tenant = 'customer-299'`)
	page := s.visit(s.Token).get("/operations").is(http.StatusOK, "customer-299", "the other 152", "anchor lag 3 h<")
	if strings.Contains(page.body, "customer-298") || !strings.Contains(page.body, "All tenants") {
		t.Error("the page lists every tenant")
	}
}
