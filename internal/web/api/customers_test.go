package api_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/wire"
)

// told returns all that a refusal says, with an id that it repeats replaced by noID.
func (a answer) told(id string) string {
	p := decode[wire.Problem](a)
	return strings.ReplaceAll(fmt.Sprint(p.Status, p.Code, p.Detail, p.Hint), id, noID)
}

func TestToAnAuditorAnothersExportDoesNotExist(t *testing.T) {
	t.Parallel()
	c := start(t)
	auditor, colleague := c.as(c.NewToken(audit.Auditor, "default")), c.as(c.NewToken(audit.Auditor, "default"))
	operators, _ := c.readyExport()
	own := c.Await("default", decode[wire.Export](auditor.do("POST "+exports, exportRequest).want(202)).ID)
	since := func(id string) string { return strings.Replace(exportRequest, "{", `{"since_export":"`+id+`",`, 1) }

	for pattern := range c.operations() {
		if !strings.Contains(pattern, "/exports/{id}") {
			continue
		}
		absent := colleague.do(fill(pattern, "default", noID), "").want(404).told(noID)
		for _, id := range []string{own.ID, operators.ID} {
			equal(t, pattern, colleague.do(fill(pattern, "default", id), "").told(id), absent)
		}
	}
	for _, request := range []string{"POST " + exports, "POST " + exports + "/preview"} {
		equal(t, request, colleague.do(request, since(own.ID)).told(own.ID), colleague.do(request, since(noID)).want(404).told(noID))
	}
	listed := func(by caller) (ids []string) {
		for _, x := range decode[struct{ Exports []wire.Export }](by.do("GET "+exports, "").want(200)).Exports {
			ids = append(ids, x.ID)
		}
		return ids
	}
	equal(t, "the colleague's list", listed(colleague), nil)
	equal(t, "the auditor's list", listed(auditor), []string{own.ID})
	equal(t, "an admin's list", listed(c.as(c.NewToken(audit.Admin, "default"))), []string{own.ID, operators.ID})

	path := exports + "/" + own.ID
	auditor.do("POST "+path+"/download", "").want(200)
	download := decode[wire.Export](auditor.do("GET "+path, "").want(200)).Downloads[0].ID
	auditor.do("POST "+path+"/downloads/"+download+"/confirm", `{"sha256":"`+own.SHA256+`"}`).want(204)
	auditor.do("POST "+exports, since(own.ID)).want(202)
}

func TestAnAuditorCancelsAndRetriesItsOwnExportAndLocksNone(t *testing.T) {
	t.Parallel()
	c := startIdle(t)
	auditor, colleague := c.as(c.NewToken(audit.Auditor, "default")), c.as(c.NewToken(audit.Auditor, "default"))
	path := exports + "/" + decode[wire.Export](auditor.do("POST "+exports, exportRequest).want(202)).ID
	colleague.do("POST "+path+"/cancel", "").want(404)
	auditor.do("POST "+path+"/cancel", "").want(200)
	colleague.do("POST "+path+"/retry", "").want(404)
	auditor.do("POST "+path+"/retry", "").want(202)
	auditor.do("POST "+exports, strings.Replace(exportRequest, "{", `{"preserve_until":"2040-01-01",`, 1)).refused(403, "forbidden", "preserve_until")
}

func TestAnAuditorReadsDetailsAndAddressesOnlyIfTheTenantAllowsIt(t *testing.T) {
	t.Parallel()
	c := startIdle(t)
	auditor := c.as(c.NewToken(audit.Auditor, "default"))
	auditor.do("GET "+events+"?include_details=true", "").refused(403, "details_not_allowed")
	auditor.do("GET "+events+"?include_addresses=true", "").refused(422, "addresses_not_kept")
	c.do("PUT /v1/tenants/default", `{"allow_details":true,"keep_addresses":true}`).want(200)
	c.do("POST "+events, `{"time":"`+yesterday+`T12:00:00Z","action":"login","source_ip":"192.0.2.7","details":{"room":"attic"}}`).want(200)
	if page := auditor.do("GET "+events+"?include_details=true&include_addresses=true", "").want(200).body; !strings.Contains(page, "attic") || !strings.Contains(page, "192.0.2.7") {
		t.Errorf("the auditor is shown %s", page)
	}
	equal(t, "readings on the trail", len(c.trail("tenant.read_details")), 2)
}

func TestAProtectedHoldKeepsItsDaysAndChangesNoAnswerToAnAdmin(t *testing.T) {
	t.Parallel()
	c := start(t, "--roles=api,dispatcher,worker,sealer")
	const holds, retention = "/v1/tenants/default/holds", "/v1/tenants/default/retention"
	admin := c.as(c.NewToken(audit.Admin, "default"))
	old := time.Now().UTC().AddDate(0, 0, -40).Format(time.DateOnly)
	hold := func(protected bool) string {
		return fmt.Sprintf(`{"from":%q,"to":%[1]q,"reason":"Matter 12","protected":%t}`, old, protected)
	}
	c.do("POST "+events, `{"time":"`+old+`T12:00:00Z","action":"login"}`).want(200)
	released := decode[audit.Hold](admin.do("POST "+holds, hold(false)).want(201))
	admin.do("DELETE "+holds+"/"+released.ID, "").want(204)
	c.SetRetention("default", 30)
	preview := func(by caller, path string) audit.Retention {
		r := decode[audit.Retention](by.do("GET "+path, "").want(200))
		r.Watermark = 0 // it moves with the clock
		return r
	}
	adminsView := func() string {
		return fmt.Sprint(admin.do("GET "+holds+"?released=true&limit=1", "").want(200).body,
			preview(admin, retention), preview(admin, retention+"?days=1"), preview(admin, holds+"/"+released.ID+"/retention"))
	}
	before := adminsView()

	admin.do("POST "+holds, hold(true)).refused(403, "forbidden", "only an operator")
	protected := decode[audit.Hold](c.do("POST "+holds, hold(true)).want(201))
	equal(t, "what the admin sees", adminsView(), before)
	for _, request := range []string{"DELETE " + holds + "/%s", "GET " + holds + "/%s/retention"} {
		equal(t, request, admin.do(fmt.Sprintf(request, protected.ID), "").told(protected.ID), admin.do(fmt.Sprintf(request, noID), "").want(404).told(noID))
	}
	listed := decode[struct{ Holds []audit.Hold }](c.do("GET "+holds, "").want(200)).Holds
	if len(listed) != 1 || !listed[0].Protected || len(preview(c, retention).Held) != 1 {
		t.Errorf("the operator sees the holds %+v, and %+v", listed, preview(c, retention))
	}

	purged := func() int64 {
		return decode[audit.MaintenanceReport](c.do("POST /v1/maintenance/run", "").want(200)).EventsPurged
	}
	equal(t, "events purged under the hold", purged(), 0)
	c.do("DELETE "+holds+"/"+protected.ID, "").want(204)
	equal(t, "what the admin sees after the release", adminsView(), before)
	equal(t, "events purged after it", purged(), 1)
}

func TestALinkLeadsToWhereBrowsersReachTheConsole(t *testing.T) {
	t.Parallel()
	direct, public := startIdle(t), startIdle(t, "--public-url=https://audit.example.com/")
	for base, a := range map[string]answer{
		direct.URL:                  direct.askForLink(),
		"https" + direct.URL[4:]:    direct.askForLink("X-Forwarded-Proto", "https"),
		"https://audit.example.com": public.askForLink(),
	} {
		link := decode[wire.Link](a)
		if left := time.Until(link.ExpiresAt.UTC()); !strings.HasPrefix(link.URL, base+"/sign-in/link?code=") || left <= 0 || left > 15*time.Minute {
			t.Errorf("for %s the link is %+v", base, link)
		}
	}
}

func (c caller) askForLink(header ...string) answer {
	c.t.Helper()
	return c.do("POST /v1/tenants/default/links", `{"name":"analyst@example.com","role":"reader"}`, header...).want(201)
}

func TestALinkNeedsAPlainNameAndALowRole(t *testing.T) {
	t.Parallel()
	c := startIdle(t)
	for body, text := range map[string]string{
		`{"role":"reader"}`:                                           "name is required",
		`{"name":"a"}`:                                                "reader or auditor",
		`{"name":"a","role":"admin"}`:                                 "reader or auditor",
		`{"name":"a","role":"writer"}`:                                "reader or auditor",
		`{"name":"a\u0000b","role":"reader"}`:                         "control character",
		`{"name":"password=hunter2","role":"reader"}`:                 "looks like a secret",
		`{"name":"Schedule by admin","role":"reader"}`:                "reserved",
		`{"name":"exh\u200dibit:sealer","role":"reader"}`:             "reserved",
		`{"name":"a\u202eb","role":"reader"}`:                         "control character",
		`{"name":"exhibit:sealer","role":"reader"}`:                   "reserved",
		`{"name":"` + strings.Repeat("a", 201) + `","role":"reader"}`: "may have 200",
	} {
		c.do("POST /v1/tenants/default/links", body).refused(422, "invalid_request", text)
	}
	equal(t, "links on the trail", c.trail("link.create"), nil)
}

func TestEmptyDryRunDeletesNoTenant(t *testing.T) {
	t.Parallel()
	c := start(t)
	c.do("DELETE /v1/tenants/default?dry_run=", "").refused(422, "invalid_request")
	equal(t, "deleted", decode[audit.Tenant](c.do("GET /v1/tenants/default", "").want(200)).Deleted(), false)
}
