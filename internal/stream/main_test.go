package stream_test

import (
	"fmt"
	"log/slog"
	"strconv"
	"testing"
	"time"

	"github.com/alecthomas/kong"

	"exhibit/internal/audit"
	"exhibit/internal/install"
	"exhibit/internal/intake/rejects"
	"exhibit/internal/store/postgres/postgrestest"
	"exhibit/internal/stream"
	"exhibit/internal/stream/influx"
	"exhibit/internal/stream/influx/influxtest"
	"exhibit/internal/stream/kinesis"
	"exhibit/internal/test"
	"exhibit/internal/test/env"
)

func TestMain(m *testing.M) { env.Main(m) }

// start is the beginning of a merge window that retention keeps.
var start = time.Now().Add(-time.Hour).Truncate(time.Hour).UTC()

// site is an installation's storage and an InfluxDB.
type site struct {
	*install.Backend
	t       *testing.T
	storage install.Flags
	influx  *influxtest.Server
}

func newSite(t *testing.T) *site {
	t.Helper()
	s := &site{t: t, storage: install.Flags{Data: t.TempDir(), DatabaseURL: postgrestest.Database(t)}, influx: influxtest.Start(t)}
	var err error
	s.Backend, err = install.Open(t.Context(), s.storage, install.Options{Needs: install.Events | install.Archive | install.Writing})
	test.Must(t, err)
	t.Cleanup(func() { test.Must(t, s.Close()) })
	return s
}

func (s *site) config(args ...string) stream.Config {
	s.t.Helper()
	cfg := stream.Config{Streams: s.DB.Streams, Tenants: s.DB.Tenants, Intake: s.NewIntake(), Rejects: s.archive(), Log: slog.New(slog.DiscardHandler)}
	_, err := kong.Must(&cfg.Flags).Parse(args)
	test.Must(s.t, err)
	cfg.Influx, err = influx.Open(s.influx.Flags)
	test.Must(s.t, err)
	return cfg
}

func (s *site) archive() rejects.Store {
	return rejects.Store{Archive: s.Archive, Keyring: s.Keys.Keyring}
}

func (s *site) core(cfg stream.Config) *stream.Core {
	s.t.Helper()
	core, err := stream.New(cfg)
	test.Must(s.t, err)
	return core
}

func (s *site) process(core *stream.Core, b stream.ShardRecords) stream.Result {
	s.t.Helper()
	result, err := core.Process(s.t.Context(), b)
	test.Must(s.t, err)
	equal(s.t, "records done", result.Done, len(b.Records))
	return result
}

func (s *site) events(tenant string) []audit.Event {
	s.t.Helper()
	events, err := s.Events.Search(s.t.Context(), audit.Query{Tenant: tenant, Range: audit.AllTime(), Details: true}, 100_000)
	test.Must(s.t, err)
	return events
}

// rejects returns the rejects by sequence number.
func (s *site) rejects() map[string]audit.Reject {
	s.t.Helper()
	all := map[string]audit.Reject{}
	for r, err := range s.archive().OfStreams(s.t.Context()) {
		test.Must(s.t, err)
		all[r.Sequence] = r
	}
	return all
}

func (s *site) setTenant(name string, rateLimit int) {
	s.t.Helper()
	_, err := s.DB.Tenants.Set(s.t.Context(), audit.System("test"), name, func(t *audit.Tenant, _ bool) error {
		t.RateLimit = rateLimit
		return nil
	})
	test.Must(s.t, err)
}

// shardOf numbers the records from 0.
func shardOf(records ...string) stream.ShardRecords {
	b := stream.ShardRecords{Stream: "audit", Shard: "shardId-000000000000"}
	for i, data := range records {
		b.Records = append(b.Records, kinesis.Record{Sequence: strconv.Itoa(i), Arrived: start, Data: []byte(data)})
	}
	return b
}

func cut(b stream.ShardRecords, from, to int) stream.ShardRecords {
	b.Records = b.Records[from:to]
	return b
}

// event has no id, so only its place in the stream distinguishes it from another.
func event(tenant, action string) string {
	return fmt.Sprintf(`{"tenant":%q,"event":{"time":%q,"action":%q}}`, tenant, start.Format(time.RFC3339), action)
}

func point(measurement, tags, fields string, second int) string {
	return fmt.Sprintf(`{"measurement":%q,"tags":{%s},"fields":{%s},"timestamp":%d}`, measurement, tags, fields, start.Unix()+int64(second))
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}
