package intake_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/intake"
	"exhibit/internal/test"
)

// The clock in these tests is synctest's, so sleeping takes no time.

var limited = audit.Tenant{Name: "limited", RateLimit: 100}

// offer sends n events, and returns how long the tenant is told to wait.
func offer(t *testing.T, in *intake.Intake, tenant audit.Tenant, n int) time.Duration {
	t.Helper()
	_, err := in.SubmitJSON(t.Context(), tenant, []byte(strings.Repeat(eventAt(0), n)))
	if e, ok := errors.AsType[*audit.Error](err); ok && e.Kind == audit.Throttled && e.RetryAfter > 0 {
		return e.RetryAfter
	}
	test.Must(t, err)
	return 0
}

func TestATenantGetsItsRateAndNoMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &recorder{}
		in := intake.New(configFor(store))
		offer(t, in, limited, 1)
		time.Sleep(time.Hour) // saves up no more than a second
		for range 1000 {
			offer(t, in, limited, 5)
			time.Sleep(10 * time.Millisecond)
		}
		if n := len(store.events()) - 1; n < 1095 || n > 1105 {
			t.Errorf("%d events in ten seconds, want 1,000 and the saved 100", n)
		}
	})
}

func TestARequestAboveTheRateIsAcceptedAndDelaysTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := intake.New(configFor(&recorder{}))
		if offer(t, in, limited, 1000) != 0 {
			t.Fatal("the request could never be sent")
		}
		wait := offer(t, in, limited, 1)
		if wait.Round(time.Second) != 9*time.Second {
			t.Errorf("told to wait %s, want 9s", wait)
		}
		if offer(t, in, audit.Tenant{Name: "other", RateLimit: 100}, 1) != 0 || offer(t, in, audit.Tenant{Name: limited.Name}, 1) != 0 {
			t.Error("another tenant, or this one without its limit, has to wait too")
		}
		time.Sleep(wait)
		if wait := offer(t, in, limited, 1); wait != 0 {
			t.Errorf("after waiting as told, told to wait %s", wait)
		}
	})
}

func TestARefusedRequestCostsNoAllowance(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := intake.New(configFor(&recorder{before: func(_ string, events []audit.Event) error {
			return limited.Admit(events, audit.MicrosOf(time.Now()), nil)
		}}))
		for _, bad := range []string{"{}", eventAt(48 * time.Hour)} {
			if _, err := in.SubmitJSON(t.Context(), limited, []byte(strings.Repeat(eventAt(0), 500)+bad)); kindOf(err) != audit.Invalid {
				t.Fatalf("got %v", err)
			}
		}
		if wait := offer(t, in, limited, 500); wait != 0 {
			t.Errorf("the corrected request has to wait %s", wait)
		}
	})
}
