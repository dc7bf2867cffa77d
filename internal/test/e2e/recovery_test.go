package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/server"
	"exhibit/internal/server/servertest"
	"exhibit/internal/test"
	"exhibit/internal/test/env"
	"exhibit/internal/wire"
)

// gate holds a worker between uploading a package and publishing it.
type gate struct {
	audit.Archive
	reached, open chan struct{}
	// deaf keeps it held even when its context ends, like a frozen process.
	deaf bool
}

func newGate() *gate { return &gate{reached: make(chan struct{}, 100), open: make(chan struct{})} }

func (g *gate) wrap(s *server.Server) { g.Archive, s.Backend.Archive = s.Backend.Archive, g }

func (g *gate) Put(ctx context.Context, key string, r io.Reader, size int64) (audit.Object, error) {
	o, err := g.Archive.Put(ctx, key, r, size)
	if !strings.HasPrefix(key, audit.PackagePrefix) {
		return o, err
	}
	g.reached <- struct{}{}
	if g.deaf {
		ctx = context.WithoutCancel(ctx)
	}
	select {
	case <-g.open:
		return o, err
	case <-ctx.Done():
		return o, ctx.Err()
	}
}

func (r *rig) await(what string, signal <-chan struct{}) {
	r.t.Helper()
	r.eventually(what, func() bool {
		select {
		case <-signal:
			return true
		default:
			return false
		}
	})
}

// stuckExport returns an export that a new worker has built and not published.
func (r *rig) stuckExport(g *gate) (wire.Export, *servertest.Server) {
	r.t.Helper()
	r.send(3, noon(1))
	worker := r.join(g.wrap, "--roles=worker", "--worker-concurrency=1")
	x := r.request(requestFor(daysBack(1, 1)))
	r.await("the worker has uploaded the package", g.reached)
	return x, worker
}

func TestStaleWorkerCannotPublish(t *testing.T) {
	t.Parallel()
	r := startWithoutWorker(t)
	frozen, successor := newGate(), newGate()
	frozen.deaf = true
	x, stale := r.stuckExport(frozen)
	r.join(successor.wrap, "--roles=worker")
	r.eventually("the lease has run out", func() bool {
		r.SQL(`UPDATE exports e SET lease_until = now() FROM jobs WHERE export_id = e.id AND attempts = 1`)
		return r.current(x).Attempts == 2
	})
	r.await("the second worker has uploaded its package", successor.reached)

	// Both packages are uploaded and the export is processing: only the token tells them apart.
	close(frozen.open)
	r.eventually("the stale worker has ended its attempt", func() bool {
		return strings.Contains(stale.Log(), "stopping") || strings.Contains(stale.Log(), "is ready")
	})
	if x = r.current(x); x.Status != audit.ExportProcessing {
		t.Fatalf("the stale worker has made the export %s", x.Status)
	}
	close(successor.open)
	r.ready(x)
	r.checkInvariants(stale.Log())
}

func TestSweepSparesTheObjectOfALiveLease(t *testing.T) {
	t.Parallel()
	r := startWithoutWorker(t)
	g := newGate()
	x, _ := r.stuckExport(g)
	orphan := audit.Lease{ExportID: x.ID, Token: "earlier"}.ObjectKey(false)
	_, err := r.Backend.Archive.Put(t.Context(), orphan, strings.NewReader("x"), 1)
	test.Must(t, err)
	if report := r.maintain(); report.ObjectsDeleted != 1 {
		t.Errorf("the sweep deleted %d objects, want the orphan alone", report.ObjectsDeleted)
	}
	close(g.open)
	r.ready(x)
	r.checkInvariants()
}

func TestMeetingALiveLeaseCostsNoAttempt(t *testing.T) {
	t.Parallel()
	r := startWithoutWorker(t)
	g := newGate()
	x, _ := r.stuckExport(g)
	claim, err := r.Backend.DB.Jobs.Claim(t.Context(), audit.Lease{ExportID: x.ID, Token: "second"}, time.Minute, 10)
	if err != nil || claim.Export != nil || claim.Wait <= 0 {
		t.Errorf("got %+v, %v; want to be told to wait", claim, err)
	}
	close(g.open)
	if x = r.ready(x); x.Attempts != 1 {
		t.Errorf("got %d attempts, want 1", x.Attempts)
	}
}

func TestShutdownHandsWorkBackWithoutWaitingForTheLease(t *testing.T) {
	t.Parallel()
	r := startWithoutWorker(t, "--lease=1h")
	x, worker := r.stuckExport(newGate())
	worker.Stop()
	if x = r.current(x); x.Status != audit.ExportQueued || x.Attempts != 0 {
		t.Fatalf("the export is %s after %d attempts, want queued and none counted", x.Status, x.Attempts)
	}
	r.join(nil, "--roles=worker")
	r.ready(x)
	r.checkInvariants(worker.Log())
}

func TestCancelStopsTheWorker(t *testing.T) {
	t.Parallel()
	r := startWithoutWorker(t)
	x, worker := r.stuckExport(newGate())
	_, err := r.Service.CancelExport(t.Context(), r.Operator, tenant, x.ID)
	test.Must(t, err)
	r.eventually("the worker stops", func() bool { return strings.Contains(worker.Log(), "stopping") })
	r.checkInvariants(worker.Log())
}

func TestWorkerWithoutProgressIsCutOffAndAttemptsAreBounded(t *testing.T) {
	t.Parallel()
	r := startWithoutWorker(t, "--lease=3s")
	r.send(3, noon(1))
	worker := r.join(newGate().wrap, "--roles=worker", "--stall-timeout=200ms", "--max-attempts=2")
	x := r.failed(r.request(requestFor(daysBack(1, 1))), audit.CodeAttemptsExhausted)
	if x.Attempts != 2 || !strings.Contains(worker.Log(), "no progress") {
		t.Errorf("got %d attempts and %q, want 2 without progress", x.Attempts, x.ErrorMessage)
	}
	r.checkInvariants(worker.Log())
}

func (r *rig) outbox(status audit.OutboxStatus) []audit.OutboxEvent {
	r.t.Helper()
	page, err := r.Service.Outbox(r.t.Context(), r.Operator, status, wire.Paging{})
	test.Must(r.t, err)
	return page.Items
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

func TestDeadEventIsRevivedEvenWithoutTheTrail(t *testing.T) {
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
		t.Fatalf("%d days were purged under an export that can still be revived", report.DaysPurged)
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
