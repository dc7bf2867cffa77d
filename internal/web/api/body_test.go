package api

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"exhibit/internal/audit"
)

func TestLargeBodiesWaitForMemoryAndOneTenantCannotTakeItAll(t *testing.T) {
	budget := newBodyBudget()
	full := strings.Repeat(" ", audit.MaxRequestBytes)
	want := func(code, tenant string, body io.Reader) *reservation {
		t.Helper()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		if code != "" { // there is no need to wait out the whole of reserveWait
			defer time.AfterFunc(reserveWait/50, cancel).Stop()
		}
		held := &reservation{}
		_, err := budget.read(&call{r: httptest.NewRequest(http.MethodPost, "/", body), ctx: ctx, by: audit.Caller{Tenant: tenant}}, held)
		if audit.CodeOf(err) != code {
			t.Fatalf("a body of %s gave %v, want the code %q", tenant, err, code)
		}
		return held
	}
	for range shareBytes / audit.MaxRequestBytes {
		want("", "greedy", strings.NewReader(full))
	}
	want("overloaded", "greedy", strings.NewReader(full[:unbudgetedBytes+1]))
	want("", "greedy", strings.NewReader(full[:unbudgetedBytes]))

	// A body of unknown length reserves the most, and keeps only what it needs.
	modest := want("", "modest", io.MultiReader(strings.NewReader(full[:1<<20])))
	want("", "third", strings.NewReader(full[2<<20:]))
	want("overloaded", "fourth", strings.NewReader(full[:2<<20]))
	modest.shrink(0)
	want("", "fourth", strings.NewReader(full[:2<<20]))
}
