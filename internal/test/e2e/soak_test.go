//go:build soak

package e2e

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/delivery/sink/sinktest"
	"exhibit/internal/evidence/verifier"
	"exhibit/internal/test"
	"exhibit/internal/test/env"
	"exhibit/internal/wire"
)

var (
	soakSeed        = flag.Uint64("seed", 1, "seeds the faults and the load")
	soakFaults      = flag.Int("faults", 1000, "the number of faults; on DynamoDB a tenth of it")
	soakTenantCount = flag.Int("tenants", 200, "the number of tenants, at least 4; on DynamoDB a tenth of it")
)

const (
	soakLease   = 2 * time.Second
	soakHotDays = 20
)

// load says how large a soak is.
type load struct {
	faults, tenants int
	// pause is the time between a sender's batches.
	pause time.Duration
}

func TestSoakOnPostgres(t *testing.T) {
	soak(t, inPostgres, load{*soakFaults, *soakTenantCount, 50 * time.Millisecond})
}

// The emulator reads its whole table for each query, so it gets few events.
func TestSoakOnDynamoDB(t *testing.T) {
	soak(t, inDynamoDB, load{*soakFaults / 10, max(*soakTenantCount/10, len(soakTenants)+1), 3 * time.Second})
}

func soak(t *testing.T, store eventStore, size load) {
	delivered := t.TempDir()
	c := newCluster(t, append(store.args(t), sinktest.AllowLoopback, "--deliver-to="+delivered, "--index-lag=2s"), "--lease="+soakLease.String(), "--max-attempts=100", "--seal-interval=1s", "--maintenance-interval=3s",
		"--active-exports-per-admin=50", "--download-ttl=72h", fmt.Sprint("--hot-days=", soakHotDays))
	for _, name := range soakTenants {
		_, err := c.Service.SetTenant(t.Context(), c.Operator, name,
			wire.TenantSettings{RetentionDays: new(0), AllowDetails: new(true), KeepAddresses: new(true), RecordSearches: new(true)})
		test.Must(t, err)
	}
	for i := range size.tenants - len(soakTenants) {
		c.SetRetention(quietTenant(i), 0)
	}
	receiver, schedule := sinktest.Start(t), daily(today-soakDays)
	schedule.DeliverTo, schedule.Query = delivered, everyEvent
	sinkID, scheduleID := c.createSink(receiver.Request()), c.createSchedule(schedule)
	c.slowDown("minio", "20") // so that a fault often hits a worker in the middle of an upload
	for _, role := range []string{"api", "api", "dispatcher", "dispatcher", "worker", "worker", "sealer", "sealer", "delivery", "delivery", "maintenance"} {
		c.add(role)
	}

	ctx, stop := context.WithCancel(t.Context())
	var users sync.WaitGroup
	work := []func(user, context.Context){user.sendEvents, user.sendEvents, user.sendEvents, user.shrinkRetention, user.eraseAgainAndAgain, user.deleteTenants}
	for range 6 {
		work = append(work, user.exportAndDownload)
	}
	for i, do := range work {
		users.Go(func() { do(user{c, size, rand.New(rand.NewPCG(*soakSeed, uint64(i+1)))}, ctx) })
	}
	started, random := time.Now(), rand.New(rand.NewPCG(*soakSeed, 0))
	faults := map[string]int{}
	for n := 0; n < size.faults && !t.Failed(); n++ {
		faults[c.injectFault(random, receiver)]++
		time.Sleep(time.Duration(random.IntN(1000)) * time.Millisecond)
	}
	stop()
	users.Wait()
	took := time.Since(started)

	c.checkSchedule(scheduleID, delivered)
	for _, x := range c.exports {
		if c.Await(x.Tenant, x.ID).Status != audit.ExportExpired || x.Tenant != erasingTenant { // an erasure deletes packages
			c.ready(x.Export)
		}
	}
	c.checkSink(sinkID, receiver)
	c.awaitMoves()
	c.awaitErasuresAndDeletions()
	c.checkNothingWaitsForTomorrow()                                                          // first, since the checker's own pass schedules the next one an hour ahead
	c.processes["maintenance"][0].Stop()                                                      // it would move days while the checker compares the files
	if found := env.SQL(t, c.DatabaseURL, `SELECT message FROM mismatches`); len(found) > 0 { // before a clean check ends them
		t.Errorf("a move or an export raised a false alarm: %q", found)
	}
	c.checkInvariants(c.logs()...)
	if places := c.placesOfPerson(); places != nil || strings.Contains(strings.Join(c.logs(), ""), person) {
		t.Errorf("the erased person is still in %q, or in a log", places)
	}
	for _, halt := range c.trail("ledger.halt", "") {
		if halt.ErrorPreview != audit.ClocksDiffer {
			t.Errorf("the sealer raised a false alarm: %s", halt.ErrorPreview)
		}
	}
	log := strings.Join(c.logs(), "")
	t.Logf("seed %d, %s: %d faults %v", *soakSeed, took.Round(time.Second), size.faults, faults)
	events := 0
	for _, acknowledged := range c.events {
		events += len(acknowledged)
	}
	t.Logf("%d events acknowledged, %d days purged, %d exports, %s of them with more than one attempt",
		events, len(c.purgedDays(shrinkingTenant)), len(c.exports),
		c.value(`SELECT count(*) FROM jobs WHERE attempts > 1`))
	cold := c.value(`SELECT coalesce(sum(events), 0) FROM cold_files WHERE state = 'live'`)
	if t.Logf("%s events are in %d cold files", cold, len(c.coldFiles())); cold == "0" {
		t.Error("no day went cold")
	}
	t.Logf("%d leases recovered, %d tasks replaced, %d stale workers stopped",
		strings.Count(log, "a lease has run out"), strings.Count(log, "a task has vanished"), strings.Count(log, "; stopping"))
}

// checkSchedule: each day has had one export and one file, which verifies.
func (c *cluster) checkSchedule(id, folder string) {
	for day := today - soakDays; day <= today; day++ { // one wait for each, since a short soak leaves many
		c.reached(id, day)
	}
	exports, files := c.scheduled(id), filesIn(c.t, folder)
	if len(exports) != soakDays || len(files) != soakDays {
		c.t.Errorf("the schedule has made %d exports and %d files of %d days", len(exports), len(files), soakDays)
	}
	for _, x := range exports {
		c.accepted(x, 0)
	}
	for _, path := range files {
		if _, err := c.verify(path, verifier.Options{}); err != nil {
			c.t.Errorf("%s: %v", path, err)
		}
	}
}

// checkSink: the receiver has taken every acknowledged event of its tenant.
func (c *cluster) checkSink(id string, receiver *sinktest.Receiver) {
	c.seal()
	c.caughtUp(id)
	taken := map[string]bool{}
	for _, e := range receiver.Events() {
		taken[e.ID] = true
	}
	for _, e := range c.events[tenant] {
		if !taken[e.id] {
			c.t.Errorf("the sink has left out event %s of %s", e.id, e.time)
		}
	}
	c.t.Logf("the sink has delivered %d events", len(taken))
}

func (c *cluster) awaitErasuresAndDeletions() {
	c.eventually("every erasure is complete", func() bool { return c.value(`SELECT count(*) FROM erasures WHERE completed_at IS NULL`) == "0" })
	c.eventually("every deleted tenant is purged", func() bool {
		return c.value(`SELECT count(*) FROM tenants WHERE deleted_at IS NOT NULL AND purged_at IS NULL`) == "0"
	})
	erasures, deleted := c.value(`SELECT count(*) FROM erasures`), c.value(`SELECT count(*) FROM tenants WHERE purged_at IS NOT NULL`)
	if c.t.Logf("%s erasures, %s tenants deleted", erasures, deleted); erasures == "0" || deleted == "0" {
		c.t.Error("nothing was erased, or no tenant deleted")
	}
}

// injectFault causes one fault, undoes it, and returns its name.
func (c *cluster) injectFault(random *rand.Rand, receiver *sinktest.Receiver) string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	candidates := c.processes[pick("worker", "worker", "worker", "sealer", "sealer", "api", "api", "dispatcher", "delivery", "maintenance")]
	victim, outage := candidates[random.IntN(len(candidates))], time.Duration(random.IntN(1000))*time.Millisecond
	fault := pick("SIGKILL", "SIGKILL", "SIGKILL", "SIGSTOP", "SIGSTOP", "SIGTERM", "FLUSHALL", "cut connections", "cut connections",
		"Postgres restart", "MinIO restart", "Redis restart", "clock back", "clock ahead", "read-only database",
		"Vault restart", "receiver or authority down")
	proxy := c.proxies[pick("postgres", "redis", "minio")]
	c.awaitWork()
	restart := func(s *env.Server, end func()) {
		end()
		time.Sleep(outage)
		s.Start()
	}
	switch fault {
	case "SIGKILL":
		restart(victim, victim.Kill)
		awaitReady(c.t, victim)
	case "SIGTERM":
		restart(victim, victim.Stop)
		awaitReady(c.t, victim)
	case "SIGSTOP":
		test.Must(c.t, syscall.Kill(victim.PID(), syscall.SIGSTOP))
		time.Sleep(soakLease + 500*time.Millisecond + outage)
		test.Must(c.t, syscall.Kill(victim.PID(), syscall.SIGCONT))
	case "FLUSHALL":
		c.flushRedis()
	case "cut connections":
		proxy.Stop()
		time.Sleep(outage)
		test.Must(c.t, proxy.Start())
	case "Postgres restart":
		restart(c.postgres, c.postgres.Kill)
	case "MinIO restart":
		restart(c.minio, c.minio.Kill)
	case "Redis restart":
		restart(c.redis, c.redis.Kill)
	case "Vault restart":
		restart(c.vault.Server, c.vault.Kill)
		c.vault.Unseal()
	case "receiver or authority down":
		receiver.Answer(http.StatusServiceUnavailable)
		c.authority.Down.Store(true)
		time.Sleep(2 * outage)
		receiver.Answer(http.StatusNoContent)
		c.authority.Down.Store(false)
	case "clock back":
		c.shiftClock(-30*time.Second, 2*time.Second+outage)
	case "clock ahead":
		c.shiftClock(aDay, 8*outage)
	case "read-only database":
		env.SetReadOnly(c.t, c.postgres.URL, true)
		time.Sleep(3 * outage)
		env.SetReadOnly(c.t, c.postgres.URL, false)
	}
	return fault
}

func (c *cluster) shiftClock(by, duration time.Duration) {
	c.dbClock.Shift(by)
	time.Sleep(duration)
	c.dbClock.Shift(0)
}

// awaitMoves lets maintenance catch up with the late events, for as long as it gets on. One pass can take minutes over that.
func (c *cluster) awaitMoves() {
	due := func() int64 {
		days, err := c.Backend.DB.Cold.CountDueToMove(c.t.Context(), today-soakHotDays)
		test.Must(c.t, err)
		return days
	}
	started, atFirst := time.Now(), due()
	for left := atFirst; left > 0; left = due() {
		c.eventually(fmt.Sprintf("one of the %d due days moves", left), func() bool { return due() < left })
	}
	c.t.Logf("the %d days that were still due moved in %s", atFirst, time.Since(started).Round(time.Second))
}

// checkNothingWaitsForTomorrow: whatever the clock did, maintenance runs by itself, and nobody
// is left waiting for a head.
func (c *cluster) checkNothingWaitsForTomorrow() {
	const lastPass = `SELECT report ->> 'started_at' FROM maintenance`
	before := c.value(lastPass)
	c.eventually("maintenance runs by itself", func() bool { return c.value(lastPass) != before })
	c.eventually("the sealer is idle", func() bool {
		waiting, err := c.Backend.DB.Sealing.TenantsToSeal(c.t.Context(), false)
		return err == nil && len(waiting) == 0
	})
	c.eventually("no anchor is late", func() bool { return c.metric("exhibit_anchor_lag_seconds") == "0" })
}

// awaitWork gives an export a second to get under way, so that the fault interrupts it.
func (c *cluster) awaitWork() {
	for deadline := time.Now().Add(time.Second); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if status, err := c.Backend.DB.Health.Status(c.t.Context()); err == nil && status.ExportsProcessing > 0 {
			return
		}
	}
}

// On default settings. It reports the times, and fails only if nothing recovers.
func TestRecoveryTime(t *testing.T) {
	c := newCluster(t, nil)
	c.add("dispatcher")
	c.add("sealer")
	c.send(10, noon(1))

	doomed := c.add("worker", "--archive-url="+c.proxy("stuck", c.minio))
	c.slowDown("stuck", "30000")
	x := c.request(requestFor(daysBack(1, 1)))
	c.eventually("the first worker holds the export", func() bool { return c.current(x).Status == audit.ExportProcessing })
	survivor := c.add("worker")
	doomed.Kill()
	killed := time.Now()
	if x = c.ready(x); x.Attempts != 2 {
		t.Errorf("got %d attempts, want 2", x.Attempts)
	}
	t.Logf("from SIGKILL of the worker to ready: %s", time.Since(killed).Round(100*time.Millisecond))

	test.Must(t, syscall.Kill(survivor.PID(), syscall.SIGSTOP))
	delivered := len(c.outbox(audit.OutboxDelivered))
	x = c.request(requestFor(daysBack(1, 1)))
	c.eventually("the task is in Redis", func() bool { return len(c.outbox(audit.OutboxDelivered)) > delivered })
	c.flushRedis()
	wiped := time.Now()
	test.Must(t, syscall.Kill(survivor.PID(), syscall.SIGCONT))
	c.ready(x)
	t.Logf("from FLUSHALL to ready: %s", time.Since(wiped).Round(100*time.Millisecond))
	c.checkInvariants(c.logs()...)
}
