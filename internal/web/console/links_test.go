package console_test

import (
	"context"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"exhibit/internal/audit"
	"exhibit/internal/test"
	"exhibit/internal/test/browsertest"
	"exhibit/internal/test/env"
	"exhibit/internal/web"
	"exhibit/internal/wire"
)

const analyst = "analyst@example.com"

// link returns the path of a link that the visitor has made in the console.
func (v *visitor) link(tenant, name string, role audit.Role) string {
	v.t.Helper()
	return v.post("/t/"+tenant+"/links", "name", name, "role", string(role)).is(http.StatusOK).find(`<pre>` + v.base + `([^<]+)`)
}

// follow opens a link in a new browser, and presses its button.
func (s site) follow(link string) *visitor {
	s.t.Helper()
	v := s.stranger()
	code := v.get(link).is(http.StatusOK).find(`name="code" value="([^"]+)"`)
	v.csrf = v.post(web.LinkPath, "code", code).is(http.StatusOK).find(`name="csrf" value="([^"]+)"`)
	return v
}

func TestALinkToAPersonOutlastsScannersAndSignsInOnce(t *testing.T) {
	t.Parallel()
	s := start(t)
	const name = "<b>analyst</b>@example.com"
	link := s.visit(s.Token).link("default", name, audit.Reader)
	scanner := s.stranger()
	scanner.do(http.MethodHead, link, "").is(http.StatusOK)
	code := scanner.get(link).is(http.StatusOK, name).lacks(name).find(`name="code" value="([^"]+)"`)
	scanner.header.Set("Sec-Fetch-Site", "cross-site")
	if scanner.post(web.LinkPath, "code", code).is(http.StatusForbidden, "another site"); scanner.signedIn() {
		t.Error("fetching the link signs in")
	}

	person := s.follow(link)
	person.get("/").is(http.StatusOK, name, "reader")
	person.get("/t/default/exports").is(http.StatusForbidden)
	person.get("/t/_system/events").is(http.StatusNotFound)
	s.stranger().get(link).is(http.StatusUnauthorized, "has been used")
	s.stranger().post(web.LinkPath, "code", code).is(http.StatusUnauthorized, "has been used")

	trail, err := s.Service.Search(t.Context(), s.Operator, audit.TrailTenant, wire.Search{Query: "action:link.create OR details.method:link", IncludeDetails: true})
	test.Must(t, err)
	if len(trail.Items) != 2 {
		t.Fatalf("the trail has %+v", trail.Items)
	}
	made, used := trail.Items[0], trail.Items[1]
	if made.SessionID != s.Operator.ID || made.Reason != "reader named "+name || !strings.HasPrefix(made.TargetID, "link:") ||
		used.Actor != name || used.SessionID != made.TargetID || !strings.Contains(string(used.Details), `"asked_by_id":"`+s.Operator.ID) {
		t.Errorf("the trail has %+v and %+v", made, used)
	}
	if log := s.Log(); strings.Contains(log, code) || strings.Contains(log, "analyst") {
		t.Errorf("the log has the link or its name:\n%s", log)
	}
}

func TestANameKeepsItsExportsAndItsQuotaInItsTenant(t *testing.T) {
	t.Parallel()
	s := start(t, "--exports-per-hour=1")
	s.SetRetention("Default", 0)
	operator, admin := s.visit(s.Token), s.visit(s.NewToken(audit.Admin, audit.DefaultTenant))
	form := []string{"from", lastDays(1).FirstDay().String(), "to", lastDays(1).FirstDay().String(), "reason", "Case 7"}
	s.follow(operator.link("default", analyst, audit.Auditor)).requestExport(form...).is(http.StatusOK, "Case 7")
	x := s.exports()[0]
	if x.RequestedBy != analyst || !strings.HasPrefix(x.RequesterID, "link:") {
		t.Errorf("the requester is %s, %s", x.RequestedBy, x.RequesterID)
	}

	later := s.follow(admin.link("default", analyst, audit.Auditor))
	later.get("/t/default/exports").is(http.StatusOK, x.ID)
	later.requestExport(append(form, "reason", "Case 8")...).is(http.StatusTooManyRequests)
	for _, name := range []string{"counsel@example.com", x.RequesterID} {
		s.follow(admin.link("default", name, audit.Auditor)).get("/t/default/exports").is(http.StatusOK).lacks(x.ID)
	}
	elsewhere := s.follow(operator.link("Default", analyst, audit.Auditor))
	elsewhere.get("/t/default/exports/" + x.ID).is(http.StatusNotFound)
	previewed := elsewhere.post("/t/Default/exports/new", form...).find(`name="previewed" value="([^"]*)"`)
	elsewhere.post("/t/Default/exports", append(form, "previewed", previewed)...).is(http.StatusOK, "Case 7")
}

func TestRevokingTheTokenThatAskedEndsItsLinksAndTheirSessions(t *testing.T) {
	t.Parallel()
	s := start(t)
	token, err := s.Service.CreateToken(t.Context(), s.Operator, wire.TokenRequest{Name: "app", Role: audit.Admin, Tenant: "default"})
	test.Must(t, err)
	app := s.visit(token.Secret)
	person, unused := s.follow(app.link("default", analyst, audit.Auditor)), app.link("default", analyst, audit.Reader)
	other := s.follow(s.visit(s.Token).link("default", analyst, audit.Auditor))
	test.Must(t, s.Service.RevokeToken(t.Context(), s.Operator, token.ID))
	s.stranger().get(unused).is(http.StatusUnauthorized)
	if person.signedIn() || !other.signedIn() {
		t.Errorf("signed in through the revoked token: %t; through another: %t", person.signedIn(), other.signedIn())
	}
}

func TestSingleSignOnGivesAuditorsAndMakesLinks(t *testing.T) {
	t.Parallel()
	s, issuer := startWithSSO(t, "--oidc-group=legal=admin:default;audit=auditor:default;audit=reader:default")
	signIn := func(email, group string) *visitor {
		issuer.QueueUser(member(email, group))
		v := s.stranger()
		v.csrf = v.get("/sign-in/sso").is(http.StatusOK).find(`name="csrf" value="([^"]+)"`)
		return v
	}
	day := lastDays(1).FirstDay().String()
	signIn(analyst, "audit").requestExport("from", day, "to", day, "reason", "Case 7").is(http.StatusOK, "Case 7")
	namesake := s.follow(signIn("counsel@example.com", "legal").link("default", analyst, audit.Auditor))
	namesake.get("/t/default/exports").is(http.StatusOK, "No exports yet")
}

func TestNothingMayFrameTheConsoleByDefault(t *testing.T) {
	t.Parallel()
	s := start(t)
	a := s.stranger().stay().post("/sign-in", "token", s.Token)
	if policy, cookie := a.header.Get("Content-Security-Policy"), a.header.Get("Set-Cookie"); !strings.Contains(policy, "frame-ancestors 'none'") || !strings.Contains(cookie, "SameSite=Lax") {
		t.Errorf("the policy is %q, and the cookie %q", policy, cookie)
	}
}

func TestAFramedConsolesCookieIsKeptApartForEachSite(t *testing.T) {
	t.Parallel()
	s := start(t, "--public-url=https://audit.example.com", "--frame-origins=https://app.example.com/,https://*.example.org")
	a := s.stranger().stay().post("/sign-in", "token", s.Token)
	cookie, err := http.ParseSetCookie(a.header.Get("Set-Cookie"))
	test.Must(t, err)
	if !strings.HasPrefix(cookie.Name, "__Host-") || !cookie.Partitioned || !cookie.Secure || !cookie.HttpOnly || cookie.SameSite != http.SameSiteNoneMode {
		t.Errorf("the cookie is %+v", cookie)
	}
	if !strings.HasSuffix(a.header.Get("Content-Security-Policy"), "frame-ancestors https://app.example.com https://*.example.org") || a.header.Get("X-Frame-Options") != "" {
		t.Errorf("the headers are %v", a.header)
	}
}

// startFramer starts an application that shows the address in its query in a frame. It returns its origin,
// which is of another site than the console's.
func startFramer(t *testing.T) string {
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `<!doctype html><iframe sandbox="allow-scripts allow-forms allow-same-origin allow-downloads"
			width="1300" height="850" src="%s" onload="window.loaded = true"></iframe>`, html.EscapeString(r.URL.Query().Get("show")))
	}))
	t.Cleanup(app.Close)
	return strings.Replace(app.URL, "127.0.0.1", "localhost", 1)
}

// frameOf attaches to the tab's frame, which another site has in a process of its own.
func frameOf(t *testing.T, b browsertest.Tab, base string) *tab {
	var frame context.Context
	env.Eventually(t, "the frame shows the events", func() bool {
		targets, err := chromedp.Targets(b.Ctx)
		test.Must(t, err)
		for _, target := range targets {
			if target.Type == "iframe" && strings.HasPrefix(target.URL, base+"/t/default/events") {
				var detach context.CancelFunc
				frame, detach = chromedp.NewContext(b.Ctx, chromedp.WithTargetID(target.TargetID))
				t.Cleanup(detach)
			}
		}
		return frame != nil
	})
	return &tab{t: t, ctx: frame, base: base}
}

func TestALinkInAnAllowedSitesFrameSignsInExportsAndDownloads(t *testing.T) {
	app, stranger := startFramer(t), startFramer(t)
	s := start(t, "--frame-origins="+app)
	s.sendSample(10, lastDays(1))
	made, err := s.Service.CreateLink(t.Context(), s.Operator, audit.DefaultTenant, wire.LinkRequest{Name: analyst, Role: audit.Auditor})
	test.Must(t, err)
	show := "/?show=" + url.QueryEscape(web.LinkURL(s.URL, made.Code))
	b := browsertest.Start(t, regexp.MustCompile(`frame-ancestors|status of 403`))

	// Neither another site's frame nor a browser that runs the page's script uses the link up.
	b.Do(chromedp.Navigate(stranger + show))
	b.Await("window.loaded")
	b.Do(chromedp.Navigate(web.LinkURL(s.URL, made.Code)))
	b.Sees("main", analyst)

	b.Do(chromedp.Navigate(app + show))
	frame := frameOf(t, b, s.URL)
	press := func(selector string) { frame.eval(`document.querySelector(%q).click()`, selector) }
	frame.sees(".who", analyst)
	frame.leave(func() { press("#export-this") })
	frame.sees("#preview", "10 events")
	frame.fill("[name=reason]", "Case 7")
	frame.leave(func() { press("#submit") })
	frame.sees("h1", "ready")
	press("#download")
	awaitDownload(t, b.Downloads, s.exports()[0])
	csrf := frame.value("csrf")
	frame.leave(func() { press("#custody") })
	frame.sees("body", analyst+" (link:")

	// The application's own page sends the frame's cookie, and even with the form's token can do nothing.
	b.Eval(`(f => {
		Object.assign(f, {method: "post", action: %q, target: "console", innerHTML: "<input name=csrf>"});
		f.elements.csrf.value = %q;
		document.body.append(f, Object.assign(document.createElement("iframe"), {name: "console"}));
		f.submit();
	})(document.createElement("form"))`, s.URL+"/sign-out", csrf)
	env.Eventually(t, "the form is refused", func() bool { return strings.Contains(s.Log(), `route="POST /sign-out" status=403`) })
	frame.leave(func() { frame.eval(`location.assign("/keys")`) })
	frame.sees(".who", analyst)
	frame.leave(func() { press(".who button") })
	frame.sees("main", "You are signed out")
}

func TestAConsoleThatMayBeFramedStillWorksInATabOfItsOwn(t *testing.T) {
	s := start(t, "--frame-origins=https://app.example.com")
	made, err := s.Service.CreateLink(t.Context(), s.Operator, audit.DefaultTenant, wire.LinkRequest{Name: analyst, Role: audit.Auditor})
	test.Must(t, err)
	b := openTab(t, s)
	b.open(web.LinkURL("", made.Code) + "&next=/t/default/exports")
	b.follow("#open-link button")
	b.sees("main", "You see those that you requested")
}
