package console_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"exhibit/internal/audit"
	"exhibit/internal/delivery/sink/sinktest"
	"exhibit/internal/store/postgres"
	"exhibit/internal/test"
	"exhibit/internal/wire"
)

func TestNoRoleSeesOrPostsWhatIsAboveIt(t *testing.T) {
	t.Parallel()
	s := start(t, sinktest.AllowLoopback)
	s.SetRetention("other", 0)
	s.sendSample(10, lastDays(1))
	_, err := s.Service.SetTenant(t.Context(), s.Operator, audit.DefaultTenant, wire.TenantSettings{AllowDetails: new(true)})
	test.Must(t, err)
	exportID := s.Await(audit.DefaultTenant, s.requestExport("audit").ID).ID
	export := "/t/default/exports/" + exportID
	hold, err := s.Service.PlaceHold(t.Context(), s.Operator, audit.DefaultTenant, wire.HoldRequest{From: lastDays(1).From.String(), Reason: "matter"})
	test.Must(t, err)
	reader, admin := s.visit(s.NewToken(audit.Reader, audit.DefaultTenant)), s.visit(s.NewToken(audit.Admin, audit.DefaultTenant))
	outsider := s.visit(s.NewToken(audit.Admin, "other"))
	auditor := s.visit(s.NewToken(audit.Auditor, audit.DefaultTenant))
	event := reader.get("/").find(eventLink)

	for _, path := range []string{"/", event, "/keys", "/t/default/feed"} {
		page := reader.get(path).is(http.StatusOK)
		if forms := page.all(`method="post" action="([^"]*)"`); !slices.Equal(forms, []string{"/sign-out"}) {
			t.Errorf("%s offers a reader the forms %q", path, forms)
		}
		if links := page.all(`href="([^"]*/(?:exports|sinks|schedules|erasures|retention|rejects|links|operations|other|_system)[^"]*)"`); links != nil {
			t.Errorf("%s offers a reader the links %q", path, links)
		}
	}
	for _, path := range []string{"/", event, "/t/default/exports", "/t/default/exports/new"} {
		page := auditor.get(path).is(http.StatusOK, `href="/t/default/exports"`).lacks(exportID, "preserve_until")
		if links := page.all(`href="([^"]*/(?:sinks|schedules|erasures|retention|rejects|links|operations|other|_system)[^"]*)"`); links != nil {
			t.Errorf("%s offers an auditor the links %q", path, links)
		}
	}
	admin.get("/t/default/retention").is(http.StatusOK, "Place hold").lacks("retention_days", "protected")

	// One form that would do for every action.
	form := []string{
		"from", lastDays(1).FirstDay().String(), "to", lastDays(1).FirstDay().String(), "reason", "why", "agreed", "1000",
		"retention_days", "1", "name", "made", "role", "operator", "rate_limit", "5", "shards", "8",
	}
	refused := func(v *visitor, status int, routes ...string) {
		t.Helper()
		for _, route := range routes {
			if path, isPost := strings.CutPrefix(route, "POST "); isPost {
				v.post(path, form...).is(status)
			} else {
				v.get(path).is(status)
			}
		}
	}
	reject := "/t/default/rejects/" + s.setAside(`{"action":"no time"}`)
	ofExport := []string{
		export, export + "/custody", "/t/default/exports/new?like=" + exportID,
		"POST " + export + "/download", "POST " + export + "/cancel", "POST " + export + "/retry",
	}
	forAuditors := append([]string{"/t/default/exports", "/t/default/exports/new", "POST " + event, "POST /t/default/exports", "POST /t/default/exports/new"}, ofExport...)
	forAdmins := []string{
		"/t/default/retention", "/t/default/links", "POST /t/default/links", "POST /t/default/holds", "POST /t/default/holds/" + hold.ID + "/release",
		"/t/default/rejects", reject, "POST " + reject, "POST " + reject + "/replay", "POST " + reject + "/drop",
	}
	sink, err := s.Service.CreateSink(t.Context(), s.Operator, audit.DefaultTenant, wire.SinkRequest{Kind: audit.SinkWebhook, URL: sinktest.Start(t).URL, Query: "action:none"})
	test.Must(t, err)
	schedule, err := s.Service.CreateSchedule(t.Context(), s.Operator, audit.DefaultTenant, wire.ScheduleRequest{Every: audit.Daily, From: (lastDays(1).FirstDay() + 9).String(), Reason: "why"})
	test.Must(t, err)
	for list, id := range map[string]string{"/t/default/sinks": sink.ID, "/t/default/schedules": schedule.ID} {
		forAdmins = append(forAdmins, list, list+"/"+id, "POST "+list, "POST "+list+"/"+id, "POST "+list+"/"+id+"/delete")
	}
	outbox := "/operations/outbox/" + postgres.NewID()
	forOperators := []string{
		"/operations", "/operations/outbox", outbox, "/operations/tenants", "/operations/tokens", "POST /t/default/retention",
		"POST " + outbox + "/requeue", "POST /operations/tenants", "POST /operations/tokens", "POST /operations/tokens/" + s.Operator.ID + "/revoke",
		"/operations/tenants/default", "POST /operations/tenants/default", "/operations/tenants/default/delete", "POST /operations/tenants/default/delete",
	}
	successes := func() []wire.Event {
		page, err := s.Service.Search(t.Context(), s.Operator, audit.TrailTenant, wire.Search{Filter: audit.FilterInput{ByField: audit.ByField[audit.Values]{Status: audit.ValuesOf(audit.StatusSuccess)}}})
		test.Must(t, err)
		return slices.DeleteFunc(page.Items, func(e wire.Event) bool { return strings.HasPrefix(e.Actor, "exhibit:") })
	}
	before := len(successes())
	refused(reader, http.StatusForbidden, slices.Concat(forAuditors, forAdmins, forOperators)...)
	refused(auditor, http.StatusForbidden, slices.Concat(forAdmins, forOperators)...)
	refused(auditor, http.StatusNotFound, ofExport...)
	refused(admin, http.StatusForbidden, forOperators...)
	refused(outsider, http.StatusNotFound, append(slices.Concat(forAuditors, forAdmins), "/t/default/events", "/t/default/feed", "/t/default/histogram", "/t/default/counts", "/t/default/counts?by=actor", event, "/t/_system/events")...)
	if done := successes()[before:]; len(done) > 0 {
		t.Errorf("refused requests did %+v", done)
	}
}

func TestOnlyAnOperatorSeesAProtectedHold(t *testing.T) {
	t.Parallel()
	s := start(t)
	const page = "/t/default/retention?released=yes"
	operator, admin := s.visit(s.Token), s.visit(s.NewToken(audit.Admin, audit.DefaultTenant))
	before := admin.get(page).is(http.StatusOK).body
	hold := []string{"from", lastDays(1).FirstDay().String(), "reason", "Matter 12", "protected", "on"}
	operator.post("/t/default/holds", hold...).is(http.StatusOK, "Matter 12", "Protected: only operators")
	if after := admin.get(page); after.body != before {
		t.Errorf("the admin's page has changed:\n%s", after.main())
	}
	admin.post("/t/default/holds", hold...).is(http.StatusForbidden, "Only an operator")
	release := "/t/default/holds/" + s.holds()[0].ID + "/release"
	admin.post(release, "agreed", "0").is(http.StatusNotFound).lacks("Matter 12")
	operator.post(release, "agreed", "0").is(http.StatusOK, "is released")
}
