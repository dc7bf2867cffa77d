package e2e

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"exhibit/internal/audit"
	"exhibit/internal/delivery/sink/sinktest"
	"exhibit/internal/evidence/tsa/tsatest"
	"exhibit/internal/test"
	"exhibit/internal/test/env"
	"exhibit/internal/wire"
)

var recordRelease = flag.String("record-release", "", "store an installation made by this code as testdata/releases/NAME")

// record makes the installation that reopen expects.
func record(t *testing.T, dir string) {
	test.Must(t, os.Mkdir(dir, 0o755)) // fails for a release that is recorded already
	ctx := t.Context()
	r := start(t, "--download-ttl=876000h", "--redis-url="+env.Redis(t), "--hot-days=1", "--timestamp-url="+tsatest.Start(t).URL, sinktest.AllowLoopback)
	save := func(name string, x wire.Export) {
		test.Must(t, os.WriteFile(filepath.Join(dir, name), readPackage(t, r.download(x)), 0o644))
	}
	_, err := r.Service.SetTenant(ctx, r.Operator, tenant, wire.TenantSettings{KeepAddresses: new(true), AllowDetails: new(true)})
	test.Must(t, err)
	test.Must(t, r.trySend(tenant, recordedEvents[:9]))
	r.sendPerson(personAt)
	r.cool(4)
	erasure := r.signed(aboutPerson)
	test.Must(t, r.tryErase(erasure))
	r.completed(erasure)
	test.Must(t, shipBadRecord(t, r.Server))

	save("package.zip", r.export(keptDays))
	workbook := attestedRequest(audit.Range{From: keptDays.From, To: personAt.Day().Range().To}, everyEvent)
	workbook.Format = audit.FormatXLSX
	save("attested.zip", r.ready(r.request(workbook)))

	r.SetRetention("leaving", 0)
	test.Must(t, r.trySend("leaving", r.newEvents("leaving", 1, personAt)))
	_, err = r.Service.DeleteTenant(ctx, r.Operator, "leaving", "Contract ended", false)
	test.Must(t, err)
	_, err = r.Service.PlaceHold(ctx, r.Operator, tenant, wire.HoldRequest{From: keptDays.From.String(), Reason: "Litigation"})
	test.Must(t, err)
	r.SetRetention(tenant, 1)
	r.eventually("the first day and the deleted tenant are purged", func() bool {
		r.pass()
		return r.purgedDays(tenant)[firstRecordedDay] && r.value(`SELECT count(purged_at) FROM tenants`) == "1"
	})
	r.SetRetention(tenant, 0)

	r.shared = append(r.shared, "--roles=api")
	r.restart(func() { test.Must(t, r.Backend.Keys.Rotate()) })
	test.Must(t, r.trySend(tenant, recordedEvents[9:]))
	r.request(requestFor(keptDays))
	// Paused, since the receiver ends with this test, and the schedule would catch up on ever more days.
	r.changeSink(r.createSink(sinktest.Start(t).Request()), wire.SinkChange{Paused: new(true)})
	schedule := daily(firstRecordedDay + 1)
	schedule.Query = everyEvent
	_, err = r.Service.ChangeSchedule(ctx, r.Operator, tenant, r.createSchedule(schedule), wire.ScheduleChange{Paused: new(true)})
	test.Must(t, err)
	r.Stop()

	// Plain statements, without what only one version of Postgres or psql knows.
	dump := run(t, ".", env.Tool(t, "pg_dump"), "--no-owner", "--inserts", r.DatabaseURL)
	dump = regexp.MustCompile(`(?m)^(--.*|\\(un)?restrict.*|SET transaction_timeout.*|)\n`).ReplaceAllString(dump, "")
	test.Must(t, os.WriteFile(filepath.Join(dir, "database.sql"), []byte(dump), 0o644))
	test.Must(t, os.Remove(filepath.Join(r.Data, ".keys.lock")))
	test.Must(t, os.CopyFS(filepath.Join(dir, "data"), os.DirFS(r.Data)))
}
