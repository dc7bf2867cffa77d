package console_test

import (
	"net/http"
	"testing"

	"exhibit/internal/audit"
	"exhibit/internal/test"
	"exhibit/internal/wire"
)

func TestOperatorDeletesATenantByTypingItsName(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.SetRetention("other", 0)
	s.sendSample(10, lastDays(1))
	operator, admin := s.visit(s.Token), s.visit(s.NewToken(audit.Admin, audit.DefaultTenant))
	const page = "/operations/tenants/default/delete"
	operator.get("/operations/tenants").is(http.StatusOK, page)

	hold, err := s.Service.PlaceHold(t.Context(), s.Operator, audit.DefaultTenant, wire.HoldRequest{From: lastDays(1).From.String(), Reason: "matter"})
	test.Must(t, err)
	operator.get(page).is(http.StatusConflict, hold.ID).lacks("Delete tenant")
	test.Must(t, s.Service.ReleaseHold(t.Context(), s.Operator, audit.DefaultTenant, hold.ID))

	operator.get(page).is(http.StatusOK, "delete 10 events", "1 token and 1 session")
	operator.post(page, "name", "other").is(http.StatusUnprocessableEntity, "nothing was done")
	if !admin.signedIn() {
		t.Fatal("a wrong name has signed the tenant's admin out")
	}
	operator.post(page, "name", "default", "reason", "Contract ended").is(http.StatusOK, "The tenant is deleted", "Deleted tenant").lacks("/t/default/")
	if admin.signedIn() {
		t.Error("the tenant's admin is still signed in")
	}
	operator.get(page).is(http.StatusOK, "default is deleted").lacks("Delete tenant")
	operator.get("/t/default/retention").is(http.StatusOK).lacks(`action="/t/other/`)
	operator.post("/operations/tenants", "name", "default", "retention_days", "0").is(http.StatusConflict, "cannot be used again")
}
