package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"exhibit/internal/audit"
	"exhibit/internal/install/installtest"
	"exhibit/internal/server"
	"exhibit/internal/server/servertest"
	"exhibit/internal/test"
	"exhibit/internal/test/env"
	"exhibit/internal/wire"
)

// joinPausedWorker starts a worker that blocks between uploading a package and publishing it.
func (r *rig) joinPausedWorker(args ...string) (worker *servertest.Server, archive *installtest.PausedArchive) {
	r.t.Helper()
	worker = r.join(func(s *server.Server) {
		archive = installtest.Pause(r.t, s.Backend.Archive, audit.PackagePrefix)
		s.Backend.Archive = archive
	}, append(args, "--roles=worker")...)
	return worker, archive
}

func TestShutdownHandsWorkBackWithoutWaitingForTheLease(t *testing.T) {
	t.Parallel()
	r := startWithoutWorker(t, "--lease=1h")
	r.send(3, noon(1))
	worker, archive := r.joinPausedWorker("--worker-concurrency=1")
	x := r.request(requestFor(daysBack(1, 1)))
	archive.AwaitCalls(t, 1)
	worker.Stop()
	if x = r.current(x); x.Status != audit.ExportQueued || x.Attempts != 0 {
		t.Fatalf("the export is %s after %d attempts, want queued and none counted", x.Status, x.Attempts)
	}
	r.join(nil, "--roles=worker")
	r.ready(x)
	r.checkInvariants(worker.Log())
}

func TestWorkerWithoutProgressIsStoppedAndAttemptsAreBounded(t *testing.T) {
	t.Parallel()
	r := startWithoutWorker(t, "--lease=3s")
	r.send(3, noon(1))
	worker, _ := r.joinPausedWorker("--stall-timeout=200ms", "--max-attempts=2")
	x := r.failed(r.request(requestFor(daysBack(1, 1))), audit.CodeAttemptsExhausted)
	if x.Attempts != 2 || !strings.Contains(worker.Log(), "no progress") {
		t.Errorf("got %d attempts and %q, want 2 without progress", x.Attempts, x.ErrorMessage)
	}
	r.checkInvariants(worker.Log())
}

func TestExportSurvivesAWipedRedis(t *testing.T) {
	t.Parallel()
	redis := env.StartRedis(t, env.Options{})
	r := newRig(t, []string{"--redis-url=" + redis.URL, "--lease=1s"}, servertest.Options{Args: []string{"--roles=api,dispatcher,sealer"}})
	r.send(3, noon(1))
	x := r.request(requestFor(daysBack(1, 1)))
	r.eventually("the task is in Redis", func() bool { return len(r.outbox(audit.OutboxDelivered)) > 0 })
	redis.Kill()
	redis.Start()
	r.join(nil, "--roles=worker")
	r.ready(x)
	r.checkInvariants()
}

// deadExport returns an export whose outbox event has died with Redis down.
func deadExport(t *testing.T) (*rig, *env.Server, wire.Export, audit.OutboxEvent) {
	redis := env.StartRedis(t, env.Options{})
	r := start(t, "--redis-url="+redis.URL, "--outbox-retry-window=100ms")
	redis.Kill()
	r.send(3, noon(200))
	x := r.request(requestFor(daysBack(200, 200)))
	r.eventually("the outbox event is dead", func() bool { return len(r.outbox(audit.OutboxDead)) == 1 })
	return r, redis, x, r.outbox(audit.OutboxDead)[0]
}

func TestDeadEventIsRequeuedEvenWithoutTheTrail(t *testing.T) {
	t.Parallel()
	r, redis, x, dead := deadExport(t)
	ready, err := http.Get(r.URL + "/readyz")
	test.Must(t, err)
	defer ready.Body.Close()
	if ready.StatusCode != http.StatusOK || r.metric("exhibit_outbox_dead_events") != "1" {
		t.Errorf("with Redis down the API answers %d and counts %s dead events, want 200 and 1", ready.StatusCode, r.metric("exhibit_outbox_dead_events"))
	}
	redis.Start()
	r.eventually("Redis answers the server again", func() bool { return r.Queue.Ping(t.Context()) == nil })
	_, err = r.Service.Requeue(t.Context(), r.Operator, dead.ID, " ")
	wantCode(t, err, "invalid_request")

	r.SQL(`ALTER TABLE trail ADD CONSTRAINT broken CHECK (action <> 'outbox.requeue')`)
	_, err = r.Service.Requeue(t.Context(), r.Operator, dead.ID, "Redis is back")
	test.Must(t, err)
	r.ready(x)
	if !strings.Contains(r.Log(), "missing from the trail") {
		t.Error("the missing entry was not logged")
	}
	_, err = r.Service.Requeue(t.Context(), r.Operator, dead.ID, "Again")
	wantCode(t, err, "not_dead")
	r.checkInvariants()
}

func TestDeadEventFailsItsExportAfterADayAndStopsPinningRetention(t *testing.T) {
	t.Parallel()
	r, _, x, dead := deadExport(t)
	r.SetRetention(tenant, 30)
	if report := r.maintain(); report.DaysPurged != 0 {
		t.Fatalf("%d days were purged under an export that can still be requeued", report.DaysPurged)
	}
	r.SQL(fmt.Sprintf(`UPDATE outbox SET dead_at = now() - interval '24 hours' WHERE id = '%s'`, dead.ID))
	_, err := r.Service.Requeue(t.Context(), r.Operator, dead.ID, "Too late")
	wantCode(t, err, "requeue_window_passed")
	r.failed(x, audit.CodeUndeliverable)
	if report := r.maintain(); report.DaysPurged != 1 {
		t.Errorf("%d days were purged after the export failed, want 1", report.DaysPurged)
	}
	_, err = r.Service.RetryExport(t.Context(), r.Operator, tenant, x.ID)
	wantCode(t, err, "range_purged")
	r.checkInvariants()
}
