//go:build bench

package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"exhibit/internal/audit"
	"exhibit/internal/cli/sample"
	"exhibit/internal/test"
	"exhibit/internal/test/env"
	"exhibit/internal/wire"
)

// site is a new installation: one process for the worker, and one for the rest.
type site struct {
	t                *testing.T
	dir, token       string
	postgres         *env.Server
	api, worker      *env.Server
	serve            func(roles string, args ...string) *env.Server
	program, psqlBin string
}

const (
	tenant    = "default"
	batchSize = 1000
)

var (
	today = audit.MicrosOf(time.Now()).Day()
	// tenDays holds the events of both data sets.
	tenDays = audit.Range{From: (today - 11).Start(), To: (today - 1).Start()}
	web     = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}
)

var durable = env.Options{Durable: true}

func newSite(t *testing.T) *site { return newSiteOn(t, env.StartMinIO(t, durable).URL) }

func newSiteOn(t *testing.T, archiveURL string) *site {
	s := &site{t: t, dir: t.TempDir(), postgres: env.StartPostgres(t, durable), program: *program, psqlBin: env.Tool(t, "psql")}
	if s.program == "" {
		s.program = env.Build(t, "exhibit/cmd/exhibit")
	}
	flags := []string{
		"serve", "--data=" + s.dir, "--exports-per-hour=100000", "--database-url=" + s.postgres.URL,
		"--redis-url=" + env.StartRedis(t, durable).URL, "--archive-url=" + archiveURL, "--sink-networks=127.0.0.1",
	}
	s.serve = func(roles string, args ...string) *env.Server {
		p := env.StartProgram(t, "exhibit", func(addr, _ string) *exec.Cmd {
			return exec.Command(s.program, slices.Concat(flags, args, []string{"--listen=" + addr, "--roles=" + roles})...)
		})
		shell(t, s.dir, `"$1" health --url "$2"`, s.program, p.URL)
		return p
	}
	s.api = s.serve("api,dispatcher,sealer,maintenance")
	s.worker = s.serve("worker")
	token, err := os.ReadFile(filepath.Join(s.dir, "admin.token"))
	test.Must(t, err)
	s.token = strings.TrimSpace(string(token))
	return s
}

// in returns the site for use in a subtest.
func (s site) in(t *testing.T) *site {
	s.t = t
	return &s
}

func (s *site) try(method, path string, body []byte, answer io.Writer) error {
	request, err := http.NewRequest(method, s.api.URL+"/v1/"+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+s.token)
	return send(request, answer)
}

func send(request *http.Request, answer io.Writer) error {
	response, err := web.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= 300 {
		text, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s %s: %s", request.Method, request.URL.Path, text)
	}
	_, err = io.Copy(answer, response.Body)
	return err
}

func call[T any](s *site, method, path, body string) (answer T) {
	s.t.Helper()
	var text bytes.Buffer
	test.Must(s.t, s.try(method, path, []byte(body), &text))
	test.Must(s.t, json.Unmarshal(text.Bytes(), &answer))
	return answer
}

// batches yields sample events as request bodies.
func batches(seed uint64, n int, r audit.Range) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		var body bytes.Buffer
		count := 0
		for event := range sample.Events(seed, n, r) {
			_ = json.NewEncoder(&body).Encode(event) // it is all text
			if count++; count%batchSize == 0 || count == n {
				if !yield(bytes.Clone(body.Bytes())) {
					return
				}
				body.Reset()
			}
		}
	}
}

// load sends the batches from several clients, and returns once all are sealed.
func (s *site) load(tenant string, bodies iter.Seq[[]byte], clients int) {
	var senders errgroup.Group
	senders.SetLimit(clients)
	for body := range bodies {
		senders.Go(func() error { return s.try(http.MethodPost, "tenants/"+tenant+"/events", body, io.Discard) })
	}
	test.Must(s.t, senders.Wait())
	test.Must(s.t, s.try(http.MethodGet, "tenants/"+tenant+"/ledger/head", nil, io.Discard))
}

func (s *site) sql(statements string) [][]string {
	s.t.Helper()
	return env.SQL(s.t, s.postgres.URL, statements)
}

// settle does now what Postgres would otherwise do in the middle of a measurement.
func (s *site) settle() {
	s.sql(`VACUUM ANALYZE`)
	s.sql(`CHECKPOINT`)
}

// export returns an export of the range once it is ready, with want records.
func (s *site) export(r audit.Range, details bool, want int) wire.Export {
	s.t.Helper()
	return s.exportAs(wire.ExportRequest{From: r.From.String(), To: r.To.String(), Reason: "Benchmark", IncludeDetails: details}, want)
}

func (s *site) exportAs(r wire.ExportRequest, want int) wire.Export {
	s.t.Helper()
	return s.exportOf(tenant, r, want)
}

func (s *site) exportOf(tenant string, r wire.ExportRequest, want int) wire.Export {
	s.t.Helper()
	request, err := json.Marshal(r)
	test.Must(s.t, err)
	x := call[wire.Export](s, http.MethodPost, "tenants/"+tenant+"/exports", string(request))
	for started := time.Now(); x.Status.Active(); {
		time.Sleep(min(2*time.Millisecond+time.Since(started)/100, 50*time.Millisecond))
		x = call[wire.Export](s, http.MethodGet, "tenants/"+tenant+"/exports/"+x.ID, "")
	}
	if x.Status != audit.ExportReady || x.RecordCount != int64(want) {
		s.t.Fatalf("the export is %s with %d records, want %d: %s", x.Status, x.RecordCount, want, x.ErrorMessage)
	}
	return x
}

func (s *site) download(x wire.Export, name string) {
	f, err := os.Create(filepath.Join(s.dir, name))
	test.Must(s.t, err)
	test.Must(s.t, s.try(http.MethodPost, "tenants/"+tenant+"/exports/"+x.ID+"/download", nil, f))
	test.Must(s.t, f.Close())
}

// workerPeakMB returns the most memory that the worker has had resident.
func (s *site) workerPeakMB() float64 { return s.peakMB(s.worker) }

func (s *site) peakMB(process *env.Server) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", process.PID()))
	test.Must(s.t, err)
	return numberAfter(s.t, string(status), "VmHWM:") * 1024 / 1e6
}
