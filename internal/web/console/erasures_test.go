package console_test

import (
	"net/http"
	"testing"

	"exhibit/internal/audit"
	"exhibit/internal/test"
	"exhibit/internal/wire"
)

func TestAdminSeesAnErasureAndAReaderThatEventsWereErased(t *testing.T) {
	t.Parallel()
	s := start(t)
	at := lastDays(1).From.UTC()
	s.send(audit.Submission{Time: at, Actor: "zelda", Action: "login"}, audit.Submission{Time: at, Actor: "other", Action: "login"})
	admin, reader := s.visit(s.NewToken(audit.Admin, audit.DefaultTenant)), s.visit(s.NewToken(audit.Reader, audit.DefaultTenant))
	const list = "/t/default/erasures"
	admin.get(list).is(http.StatusOK, "Nothing has been erased")

	plan, err := s.Service.PlanErasure(t.Context(), s.Operator, audit.DefaultTenant, wire.ErasureRequest{Query: "actor:zelda", Reason: "<b>Request 114"})
	test.Must(t, err)
	key, err := s.Backend.Keys.LedgerKey()
	test.Must(t, err)
	e, err := plan.Erasure.Sign(key)
	test.Must(t, err)
	_, err = s.Service.Erase(t.Context(), s.Operator, audit.DefaultTenant, e)
	test.Must(t, err)

	path := admin.awaits(t, list, `">complete<`).is(http.StatusOK, "Request 114").lacks("<b>Request").find(`class="open" href="([^"]*)"`)
	admin.get(path).is(http.StatusOK, "1 of 1", "Backups and replicas").lacks("zelda")
	reader.get(path).is(http.StatusForbidden)
	reader.get("/t/default/events").is(http.StatusOK, "other", "1 event of the range was erased").lacks("zelda")

	s.SQL(`UPDATE erasures SET reason = 'Another reason'`)
	admin.get(path).is(http.StatusOK, "counts for nothing")
}
