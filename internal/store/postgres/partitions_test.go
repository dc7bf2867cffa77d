package postgres_test

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"exhibit/internal/audit"
	"exhibit/internal/install/installtest"
	"exhibit/internal/store/postgres"
	"exhibit/internal/test"
	"exhibit/internal/test/env"
)

// The test makes the race of partitions.go happen. It holds the sessions at their look-up of a partition's
// bounds, by a lock on pg_class, until another partition has been attached.
func TestSessionsWhoseListLacksAPartitionStillStoreAndFindItsEvents(t *testing.T) {
	t.Parallel()
	in, ctx := installtest.New(t), t.Context()
	in.Send(1, installtest.Noon(2))
	in.SQL(`CREATE TABLE other (time timestamptz) PARTITION BY RANGE (time); CREATE TABLE other_all PARTITION OF other DEFAULT`)
	db, err := postgres.Open(ctx, in.DatabaseURL+"&pool_max_conns=1", in.Keys)
	test.Must(t, err)
	defer db.Close()
	// After this, the first thing that a session has to look up is the partition.
	test.Must(t, db.Events.InEachSession(ctx, `SELECT count(*) FROM other; SELECT count(*) FROM ONLY events`))

	attacher, err := pgx.Connect(ctx, in.DatabaseURL)
	test.Must(t, err)
	defer attacher.Close(ctx)
	day := installtest.Today - 1
	name := "events_" + strings.ReplaceAll(day.String(), "-", "")
	_, err = attacher.Exec(ctx, `BEGIN; CREATE TABLE `+name+` (LIKE events);
		ALTER TABLE events ATTACH PARTITION `+name+` FOR VALUES FROM ('`+day.String()+` 00:00Z') TO ('`+(day+1).String()+` 00:00Z'); LOCK TABLE pg_class`)
	test.Must(t, err)
	listed := make(chan error)
	go func() { listed <- db.Events.InEachSession(ctx, `SELECT count(*) FROM events`) }()
	env.Eventually(t, "both sessions wait", func() bool {
		var n int
		err := attacher.QueryRow(ctx, `SELECT count(*) FROM pg_locks JOIN pg_database d ON d.oid = database WHERE datname = current_database() AND NOT granted`).Scan(&n)
		return err == nil && n >= 2
	})
	_, err = attacher.Exec(ctx, `COMMIT`)
	test.Must(t, err)
	test.Must(t, <-listed)

	_, err = db.Events.Append(ctx, installtest.Tenant, []audit.Event{{Key: audit.Key{Time: installtest.Noon(1)}, Action: "late", Details: []byte("{}")}})
	test.Must(t, err)
	if db.Events.InEachSession(ctx, `SELECT 1 / (2 - count(*)) FROM events`) != nil { // divides by zero if both events are seen
		t.Log("this version of Postgres did not miss the partition")
	}
	found, err := db.Events.Search(ctx, audit.Query{Tenant: installtest.Tenant, Range: audit.AllTime()}, 10)
	test.Must(t, err)
	counts, err := db.Events.Count(ctx, installtest.Tenant, audit.Filter{}, []audit.Range{day.Range()})
	if err != nil || len(found) != 2 || counts[0] != 1 {
		t.Errorf("a search finds %d of 2 events, and a count %v of 1: %v", len(found), counts, err)
	}
}

func TestSearchAndIntakeGetPastADroppedPartition(t *testing.T) {
	t.Parallel()
	in := installtest.New(t)
	for back := 1; back <= 7; back++ {
		in.Send(1, installtest.Noon(back))
	}
	in.SQL(`DROP TABLE events_%s`, strings.ReplaceAll((installtest.Today-3).String(), "-", ""))
	for _, descending := range []bool{false, true} {
		found, err := in.DB.Events.Search(t.Context(), audit.Query{Tenant: installtest.Tenant, Range: audit.AllTime(), Descending: descending}, 10)
		if err != nil || len(found) != 6 {
			t.Errorf("found %d of 6 events: %v", len(found), err)
		}
	}
	in.Send(2, installtest.Noon(3))
	if n := in.Stored(installtest.Tenant); n != 8 {
		t.Errorf("%d events are stored, want 8", n)
	}
}
