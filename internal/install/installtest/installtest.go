// Package installtest gives a test an installation with no server running: a real
// Postgres, new keys and an archive in a folder. The test calls each role's steps itself.
package installtest

import (
	"bytes"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"exhibit/internal/audit"
	"exhibit/internal/install"
	"exhibit/internal/store/postgres"
	"exhibit/internal/store/postgres/postgrestest"
	"exhibit/internal/test"
	"exhibit/internal/test/env"
)

// Tenant exists in every new installation, and keeps its events for ever.
const Tenant = "acme"

var (
	// Operator is the caller of the helpers.
	Operator = audit.Caller{ID: "operator", Name: "operator", Role: audit.Operator}
	// Limits are too high for a test to reach by accident.
	Limits = audit.Limits{MaxDays: 1000, MaxRecords: 1e6, PerHour: 1000, ActivePerAdmin: 1000, Active: 1000}
	// Today is the UTC day on which the tests started.
	Today = audit.MicrosOf(time.Now()).Day()
)

// Noon returns the middle of the day that is daysAgo before Today.
func Noon(daysAgo int) audit.Micros { return (Today - audit.Day(daysAgo)).Start() + 12*3600e6 }

// DaysBack returns the whole days from first to last, both counted back from Today.
func DaysBack(first, last int) audit.Range {
	return audit.Range{From: (Today - audit.Day(first)).Start(), To: (Today - audit.Day(last) + 1).Start()}
}

// Installation is open until the test ends. Its helpers end the test on an error.
type Installation struct {
	*install.Backend
	DatabaseURL string
	Log         *slog.Logger

	t testing.TB
	// registries holds the metrics of each role that the test has configured.
	registries prometheus.Gatherers
}

// New returns an installation with no events.
func New(t testing.TB) *Installation {
	t.Helper()
	return newOn(t, postgrestest.Database(t))
}

// NewWithClock is New for a test that sets the database's clock.
func NewWithClock(t testing.TB) (*Installation, env.Clock) {
	t.Helper()
	url := env.Postgres(t)
	clock := env.NewClock(t, url)
	return newOn(t, url), clock
}

func newOn(t testing.TB, url string) *Installation {
	t.Helper()
	in := &Installation{t: t, DatabaseURL: url, Log: slog.New(slog.NewTextHandler(checkedLog{t}, nil))}
	var err error
	in.Backend, err = install.Open(t.Context(), install.Flags{Data: t.TempDir(), DatabaseURL: url}, install.Options{
		Needs: install.Events | install.Archive | install.PackageKey | install.LedgerKey | install.KeyFile | install.Writing, Log: in.Log,
	})
	test.Must(t, err)
	t.Cleanup(func() { test.Must(t, in.Close()) })
	in.SetRetention(Tenant, 0)
	return in
}

// checkedLog writes to the test's output, and fails the test if a line has a package's object key.
type checkedLog struct{ t testing.TB }

func (l checkedLog) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte("/attempts/")) {
		l.t.Errorf("the log leaks an object key: %s", line)
	}
	return l.t.Output().Write(line)
}

// SetRetention creates a tenant or changes its retention; 0 keeps for ever.
func (in *Installation) SetRetention(tenant string, days int) {
	in.t.Helper()
	_, err := in.DB.Tenants.Set(in.t.Context(), Operator, tenant, func(t *audit.Tenant, _ bool) error {
		t.RetentionDays = days
		return nil
	})
	test.Must(in.t, err)
}

// Send stores n events of Tenant, a second apart, from each of the instants on.
func (in *Installation) Send(n int, instants ...audit.Micros) {
	in.t.Helper()
	test.Must(in.t, in.TrySend(Tenant, n, instants...))
}

// TrySend is Send for any tenant, and returns intake's error.
func (in *Installation) TrySend(tenant string, n int, instants ...audit.Micros) error {
	var events []audit.Submission
	for _, at := range instants {
		for i := range n {
			events = append(events, audit.Submission{
				Time: (at + audit.Micros(i)*1e6).UTC(), Action: "file.read", Details: []byte(`{"size":12345678901234567890}`),
			})
		}
	}
	_, err := in.NewIntake().SubmitJSON(in.t.Context(), audit.Tenant{Name: tenant}, test.JSONLines(events))
	return err
}

// Stored returns how many events of the tenant are in the event store.
func (in *Installation) Stored(tenant string) int64 {
	in.t.Helper()
	counts, err := in.Events.Count(in.t.Context(), tenant, audit.Filter{}, []audit.Range{audit.AllTime()})
	test.Must(in.t, err)
	return counts[0]
}

// RequestFor returns a request for a CSV export of Tenant's events in r.
func RequestFor(r audit.Range) postgres.Request {
	return postgres.Request{Hash: []byte("hash"), ExportSpec: audit.ExportSpec{
		Tenant: Tenant, Range: r, TZ: "UTC", Reason: "Access review", PackageVersion: 1, Options: audit.Options{Format: audit.FormatCSV},
	}}
}

// Request queues the export that RequestFor describes, and returns its id.
func (in *Installation) Request(r audit.Range) string {
	in.t.Helper()
	return in.RequestWith(RequestFor(r))
}

// RequestWith queues an export, and returns its id.
func (in *Installation) RequestWith(r postgres.Request) string {
	in.t.Helper()
	x, err := in.DB.Exports.Request(in.t.Context(), Operator, r, Limits)
	test.Must(in.t, err)
	return x.ID
}

// Cancel cancels one of Tenant's exports.
func (in *Installation) Cancel(id string) {
	in.t.Helper()
	_, err := in.DB.Exports.Cancel(in.t.Context(), Operator, Tenant, id)
	test.Must(in.t, err)
}

// Claim takes an export's lease for an hour, as a worker would.
func (in *Installation) Claim(id, token string) audit.Lease {
	in.t.Helper()
	l := audit.Lease{ExportID: id, Token: token}
	if claim, err := in.DB.Jobs.Claim(in.t.Context(), l, time.Hour, 10); err != nil || claim.Export == nil {
		in.t.Fatalf("claiming the export gave %+v, %v", claim, err)
	}
	return l
}

// WantExport returns one of Tenant's exports, and ends the test unless it has this status.
func (in *Installation) WantExport(id string, status audit.ExportStatus) audit.Export {
	in.t.Helper()
	x, err := in.DB.Exports.Get(in.t.Context(), Tenant, id)
	if err != nil || x.Status != status {
		in.t.Fatalf("the export is %s (%s: %s), %v; want %s", x.Status, x.ErrorCode, x.ErrorMessage, err, status)
	}
	return x
}

// WantFailed is WantExport for an export that has failed with this error code.
func (in *Installation) WantFailed(id, code string) audit.Export {
	in.t.Helper()
	x := in.WantExport(id, audit.ExportFailed)
	if x.ErrorCode != code {
		in.t.Fatalf("the export failed with %s (%s), want %s", x.ErrorCode, x.ErrorMessage, code)
	}
	return x
}

// WantCode ends the test unless err is a refusal with this code.
func WantCode(t testing.TB, err error, code string) {
	t.Helper()
	if audit.CodeOf(err) != code {
		t.Fatalf("got %v, want the refusal %s", err, code)
	}
}

// Ledger returns Tenant's ledger as the database has it.
func (in *Installation) Ledger() postgres.Ledger {
	in.t.Helper()
	l, err := in.DB.Ledgers.Get(in.t.Context(), Tenant)
	test.Must(in.t, err)
	return l
}

// Problems returns the problems of one kind that the installation's status shows.
func (in *Installation) Problems(kind audit.ProblemKind) []audit.StatusProblem {
	in.t.Helper()
	status, err := in.DB.Health.Status(in.t.Context())
	test.Must(in.t, err)
	return slices.DeleteFunc(status.Problems, func(p audit.StatusProblem) bool { return p.Kind != kind })
}

// Trail returns the trail's entries with this action, oldest first.
func (in *Installation) Trail(action string) []audit.Event {
	in.t.Helper()
	entries, err := in.Events.Search(in.t.Context(),
		audit.Query{Tenant: audit.TrailTenant, Range: audit.AllTime(), Filter: audit.Filter{Exact: audit.Exact{Action: action}}}, 1000)
	test.Must(in.t, err)
	return entries
}

// SQL runs statements as the database's superuser, and returns the first value
// that the last one selects, if any. args are those of fmt.Sprintf.
func (in *Installation) SQL(format string, args ...any) string {
	in.t.Helper()
	rows := env.SQL(in.t, in.DatabaseURL, fmt.Sprintf(format, args...))
	if len(rows) == 0 {
		return ""
	}
	return rows[0][0]
}

// Tamper runs statements with the triggers that protect stored rows turned off.
func (in *Installation) Tamper(statements string) {
	in.t.Helper()
	env.SQL(in.t, in.DatabaseURL, "SET session_replication_role = replica; "+statements)
}

// LedgerDamage names statements for Tamper. Each damages Tenant's ledger once it is sealed.
var LedgerDamage = map[string]string{
	"a day removed":         `DELETE FROM ledger_days WHERE tenant = 'acme'`,
	"a segment removed":     `DELETE FROM segments WHERE tenant = 'acme'`,
	"the head garbled":      `UPDATE heads SET head = '[]' WHERE tenant = 'acme'`,
	"another tenant's head": `UPDATE heads SET head = (SELECT head FROM heads WHERE tenant = '_system') WHERE tenant = 'acme'`,
}

// BackUpLedger saves Tenant's ledger. Calling restore puts it back, as restoring the database would.
func (in *Installation) BackUpLedger() (restore func()) {
	in.t.Helper()
	tables := []string{"heads", "ledger_days", "segments", "feed"}
	for _, table := range tables {
		in.SQL(`CREATE TABLE old_%[1]s AS SELECT * FROM %[1]s WHERE tenant = 'acme'`, table)
	}
	return func() {
		for _, table := range tables {
			in.Tamper(fmt.Sprintf(`DELETE FROM %[1]s WHERE tenant = 'acme'; INSERT INTO %[1]s SELECT * FROM old_%[1]s`, table))
		}
	}
}
