// Package dynamotest gives tests tables on the emulator, and makes it misbehave
// as DynamoDB does.
package dynamotest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"time"
)

// Faults is an HTTP client for the SDK. Its zero value injects nothing. A rate
// is a share of requests, drawn from a fixed seed.
type Faults struct {
	// Throttle is the rate of requests that are refused for lack of capacity.
	Throttle float64
	// LoseAnswers is the rate of puts that are carried out and reported as failed.
	LoseAnswers float64
	// Unprocessed is the rate of batch writes of which only half is carried out.
	Unprocessed float64
	// EmptyPages is the rate of continued queries that return no items and the same key.
	EmptyPages float64
	// PageItems cuts pages short, as the limit of 1 MB does.
	PageItems int
	// Lag hides each new item from the index, for between half of this and all of it.
	Lag time.Duration
	// Before, if set, sees each request first, and may block. Its error refuses
	// the request in a way that the SDK does not retry.
	Before func(operation string, body []byte) error
	// AfterPut, if set, is told whether each put took effect.
	AfterPut func(written bool)

	mu       sync.Mutex
	random   *rand.Rand
	hidden   map[itemKey]time.Time
	injected map[string]int
}

// Rough returns faults of every kind.
func Rough() *Faults {
	return &Faults{Throttle: 0.1, LoseAnswers: 0.05, Unprocessed: 0.7, EmptyPages: 0.2, PageItems: 20, Lag: 300 * time.Millisecond}
}

// Injected returns how often a fault was injected: throttle, lost, unprocessed, empty or lag.
func (f *Faults) Injected(kind string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.injected[kind]
}

// CatchUp makes the index show every item that has been written.
func (f *Faults) CatchUp() {
	f.mu.Lock()
	defer f.mu.Unlock()
	clear(f.hidden)
}

func (f *Faults) locked(do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.random == nil {
		f.random, f.hidden, f.injected = rand.New(rand.NewPCG(1, 2)), map[itemKey]time.Time{}, map[string]int{}
	}
	do()
}

func (f *Faults) injects(kind string, rate float64) (injected bool) {
	f.locked(func() {
		if injected = f.random.Float64() < rate; injected {
			f.injected[kind]++
		}
	})
	return injected
}

// document is the JSON of a request or an answer.
type document map[string]json.RawMessage

func (d document) get(name string, into any) { _ = json.Unmarshal(d[name], into) } // a missing member leaves into alone
func (d document) set(name string, v any)    { d[name], _ = json.Marshal(v) }      // v came from JSON

// itemKey is the key of one of Exhibit's items.
type itemKey struct{ SessionKey, EventKey struct{ S string } }

// Do implements the SDK's HTTPClient.
func (f *Faults) Do(r *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	_, operation, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	if f.Before != nil {
		if err := f.Before(operation, body); err != nil {
			return refusal(http.StatusBadRequest, "AccessDeniedException", err.Error()), nil
		}
	}
	if f.injects("throttle", f.Throttle) {
		return refusal(http.StatusBadRequest, "ProvisionedThroughputExceededException", "injected"), nil
	}
	var in document
	if err := json.Unmarshal(body, &in); err != nil {
		return nil, err
	}
	switch operation {
	case "PutItem":
		return f.put(r, in)
	case "BatchWriteItem":
		return f.batchWrite(r, in)
	case "Query", "Scan":
		return f.read(r, in)
	}
	status, out, err := forward(r, in)
	return answer(status, out), err
}

func (f *Faults) put(r *http.Request, in document) (*http.Response, error) {
	// A put that has been sent arrives, whatever becomes of its sender.
	status, out, err := forward(r.WithContext(context.WithoutCancel(r.Context())), in)
	if f.AfterPut != nil {
		defer f.AfterPut(status == http.StatusOK)
	}
	if status == http.StatusOK && f.Lag > 0 {
		var key itemKey
		in.get("Item", &key)
		f.locked(func() { f.hidden[key] = time.Now().Add(f.Lag/2 + time.Duration(f.random.Int64N(int64(f.Lag/2)+1))) })
	}
	if f.injects("lost", f.LoseAnswers) {
		return refusal(http.StatusInternalServerError, "InternalServerError", "injected"), err
	}
	return answer(status, out), err
}

func (f *Faults) batchWrite(r *http.Request, in document) (*http.Response, error) {
	var writes map[string][]json.RawMessage
	in.get("RequestItems", &writes)
	left := map[string][]json.RawMessage{}
	for table, list := range writes {
		if len(list) > 25 { // the emulator would take them
			return refusal(http.StatusBadRequest, "ValidationException", "more than 25 writes"), nil
		}
		if half := len(list) / 2; half > 0 && f.injects("unprocessed", f.Unprocessed) {
			writes[table], left[table] = list[:half], list[half:]
		}
	}
	in.set("RequestItems", writes)
	status, out, err := forward(r, in)
	if status == http.StatusOK {
		out.set("UnprocessedItems", left)
	}
	return answer(status, out), err
}

func (f *Faults) read(r *http.Request, in document) (*http.Response, error) {
	if from := in["ExclusiveStartKey"]; from != nil && f.injects("empty", f.EmptyPages) {
		return answer(http.StatusOK, document{"Items": []byte("[]"), "Count": []byte("0"), "LastEvaluatedKey": from}), nil
	}
	var limit int
	if in.get("Limit", &limit); f.PageItems > 0 && (limit == 0 || limit > f.PageItems) {
		in.set("Limit", f.PageItems)
	}
	status, out, err := forward(r, in)
	if status != http.StatusOK || in["IndexName"] == nil || out["Items"] == nil {
		return answer(status, out), err
	}
	var items []json.RawMessage
	out.get("Items", &items)
	shown := items[:0]
	f.locked(func() {
		for _, item := range items {
			var key itemKey
			if json.Unmarshal(item, &key) == nil && time.Now().Before(f.hidden[key]) {
				f.injected["lag"]++
			} else {
				shown = append(shown, item)
			}
		}
	})
	out.set("Items", shown)
	out.set("Count", len(shown))
	return answer(status, out), nil
}

// turn lets the emulator handle one request at a time, since its conditional
// writes are not atomic.
var turn sync.Mutex

// forward sends the request on. Once it has its turn, cancelling does not stop it.
func forward(r *http.Request, in document) (status int, out document, err error) {
	body, err := json.Marshal(in)
	if err != nil {
		return 0, nil, err
	}
	next, err := http.NewRequest(r.Method, r.URL.String(), bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	next.Header = r.Header.Clone()
	turn.Lock()
	defer turn.Unlock()
	if err := r.Context().Err(); err != nil {
		return 0, nil, err
	}
	response, err := http.DefaultTransport.RoundTrip(next)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); err == nil && json.Unmarshal(body, &out) != nil && len(body) > 0 {
		err = errors.New("the emulator answers: " + string(body))
	}
	return response.StatusCode, out, err
}

func refusal(status int, kind, message string) *http.Response {
	out := document{}
	out.set("__type", "com.amazonaws.dynamodb.v20120810#"+kind)
	out.set("message", message)
	return answer(status, out)
}

func answer(status int, out document) *http.Response {
	body, _ := json.Marshal(out) // it came from JSON
	return &http.Response{
		StatusCode: status, Header: http.Header{"Content-Type": {"application/x-amz-json-1.0"}},
		Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body)),
	}
}
