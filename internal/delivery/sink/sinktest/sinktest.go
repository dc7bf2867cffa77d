// Package sinktest is a webhook's receiver on loopback, which checks each signature with the Standard Webhooks library.
package sinktest

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"exhibit/internal/audit"
	"exhibit/internal/delivery/sink"
	"exhibit/internal/test"
	"exhibit/internal/wire"
)

// AllowLoopback is the flag of `exhibit serve` that lets sinks reach a Receiver.
const AllowLoopback = "--sink-networks=127.0.0.1"

// Message is a request that the receiver has seen.
type Message struct {
	ID     string
	Events []wire.FeedEvent
	wire.ExportNotice
	// Taken says that it was answered with a success.
	Taken bool
}

// Hang is a status that is never sent: the receiver waits until the sender gives up.
const Hang = -1

// Receiver runs until the test ends.
type Receiver struct {
	URL, Secret string

	mu       sync.Mutex
	answer   func(Message) int
	messages []Message
}

// Start returns a receiver that takes everything.
func Start(t testing.TB) *Receiver {
	r := &Receiver{Secret: sink.NewSecret()}
	r.Answer(http.StatusNoContent)
	verifier, err := webhooks.NewWebhook(r.Secret)
	test.Must(t, err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		if err != nil {
			return // the sender was killed
		}
		m := Message{ID: request.Header.Get("Webhook-Id")}
		if err := verifier.Verify(body, request.Header); err != nil || json.Unmarshal(body, &m) != nil {
			t.Errorf("the receiver got %.200q: %v", body, err)
		}
		r.mu.Lock()
		status := r.answer(m)
		m.Taken = status/100 == 2
		r.messages = append(r.messages, m)
		r.mu.Unlock()
		if status == Hang {
			<-request.Context().Done()
			return
		}
		w.WriteHeader(status)
	}))
	t.Cleanup(func() {
		r.Answer(http.StatusGone)
		server.CloseClientConnections()
		server.Close()
	})
	r.URL = server.URL + "/hook"
	return r
}

// Request asks for a sink that sends to the receiver.
func (r *Receiver) Request() wire.SinkRequest {
	return wire.SinkRequest{Kind: audit.SinkWebhook, URL: r.URL, Secret: r.Secret}
}

// Answer has the receiver answer every later request with a status.
func (r *Receiver) Answer(status int) { r.AnswerBy(func(Message) int { return status }) }

// AnswerBy has a function choose each status. It is called for one message at a time.
func (r *Receiver) AnswerBy(answer func(Message) int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answer = answer
}

// Messages returns all that it has seen, in order.
func (r *Receiver) Messages() []Message {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.messages)
}

// Events returns the events that it has taken, in order, and each uid once.
func (r *Receiver) Events() (events []wire.FeedEvent) {
	seen := map[string]bool{}
	for _, m := range r.Messages() {
		for _, e := range m.Events {
			if m.Taken && !seen[e.UID] {
				events, seen[e.UID] = append(events, e), true
			}
		}
	}
	return events
}
