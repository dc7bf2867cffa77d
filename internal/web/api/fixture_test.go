package api_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/server/servertest"
	"exhibit/internal/test/env"
	"exhibit/internal/wire"
)

func TestMain(m *testing.M) { env.Main(m) }

const (
	events  = "/v1/tenants/default/events"
	exports = "/v1/tenants/default/exports"
	noID    = "01900000-0000-7000-8000-000000000000"
)

var (
	yesterday     = time.Now().UTC().AddDate(0, 0, -1).Format(time.DateOnly)
	exportRequest = fmt.Sprintf(`{"from":%q,"to":%[1]q,"reason":"review"}`, yesterday)
)

// caller talks to a server as curl would.
type caller struct {
	*servertest.Server
	t     testing.TB
	token string
	http  *http.Client
}

func start(t testing.TB, args ...string) caller {
	return callerOf(t, servertest.Start(t, args...))
}

// startIdle starts the API alone, so that exports stay queued.
func startIdle(t testing.TB, args ...string) caller {
	return start(t, append(args, "--roles=api", "--redis-url="+env.Redis(t))...)
}

func callerOf(t testing.TB, s *servertest.Server) caller {
	transport := &http.Transport{MaxIdleConnsPerHost: 64, ExpectContinueTimeout: time.Minute}
	t.Cleanup(transport.CloseIdleConnections)
	return caller{s, t, s.Token, &http.Client{Transport: transport}}
}

func (c caller) as(token string) caller {
	c.token = token
	return c
}

type answer struct {
	t       testing.TB
	request string
	status  int
	header  http.Header
	body    string
	// err is why the answer is missing or cut short.
	err error
}

// do sends a request such as "GET /v1/keys". header holds names and values in turn.
func (c caller) do(request, body string, header ...string) answer {
	return c.stream(request, strings.NewReader(body), header...)
}

func (c caller) stream(request string, body io.Reader, header ...string) answer {
	a := answer{t: c.t, request: request}
	method, path, _ := strings.Cut(request, " ")
	req, err := http.NewRequestWithContext(c.t.Context(), method, c.URL+path, body)
	if a.err = err; err != nil {
		return a
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if c.token != "" {
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	resp, err := c.http.Do(req)
	if a.err = err; err != nil {
		return a
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	a.status, a.header, a.body, a.err = resp.StatusCode, resp.Header, string(text), err
	return a
}

func (a answer) want(status int) answer {
	a.t.Helper()
	if a.err != nil || a.status != status {
		a.t.Fatalf("%s answered %d %.400q (%v), want %d", a.request, a.status, a.body, a.err, status)
	}
	return a
}

// refused demands a problem document whose detail or hint holds each of the texts.
func (a answer) refused(status int, code string, texts ...string) answer {
	a.t.Helper()
	p := decode[wire.Problem](a.want(status))
	if a.header.Get("Content-Type") != "application/problem+json" || p.Status != status || p.Code != code || p.Detail == "" ||
		p.RequestID != a.header.Get("X-Request-Id") {
		a.t.Fatalf("%s answered %s as %s, want a problem with the code %s", a.request, a.body, a.header.Get("Content-Type"), code)
	}
	for _, text := range texts {
		if !strings.Contains(p.Detail+"\n"+p.Hint, text) {
			a.t.Errorf("%s answered %s, which does not say %q", a.request, a.body, text)
		}
	}
	return a
}

func decode[T any](a answer) (v T) {
	a.t.Helper()
	if err := json.Unmarshal([]byte(a.body), &v); err != nil {
		a.t.Fatalf("%s answered %d %.400q: %v", a.request, a.status, a.body, err)
	}
	return v
}

type eventPage struct {
	Events     []wire.Event
	NextCursor string `json:"next_cursor"`
}

// eventLines returns events of one instant of yesterday, whose ids count from first.
func eventLines(first, count int) string {
	var lines strings.Builder
	for i := range count {
		fmt.Fprintf(&lines, `{"time":"%sT12:00:00Z","id":"e%d","actor":"ops@example.com","action":"login"}`+"\n", yesterday, first+i)
	}
	return lines.String()
}

// readyExport sends some events and returns their export, and the request that downloads it.
func (c caller) readyExport() (wire.Export, string) {
	c.t.Helper()
	c.do("POST "+events, eventLines(0, 200)).want(200)
	x := c.Await("default", decode[wire.Export](c.do("POST "+exports, exportRequest).want(202)).ID)
	if x.Status != audit.ExportReady {
		c.t.Fatalf("the export is %s: %s", x.Status, x.ErrorMessage)
	}
	return x, "POST " + exports + "/" + x.ID + "/download"
}

// trail returns the outcome of each entry of an action, such as "success" or "forbidden".
func (c caller) trail(action string) (outcomes []string) {
	c.t.Helper()
	for _, e := range decode[eventPage](c.as(c.Token).do("GET /v1/tenants/_system/events?action="+action, "").want(200)).Events {
		outcomes = append(outcomes, cmp.Or(e.ErrorCode, e.Status))
	}
	return outcomes
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %.500s, want %.500s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}
