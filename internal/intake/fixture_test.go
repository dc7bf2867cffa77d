package intake_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/intake"
	"exhibit/internal/intake/redact"
	"exhibit/internal/test"
)

var (
	testKeyring, _ = redact.NewKeyring(bytes.Repeat([]byte{1}, redact.KeySize), bytes.Repeat([]byte{2}, redact.KeySize))
	acme           = audit.Tenant{Name: "acme"}
)

// event returns a line that holds a valid event with further members.
func event(members string) string {
	return `{"time":"2020-03-02T10:15:04Z","action":"user.login",` + members + "}\n"
}

// eventAt returns a line that holds an event at some distance from now.
func eventAt(d time.Duration) string {
	return fmt.Sprintf(`{"time":%q,"action":"user.login"}`+"\n", time.Now().Add(d).Format(time.RFC3339))
}

func prepare(t *testing.T, line string) audit.Event {
	t.Helper()
	s, err := intake.Decode([]byte(line))
	test.Must(t, err)
	e, err := testKeyring.Event(acme.Name, &s)
	test.Must(t, err)
	return e
}

// expectRefusals compares each refused event with "line field code".
func expectRefusals(t *testing.T, err error, want ...string) {
	t.Helper()
	refusal, ok := errors.AsType[*audit.Error](err)
	if !ok || refusal.Kind != audit.Invalid {
		t.Fatalf("got %v, want refusals %q", err, want)
	}
	var got []string
	for _, e := range refusal.Events {
		got = append(got, fmt.Sprintf("%d %s %s", e.Line, e.Field, e.Code))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q (%v), want %q", got, err, want)
	}
}

// recorder is a store that notes each write. It takes events with the action
// "resent" for duplicates.
type recorder struct {
	before func(tenant string, events []audit.Event) error // may block or fail the write

	mu     sync.Mutex
	writes [][]audit.Event
}

func (r *recorder) Append(_ context.Context, tenant string, events []audit.Event) ([]bool, error) {
	if r.before != nil {
		if err := r.before(tenant, events); err != nil {
			return nil, err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.writes = append(r.writes, slices.Clone(events))
	stored := make([]bool, len(events))
	for i := range events {
		stored[i] = events[i].Action != "resent"
	}
	return stored, nil
}

func (r *recorder) events() []audit.Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Concat(r.writes...)
}

func configFor(store intake.Store) intake.Config {
	return intake.Config{Store: store, Keyring: func() (*redact.Keyring, error) { return testKeyring, nil }}
}
