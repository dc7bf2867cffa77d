package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"exhibit/internal/audit"
	"exhibit/internal/evidence/verifier"
	"exhibit/internal/server/servertest"
	"exhibit/internal/store/postgres/postgrestest"
	"exhibit/internal/test"
	"exhibit/internal/wire"
)

// coldFiles returns the keys under cold/.
func (r *rig) coldFiles() (keys []string) {
	for o, err := range r.Backend.Archive.List(r.t.Context(), "cold/") {
		test.Must(r.t, err)
		keys = append(keys, o.Key)
	}
	return slices.Compact(keys)
}

// cool runs maintenance until so many days of the tenant are in cold files alone.
func (r *rig) cool(days int) {
	r.t.Helper()
	r.seal()
	r.eventually("the days are cold", func() bool {
		catchUp(r.t)
		r.maintain()
		return r.value(`SELECT count(*) FROM tenant_days WHERE tenant = 'acme' AND emptied`) == fmt.Sprint(days)
	})
}

// scatter sends and seals events whose segments overlap, on two days.
func (r *rig) scatter(random *rand.Rand, segments int) {
	for range segments {
		var instants []audit.Micros
		for range 1 + random.IntN(4) {
			instants = append(instants, noon(10+random.IntN(2))+audit.Micros(random.IntN(20)-10)*3600e6)
		}
		r.send(1+random.IntN(3), instants...)
		r.seal()
	}
}

func TestPackageOfColdDaysHasTheRecordsOfTheHotOne(t *testing.T) {
	onEachStore(t, func(t *testing.T, store eventStore) {
		r, random := start(t, store.args(t)...), rand.New(rand.NewPCG(1, 2))
		r.SQL(`UPDATE tenants SET allow_details = true`)
		r.scatter(random, 8)
		some := "id:" + r.events[tenant][3].id + "," + r.events[tenant][9].id
		var requests []wire.ExportRequest
		for _, span := range []audit.Range{daysBack(11, 10), {From: noon(11), To: noon(10) + 1e6}, {From: noon(10) - 3*3600e6, To: noon(10) + 3600e6}} {
			plain, filtered := requestFor(span), requestFor(span)
			plain.IncludeDetails, filtered.Query = span.From == noon(11), some
			requests = append(requests, plain, filtered, attestedRequest(span, some))
		}
		records := func() (all []string) {
			for _, request := range requests {
				path := r.download(r.ready(r.request(request)))
				_, err := r.verify(path, verifier.Options{})
				test.Must(t, err)
				all = append(all, string(entries(t, path)["records.csv"]))
			}
			return all
		}
		same := func(what string, got, want []string) {
			t.Helper()
			for i := range want {
				if got[i] != want[i] || i < 3 && strings.Count(want[i], "\n") < 3 {
					t.Errorf("%s, request %d gives\n%s\nwant\n%s", what, i, got[i], want[i])
				}
			}
		}
		hot := records()
		r.shared = append(r.shared, "--hot-days=5")
		r.restart(func() {})
		r.cool(2)
		same("with all cold", records(), hot)

		r.scatter(random, 3)
		mixed := records()
		r.cool(2)
		same("once the late events are cold too", records(), mixed)
		if got := r.metric(`exhibit_stored_events{tier="cold"}`); got != fmt.Sprint(len(r.events[tenant])) {
			t.Errorf("the metric has %q cold events, want %d", got, len(r.events[tenant]))
		}
		r.checkInvariants()
	})
}

func TestExportOfAMissingColdFileFailsAndNamesIt(t *testing.T) {
	t.Parallel()
	r := start(t, "--hot-days=5")
	r.send(3, noon(10), noon(9))
	r.cool(2)
	lost := r.coldFiles()[0]
	test.Must(t, r.Backend.Archive.Delete(t.Context(), lost))
	filtered := requestFor(daysBack(10, 9))
	filtered.Query = everyEvent
	for _, request := range []wire.ExportRequest{requestFor(daysBack(10, 9)), attestedRequest(daysBack(10, 9), everyEvent), filtered,
		requestFor(audit.Range{From: noon(10), To: noon(9)})} {
		if x := r.failed(r.request(request), audit.CodeLedgerMismatch); !strings.Contains(x.ErrorMessage, lost) {
			t.Errorf("the export failed with %q", x.ErrorMessage)
		}
	}
	filtered.AllowDamaged = true
	if x := r.ready(r.request(filtered)); !x.Damaged || x.RecordCount != 3 {
		t.Errorf("got %+v, want a damaged package with the other day", x)
	}
}

// coldWrites holds part of the name of the writes of a move.
var coldWrites = []string{
	"INSERT INTO cold_files", "archive: put cold", "UPDATE tenant_days SET cold_segments", "UPDATE cold_files SET doubled",
	"UPDATE tenant_days SET emptied", "archive: delete cold", "DELETE FROM cold_files", "UPDATE cold_files SET state = 'dead'",
	"DELETE FROM events", "DROP TABLE", "INSERT INTO tenant_days",
}

func TestEveryWriteOfAMoveMayFailDoneOrNot(t *testing.T) {
	t.Parallel()
	_, writes := moveThrough(t, &faults{})
	isOfAMove := func(write string) bool {
		return slices.ContainsFunc(coldWrites, func(part string) bool { return strings.Contains(write, part) })
	}
	for _, want := range coldWrites {
		if !slices.ContainsFunc(writes, func(w string) bool { return strings.Contains(w, want) }) {
			t.Fatalf("the scenario made no write %q; it made %q", want, writes)
		}
	}
	var runs errgroup.Group
	runs.SetLimit(2)
	for _, write := range writes {
		for _, mode := range []faultMode{notDone, doneButFailed} {
			if isOfAMove(write) {
				runs.Go(func() error {
					t.Run(fmt.Sprintf("%s/%s", write, mode), func(t *testing.T) {
						if fired, seen := moveThrough(t, &faults{target: write, mode: mode}); fired == 0 {
							t.Errorf("the write was never made, so nothing failed; the run made %q", seen)
						}
					})
					return nil
				})
			}
		}
	}
	test.Must(t, runs.Wait())
}

// moveThrough moves two days, adds a late event, moves that and purges a day. After every failure, each event must be there once.
func moveThrough(t *testing.T, f *faults) (fired int, writes []string) {
	direct := postgrestest.Database(t)
	r := newRig(t, []string{"--hot-days=5", "--lease=1s"}, servertest.Options{DatabaseURL: proxyPostgres(t, direct, f), Before: f.wrap})
	r.DatabaseURL = direct
	r.maintain() // so that no scheduled pass comes between
	first := r.send(2, noon(40), noon(10))
	passUntil := func(what, query string) {
		t.Helper()
		r.seal()
		f.nextPhase()
		r.eventually(what, func() bool {
			report, err := r.Service.RunMaintenance(t.Context(), r.Operator, false)
			r.checkEvents()
			return err == nil && len(report.Errors) == 0 && r.value(query) == "0"
		})
	}
	const partitions = `SELECT count(*) FROM pg_inherits WHERE inhparent = 'events'::regclass`
	passUntil("the days are cold", partitions)
	late := append(r.newEvents(tenant, 1, noon(10)+5e6), first...)
	f.nextPhase()
	r.eventually("the late event is stored", func() bool { return r.trySend(tenant, late) == nil })
	passUntil("it is cold too", partitions)
	r.SQL(`UPDATE tenants SET retention_days = 30 WHERE name = 'acme'`)
	r.seal()
	f.nextPhase()
	r.eventually("the old day is purged", func() bool {
		report, err := r.Service.RunMaintenance(t.Context(), r.Operator, false)
		return err == nil && len(report.Errors) == 0 && len(r.coldFiles()) == 2
	})
	fired, writes = f.stop()
	r.checkInvariants()
	return fired, writes
}
