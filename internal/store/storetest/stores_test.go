package storetest_test

import (
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/install/installtest"
	"exhibit/internal/store"
	"exhibit/internal/store/archive"
	"exhibit/internal/store/cold"
	"exhibit/internal/store/dynamo"
	"exhibit/internal/store/dynamo/dynamotest"
	"exhibit/internal/store/postgres"
	"exhibit/internal/store/storetest"
	"exhibit/internal/test"
	"exhibit/internal/test/env"
)

func TestMain(m *testing.M) { env.Main(m) }

func TestPostgres(t *testing.T) {
	t.Parallel()
	db := storetest.OpenDB(t)
	storetest.Run(t, storetest.Subject{Events: db.Events, DB: db, Queries: 300})
}

func TestDynamoDB(t *testing.T) {
	t.Parallel()
	s := onDynamoDB(t, &dynamotest.Faults{})
	s.Queries = 15 // the first of those that Postgres gets; moto is slow
	storetest.Run(t, s)
}

func TestDynamoDBUnderFaults(t *testing.T) {
	t.Parallel()
	faults := dynamotest.Rough()
	faults.PageItems, faults.Lag = 4, time.Hour
	storetest.Run(t, onDynamoDB(t, faults))
	t.Cleanup(func() {
		for _, kind := range []string{"throttle", "lost", "unprocessed", "empty"} {
			if faults.Injected(kind) == 0 {
				t.Errorf("the fault %q was never injected", kind)
			}
		}
	})
}

// cooled returns hot with cold files beside it. After each batch, what says what becomes of each day: 0 leaves
// it, 1 moves it and leaves the copies of its rows, and 2 moves it and deletes them.
func cooled(t *testing.T, in *installtest.Installation, hot store.HotStore, what func(audit.Day) int) storetest.Subject {
	events := cold.Store{Events: hot, Ledger: in.Backend.Ledger()}
	in.Start(in.NewSealer().Run)
	var moved atomic.Int64
	t.Cleanup(func() {
		if moved.Load() == 0 {
			t.Error("no day went cold")
		}
	})
	return storetest.Subject{Events: events, DB: in.DB, Sealed: events.Ledger, Cool: func(t *testing.T, tenant string) {
		asked, err := in.DB.Ledgers.AskForSeal(t.Context(), tenant)
		test.Must(t, err)
		l, err := in.DB.Ledgers.AwaitSeal(t.Context(), tenant, asked, time.Minute)
		test.Must(t, err)
		for _, d := range l.Days {
			how := what(d.Day)
			if how > 0 {
				if err = events.Move(t.Context(), l.State, d.Day, func() {}); err == nil {
					moved.Add(1)
				} else if !errors.Is(err, postgres.ErrDayChanged) {
					t.Fatal(err)
				}
			}
			if how > 1 {
				_, err := events.Tidy(t.Context(), postgres.TenantDay{Tenant: tenant, Day: d.Day}, func() {})
				test.Must(t, err)
			}
		}
	}}
}

func allCold(audit.Day) int { return 2 }

// mixed treats each day differently from its neighbours, and from the time before.
func mixed() func(audit.Day) int {
	var calls atomic.Int64
	return func(audit.Day) int { return int(calls.Add(1) % 5 % 3) }
}

func TestColdDays(t *testing.T) {
	t.Parallel()
	in := installtest.New(t)
	s := cooled(t, in, in.DB.Events, allCold)
	s.Queries = 150
	storetest.Run(t, s)
}

func TestHotAndColdDays(t *testing.T) {
	t.Parallel()
	in := installtest.New(t)
	s := cooled(t, in, in.DB.Events, mixed())
	s.Queries = 100
	storetest.Run(t, s)
}

func TestHotAndColdDaysOnDynamoDB(t *testing.T) {
	t.Parallel()
	in := installtest.New(t)
	s := cooled(t, in, openDynamoDB(t, in.DB, in.Archive, &dynamotest.Faults{}), mixed())
	s.Queries = 5
	storetest.Run(t, s)
}

func openDynamoDB(t *testing.T, db *postgres.DB, archive audit.Archive, faults *dynamotest.Faults) *dynamo.Store {
	table, err := dynamo.Open(t.Context(), dynamo.Config{
		Location: dynamotest.NewTable(t, faults).Direct.Location, HTTPClient: faults, DB: db.External, Tenants: db.Tenants, Archive: archive,
	})
	test.Must(t, err)
	return table
}

func onDynamoDB(t *testing.T, faults *dynamotest.Faults) storetest.Subject {
	db := storetest.OpenDB(t)
	archive, err := archive.Open(t.Context(), archive.FolderURL(t.TempDir()))
	test.Must(t, err)
	return storetest.Subject{Events: openDynamoDB(t, db, archive, faults), DB: db, CatchUp: faults.CatchUp, Queries: 2}
}
