package intake_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/intake"
	"exhibit/internal/test"
)

// busyIntake is an intake whose first write is under way until release is called.
// It runs in a synctest bubble.
type busyIntake struct {
	*intake.Intake
	store *recorder
	gate  chan struct{}
}

type answer struct {
	receipt audit.Receipt
	err     error
}

var errPending = errors.New("not answered yet")

// newBusyIntake's store calls later for the result of every write but the first.
func newBusyIntake(t *testing.T, later func([]audit.Event) error) busyIntake {
	c := busyIntake{gate: make(chan struct{})}
	c.store = &recorder{before: func(_ string, events []audit.Event) error {
		if events[0].ID == "first" {
			<-c.gate
			return nil
		}
		return later(events)
	}}
	c.Intake = intake.New(configFor(c.store))
	c.send(t.Context(), acme, event(`"id":"first"`))
	return c
}

// send returns once the request is answered or waiting.
func (c busyIntake) send(ctx context.Context, tenant audit.Tenant, body string) *answer {
	a := &answer{err: errPending}
	go func() { a.receipt, a.err = c.SubmitJSON(ctx, tenant, []byte(body)) }()
	synctest.Wait()
	return a
}

func (c busyIntake) release() {
	close(c.gate)
	synctest.Wait()
}

func succeed([]audit.Event) error { return nil }

func TestWaitingRequestsShareOneWriteAndGetTheirOwnCounts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newBusyIntake(t, succeed)
		answers := map[*answer]audit.Receipt{}
		for i := range 15 {
			body, want := eventAt(0), audit.Receipt{Accepted: 1}
			if i%3 == 0 {
				body, want.Duplicates = strings.Replace(body, "user.login", "resent", 1)+body, 1
			}
			a := c.send(t.Context(), acme, body)
			if answers[a] = want; !errors.Is(a.err, errPending) {
				t.Fatalf("a request was answered before it was written: %+v", a)
			}
		}
		c.release()
		for a, want := range answers {
			if a.err != nil || a.receipt != want {
				t.Errorf("got %+v, want %+v", a, want)
			}
		}
		if len(c.store.writes) != 2 {
			t.Errorf("%d writes, want 2", len(c.store.writes))
		}
	})
}

func TestARefusedEventFailsOnlyItsOwnRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newBusyIntake(t, func(events []audit.Event) error {
			return audit.Tenant{RetentionDays: 1}.Admit(events, audit.MicrosOf(time.Now()), nil)
		})
		before := c.send(t.Context(), acme, eventAt(0)+eventAt(0))
		old := c.send(t.Context(), acme, eventAt(0)+eventAt(-48*time.Hour))
		after := c.send(t.Context(), acme, eventAt(0))
		early := c.send(t.Context(), acme, eventAt(48*time.Hour))
		c.release()
		expectRefusals(t, old.err, "2 time beyond_retention")
		expectRefusals(t, early.err, "1 time time_in_future")
		if before.receipt.Accepted != 2 || after.receipt.Accepted != 1 || len(c.store.events()) != 4 {
			t.Errorf("the others got %+v and %+v, and %d events are stored", before, after, len(c.store.events()))
		}
	})
}

func TestAWriteOfUnknownOutcomeIsNeitherAcknowledgedNorRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lost, attempts := errors.New("connection lost"), 0
		c := newBusyIntake(t, func([]audit.Event) error {
			attempts++
			return lost
		})
		a, b := c.send(t.Context(), acme, eventAt(0)), c.send(t.Context(), acme, eventAt(0))
		c.release()
		if !errors.Is(a.err, lost) || !errors.Is(b.err, lost) || attempts != 1 {
			t.Errorf("got %v and %v after %d attempts", a.err, b.err, attempts)
		}
	})
}

func TestACallerWhoLeavesAffectsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newBusyIntake(t, succeed)
		ctx, leave := context.WithCancel(t.Context())
		gone, stays := c.send(ctx, acme, event(`"id":"gone"`)), c.send(t.Context(), acme, event(`"id":"stays"`))
		leave()
		synctest.Wait()
		if !errors.Is(gone.err, context.Canceled) {
			t.Errorf("the caller who left got %v", gone.err)
		}
		c.release()
		if events := c.store.events(); stays.err != nil || len(events) != 2 || events[1].ID != "stays" {
			t.Errorf("the other got %v, and the store has %+v", stays.err, events)
		}
	})
}

func TestASlowWriteDelaysNeitherOtherTenantsNorLargeRequestsNorALongQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newBusyIntake(t, succeed)
		defer c.release()
		test.Must(t, c.send(t.Context(), audit.Tenant{Name: "other"}, eventAt(0)).err)
		test.Must(t, c.send(t.Context(), acme, strings.Repeat(eventAt(0), 1000)).err)
		earliest := c.send(t.Context(), acme, eventAt(0))
		for i := range 200 {
			c.send(t.Context(), acme, event(fmt.Sprintf(`"id":"%d"`, i)))
		}
		test.Must(t, earliest.err)
	})
}
