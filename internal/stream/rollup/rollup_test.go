package rollup_test

import (
	"context"
	"fmt"
	"io"
	"iter"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/install/installtest"
	"exhibit/internal/ledger"
	"exhibit/internal/server/servertest"
	"exhibit/internal/store"
	"exhibit/internal/store/dynamo/dynamotest"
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
	_, err = s.Service.Intake.SubmitJSON(t.Context(), tenant, test.JSONLines(events))
	test.Must(t, err)
	at, err := s.Backend.DB.Ledgers.AskForSeal(t.Context(), name)
	test.Must(t, err)
	_, err = s.Backend.DB.Ledgers.AwaitSeal(t.Context(), name, at, time.Minute)
	test.Must(t, err)
}

// stored counts the rows of a Postgres table by tenant, action, status and hour.
func stored(t *testing.T, s *servertest.Server, table string) map[string]string {
	counts := map[string]string{}
	for _, row := range env.SQL(t, s.DatabaseURL, `
		SELECT concat_ws('|', tenant, replace(action, '\', '＼'), status, to_char(time AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:00:00"Z"')), count(*)
		FROM `+table+` GROUP BY 1`) {
		counts[row[0]] = row[1]
	}
	return counts
}

const notTrail = `tenant <> '_system'`

// rolledUp sums the rollups that meet the condition, under the same keys as stored.
func rolledUp(server *influxtest.Server, condition string) map[string]string {
	counts := map[string]string{}
	for _, s := range server.Query(`SELECT sum(count) FROM exhibit_activity WHERE ` + condition + ` AND time > now() - 10d GROUP BY time(1h), * fill(none)`) {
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
		want := stored(t, s, "events")
		env.Eventually(t, "the rollups equal the store "+when, func() bool {
			behind, err := s.Backend.DB.Rollups.UncountedDays(t.Context(), client(t, bucket).Destination())
			return err == nil && len(behind) == 0 && maps.Equal(rolledUp(bucket, notTrail), want)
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

func TestTheTrailIsRolledUpWhenEventsAreInDynamoDB(t *testing.T) {
	t.Parallel()
	bucket, table := influxtest.Start(t), dynamotest.NewTable(t, &dynamotest.Faults{})
	s := servertest.Start(t, append(bucket.Args(), "--seal-interval=50ms", "--events-url="+table.URL)...)
	for _, tenant := range []string{"a", "b", "c"} {
		s.SetRetention(tenant, 0) // each is a trail entry
	}
	submit(t, s, "default", 12, time.Second)

	var trail map[string]string
	env.Eventually(t, "the rollups equal the trail", func() bool {
		trail = stored(t, s, "trail")
		behind, err := s.Backend.DB.Rollups.UncountedDays(t.Context(), client(t, bucket).Destination())
		caughtUp := err == nil && len(behind) == 0 && maps.Equal(rolledUp(bucket, `tenant = '_system'`), trail)
		if failed := metric(t, s, "exhibit_rollup_failures_total"); failed != "0" {
			t.Fatalf("%s passes failed", failed)
		}
		return caughtUp
	})
	if len(trail) == 0 {
		t.Error("the trail is empty")
	}
	if items, counted := len(table.Items()), bucket.Number(`SELECT sum(count) FROM exhibit_activity WHERE `+notTrail); items != 12 || counted != 12 {
		t.Errorf("of 12 events, %d are in DynamoDB and %v in the rollups", items, counted)
	}
}

// metric returns the value of one of the server's metrics that has no labels.
func metric(t *testing.T, s *servertest.Server, name string) string {
	t.Helper()
	answer, err := http.Get(s.URL + "/metrics")
	test.Must(t, err)
	defer answer.Body.Close()
	text, err := io.ReadAll(answer.Body)
	test.Must(t, err)
	_, rest, found := strings.Cut(string(text), "\n"+name+" ")
	if !found {
		t.Fatalf("the server has no metric %s", name)
	}
	value, _, _ := strings.Cut(rest, "\n")
	return value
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
	q.Only = q.Only[1:]
	q.Range.From++
	return l.Snapshot.Scan(ctx, q)
}

func TestRollupsWaitForALaggingIndex(t *testing.T) {
	t.Parallel()
	bucket, s := influxtest.Start(t), servertest.Start(t)
	submit(t, s, "default", 10, time.Millisecond)
	cfg := rollup.Config{Rollups: s.Backend.DB.Rollups, Ledger: s.Backend.DB.Ledgers, Events: laggingStore{s.Backend.Events}, Influx: client(t, bucket), Log: slog.New(slog.DiscardHandler)}
	if err := rollup.New(cfg).Pass(t.Context()); err == nil || len(rolledUp(bucket, notTrail)) > 0 {
		t.Fatalf("a pass that missed an event gave %v and wrote %v", err, slices.Collect(maps.Keys(rolledUp(bucket, notTrail))))
	}
	cfg.Events = s.Backend.Events
	test.Must(t, rollup.New(cfg).Pass(t.Context()))
	if got, want := rolledUp(bucket, notTrail), stored(t, s, "events"); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestErasedEventIsNeitherCountedNorReportedAsMissing(t *testing.T) {
	t.Parallel()
	bucket, in, at := influxtest.Start(t), installtest.New(t), installtest.Noon(1)
	in.Send(5, at)
	in.Seal()
	in.BeginErasure(at, at+1e6)
	in.Tamper(fmt.Sprintf(`DELETE FROM events WHERE time = '%s'`, at)) // the other's row is yet to be deleted
	test.Must(t, rollup.New(rollup.Config{
		Rollups: in.DB.Rollups, Ledger: in.Backend.Ledger(), Events: in.Events, Influx: client(t, bucket), Log: in.Log, Metrics: in.NewRegistry(),
	}).Pass(t.Context()))
	if counted := bucket.Number(`SELECT sum(count) FROM exhibit_activity WHERE ` + notTrail); counted != 3 {
		t.Errorf("%v events are counted, want 3", counted)
	}
	// The metric adds up those that were written and those that were missing.
	if handled, written := in.Counter("exhibit_rollup_events_total"), bucket.Number(`SELECT sum(count) FROM exhibit_activity`); handled != written {
		t.Errorf("%v events are reported as missing", handled-written)
	}
}

// shiftedLedger moves the times of sealing, which has the effect of a step of the clock the other way.
type shiftedLedger struct {
	ledger.Source
	by time.Duration
}

func (l shiftedLedger) Segments(ctx context.Context, tenant string, day audit.Day, count int64) ([]ledger.Segment, error) {
	segments, err := l.Source.Segments(ctx, tenant, day, count)
	for i := range segments {
		segments[i].SealedAt += audit.Micros(l.by.Microseconds())
	}
	return segments, err
}

func TestNoStepOfTheClockEndsOrProlongsTheWaitForAnIndex(t *testing.T) {
	t.Parallel()
	bucket, s := influxtest.Start(t), servertest.Start(t)
	submit(t, s, "default", 10, time.Millisecond)
	cfg := rollup.Config{Rollups: s.Backend.DB.Rollups, Events: laggingStore{s.Backend.Events}, Influx: client(t, bucket), Log: slog.New(slog.DiscardHandler)}
	cfg.Ledger = shiftedLedger{s.Backend.DB.Ledgers, -24 * time.Hour}
	if err := rollup.New(cfg).Pass(t.Context()); err == nil || len(rolledUp(bucket, notTrail)) > 0 {
		t.Fatalf("with the clock a day ahead, a pass that missed an event gave %v and wrote %v", err, rolledUp(bucket, notTrail))
	}
	cfg.Ledger = shiftedLedger{s.Backend.DB.Ledgers, 24 * time.Hour}
	cfg.MaxLag = 50 * time.Millisecond
	r := rollup.New(cfg)
	env.Eventually(t, "a segment that was sealed tomorrow is counted without its missing event", func() bool { return r.Pass(t.Context()) == nil })
	if counted := bucket.Number(`SELECT sum(count) FROM exhibit_activity WHERE ` + notTrail); counted != 9 {
		t.Errorf("%v events are counted, want 9", counted)
	}
}

func client(t *testing.T, bucket *influxtest.Server) *influx.Client {
	c, err := influx.Open(bucket.Flags)
	test.Must(t, err)
	return c
}
