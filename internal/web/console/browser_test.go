package console_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"exhibit/internal/audit"
	"exhibit/internal/delivery/sink/sinktest"
	"exhibit/internal/evidence/verifier"
	"exhibit/internal/test"
	"exhibit/internal/wire"
)

func TestAnAdminSearchesExportsDownloadsAndHoldsInABrowser(t *testing.T) {
	t.Parallel()
	s := start(t)
	days := lastDays(3)
	events := s.sendSample(600, days)
	b := openTab(t, s)
	b.signIn(s.NewToken(audit.Admin, audit.DefaultTenant))
	b.sees("#chart", "600 events")

	s.slowCount.Store(true)
	b.click("#search summary")
	b.fill("[name=action]", "user.login")
	b.follow(".filters button")
	if got, want := b.address(), "/t/default/events?action=user.login&range=30d"; got != want {
		t.Errorf("the search is at %s, want %s", got, want)
	}
	b.sees("#chart h2", " events")
	if b.eval(`performance.getEntriesByType("resource").some(r => r.name.includes("/histogram"))`) != "true" {
		t.Error("the slow histogram did not come by a request of its own")
	}
	b.eval(`document.querySelector(".bars a").focus()`)
	b.leave(func() { b.do(chromedp.KeyEvent(kb.ArrowRight), chromedp.KeyEvent(kb.Enter)) })
	second, logins := audit.Range{From: days.From + audit.Micros(12*time.Hour.Microseconds()), To: (days.FirstDay() + 1).Start()}, 0
	for _, e := range events {
		if e.Action == "user.login" && second.Contains(audit.MicrosOf(e.Time)) {
			logins++
		}
	}
	b.sees("#chart", fmt.Sprintf("%d events", logins))
	narrowed := b.address()
	b.follow("#events .open")
	b.sees("h1", "user.login")
	b.eval(`document.querySelector(".crumb").click()`)
	b.await(fmt.Sprintf(`location.href.split("#")[0].endsWith(%q) && document.readyState === "complete"`, narrowed))

	b.follow("#export-this")
	b.sees("#preview", fmt.Sprintf("%d events", logins))
	b.sees("#preview", days.FirstDay().String()+" 12:00 UTC")
	b.fill("[name=action]", "")
	b.sees("#preview", "100 events")
	b.fill("[name=reason]", "Case 7")
	b.click("[value=jsonl]")
	s.queueDown.Store(true)
	b.follow("#submit")
	b.sees("h1", "queued")
	s.SQL(`UPDATE jobs SET done = 40, total = 100`)
	b.sees("#outcome", "40 of 100")
	s.queueDown.Store(false)
	b.sees("h1", "ready")

	b.click("#download")
	x := s.exports()[0]
	path := awaitDownload(t, b.downloads, x)
	keys, err := s.Service.KeyFile()
	test.Must(t, err)
	report, err := verifier.Verify(t.Context(), path, verifier.Options{Keys: keys, Require: []verifier.Claim{verifier.ClaimProven}})
	test.Must(t, err)
	if m := report.Manifest; m.RecordCount != 100 || m.Reason != "Case 7" || m.RecordsName() != "records.jsonl" || !report.Trusted {
		t.Errorf("the package is not the one asked for: %+v", m)
	}
	b.sees("#verify", "exhibit-verify "+x.FileName()+" --key keys.pem")
	b.sees("#timeline", "Served to test admin")
	b.follow("#custody")
	b.sees("body", x.SHA256)

	b.open("/t/default/retention")
	b.fill("#hold [name=from]", days.FirstDay().String())
	b.fill("#hold [name=to]", days.LastDay().String())
	b.fill("#hold [name=reason]", "Matter 12")
	b.follow("#hold button")
	b.sees("#holds", "Matter 12")
	if holds := s.holds(); len(holds) != 1 || holds[0].Range != days {
		t.Errorf("the holds are %+v, want one over %+v", holds, days)
	}
	b.follow(".who button")
	b.sees("main", "You are signed out")
}

func TestAnOperatorSignsOnAndRequeuesADeadEventInABrowser(t *testing.T) {
	t.Parallel()
	s, issuer := startWithSSO(t, "--oidc-group=platform=operator", "--outbox-retry-window=1ms")
	s.queueDown.Store(true)
	x := s.requestExport("stuck")
	issuer.QueueUser(member("oncall@example.com", "platform"))
	b := openTab(t, s)
	b.open("/operations/outbox?status=dead")
	b.follow("#sso")
	b.sees(".who", "oncall@example.com")
	b.sees("#outbox", "Requeue")

	s.queueDown.Store(false)
	b.follow("#outbox .button")
	b.fill("[name=reason]", "the queue is back")
	b.click("[name=agreed]")
	b.follow("#requeue button")
	b.sees("main", "is requeued")
	if x = s.Await(x.Tenant, x.ID); x.Status != audit.ExportReady {
		t.Errorf("the export is %s", x.Status)
	}
	if got := s.trail("outbox.requeue"); len(got) != 1 || got[0].Actor != "oncall@example.com" || got[0].Reason != "the queue is back" {
		t.Errorf("the trail has %+v", got)
	}
}

func TestMarkupShowsAsTextAndNoPageOverflowsANarrowScreen(t *testing.T) {
	t.Parallel()
	s := start(t, sinktest.AllowLoopback)
	markup := func(name string) string {
		return `"'></textarea></title><img src=x class=injected><b class=injected>` + name + strings.Repeat("w", 80)
	}
	fields := []string{"id", "actor", "action", "type", "target", "session", "request", "reason", "code", "preview"}
	s.send(audit.Submission{
		Time: time.Now().Add(-day), ID: markup("id"), Actor: markup("actor"), Action: markup("action"), TargetType: markup("type"),
		TargetID: markup("target"), SessionID: markup("session"), RequestID: markup("request"), Reason: markup("reason"),
		ErrorCode: markup("code"), ErrorPreview: markup("preview"), Details: []byte(`{"note":"<b class=injected>details</b>"}`),
	})
	_, err := s.Service.SetTenant(t.Context(), s.Operator, audit.DefaultTenant, wire.TenantSettings{AllowDetails: new(true)})
	test.Must(t, err)
	token, err := s.Service.CreateToken(t.Context(), s.Operator, wire.TokenRequest{Name: markup("name"), Role: audit.Operator})
	test.Must(t, err)
	x := s.Await(audit.DefaultTenant, s.requestExport(markup("why")).ID)
	_, err = s.Service.PlaceHold(t.Context(), s.Operator, audit.DefaultTenant, wire.HoldRequest{From: x.From.String(), Reason: markup("hold")})
	test.Must(t, err)
	query := audit.Is("action", markup("action")).String()
	sink, err := s.Service.CreateSink(t.Context(), s.Operator, audit.DefaultTenant,
		wire.SinkRequest{Kind: audit.SinkWebhook, URL: sinktest.Start(t).URL + markup("path"), Query: query, Start: "now"})
	test.Must(t, err)
	schedule, err := s.Service.CreateSchedule(t.Context(), s.Operator, audit.DefaultTenant,
		wire.ScheduleRequest{Every: audit.Weekly, From: (x.FirstDay() + 30).String(), Reason: markup("schedule"), Query: query})
	test.Must(t, err)

	b := openTab(t, s)
	const width = 375
	b.do(chromedp.EmulateViewport(width, 800))
	shows := func(texts ...string) {
		t.Helper()
		for _, text := range texts {
			if b.eval("document.body.textContent.includes(%q)", text) != "true" {
				t.Errorf("%s does not show %s", b.address(), text)
			}
		}
		if b.eval(`document.querySelector(".injected")`) != "null" {
			t.Errorf("%s took text for markup", b.address())
		}
		if got, _ := strconv.Atoi(b.eval("document.documentElement.scrollWidth")); got > width || got == 0 {
			t.Errorf("%s is %d pixels wide on a screen of %d", b.address(), got, width)
		}
	}
	b.signIn(token.Secret)
	shows(markup("actor"), markup("action"), markup("target"), markup("preview"), markup("name"))
	b.leave(func() { b.eval(`document.querySelector("#events td.action a").click()`) })
	shows(markup("action"))
	b.follow("#export-this")
	if shows(); b.value("q") != query {
		t.Error("the query did not reach the export form unchanged")
	}
	b.open("/")
	b.follow("#events .open")
	b.follow("#details button")
	for _, name := range fields {
		shows(markup(name))
	}
	shows("<b class=injected>details</b>")

	b.open("/t/default/retention")
	shows(markup("hold"))
	b.follow("#holds button")
	shows(markup("hold"), "Release this hold?")
	for path, text := range map[string]string{
		"/t/default/exports": markup("why"), "/t/default/exports/" + x.ID: markup("why"), "/t/_system/events": markup("name"),
		"/t/default/counts?by=actor": markup("actor"), queryPath(markup("query")): "not valid",
		"/operations/tokens": markup("name"), "/operations": "Seal lag", "/operations/outbox": "delivered",
		"/t/default/feed": markup("target"), "/t/default/sinks": "%3Cimg", "/t/default/sinks/" + sink.ID: query,
		"/t/default/schedules": markup("schedule"), "/t/default/schedules/" + schedule.ID: markup("schedule"),
		"/operations/tenants": "180 days", "/keys": "BEGIN PUBLIC KEY",
	} {
		b.open(path)
		shows(text)
	}
}
