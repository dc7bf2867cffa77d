package api_test

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	"exhibit/internal/audit"
	"exhibit/internal/delivery/sink/sinktest"
	"exhibit/internal/wire"
)

// allowed says, apart from the code under test, who may call each operation:
// (w)riter, (r)eader, a(u)ditor, (a)dmin, (o)perator, or (*) those without a token too.
var allowed = map[string]string{
	"getOpenAPI": "*", "getKeys": "*",
	"listTenants": "wruao", "getTenant": "wruao",
	"sendEvents": "wao", "recordImport": "wao", "sendLog": "wao",
	"listRejects": "ao", "readReject": "ao", "replayReject": "ao", "dropReject": "ao",
	"getHECHealth1": "*", "getHECHealth2": "*", "sendOTLP": otherProtocol, "sendHEC1": otherProtocol, "sendHEC2": otherProtocol, "sendHEC3": otherProtocol,
	"searchEvents":  "ruao",
	"requestExport": "uao", "previewExport": "uao", "listExports": "uao", "getExport": "uao", "cancelExport": "uao", "retryExport": "uao",
	"downloadExport": "uao", "confirmDownload": "uao", "getRetention": "ao", "placeHold": "ao", "listHolds": "ao", "releaseHold": "ao",
	"previewRelease": "ao", "countEvents": "ruao",
	"getHead": "ao", "checkLedger": "ao", "createLink": "ao",
	"readFeed": "ruao", "createSink": "ao", "listSinks": "ao", "getSink": "ao", "changeSink": "ao", "deleteSink": "ao",
	"createSchedule": "ao", "listSchedules": "ao", "getSchedule": "ao", "changeSchedule": "ao", "deleteSchedule": "ao",
	"planErasure": "o", "erase": "o", "getSignedErasure": "o", "listErasures": "ao", "getErasure": "ao",
	"setTenant": "o", "deleteTenant": "o", "createToken": "o", "listTokens": "o", "revokeToken": "o", "getRollback": "o", "acknowledgeRollback": "o",
	"getStatus": "o", "listOutbox": "o", "getOutboxEvent": "o", "requeueOutboxEvent": "o", "runMaintenance": "o",
}

var letters = map[audit.Role]string{audit.Writer: "w", audit.Reader: "r", audit.Auditor: "u", audit.Admin: "a", audit.Operator: "o"}

// otherProtocol marks an operation that refuses in its own way, and has a test of its own.
const otherProtocol = "-"

// operations returns the id of each request, such as "GET /v1/tenants/{tenant}", of the OpenAPI document.
func (c caller) operations() map[string]string {
	doc := decode[struct {
		Paths map[string]map[string]struct{ OperationID string }
	}](c.as("").do("GET /openapi.json", "").want(200))
	ids := map[string]string{}
	for path, methods := range doc.Paths {
		for method, op := range methods {
			ids[strings.ToUpper(method)+" "+path] = op.OperationID
		}
	}
	return ids
}

func fill(request, tenant, id string) string {
	return strings.NewReplacer("{tenant}", tenant, "{id}", id, "{download}", noID, "{format}", "auto").Replace(request)
}

func TestEveryRouteRefusesNoTokenTheWrongTenantAndTheWrongRole(t *testing.T) {
	t.Parallel()
	c := start(t)
	c.SetRetention("Default", 0) // another tenant than default
	// The hold keeps the operator's call from deleting the tenant.
	c.do("POST /v1/tenants/default/holds", exportRequest).want(201)
	own, foreign := map[audit.Role]string{audit.Operator: c.Token}, map[audit.Role]string{}
	for _, role := range []audit.Role{audit.Writer, audit.Reader, audit.Auditor, audit.Admin} {
		own[role], foreign[role] = c.NewToken(role, "default"), c.NewToken(role, "Default")
	}
	operations := c.operations()
	equal(t, "operations in the document", len(operations), len(allowed))
	for pattern, id := range operations {
		who, listed := allowed[id]
		if !listed {
			t.Fatalf("this test does not say who may call %s (%s)", id, pattern)
		}
		request := fill(pattern, "default", noID)
		if who == otherProtocol {
			continue
		}
		if who == "*" {
			c.as("").do(request, "").want(200)
			continue
		}
		// A caller who is not allowed gets the same refusal for a malformed request.
		for query, body := range map[string]string{"": "", "?nonsense=1": "{nonsense"} {
			c.as("").do(request+query, body).refused(401, "unauthenticated")
			c.as("exh_unknown").do(request+query, body).refused(401, "unauthenticated")
			for role, token := range own {
				if !strings.Contains(who, letters[role]) {
					c.as(token).do(request+query, body).refused(403, "forbidden")
				} else if a := c.as(token).do(request+query, body); a.err != nil || slices.Contains([]int{401, 403}, a.status) || a.status >= 500 {
					t.Errorf("%s answered the %s %d %s (%v)", request, role, a.status, a.body, a.err)
				}
			}
			if !strings.Contains(pattern, "{tenant}") {
				continue
			}
			for _, token := range foreign {
				exists := decode[wire.Problem](c.as(token).do(request+query, body).refused(404, "tenant_not_found"))
				absent := decode[wire.Problem](c.as(token).do(fill(pattern, "absent", noID)+query, body).refused(404, "tenant_not_found"))
				equal(t, "the answer for another's tenant", exists.Detail+exists.Hint, strings.ReplaceAll(absent.Detail+absent.Hint, "absent", "default"))
			}
		}
	}
}

func TestNoRouteFailsOnAnOddTenantOrID(t *testing.T) {
	t.Parallel()
	c := start(t)
	for pattern := range c.operations() {
		for _, odd := range []string{"%00", "%ff", "a%2Fb", "%27%3B--", strings.Repeat("x", 9000)} {
			for _, request := range []string{fill(pattern, odd, noID), fill(pattern, "default", odd)} {
				if !strings.Contains(request, odd) {
					continue
				}
				if a := c.do(request, ""); a.status != 404 && a.status != 422 {
					t.Errorf("%.100s answered %d %.200s", request, a.status, a.body)
				}
			}
		}
	}
}

func TestWhatAnotherTenantHasIsNotFoundUnderOnesOwn(t *testing.T) {
	t.Parallel()
	c := start(t, sinktest.AllowLoopback)
	x, _ := c.readyExport()
	hold := decode[audit.Hold](c.do("POST /v1/tenants/default/holds", exportRequest).want(201))
	sink := decode[audit.Sink](c.do("POST /v1/tenants/default/sinks", `{"kind":"webhook","query":"action:none","url":"`+sinktest.Start(t).URL+`"}`).want(201))
	schedule := decode[audit.Schedule](c.do("POST /v1/tenants/default/schedules", `{"every":"day","reason":"review"}`).want(201))
	c.SetRetention("other", 0)
	other := c.as(c.NewToken(audit.Admin, "other"))
	for pattern, operation := range c.operations() {
		if strings.Contains(pattern, "{tenant}") && strings.Contains(pattern, "{id}") && strings.Contains(allowed[operation], "a") {
			for _, id := range []string{x.ID, hold.ID, sink.ID, schedule.ID} {
				other.do(fill(pattern, "other", id), map[bool]string{true: `{"paused":true}`}[strings.HasPrefix(pattern, "PUT")]).want(404)
			}
		}
	}
	for _, list := range []string{"events", "exports", "holds", "sinks", "schedules", "erasures"} {
		equal(t, list, other.do("GET /v1/tenants/other/"+list, "").want(200).body, `{"`+list+`":[],"next_cursor":""}`+"\n")
	}
	tenants := decode[struct{ Tenants []audit.Tenant }](other.do("GET /v1/tenants", "").want(200)).Tenants
	if len(tenants) != 1 || tenants[0].Name != "other" {
		t.Errorf("an admin sees the tenants %v", tenants)
	}
}

func TestARevokedOrExpiredTokenStopsWorking(t *testing.T) {
	t.Parallel()
	c := startIdle(t)
	create := func() wire.NewToken {
		return decode[wire.NewToken](c.do("POST /v1/tokens", `{"name":"app","role":"admin","tenant":"default"}`).want(201))
	}
	revoked, expired := create(), create()
	c.as(revoked.Secret).do("POST "+events, eventLines(0, 1)).want(200)
	c.do("DELETE /v1/tokens/"+revoked.ID, "").want(204)
	c.SQL(`UPDATE tokens SET expires_at = now() WHERE id = '` + expired.ID + `'`)
	for _, token := range []wire.NewToken{revoked, expired} {
		c.as(token.Secret).do("POST "+events, eventLines(0, 1)).refused(401, "unauthenticated")
		c.as(token.Secret).do("GET "+events, "").refused(401, "unauthenticated")
	}
	if list := c.do("GET /v1/tokens", "").want(200).body; strings.Contains(list, audit.TokenPrefix) || !strings.Contains(list, revoked.ID) {
		t.Errorf("the list shows a secret, or misses a token: %s", list)
	}
}

func TestEveryErrorIsAProblemThatNamesItsCause(t *testing.T) {
	t.Parallel()
	c := startIdle(t)
	const tenant = "PUT /v1/tenants/acme"
	for _, tc := range []struct {
		request, body string
		status        int
		code, text    string
	}{
		{"GET /v1/nothing", "", 404, "no_such_route", "/openapi.json"},
		{"DELETE " + events, "", 405, "method_not_allowed", "GET or POST"},
		{"GET " + exports + "/" + noID + "/download", "", 405, "method_not_allowed", "use POST"},
		{tenant, `{"retention_days":`, 400, "malformed_json", "byte 18"},
		{tenant, `{} {}`, 400, "malformed_json", "byte 3"},
		{tenant, `{"shards":5,"shards":6}`, 400, "malformed_json", "duplicate"},
		{tenant, `[]`, 422, "invalid_request", "must be a JSON object"},
		{tenant, `{"retention":1}`, 422, "unknown_field", "retention_days"},
		{tenant, `{"retention_days":"180"}`, 422, "invalid_request", "retention_days must be a whole number"},
		{tenant, `{"retention_days":1e30}`, 422, "invalid_request", "retention_days must be a whole number"},
		{tenant, `{"retention_days":-1}`, 422, "invalid_request", "retention_days is -1"},
		{tenant, strings.Repeat(" ", 200<<10), 413, "request_too_large", "128 KiB"},
		{"PUT /v1/tenants/_acme", `{}`, 422, "invalid_request", "a-z"},
		{"POST /v1/tenants/absent/exports", `{nonsense`, 404, "tenant_not_found", "absent"},
		{"POST " + exports, `{"filter":{"user":"ops"}}`, 422, "unknown_field", `"filter.user"`},
		{"POST " + exports, `{"recipients":"age1"}`, 422, "invalid_request", "recipients must be an array of strings"},
		{"POST " + exports, `{"from":"2026-03-02","to":"2026-03-01","reason":"r"}`, 422, "invalid_range", "not before"},
		{"POST " + exports, strings.Replace(exportRequest, "review", " ", 1), 422, "invalid_request", "reason is required"},
		{"POST /v1/maintenance/run?dry_run=true", "", 422, "unknown_parameter", "dry_run"},
		{"GET " + events + "?actr=ops", "", 422, "unknown_parameter", "actor"},
		{"GET " + events + "?order=asc&order=desc", "", 422, "invalid_request", "order is given 2 times"},
		{"GET " + events + "?actor=a;b", "", 400, "malformed_query", "%3B"},
		{"GET " + events + "?limit=many", "", 422, "invalid_request", "limit"},
		{"GET " + events + "?limit=1001", "", 422, "invalid_request", "limit"},
		{"GET " + events + "?cursor=nonsense", "", 422, "invalid_cursor", "cursor"},
		{"GET " + events + "?include_details=maybe", "", 422, "invalid_request", "true or false"},
		{"POST " + events, "", 400, "empty_body", "no events"},
		{"POST " + events, eventLines(0, 1) + `{"time":"noon","action":"a"}`, 422, "invalid_event", `line 2, field "time"`},
		{"POST /v1/tenants/_system/events", eventLines(0, 1), 403, "forbidden", "trail"},
	} {
		c.do(tc.request, tc.body).refused(tc.status, tc.code, tc.text)
	}
	c.do("GET /v1/tenants/acme", "").refused(404, "tenant_not_found")
	equal(t, "events", len(decode[eventPage](c.do("GET "+events, "").want(200)).Events), 0)
}

func TestAFaultOfTheServerIsLoggedAndNotShown(t *testing.T) {
	t.Parallel()
	c := startIdle(t)
	c.SQL(`ALTER TABLE holds RENAME TO mislaid`)
	a := c.do("GET /v1/tenants/default/holds", "", "X-Request-Id", "mine-1").refused(500, "internal")
	if strings.Contains(a.body, "relation") || !regexp.MustCompile(`request_id=mine-1 error=.*relation`).MatchString(c.Log()) {
		t.Errorf("the answer is %s, and the log %s", a.body, c.Log())
	}
}

func TestEveryReferenceOfTheOpenAPIDocumentResolves(t *testing.T) {
	t.Parallel()
	a := startIdle(t).do("GET /openapi.json", "").want(200)
	schemas := decode[struct {
		Components struct{ Schemas map[string]json.RawMessage }
	}](a).Components.Schemas
	for _, ref := range regexp.MustCompile(`"#/components/schemas/([^"]*)"`).FindAllStringSubmatch(a.body, -1) {
		if schemas[ref[1]] == nil {
			t.Errorf("%s is not defined", ref[0])
		}
	}
	if export := string(schemas["Export"]); !strings.Contains(export, `"record_count"`) || strings.Contains(export, "ObjectKey") {
		t.Errorf("the schema of an export is %s", export)
	}
}
