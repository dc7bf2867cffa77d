package e2e

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/test"
	"exhibit/internal/wire"
)

// Each round closes a day that is due for purging, and at about the same time
// sends a request, a hold or an event for that day. The delays are seeded.
func TestWhatRacesAPurgeIsRefusedOrFullyHonoured(t *testing.T) {
	t.Parallel()
	const tenants, daysEach = 40, 25
	r := startWithoutWorker(t, "--active-exports=1000", "--active-exports-per-admin=1000")
	var days []audit.Micros
	for i := range daysEach {
		days = append(days, noon(100+daysEach-i))
	}
	outcomes := map[string]int{}
	for n := range tenants {
		name := fmt.Sprint("t", n)
		r.SetRetention(name, 0)
		test.Must(t, r.trySend(name, r.newEvents(name, 1, days...)))
		for i, at := range days {
			outcomes[r.raceOnce(name, at, rand.New(rand.NewPCG(uint64(n), uint64(i))))]++
		}
		r.SetRetention(name, 0)
	}
	t.Log(outcomes)
	if len(outcomes) != 6 {
		t.Errorf("got the outcomes %v; the rounds should see each of the three both win and lose", outcomes)
	}
	r.join(nil, "--roles=worker")
	for _, x := range r.exports {
		if x := r.Await(x.Tenant, x.ID); x.Status != audit.ExportCancelled && (x.Status != audit.ExportReady || x.RecordCount != 1) {
			t.Errorf("export %s is %s with %d records: %s", x.ID, x.Status, x.RecordCount, x.ErrorMessage)
		}
	}
	r.checkInvariants()
	for name := range r.events {
		r.checkTombstoneCounts(name)
	}
}

func (r *rig) raceOnce(name string, at audit.Micros, random *rand.Rand) (outcome string) {
	ctx, day := r.t.Context(), at.Day()
	kind := []string{"request", "hold", "intake"}[random.IntN(3)]
	// Intake can race a purge only if retention is lowered as it arrives.
	lower := func() { r.SetRetention(name, 30) }
	if kind == "intake" {
		r.SetRetention(name, 0)
	} else {
		lower()
	}
	// One side in eight waits for the other, so that both orders occur on any machine.
	order, lead := random.IntN(16), time.Duration(random.IntN(4000)-2000)*time.Microsecond
	var x wire.Export
	var err, closeErr error
	var closed bool
	var rival, purge sync.WaitGroup
	rival.Add(1)
	purge.Add(1)
	go func() {
		defer purge.Done()
		if order == 0 {
			rival.Wait()
		}
		time.Sleep(lead)
		if kind == "intake" {
			lower()
		}
		closed, closeErr = r.Backend.DB.Retention.CloseDay(ctx, r.Operator, name, day)
	}()
	if order == 1 {
		purge.Wait()
	}
	time.Sleep(-lead)
	switch kind {
	case "request":
		x, err = r.tryRequest(name, requestFor(day.Range()), "")
	case "hold":
		_, err = r.Service.PlaceHold(ctx, r.Operator, name, wire.HoldRequest{From: day.String(), To: day.String(), Reason: "Race"})
	default:
		err = r.trySend(name, r.newEvents(name, 1, at))
	}
	rival.Done()
	purge.Wait()
	test.Must(r.t, closeErr)

	switch code := audit.CodeOf(err); {
	case err != nil && code != "range_purged" && code != audit.CodeDayPurged && code != audit.CodeBeyondRetention:
		r.t.Fatalf("%s on %s's %s: %v", kind, name, day, err)
	case kind != "intake" && closed == (err == nil):
		r.t.Fatalf("%s on %s's %s gave %v, and the purge went ahead: %t", kind, name, day, err, closed)
	case err != nil:
		return kind + " refused"
	case kind == "request" && day < today-101:
		// An active export would keep the later rounds' days from being purged. The last day's export is left to be built.
		_, err := r.Service.CancelExport(ctx, r.Operator, name, x.ID)
		test.Must(r.t, err)
	}
	return kind + " honoured"
}

// checkTombstoneCounts: an event acknowledged as its day closed was sealed
// before the tombstone, so the tombstone counts it.
func (r *rig) checkTombstoneCounts(name string) {
	acknowledged := map[audit.Day]int64{}
	for _, e := range r.events[name] {
		acknowledged[e.time.Day()]++
	}
	l, err := r.Backend.DB.Ledgers.Get(r.t.Context(), name)
	test.Must(r.t, err)
	for _, d := range l.Days {
		if d.Count != acknowledged[d.Day] {
			r.t.Errorf("%s's %s has %d sealed events, and %d were acknowledged", name, d.Day, d.Count, acknowledged[d.Day])
		}
	}
}
