package e2e

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"exhibit/internal/install/installtest"
	"exhibit/internal/server"
	"exhibit/internal/server/servertest"
	"exhibit/internal/service"
	"exhibit/internal/test"
	"exhibit/internal/test/env"
)

func TestMain(m *testing.M) { env.Main(m) }

// eventStore is an event store that the tests run on.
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

// rig is an installation, seen through its first server, which has the API role.
type rig struct {
	*servertest.Server
	t *testing.T
	// shared holds the flags that every process of the installation gets.
	shared []string
	*promises
}

// newRig starts an installation whose tenant keeps events for ever. Its first
// server gets o.Args in addition to the shared flags.
func newRig(t *testing.T, shared []string, o servertest.Options) *rig {
	t.Helper()
	r := &rig{t: t, promises: newPromises(), shared: append([]string{"--exports-per-hour=100000"}, shared...)}
	o.Args = slices.Concat(r.shared, o.Args)
	r.Server = servertest.StartWith(t, o)
	r.SetRetention(tenant, 0)
	return r
}

// start returns a rig with every server role in one process.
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

// restart stops the first server, runs between, and starts it again.
func (r *rig) restart(between func()) {
	r.t.Helper()
	r.Stop()
	between()
	r.Server = servertest.StartWith(r.t, servertest.Options{DatabaseURL: r.DatabaseURL, Data: r.Data, Args: r.shared})
}

func wantCode(t testing.TB, err error, code string) {
	t.Helper()
	if refusal := service.Explain(err); refusal == nil || refusal.Code != code {
		t.Fatalf("got %v, want the refusal %s", err, code)
	}
}

var today, noon, daysBack = installtest.Today, installtest.Noon, installtest.DaysBack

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
