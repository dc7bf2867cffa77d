package console_test

import (
	"testing"

	"exhibit/internal/audit"
)

func TestSigningInAndOutSaysWhatIsTrueAfterBackAReloadAndInAStaleTab(t *testing.T) {
	t.Parallel()
	s := start(t)
	b := openTab(t, s)
	check := func(when string, signIns, signOuts int) {
		t.Helper()
		if in, out := len(s.trail("console.sign_in")), len(s.trail("console.sign_out")); in != signIns || out != signOuts {
			t.Fatalf("%s the trail has %d sign-ins and %d sign-outs, want %d and %d", when, in, out, signIns, signOuts)
		}
		if b.eval(`document.querySelector("[name=token]")?.value ?? ""`) != "" {
			t.Fatalf("%s the form still has the token", when)
		}
	}

	const place = "/t/default/events?range=7d"
	b.open(place)
	b.enterToken(s.NewToken(audit.Writer, audit.DefaultTenant))
	b.sees("[role=alert]", "only sends events")
	b.reload()
	check("after a refusal and a reload", 1, 0)
	if b.enterToken(s.Token); b.address() != place {
		t.Fatalf("a refusal and a reload lose the place: signing in leads to %s", b.address())
	}
	b.reload()
	b.back()
	b.sees("h1", "Sign in")
	b.reload()
	check("after signing in, Back and two reloads", 2, 0)

	b.open("/keys")
	b.follow(".who button")
	b.reload()
	b.sees("main", "You are signed out")
	b.back()
	b.await(`document.querySelector("[name=next]")?.value === "/keys"`)
	check("after signing out, a reload and Back", 2, 1)

	// Someone who leaves at this page must not believe that the session is over.
	b.enterToken(s.Token)
	b.follow(".who button")
	b.enterToken(s.Token)
	b.back()
	if got := b.eval(`document.querySelector(".notice").innerText`); got != "You are signed in already, as admin. Carry on, or sign in as someone else." {
		t.Fatalf("with a session, Back leads to the notice %q", got)
	}
	b.follow(".notice a")
	check("after carrying on", 4, 2)

	other := b.another()
	other.signIn(s.Token)
	b.follow(".who button")
	b.sees("main", "nothing was done")
	check("after signing out in a tab of an earlier session", 5, 2)
	b.follow(".who button")
	other.follow(".who button")
	other.sees("h1", "Sign in")
	check("after signing out in both tabs", 5, 3)
}

func TestBackAndAReloadDoNotDownloadAgain(t *testing.T) {
	t.Parallel()
	s := start(t)
	x := s.Await(audit.DefaultTenant, s.requestExport("Case 8").ID)
	page := "/t/default/exports/" + x.ID
	b := openTab(t, s)
	b.signIn(s.Token)
	served := func(want int, when string) {
		t.Helper()
		if got := len(s.trail("export.download")); got != want || b.address() != page {
			t.Fatalf("%s the address is %s and the trail has %d downloads, want %d", when, b.address(), got, want)
		}
	}
	b.open(page)
	b.pauseUpdates()
	s.SQL(endSessions)
	b.follow("#download")
	b.enterToken(s.Token)
	b.sees("main", "nothing was done")
	served(0, "after signing in again")

	b.click("#download")
	awaitDownload(t, b.downloads, x)
	b.reload()
	b.follow(".crumb")
	b.back()
	b.sees("#timeline", "Served to")
	served(1, "after a reload and Back")

	b.pauseUpdates()
	s.SQL(`UPDATE exports SET expires_at = now()`)
	b.follow("#download")
	b.sees("[role=alert]", "expired")
	b.follow(".crumb")
	b.back()
	b.reload()
	b.sees("#outcome", "has expired")
	if b.eval(`document.querySelector("[role=alert]")`) != "null" {
		t.Error("a refused download was sent again")
	}
}
