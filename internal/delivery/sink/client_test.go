package sink

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	logs "go.opentelemetry.io/proto/otlp/logs/v1"
	"google.golang.org/protobuf/proto"

	"exhibit/internal/audit"
	"exhibit/internal/importer/otlp"
	"exhibit/internal/test"
	"exhibit/internal/wire"
)

const token = "0badc0de-token"

var (
	loopback = prefixes("127.0.0.1/32")
	events   = []wire.FeedEvent{
		{UID: "aa", Tenant: "acme", Event: wire.Event{Time: 1772357400_000042, Actor: `"}{ ü`, Action: "file.read", Details: []byte(`{"n":12345678901234567890}`)}},
		{UID: "bb", Tenant: "acme", Event: wire.Event{Time: -5, Action: "file.write"}},
	}
)

// send posts events to a server of the test's own, and returns what that got.
func send(t *testing.T, kind audit.SinkKind, events []wire.FeedEvent, answer http.HandlerFunc) (got *http.Request, body []byte, _ Receipt, _ error) {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		got = r
		body, _ = io.ReadAll(r.Body)
		answer(w, r)
	}))
	receipt, err := NewClient(loopback, time.Minute).Send(t.Context(), Receiver{Kind: kind, URL: server.URL + "?key=sesame", Secret: token}, "sink", events)
	server.Close()
	return got, body, receipt, err
}

func take(http.ResponseWriter, *http.Request) {}

func TestSplunkGetsEachEventWholeWithItsTime(t *testing.T) {
	r, body, receipt, err := send(t, audit.SinkSplunk, events, take)
	if err != nil || receipt.Sent != 2 || r.URL.String() != "/services/collector/event?key=sesame" || r.Header.Get("Authorization") != "Splunk "+token {
		t.Fatalf("got %+v, %v, at %s with %v", receipt, err, r.URL, r.Header)
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	for i, want := range []json.Number{"1772357400.000042", ""} {
		var got struct {
			Time  json.Number
			Event wire.FeedEvent
		}
		test.Must(t, decoder.Decode(&got))
		if got.Time != want || fmt.Sprint(got.Event) != fmt.Sprint(events[i]) {
			t.Errorf("got %+v, want %+v at %q", got, events[i], want)
		}
	}
}

func TestOTLPGetsEachEventWholeAndMayDropSome(t *testing.T) {
	r, body, receipt, err := send(t, audit.SinkOTLP, events, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(otlp.Response(1, "too old", false))
	})
	if err != nil || receipt != (Receipt{2, 1, "too old"}) || r.URL.Path != "/v1/logs" || r.Header.Get("Authorization") != "Bearer "+token {
		t.Fatalf("got %+v, %v, at %s with %v", receipt, err, r.URL, r.Header)
	}
	var data logs.LogsData
	test.Must(t, proto.Unmarshal(body, &data))
	for i, want := range []uint64{1772357400_000042_000, 0} {
		record := data.GetResourceLogs()[0].GetScopeLogs()[0].GetLogRecords()[i]
		var got wire.FeedEvent
		test.Must(t, json.Unmarshal([]byte(record.GetBody().GetStringValue()), &got))
		if uid := record.GetAttributes()[0]; record.GetTimeUnixNano() != want || fmt.Sprint(got) != fmt.Sprint(events[i]) ||
			uid.GetKey() != "log.record.uid" || uid.GetValue().GetStringValue() != got.UID {
			t.Errorf("got %v, want %+v at %d", record, events[i], want)
		}
	}
}

func TestRequestStaysUnderAMegabyteUnlessOneEventIsLarger(t *testing.T) {
	for size, most := range map[int]int{0: MaxEvents, 100_000: 8, 1 << 20: 1} {
		e := wire.FeedEvent{Event: wire.Event{Details: []byte(`"` + strings.Repeat("a", size) + `"`)}}
		for _, kind := range []audit.SinkKind{audit.SinkWebhook, audit.SinkSplunk, audit.SinkOTLP} {
			if _, body, receipt, err := send(t, kind, slices.Repeat([]wire.FeedEvent{e}, 2000), take); err != nil || receipt.Sent != most || most > 1 && len(body) > 1e6 {
				t.Errorf("%s: sent %d events of %d bytes in %d, %v; want %d", kind, receipt.Sent, size, len(body), err, most)
			}
		}
	}
}

func TestOnlyTheProtocolsSuccessCountsAndNoFailureRepeatsASecret(t *testing.T) {
	for want, answer := range map[string]http.HandlerFunc{
		"follows no redirect": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		},
		"403 Forbidden: bad": func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, "bad\n\x1b"+r.Header.Get("Authorization")+" "+r.URL.Query().Get("key"), http.StatusForbidden)
		},
		"Incorrect index":      func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"text":"Incorrect index","code":7}`) },
		"a web page":           func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Sign in") },
		"could not be reached": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		r, _, _, err := send(t, audit.SinkSplunk, events, answer)
		if f, ok := errors.AsType[*Failure](err); !ok || !strings.Contains(f.InFull(), want) || f.Said != "" && strings.Contains(f.Error(), f.Said) || r.URL.Path == "/elsewhere" ||
			slices.ContainsFunc([]string{token, "sesame", "127.0.0.1", "\x1b"}, func(s string) bool { return strings.Contains(f.InFull(), s) }) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	_, _, _, err := send(t, audit.SinkOTLP, events, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "90")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	if f, ok := errors.AsType[*Failure](err); !ok || f.RetryAfter != 90*time.Second {
		t.Errorf("got %#v, want a pause of 90 s", err)
	}
}

func TestWebhookIsNotTakenByAWebPageAndNoAnswerIsKeptThatMayQuoteAnAddress(t *testing.T) {
	for body, taken := range map[string]bool{"OK": true, "\n<!DOCTYPE html><title>Sign in</title>": false} {
		if _, _, _, err := send(t, audit.SinkWebhook, events, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/html")
			fmt.Fprint(w, body)
		}); (err == nil) != taken {
			t.Errorf("the answer %q gives %v", body, err)
		}
	}
	if said := (Receiver{Private: true}).said("bad source_ip 192.0.2.7"); said != "" {
		t.Errorf("%q is kept", said)
	}
}

func TestOwnLoopbackServerIsReachedOnlyIfItsNetworkIsAllowed(t *testing.T) {
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer server.Close()
	r := Receiver{Kind: audit.SinkOTLP, URL: server.URL}
	if _, err := NewClient(nil, time.Minute).Send(t.Context(), r, "sink", events); err == nil || !strings.Contains(err.Error(), "--sink-networks") || requests.Load() != 0 {
		t.Errorf("got %v and %d requests, want a refusal before any", err, requests.Load())
	}
	if _, err := NewClient(loopback, time.Minute).Send(t.Context(), r, "sink", events); err != nil || requests.Load() != 1 {
		t.Errorf("got %v and %d requests, want one", err, requests.Load())
	}
}
