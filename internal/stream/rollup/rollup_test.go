package rollup_test

import (
	"context"
	"fmt"
	"iter"
	"log/slog"
	"maps"
	"slices"
	"testing"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/server/servertest"
	"exhibit/internal/store"
	"exhibit/internal/stream/influx"
	"exhibit/internal/stream/influx/influxtest"
	"exhibit/internal/stream/rollup"
	"exhibit/internal/test"
	"exhibit/internal/test/env"
)

func TestMain(m *testing.M) { env.Main(m) }

var noon = time.Now().UTC().Truncate(24 * time.Hour).Add(-12 * time.Hour)

// submit stores and seals events that are this far apart, back from noon.
func submit(t *testing.T, s *servertest.Server, name string, count int, apart time.Duration) {
	t.Helper()
	events := make([]audit.Submission, count)
	for i := range events {
		events[i] = audit.Submission{
			Time: noon.Add(-time.Duration(i) * apart), Action: []string{"login", "a b,c=d", `dir\`}[i%3], Status: []string{"success", ""}[i%2],
		}
	}
	tenant, err := s.Backend.DB.Tenants.Get(t.Context(), name)
	test.Must(t, err)
	_, err = s.Service.Intake.Submit(t.Context(), tenant, events)
	test.Must(t, err)
	at, err := s.Backend.DB.Ledgers.AskForSeal(t.Context(), name)
	test.Must(t, err)
	_, err = s.Backend.DB.Ledgers.AwaitSeal(t.Context(), name, at, time.Minute)
	test.Must(t, err)
}

// stored and rolledUp count by tenant, action, status and hour.
func stored(t *testing.T, s *servertest.Server) map[string]string {
	counts := map[string]string{}
	for _, row := range env.SQL(t, s.DatabaseURL, `
		SELECT concat_ws('|', tenant, replace(action, '\', '＼'), status, to_char(time AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:00:00"Z"')), count(*)
		FROM events GROUP BY 1`) {
		counts[row[0]] = row[1]
	}
	return counts
}

func rolledUp(server *influxtest.Server) map[string]string {
	counts := map[string]string{}
	for _, s := range server.Query(`SELECT sum(count) FROM exhibit_activity WHERE tenant <> '_system' AND time > now() - 10d GROUP BY time(1h), * fill(none)`) {
		for _, row := range s.Values {
			counts[fmt.Sprintf("%s|%s|%s|%s", s.Tags["tenant"], s.Tags["action"], s.Tags["status"], row[0])] = fmt.Sprint(row[1])
		}
	}
	return counts
}

func TestRollupsEqualTheStoreAfterOutagesReplaysAndLateEvents(t *testing.T) {
	t.Parallel()
	bucket := influxtest.Start(t)
	args := append(bucket.Args(), "--seal-interval=50ms")
	s := servertest.Start(t, args...)
	servertest.StartWith(t, servertest.Options{Args: args, DatabaseURL: s.DatabaseURL, Data: s.Data})
	s.SetRetention("other", 0)
	agree := func(when string) {
		t.Helper()
		want := stored(t, s)
		env.Eventually(t, "the rollups equal the store "+when, func() bool {
			behind, err := s.Backend.DB.Rollups.UncountedDays(t.Context(), client(t, bucket).Destination())
			return err == nil && len(behind) == 0 && maps.Equal(rolledUp(bucket), want)
		})
	}
	submit(t, s, "default", 300, 10*time.Minute)
	submit(t, s, "other", 50, time.Second)
	agree("at first")

	bucket.Fail(influxtest.LoseAnswer)
	before := bucket.Requests.Load()
	submit(t, s, "default", 20, time.Second)
	env.Eventually(t, "answers are lost", func() bool { return bucket.Requests.Load() > before+2 })
	bucket.Kill()
	submit(t, s, "default", 300, 10*time.Minute)
	bucket.Fail(influxtest.None)
	bucket.Start()
	agree("after an outage, with late events")

	s.SQL(`DELETE FROM rollups`)
	agree("after everything was written again")
}

// laggingStore hides the first event of each scan.
type laggingStore struct{ store.EventStore }

type laggingView struct{ audit.Snapshot }

func (l laggingStore) Snapshot(ctx context.Context, tenant string) (audit.Snapshot, error) {
	view, err := l.EventStore.Snapshot(ctx, tenant)
	return laggingView{view}, err
}

func (laggingView) LagsUntil() time.Time { return time.Now() }

func (l laggingView) Scan(ctx context.Context, q audit.Query) iter.Seq2[*audit.Event, error] {
	q.Range.From++
	return l.Snapshot.Scan(ctx, q)
}

func TestRollupsWaitForALaggingIndex(t *testing.T) {
	t.Parallel()
	bucket, s := influxtest.Start(t), servertest.Start(t)
	submit(t, s, "default", 10, time.Millisecond)
	cfg := rollup.Config{Rollups: s.Backend.DB.Rollups, Ledger: s.Backend.DB.Ledgers, Events: laggingStore{s.Backend.Events}, Influx: client(t, bucket), Log: slog.New(slog.DiscardHandler)}
	if err := rollup.New(cfg).Pass(t.Context()); err == nil || len(rolledUp(bucket)) > 0 {
		t.Fatalf("a pass that missed an event gave %v and wrote %v", err, slices.Collect(maps.Keys(rolledUp(bucket))))
	}
	cfg.Events = s.Backend.Events
	test.Must(t, rollup.New(cfg).Pass(t.Context()))
	if got, want := rolledUp(bucket), stored(t, s); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func client(t *testing.T, bucket *influxtest.Server) *influx.Client {
	c, err := influx.Open(bucket.Flags)
	test.Must(t, err)
	return c
}
