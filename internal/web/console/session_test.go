package console_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"exhibit/internal/audit"
	"exhibit/internal/server/servertest"
	"exhibit/internal/test"
	"exhibit/internal/test/env"
	"exhibit/internal/web"
)

func TestASessionIsSharedByReplicasAndEndsOnSignOutExpiryOrRevocation(t *testing.T) {
	t.Parallel()
	s := start(t)
	replica := servertest.StartWith(t, servertest.Options{DatabaseURL: s.DatabaseURL, Data: s.Data})
	for name, end := range map[string]func(v *visitor, tokenID string){
		"sign-out": func(v *visitor, _ string) { v.post("/sign-out").is(http.StatusOK, "You are signed out") },
		"expiry":   func(*visitor, string) { s.SQL(`UPDATE sessions SET expires_at = expires_at - interval '8 hours'`) },
		"revocation": func(_ *visitor, id string) {
			s.visit(s.Token).post("/operations/tokens/"+id+"/revoke", "agreed", "yes").is(http.StatusOK, "is revoked")
		},
		"the token's expiry": func(_ *visitor, id string) { s.SQL(`UPDATE tokens SET expires_at = now() WHERE id = '` + id + `'`) },
	} {
		token := s.NewToken(audit.Reader, audit.DefaultTenant)
		by, err := s.Service.Authenticate(t.Context(), token)
		test.Must(t, err)
		v := s.visit(token)
		// A copy of the cookie, which no answer can take away.
		cookie := v.client.Jar.Cookies(v.get("/keys").url)[0]
		kept := &visitor{t: t, base: replica.URL, client: &http.Client{}, header: http.Header{"Cookie": {cookie.String()}}}
		if !kept.signedIn() {
			t.Fatal("the replica does not know the session")
		}
		if rows := fmt.Sprint(env.SQL(t, s.DatabaseURL, `SELECT s::text, encode(hash, 'escape') FROM sessions s`)); strings.Contains(rows, cookie.Value) {
			t.Error("the database has the session's secret")
		}
		if end(v, by.ID); kept.signedIn() {
			t.Errorf("the session outlived %s", name)
		}
	}
	s.visit(s.Token)
	if old := env.SQL(t, s.DatabaseURL, `SELECT name FROM sessions WHERE expires_at <= now()`); len(old) > 0 {
		t.Errorf("expired sessions are kept: %v", old)
	}
}

func TestCookiesAndPagesAreLockedDown(t *testing.T) {
	t.Parallel()
	s := start(t, "--public-url=https://audit.example.com")
	a := s.stranger().stay().post("/sign-in", "token", s.Token)
	cookie, err := http.ParseSetCookie(a.header.Get("Set-Cookie"))
	test.Must(t, err)
	if !cookie.HttpOnly || !cookie.Secure || cookie.SameSite != http.SameSiteLaxMode || !strings.HasPrefix(cookie.Name, "__Host-") {
		t.Errorf("the cookie is %s", cookie)
	}
	for _, path := range []string{"/sign-in", "/no/such/page"} {
		h := s.stranger().get(path).header
		if policy := h.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") ||
			h.Get("Cache-Control") != "no-store" {
			t.Errorf("%s has the headers %v", path, h)
		}
	}
}

func TestSignInRefusesWhatItShouldAndStaysOnThisSite(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.stranger().post("/sign-in", "token", "exh_wrong").is(http.StatusUnauthorized, "unknown, revoked or expired")
	s.stranger().post("/sign-in", "token", s.NewToken(audit.Writer, audit.DefaultTenant)).is(http.StatusForbidden, "only sends events")
	if got := s.trail("console.sign_in"); len(got) != 1 || got[0].Actor != "test writer" || got[0].Status != audit.StatusFailure {
		t.Errorf("the trail has %+v", got)
	}
	s.stranger().get("/t/default/events?actor=a").is(http.StatusOK, `name="next" value="/t/default/events?actor=a"`)
	for next, want := range map[string]string{
		"/keys?a=b": "/keys?a=b", "https://example.com/": "/", "//example.com": "/", `/\example.com`: "/", "/\t/example.com": "/", `/a/../\example.com`: "/",
	} {
		if got := s.stranger().stay().post("/sign-in", "token", " "+s.Token+"\n", "next", next).header.Get("Location"); got != want {
			t.Errorf("next=%q leads to %q, want %q", next, got, want)
		}
	}

	s.SQL(`ALTER TABLE trail ADD CONSTRAINT full_up CHECK (false) NOT VALID`)
	v := s.stranger()
	if v.post("/sign-in", "token", s.Token).is(http.StatusServiceUnavailable, "trail cannot record"); v.signedIn() {
		t.Error("a session began that the trail does not have")
	}
}

func TestASignInLinkWorksOnce(t *testing.T) {
	t.Parallel()
	s := start(t)
	if link := s.SignInLink(t.Context()); link != "" {
		t.Errorf("a server outside local mode offers %s", link)
	}
	code, err := s.Service.SignInLink(t.Context(), s.Token)
	test.Must(t, err)
	link := web.LinkURL("", code)

	asCookie := s.stranger()
	if asCookie.header.Set("Cookie", "exhibit_session="+code); asCookie.signedIn() {
		t.Error("the code works as a session")
	}
	s.stranger().do(http.MethodHead, link, "")
	s.stranger().get(link).is(http.StatusOK, "No events yet")
	s.stranger().get(link).is(http.StatusUnauthorized, "has been used")

	code, err = s.Service.SignInLink(t.Context(), s.Token)
	test.Must(t, err)
	s.SQL(`UPDATE sessions SET expires_at = expires_at - interval '15 minutes' WHERE link`)
	s.stranger().get(web.LinkURL("", code)).is(http.StatusUnauthorized, "has expired")
}

func TestLocalModeOffersALinkWhileItsTokenWorks(t *testing.T) {
	t.Setenv("EXHIBIT_POSTGRES_BIN", filepath.Dir(env.Tool(t, "initdb")))
	// Not t.TempDir, which Postgres cannot enter if it runs as another user.
	data, err := os.MkdirTemp("", "exhibit-console-")
	test.Must(t, err)
	t.Cleanup(func() { test.Must(t, os.RemoveAll(data)) })
	s := site{t: t, Server: servertest.StartWith(t, servertest.Options{Data: data, DatabaseURL: "none", Args: []string{"--database-url="}})}
	link, here := strings.CutPrefix(s.SignInLink(t.Context()), s.URL)
	if !here {
		t.Fatalf("the link is %q", link)
	}
	s.stranger().get(link).is(http.StatusOK, "No events yet", "operator")
	test.Must(t, s.Service.RevokeToken(t.Context(), s.Operator, s.Operator.ID))
	if link := s.SignInLink(t.Context()); link != "" {
		t.Errorf("a revoked token gives the link %s", link)
	}
}

func TestAFormNeedsItsOwnSessionAndOrigin(t *testing.T) {
	t.Parallel()
	s := start(t)
	v, other := s.visit(s.Token), s.visit(s.Token)
	hold := []string{"from", lastDays(1).FirstDay().String(), "reason", "Matter 3"}
	for _, token := range []string{"", other.csrf} {
		v.post("/t/default/holds", append(hold, "csrf", token)...).is(http.StatusForbidden, "another session")
	}
	for name, value := range map[string]string{"Origin": "https://example.com", "Sec-Fetch-Site": "same-site"} {
		v.header = http.Header{name: {value}}
		v.post("/t/default/holds", hold...).is(http.StatusForbidden, "another site")
		v.post("/sign-in", "token", s.Token).is(http.StatusForbidden, "another site")
	}
	if holds := s.holds(); len(holds) != 0 {
		t.Fatalf("a refused form placed %+v", holds)
	}
	v.header = http.Header{"Origin": {s.URL}}
	v.post("/t/default/holds", hold...).is(http.StatusOK, "The hold is in place")
}
