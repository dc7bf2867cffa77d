package postgres_test

import (
	"errors"
	"reflect"
	"slices"
	"testing"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/install/installtest"
	"exhibit/internal/store/postgres"
	"exhibit/internal/test"
	"exhibit/internal/test/env"
)

func TestMain(m *testing.M) { env.Main(m) }

const tenant = installtest.Tenant

var (
	operator, colleague = installtest.Operator, audit.Caller{ID: "colleague", Name: "colleague", Role: audit.Operator}
	noon, yesterday     = installtest.Noon, installtest.DaysBack(1, 1)
	wantCode            = installtest.WantCode
)

// requestRows counts exports, jobs, outbox events and requests on the trail.
const requestRows = `SELECT concat_ws(' ', (SELECT count(*) FROM exports), (SELECT count(*) FROM jobs), (SELECT count(*) FROM outbox),
	(SELECT count(*) FROM trail WHERE action = 'export.request'))`

func TestRequestCommitsExportJobOutboxEventAndTrailEntryOrNone(t *testing.T) {
	t.Parallel()
	in := installtest.New(t)
	for _, table := range []string{"exports", "jobs", "outbox", "trail"} {
		in.SQL(`CREATE TRIGGER broken BEFORE INSERT ON %s EXECUTE FUNCTION refuse_change()`, table)
		_, err := in.DB.Exports.Request(t.Context(), operator, installtest.RequestFor(yesterday), installtest.Limits)
		if rows := in.SQL(requestRows); err == nil || errors.Is(err, postgres.ErrTrail) != (table == "trail") || rows != "0 0 0 0" {
			t.Errorf("with %s broken, got %v and the rows %s; want an error and none", table, err, rows)
		}
		in.SQL(`DROP TRIGGER broken ON %s`, table)
	}
	in.Request(yesterday)
	if rows := in.SQL(requestRows); rows != "1 1 1 1" {
		t.Errorf("got the rows %s, want one of each", rows)
	}
}

func TestIdempotencyKeyGivesOneExportPerRequester(t *testing.T) {
	t.Parallel()
	in := installtest.New(t)
	r := installtest.RequestFor(yesterday)
	r.IdempotencyKey = []byte("key")
	id := in.RequestWith(r)
	// A resend is no new request, so it passes even limits of zero.
	if x, err := in.DB.Exports.Request(t.Context(), operator, r, audit.Limits{}); err != nil || x.ID != id || in.SQL(requestRows) != "1 1 1 1" {
		t.Errorf("the resend gave %s, %v and the rows %s; want %s and no new row", x.ID, err, in.SQL(requestRows), id)
	}
	if x, err := in.DB.Exports.Request(t.Context(), colleague, r, installtest.Limits); err != nil || x.ID == id {
		t.Errorf("another requester got %s, %v; want an export of their own", x.ID, err)
	}
	r.Hash = []byte("another request")
	_, err := in.DB.Exports.Request(t.Context(), operator, r, installtest.Limits)
	wantCode(t, err, "idempotency_conflict")
}

func TestEachQuotaCountsTheExportsThatItNames(t *testing.T) {
	t.Parallel()
	in := installtest.New(t)
	in.Request(yesterday)
	in.SQL(`UPDATE exports SET requested_at = now() - interval '1 hour'`)
	cancelled := in.Request(yesterday)
	in.Cancel(cancelled)
	in.Cancel(in.Request(yesterday))
	// The operator now has one active export, and two others from the last hour.
	for _, c := range []struct {
		by                        audit.Caller
		perHour, perAdmin, active int
		code                      string
	}{
		{operator, 2, 9, 9, "quota_exceeded"},
		{operator, 9, 1, 9, "quota_exceeded"},
		{colleague, 9, 9, 1, "quota_exceeded"},
		{colleague, 1, 1, 2, ""},
		{operator, 3, 2, 3, ""},
	} {
		limits := installtest.Limits
		limits.PerHour, limits.ActivePerAdmin, limits.Active = c.perHour, c.perAdmin, c.active
		_, err := in.DB.Exports.Request(t.Context(), c.by, installtest.RequestFor(yesterday), limits)
		if audit.CodeOf(err) != c.code || c.code == "" && err != nil {
			t.Errorf("%+v: got %v", c, err)
		}
	}
	limits := installtest.Limits
	limits.Active = 3
	_, err := in.DB.Exports.Retry(t.Context(), operator, tenant, cancelled, limits)
	wantCode(t, err, "quota_exceeded")
}

func TestRetryCountsAgainstTheQuotasOfWhoeverRetries(t *testing.T) {
	t.Parallel()
	in, ctx := installtest.New(t), t.Context()
	id := in.Request(yesterday)
	in.Cancel(id)
	hourly, active := installtest.Limits, installtest.Limits
	hourly.PerHour, active.ActivePerAdmin = 2, 1
	for range hourly.PerHour {
		_, err := in.DB.Exports.Retry(ctx, colleague, tenant, id, hourly)
		test.Must(t, err)
		in.Cancel(id)
	}
	_, err := in.DB.Exports.Retry(ctx, colleague, tenant, id, hourly)
	wantCode(t, err, "quota_exceeded")

	_, err = in.DB.Exports.Retry(ctx, colleague, tenant, id, active)
	test.Must(t, err)
	_, err = in.DB.Exports.Request(ctx, colleague, installtest.RequestFor(yesterday), active)
	wantCode(t, err, "quota_exceeded")
	active.PerHour = 2
	if _, err := in.DB.Exports.Request(ctx, operator, installtest.RequestFor(yesterday), active); err != nil {
		t.Errorf("the first requester is charged for the retries: %v", err)
	}
}

func TestHistoryKeepsEveryCancellationFailureAndRetry(t *testing.T) {
	t.Parallel()
	in, ctx := installtest.New(t), t.Context()
	id := in.Request(yesterday)
	retry := func() {
		_, err := in.DB.Exports.Retry(ctx, colleague, tenant, id, installtest.Limits)
		test.Must(t, err)
	}
	in.Cancel(id)
	in.Cancel(id)
	retry()
	test.Must(t, in.DB.Jobs.Fail(ctx, in.Claim(id, "worker"), audit.CodeLedgerHalted, "halted"))
	retry()
	in.Build(id)

	x := in.WantExport(id, audit.ExportReady)
	for i, c := range x.History {
		if x.History[i].At = 0; c.At < x.RequestedAt || c.At > x.FinishedAt {
			t.Errorf("%+v is not between the request and the package", c)
		}
	}
	retried := audit.Change{Kind: audit.Retried, By: colleague.Name, ByID: colleague.ID}
	want := []audit.Change{
		{Kind: audit.Cancelled, By: operator.Name, ByID: operator.ID}, retried, {Kind: audit.Failed, ErrorCode: audit.CodeLedgerHalted}, retried,
	}
	if !slices.Equal(x.History, want) {
		t.Errorf("got %+v, want %+v", x.History, want)
	}
}

func TestLeaseEndsEarlyOnlyIfItsWorkerIsSilentAndItsSessionHasEnded(t *testing.T) {
	t.Parallel()
	in := installtest.New(t)
	id := in.Request(yesterday)
	worker, err := postgres.Open(t.Context(), in.DatabaseURL, in.Keys)
	test.Must(t, err)
	defer worker.Close()
	test.Must(t, worker.Jobs.Renew(t.Context(), in.Claim(id, "token"), time.Hour, audit.Progress{}))
	recovered := func(silence string) bool {
		in.SQL(`UPDATE exports SET lease_until = now() + lease_length - interval '%s'`, silence)
		ids, err := in.DB.Outbox.RecoverLeases(t.Context())
		test.Must(t, err)
		return len(ids) > 0
	}
	env.Eventually(t, "the dispatcher's sessions do not look like those after a restart", func() bool {
		return in.SQL(`SELECT count(*) FROM pg_stat_activity
			WHERE datname = current_database() AND pid <> pg_backend_pid() AND backend_start > now() - interval '3 seconds'`) == "0"
	})
	if recovered("30 s") {
		t.Fatal("a worker that is connected has lost its lease early")
	}
	worker.Close()
	env.Eventually(t, "the session has ended", func() bool {
		return in.SQL(`SELECT count(*) FROM pg_stat_activity JOIN exports ON pid = lease_session`) == "0"
	})
	if recovered("-30 s") {
		t.Fatal("a worker that goes on renewing has lost its lease with one session")
	}
	env.Eventually(t, "a dead worker has lost its lease", func() bool { return recovered("30 s") })
}

func TestWorkersHaveThreeSecondsToConnectAfterARestartOfPostgres(t *testing.T) {
	t.Parallel()
	in := installtest.New(t)
	in.Claim(in.Request(yesterday), "token")
	in.SQL(`UPDATE exports SET lease_session = 0, lease_length = interval '2 h', lease_until = now() + interval '1 h'`)
	restarted := time.Now()
	dispatcher, err := postgres.Open(t.Context(), in.DatabaseURL, in.Keys)
	test.Must(t, err)
	defer dispatcher.Close()
	env.Eventually(t, "the worker has lost its lease", func() bool {
		ids, err := dispatcher.Outbox.RecoverLeases(t.Context())
		test.Must(t, err)
		return len(ids) > 0
	})
	if had := time.Since(restarted); had < 3*time.Second {
		t.Errorf("it had only %s", had)
	}
}

func TestTokenThatHasLostItsLeaseChangesNothing(t *testing.T) {
	t.Parallel()
	in, ctx := installtest.New(t), t.Context()
	id, jobs := in.Request(yesterday), in.DB.Jobs
	stale := in.Claim(id, "stale")
	in.SQL(`UPDATE exports SET lease_until = now()`)
	current := in.Claim(id, "current")
	publish := func(l audit.Lease) error {
		return jobs.Publish(ctx, l, audit.Result{RecordCount: 1}, audit.Object{Key: l.ObjectKey(false)}, time.Hour)
	}
	wantFenced := func(status audit.ExportStatus) {
		t.Helper()
		before := in.WantExport(id, status)
		for name, err := range map[string]error{
			"Renew": jobs.Renew(ctx, stale, time.Hour, audit.Progress{Done: 7, Total: 7}), "Publish": publish(stale),
			"Fail": jobs.Fail(ctx, stale, "code", "message"), "Postpone": jobs.Postpone(ctx, stale, 0, "message"), "HandBack": jobs.HandBack(ctx, stale, 0, ""),
		} {
			if !errors.Is(err, audit.ErrLeaseLost) {
				t.Errorf("%s gave %v, want the lease lost", name, err)
			}
		}
		if after := in.WantExport(id, status); !reflect.DeepEqual(after, before) {
			t.Errorf("the export changed from %+v to %+v", before, after)
		}
	}
	wantFenced(audit.ExportProcessing)
	test.Must(t, publish(current))
	wantFenced(audit.ExportReady)

	// A worker repeats a write whose answer it did not get.
	test.Must(t, publish(current))
	if outcomes := in.SQL(`SELECT count(*) FROM export_outcomes`); outcomes != "1" {
		t.Errorf("publishing twice left %s outcomes for the trail, want 1", outcomes)
	}
}

func TestClaimCountsOneAttemptPerTokenAndFailsAnExportWithNoneLeft(t *testing.T) {
	t.Parallel()
	in := installtest.New(t)
	id := in.Request(yesterday)
	in.Claim(id, "first")
	in.Claim(id, "first")
	if x := in.WantExport(id, audit.ExportProcessing); x.Attempts != 1 {
		t.Errorf("got %d attempts, want 1", x.Attempts)
	}
	in.SQL(`UPDATE exports SET lease_until = now()`)
	if claim, err := in.DB.Jobs.Claim(t.Context(), audit.Lease{ExportID: id, Token: "second"}, time.Hour, 1); err != nil || claim.Export != nil {
		t.Errorf("got %+v, %v; want no lease", claim, err)
	}
	in.WantFailed(id, audit.CodeAttemptsExhausted)
}

func TestDispatcherThatHasLostItsClaimChangesNothing(t *testing.T) {
	t.Parallel()
	in, ctx := installtest.New(t), t.Context()
	in.Request(yesterday)
	claim := func(want int) []audit.OutboxEvent {
		t.Helper()
		events, err := in.DB.Outbox.Claim(ctx, 10, time.Hour)
		if err != nil || len(events) != want {
			t.Fatalf("claimed %+v, %v; want %d events", events, err, want)
		}
		return events
	}
	stale := claim(1)[0]
	claim(0)
	in.SQL(`UPDATE outbox SET due_at = now()`)
	current := claim(1)[0]

	test.Must(t, in.DB.Outbox.Delivered(ctx, stale))
	_, err := in.DB.Outbox.Undelivered(ctx, stale, "too late", 0, 0)
	test.Must(t, err)
	if o, err := in.DB.Outbox.Get(ctx, stale.ID); err != nil || o != current {
		t.Errorf("got %+v, %v; want %+v", o, err, current)
	}
}

func TestThoseWhoCameByALinkShareAQuotaInTheirTenant(t *testing.T) {
	in := installtest.New(t)
	limits := installtest.Limits
	limits.ActivePerAdmin = 1
	request := func(id string) error {
		_, err := in.DB.Exports.Request(t.Context(), audit.Caller{ID: id, Tenant: installtest.Tenant}, installtest.RequestFor(installtest.DaysBack(1, 1)), limits)
		return err
	}
	test.Must(t, errors.Join(request("link:a"), request("link:b"), request("a token")))
	installtest.WantCode(t, request("link:c"), "quota_exceeded")
}

func TestIntakeIsBusyOnlyWithTenNewBatchesOfTenants(t *testing.T) {
	t.Parallel()
	in := installtest.New(t)
	for range 10 {
		in.Send(1, installtest.Noon(1))
	}
	in.Request(yesterday) // a batch of the trail
	for isNew, want := range map[string]bool{
		`true`: true, `false`: false, `id <> (SELECT min(id) FROM batches WHERE tenant <> '_system')`: false,
	} {
		in.SQL(`UPDATE batches SET received_at = now() + id * interval '1 ms' + interval '1 hour' * CASE WHEN %s THEN 1 ELSE -1 END`, isNew)
		if got, err := in.DB.Jobs.IntakeIsBusy(t.Context()); got != want || err != nil {
			t.Errorf("with new batches where %s, got %t, %v", isNew, got, err)
		}
	}
}
