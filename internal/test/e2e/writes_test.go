package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"exhibit/internal/server/servertest"
	"exhibit/internal/store/postgres/postgrestest"
	"exhibit/internal/test"
	"exhibit/internal/test/env"
	"exhibit/internal/wire"
)

// requiredWrites holds part of the name of writes that the scenario must make.
var requiredWrites = []string{
	"INSERT INTO batches", "UPDATE heads SET sequence", "archive: put anchors", "UPDATE heads SET anchored",
	"INSERT INTO exports", "UPDATE outbox SET status = 'processing'", "queue: enqueue", "UPDATE outbox SET status = 'delivered'",
	"UPDATE exports SET status = 'processing'", "archive: put exports", "UPDATE exports SET status = 'ready'",
	"INSERT INTO downloads", "UPDATE exports SET status = 'expired'", "archive: delete exports",
	"UPDATE tenant_days SET state = 'closed'", "UPDATE tenant_days SET state = 'tombstoned'", "UPDATE tenant_days SET state = 'purged'",
	"UPDATE heads SET kept_sequence", "INSERT INTO attestations", workerRenewal, maintenanceRenewal,
}

// accidentalWrites holds the start of the name of writes that only an overloaded
// machine provokes, or that a timer may make before the faults begin. No run can be made to repeat them, so none is a target.
var accidentalWrites = []string{
	"postgres: UPDATE exports SET status = 'queued'", "postgres: UPDATE outbox SET last_error", "postgres: UPDATE intents SET lease_until",
	"postgres: INSERT INTO installation",
}

// A run without faults finds the writes. Each then fails in two runs of its own,
// and a run that never makes its write fails the test.
func TestEveryWriteMayFailDoneOrNot(t *testing.T) {
	onEachStore(t, func(t *testing.T, store eventStore) {
		_, writes := liveThrough(t, store, &faults{awaitRenewals: true}, "--lease=1m")
		for _, want := range requiredWrites {
			if !slices.ContainsFunc(writes, func(w string) bool { return strings.Contains(w, want) }) {
				t.Fatalf("the scenario made no write %q; it made %q", want, writes)
			}
		}
		var runs errgroup.Group
		runs.SetLimit(4) // they mostly wait for leases
		for _, write := range writes {
			accidental := slices.ContainsFunc(accidentalWrites, func(start string) bool { return strings.HasPrefix(write, start) })
			if accidental || store.name == inDynamoDB.name && !concernsItems(write) {
				continue
			}
			for _, mode := range []faultMode{notDone, doneButFailed} {
				runs.Go(func() error {
					t.Run(fmt.Sprintf("%s/%s", write, mode), func(t *testing.T) {
						renewal := strings.Contains(write, workerRenewal) || strings.Contains(write, maintenanceRenewal)
						fired, seen := liveThrough(t, store, &faults{target: write, mode: mode, awaitRenewals: renewal}, "--lease=1s")
						if fired == 0 {
							t.Errorf("the write was never made, so nothing failed; the run made %q", seen)
						}
					})
					return nil
				})
			}
		}
		test.Must(t, runs.Wait())
	})
}

// liveThrough takes events from intake to purge as a client would that tries
// again after every error, and then checks the invariants.
func liveThrough(t *testing.T, store eventStore, f *faults, lease string) (fired int, writes []string) {
	direct := postgrestest.Database(t)
	r := newRig(t,
		append(store.args(t), "--redis-url="+env.Redis(t), "--archive-url="+env.Bucket(t), lease, "--max-attempts=50", "--seal-interval=200ms"),
		servertest.Options{DatabaseURL: proxyPostgres(t, direct, f), Before: f.wrap, Args: []string{"--roles=api,dispatcher,worker,sealer"}})
	r.DatabaseURL = direct
	r.SetRetention("neighbour", 0) // keeps one old partition from being dropped
	neighbours := r.newEvents("neighbour", 1, noon(300))
	r.eventually("the neighbour has an event", func() bool { return r.trySend("neighbour", neighbours) == nil }) // the lease may run out
	persist := func(what string, try func() error) {
		t.Helper()
		f.nextPhase()
		r.eventually(what, func() bool { return try() == nil })
	}

	events := r.newEvents(tenant, 2, noon(301), noon(300), noon(1))
	persist("intake", func() error { return r.trySend(tenant, events) })

	var exports [2]wire.Export
	for i, request := range []wire.ExportRequest{requestFor(daysBack(301, 1)), attestedRequest(daysBack(1, 1), everyEvent)} {
		persist("request", func() (err error) {
			exports[i], err = r.tryRequest(tenant, request, fmt.Sprint("key ", i))
			return err
		})
		exports[i] = r.ready(exports[i])
	}
	if exports[0].RecordCount != 6 || exports[1].RecordCount != 2 {
		t.Errorf("got %d and %d records, want 6 and 2", exports[0].RecordCount, exports[1].RecordCount)
	}
	persist("download", func() error {
		_, err := r.tryDownload(exports[0])
		return err
	})

	r.eventually("an hourly anchor is kept", func() bool { return r.value(`SELECT kept_sequence FROM heads WHERE tenant = 'acme'`) != "0" })

	r.SQL(fmt.Sprintf(`
		UPDATE exports SET expires_at = now() WHERE id = '%s'; UPDATE tenants SET retention_days = 30 WHERE name = '%s'`, exports[1].ID, tenant))
	persist("purge", func() error {
		report, err := r.Service.RunMaintenance(t.Context(), r.Operator, false)
		if len(report.Errors) > 0 {
			return errInjected
		}
		return err
	})

	fired, writes = f.stop()
	if purged := r.purgedDays(tenant); len(purged) != 2 {
		t.Errorf("%d days are purged, want 2", len(purged))
	}
	r.checkInvariants()
	return fired, writes
}
