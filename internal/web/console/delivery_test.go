package console_test

import (
	"net/http"
	"strings"
	"testing"

	"exhibit/internal/audit"
	"exhibit/internal/delivery/sink/sinktest"
	"exhibit/internal/test"
	"exhibit/internal/test/env"
)

// awaits loads a page until it has the text.
func (v *visitor) awaits(t *testing.T, path, text string) (page answer) {
	t.Helper()
	env.Eventually(t, path+" shows "+text, func() bool {
		page = v.get(path)
		return strings.Contains(page.body, text)
	})
	return page
}

func TestFeedShowsALateEventFirst(t *testing.T) {
	t.Parallel()
	s := start(t)
	for i, action := range []string{"on.time", "very.late"} {
		s.send(audit.Submission{Time: lastDays(audit.Day(1 + i)).From.UTC(), Action: action})
		_, err := s.Service.LedgerHead(t.Context(), s.Operator, audit.DefaultTenant)
		test.Must(t, err)
	}
	reader := s.visit(s.NewToken(audit.Reader, audit.DefaultTenant))
	reader.get(reader.get("/t/default/feed").is(http.StatusOK, "on.time").lacks("/sinks").find(`class="open" href="([^"]*)"`)).is(http.StatusOK, "very.late")
}

func TestAdminMakesWatchesMendsAndDeletesASink(t *testing.T) {
	t.Parallel()
	s := start(t, sinktest.AllowLoopback, "--seal-interval=50ms")
	admin, receiver := s.visit(s.NewToken(audit.Admin, audit.DefaultTenant)), sinktest.Start(t)
	const list = "/t/default/sinks"
	admin.post(list, "kind", "splunk", "url", "http://10.0.0.1", "secret", "hunter2").is(http.StatusUnprocessableEntity, "“Address” is a loopback", `value="splunk" checked`).lacks("hunter2")

	made := admin.post(list, "kind", "webhook", "url", receiver.URL, "q", "action:login").is(http.StatusOK, "Copy the signing secret", "whsec_")
	path := made.find(`data-address="([^"]*)"`)
	admin.get(path).is(http.StatusOK, "action:login").lacks("whsec_")
	receiver.Answer(http.StatusBadGateway)
	admin.post(path, "url", "", "secret", receiver.Secret).is(http.StatusOK, "The sink is saved").lacks("whsec_")
	s.send(audit.Submission{Time: lastDays(1).From.UTC(), Action: "login"})
	admin.awaits(t, list, "502 Bad Gateway")
	admin.post(path, "paused", "yes").is(http.StatusOK, "Resume", "the first has waited")
	admin.post(path, "q", "colour:red").is(http.StatusUnprocessableEntity, `value="colour:red"`)
	admin.post(path, "q", "").is(http.StatusOK, "action:login")
	admin.post(path, "q", "", "all", "").is(http.StatusOK).lacks("action:login")
	receiver.Answer(http.StatusOK)
	admin.post(path, "paused", "no")
	admin.awaits(t, path, "1, the last at")

	admin.post(path+"/delete").is(http.StatusOK, "Delete this sink?")
	admin.post(path+"/delete", "agreed", "yes").is(http.StatusOK, "The sink is deleted").lacks(receiver.URL)
}

func TestAdminMakesPausesAndDeletesASchedule(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := start(t, "--seal-interval=50ms", "--deliver-to="+dir+"/{tenant},"+dir+"/another-customer")
	admin := s.visit(s.NewToken(audit.Admin, audit.DefaultTenant))
	const list = "/t/default/schedules"
	admin.get(list).is(http.StatusOK, dir+"/default").lacks("another-customer")
	form := []string{"every", "week", "tz", "Europe/Berlin", "reason", "Weekly review", "format", "xlsx", "delay_minutes", "0", "deliver_to"}
	admin.post(list, append(form, dir)...).is(http.StatusUnprocessableEntity, "“Deliver to” is not within", `value="Weekly review"`, "<option selected>week")
	path := admin.post(list, append(form, dir+"/default")...).is(http.StatusOK, "week in Europe/Berlin").url.Path
	export := admin.awaits(t, path, "Last package").find(`Last package</dt><dd><a href="([^"]*)"`)
	admin.get(export).is(http.StatusOK, "schedule by test admin, to "+dir)
	admin.post(path, "paused", "yes").is(http.StatusOK, "Resume")
	admin.post(path+"/delete").is(http.StatusOK, "Delete this schedule?")
	admin.post(path+"/delete", "agreed", "yes").is(http.StatusOK, "The schedule is deleted").lacks("Weekly review")
}
