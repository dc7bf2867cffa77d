package e2e

import (
	"archive/zip"
	"bytes"
	"encoding/csv"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"exhibit/internal/audit"
	"exhibit/internal/evidence"
	"exhibit/internal/evidence/verifier"
	"exhibit/internal/install/installtest"
	"exhibit/internal/server"
	"exhibit/internal/server/servertest"
	"exhibit/internal/service"
	"exhibit/internal/test"
	"exhibit/internal/test/env"
	"exhibit/internal/wire"
)

func TestMain(m *testing.M) { env.Main(m) }

// eventStore is a place for events that the tests run against.
type eventStore struct {
	name string
	// args returns the flags for a new, empty store.
	args func(t *testing.T) []string
}

var (
	inPostgres  = eventStore{"postgres", func(*testing.T) []string { return nil }}
	eventStores = []eventStore{inPostgres, inDynamoDB}
)

func onEachStore(t *testing.T, run func(*testing.T, eventStore)) {
	t.Parallel()
	for _, store := range eventStores {
		t.Run(store.name, func(t *testing.T) {
			t.Parallel()
			run(t, store)
		})
	}
}

const tenant = "acme"

// What every event carries, and what must come out nowhere.
const (
	canarySecret  = "hunter2-canary"
	canaryAddress = "192.0.2.77"
	canaryAgent   = "canary-agent/1.0"
)

// rig is an installation, seen through one server that has the API role.
type rig struct {
	*servertest.Server
	t *testing.T
	// shared holds the flags that every process of the installation gets.
	shared []string
	*promises
}

// newRig starts an installation whose tenant keeps events for ever. Its first
// server gets args beside the shared flags.
func newRig(t *testing.T, shared []string, o servertest.Options) *rig {
	t.Helper()
	r := &rig{t: t, promises: newPromises(), shared: append([]string{"--exports-per-hour=100000"}, shared...)}
	o.Args = slices.Concat(r.shared, o.Args)
	r.Server = servertest.StartWith(t, o)
	r.SetRetention(tenant, 0)
	return r
}

// start returns a rig with every role in one process.
func start(t *testing.T, args ...string) *rig {
	t.Helper()
	return newRig(t, args, servertest.Options{})
}

// startWithoutWorker returns a rig on Redis whose first server lacks the worker, so
// that exports stay queued until the test starts one.
func startWithoutWorker(t *testing.T, args ...string) *rig {
	t.Helper()
	return newRig(t, append([]string{"--redis-url=" + env.Redis(t)}, args...),
		servertest.Options{Args: []string{"--roles=api,dispatcher,sealer"}})
}

// join starts another process of the installation.
func (r *rig) join(before func(*server.Server), args ...string) *servertest.Server {
	r.t.Helper()
	return servertest.StartWith(r.t, servertest.Options{
		DatabaseURL: r.DatabaseURL, Data: r.Data, Args: slices.Concat(r.shared, args), Before: before,
	})
}

func wantCode(t testing.TB, err error, code string) {
	t.Helper()
	if refusal := service.Explain(err); refusal == nil || refusal.Code != code {
		t.Fatalf("got %v, want the refusal %s", err, code)
	}
}

var today, noon, daysBack = installtest.Today, installtest.Noon, installtest.DaysBack

// body returns the events as JSON lines.
func body(events []event) []byte {
	var b bytes.Buffer
	for _, e := range events {
		_ = json.NewEncoder(&b).Encode(audit.Submission{ // it is all text
			Time: e.time.UTC(), ID: e.id, Actor: "auditor@example.com", Action: "file.read", Reason: "password=" + canarySecret,
			SourceIP: canaryAddress, UserAgent: canaryAgent, Details: json.RawMessage(`{"size":12345678901234567890}`),
		})
	}
	return b.Bytes()
}

func (r *rig) trySend(tenant string, events []event) error {
	_, err := r.Submit(tenant, body(events))
	if err == nil {
		r.acknowledged(tenant, events)
	}
	return err
}

// send stores n events, a second apart, from each of the instants on.
func (r *rig) send(n int, instants ...audit.Micros) []event {
	r.t.Helper()
	events := r.newEvents(tenant, n, instants...)
	test.Must(r.t, r.trySend(tenant, events))
	return events
}

func requestFor(span audit.Range) wire.ExportRequest {
	return wire.ExportRequest{From: span.From.String(), To: span.To.String(), Reason: "Access review"}
}

func (r *rig) tryRequest(tenant string, request wire.ExportRequest, key string) (wire.Export, error) {
	before := r.clock()
	x, err := r.Service.RequestExport(r.t.Context(), r.Operator, tenant, request, key)
	if err == nil {
		r.accepted(x, before)
	}
	return x, err
}

func (r *rig) request(request wire.ExportRequest) wire.Export {
	r.t.Helper()
	x, err := r.tryRequest(tenant, request, "")
	test.Must(r.t, err)
	return x
}

func (r *rig) current(x wire.Export) wire.Export {
	r.t.Helper()
	x, err := r.Service.Export(r.t.Context(), r.Operator, x.Tenant, x.ID)
	test.Must(r.t, err)
	return x
}

// ready waits for the export, which must succeed.
func (r *rig) ready(x wire.Export) wire.Export {
	r.t.Helper()
	if x = r.Await(x.Tenant, x.ID); x.Status != audit.ExportReady {
		r.t.Fatalf("the export is %s: %s: %s", x.Status, x.ErrorCode, x.ErrorMessage)
	}
	return x
}

// failed waits for the export, which must fail with the code.
func (r *rig) failed(x wire.Export, code string) wire.Export {
	r.t.Helper()
	if x = r.Await(x.Tenant, x.ID); x.Status != audit.ExportFailed || x.ErrorCode != code {
		r.t.Fatalf("the export is %s with code %q (%s), want failed with %s", x.Status, x.ErrorCode, x.ErrorMessage, code)
	}
	return x
}

func (r *rig) export(span audit.Range) wire.Export {
	r.t.Helper()
	return r.ready(r.request(requestFor(span)))
}

func (r *rig) tryDownload(x wire.Export) (path string, err error) {
	d, err := r.Service.Download(r.t.Context(), r.Operator, x.Tenant, x.ID, 0)
	if err != nil {
		return "", err
	}
	defer d.Body.Close()
	r.served(x.ID)
	content, err := io.ReadAll(d.Body)
	if err != nil {
		return "", err
	}
	path = filepath.Join(r.t.TempDir(), "package.zip")
	return path, os.WriteFile(path, content, 0o600)
}

func (r *rig) download(x wire.Export) string {
	r.t.Helper()
	path, err := r.tryDownload(x)
	test.Must(r.t, err)
	return path
}

func (r *rig) verify(path string, o verifier.Options) (report verifier.Report, err error) {
	r.t.Helper()
	o.Keys, err = r.Service.KeyFile()
	test.Must(r.t, err)
	return verifier.Verify(r.t.Context(), path, o)
}

// entries returns the content of each file in a package.
func entries(t testing.TB, path string) map[string][]byte {
	t.Helper()
	z, err := zip.OpenReader(path)
	test.Must(t, err)
	defer z.Close()
	files := map[string][]byte{}
	for _, f := range z.File {
		content, err := f.Open()
		test.Must(t, err)
		files[f.Name], err = io.ReadAll(content)
		test.Must(t, err)
	}
	return files
}

// idsIn returns the ids of a package's rows, in order.
func idsIn(t testing.TB, path string) (ids []string) {
	t.Helper()
	rows, err := csv.NewReader(bytes.NewReader(bytes.TrimPrefix(entries(t, path)[evidence.CSVName], []byte("\ufeff")))).ReadAll()
	test.Must(t, err)
	for _, row := range rows[1:] {
		ids = append(ids, row[1])
	}
	return ids
}

func (r *rig) maintain() audit.MaintenanceReport {
	r.t.Helper()
	report, err := r.Service.RunMaintenance(r.t.Context(), r.Operator, false)
	if err != nil || len(report.Errors) > 0 {
		r.t.Fatalf("maintenance: %v %q", err, report.Errors)
	}
	return report
}

// search returns every event of the tenant that matches.
func (r *rig) search(tenant string, f audit.FilterInput) (events []wire.Event) {
	r.t.Helper()
	catchUp(r.t)
	for q := (wire.Search{Filter: f, Paging: wire.Paging{Limit: wire.MaxLimit}}); ; {
		page, err := r.Service.Search(r.t.Context(), r.Operator, tenant, q)
		test.Must(r.t, err)
		if events, q.Cursor = append(events, page.Items...), page.NextCursor; q.Cursor == "" {
			return events
		}
	}
}

// trail returns the trail's entries with this action and status.
func (r *rig) trail(action, status string) []wire.Event {
	r.t.Helper()
	return r.search(audit.TrailTenant, audit.FilterInput{Exact: audit.Exact{Action: action, Status: status}})
}

// value returns the one value that a query selects.
func (r *rig) value(query string) string {
	r.t.Helper()
	return env.SQL(r.t, r.DatabaseURL, query)[0][0]
}

func (r *rig) eventually(what string, cond func() bool) {
	r.t.Helper()
	env.Eventually(r.t, what, cond)
}

func fetch(t testing.TB, url string) string {
	t.Helper()
	answer, err := http.Get(url)
	test.Must(t, err)
	defer answer.Body.Close()
	text, err := io.ReadAll(answer.Body)
	test.Must(t, err)
	return string(text)
}

// metric returns the value of one series of the first server.
func (r *rig) metric(series string) string {
	r.t.Helper()
	_, rest, _ := strings.Cut(fetch(r.t, r.URL+"/metrics"), "\n"+series+" ")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}
