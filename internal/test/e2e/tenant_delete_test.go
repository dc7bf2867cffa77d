package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"exhibit/internal/audit"
	"exhibit/internal/delivery/sink/sinktest"
	"exhibit/internal/importer/receiver"
	"exhibit/internal/server/servertest"
	"exhibit/internal/service"
	"exhibit/internal/store/postgres"
	"exhibit/internal/test"
	"exhibit/internal/test/env"
	"exhibit/internal/wire"
)

func (r *rig) tryDeleteTenant() (audit.TenantDeletion, error) {
	return r.Service.DeleteTenant(r.t.Context(), r.Operator, tenant, "Contract ended", false)
}

func (r *rig) deleteTenant() audit.TenantDeletion {
	r.t.Helper()
	d, err := r.tryDeleteTenant()
	test.Must(r.t, err)
	return d
}

// shipBadRecord has a server set a record of the tenant aside.
func shipBadRecord(t *testing.T, s *servertest.Server) error {
	_, err := s.Service.Receive(t.Context(), s.Operator, tenant, receiver.Batch{Reading: audit.Reading{Format: audit.FormatAuto}},
		func() ([]byte, error) { return []byte(`{"action":"no time"}`), nil })
	return err
}

func (r *rig) keysUnder(prefixes ...string) (keys []string) {
	for _, prefix := range prefixes {
		for o, err := range r.Backend.Archive.List(r.t.Context(), prefix) {
			test.Must(r.t, err)
			keys = append(keys, o.Key)
		}
	}
	return keys
}

// wantPurged checks that nothing is left of the tenant but a sound ledger of tombstones, and counts those.
func (r *rig) wantPurged() (tombstones int) {
	r.t.Helper()
	if d := r.deleteTenant(); d.PurgedAt == 0 || len(d.Days) > 0 {
		r.t.Errorf("the deletion is not finished: %+v", d)
	}
	for _, table := range []string{"events", "segments", "batches", "addresses", "cold_files", "sinks", "schedules"} {
		if n := r.value(`SELECT count(*) FROM ` + table + ` WHERE tenant = 'acme'`); n != "0" {
			r.t.Errorf("%s rows are left in %s", n, table)
		}
	}
	if keys := r.keysUnder("cold/", "rejects/", "events/", audit.PackagePrefix); keys != nil {
		r.t.Errorf("the archive still has %q", keys)
	}
	r.seal()
	l, err := r.Backend.DB.Ledgers.Get(r.t.Context(), tenant)
	test.Must(r.t, err)
	for _, d := range l.Days {
		if d.PurgedAt == 0 {
			r.t.Errorf("%s has no tombstone", d.Day)
		}
	}
	if report := r.checkLedger(); !report.OK || report.Rows != 0 {
		r.t.Errorf("the ledger check gave %+v", report)
	}
	return len(l.Days)
}

func TestDeletedTenantLeavesOnlyTombstones(t *testing.T) {
	onEachStore(t, func(t *testing.T, store eventStore) {
		r := start(t, append(store.args(t), "--hot-days=5", sinktest.AllowLoopback)...)
		ctx := t.Context()
		_, err := r.Service.SetTenant(ctx, r.Operator, tenant, wire.TenantSettings{KeepAddresses: new(true)})
		test.Must(t, err)
		r.send(2, noon(10))
		r.cool(1)
		_, err = r.Backend.Archive.Put(ctx, "cold/tenant=acme/day=2020-03-03/forgotten.parquet", strings.NewReader("x"), 1)
		test.Must(t, err)
		r.send(2, noon(1), today.Start(), (today + 1).Start())
		x := r.export(daysBack(1, 1))
		test.Must(t, shipBadRecord(t, r.Server))
		token := r.NewToken(audit.Admin, tenant)
		link, err := r.Service.CreateLink(ctx, r.Operator, tenant, wire.LinkRequest{Name: "analyst@example.com", Role: audit.Reader})
		test.Must(t, err)
		_, err = r.Service.CreateSink(ctx, r.Operator, tenant, wire.SinkRequest{Kind: audit.SinkWebhook, URL: sinktest.Start(t).URL, Query: "action:none"})
		test.Must(t, err)
		_, err = r.Service.CreateSchedule(ctx, r.Operator, tenant, wire.ScheduleRequest{Every: audit.Daily, From: (today + 9).String(), Reason: "Review"})
		test.Must(t, err)
		test.Must(t, r.trySend(audit.DefaultTenant, r.newEvents(audit.DefaultTenant, 3, noon(1))))
		catchUp(t)

		d := r.deleteTenant()
		if got := fmt.Sprint(len(d.Days), audit.EventsOf(d.Days), d.Tokens, d.Sessions, d.Sinks, d.Schedules, d.Packages); got != "4 8 1 1 1 1 1" {
			t.Errorf("the answer is %+v", d)
		}
		_, err = r.Service.Authenticate(ctx, token)
		wantCode(t, err, "unauthenticated")
		_, err = r.Service.Link(ctx, link.Code)
		wantCode(t, err, "unauthenticated")
		_, err = r.tryDownload(x)
		wantCode(t, err, "expired")

		r.maintain()
		if n := r.wantPurged(); n != 4 {
			t.Errorf("%d days have tombstones, want 4", n)
		}
		if entries := r.trail("tenant.delete", audit.StatusSuccess); len(entries) != 1 || entries[0].Reason != "Contract ended" || len(r.trail("tenant.purge", audit.StatusSuccess)) != 1 {
			t.Errorf("want one deletion and one purge on the trail, and got the deletions %+v", entries)
		}
		if n := len(r.search(audit.DefaultTenant, audit.FilterInput{})); n != 3 {
			t.Errorf("another tenant has %d of its 3 events", n)
		}
	})
}

func TestHoldOrActiveExportKeepsATenantFromDeletion(t *testing.T) {
	t.Parallel()
	r := startWithoutWorker(t)
	r.send(1, noon(1))
	token, x := r.NewToken(audit.Admin, tenant), r.request(requestFor(daysBack(1, 1)))
	hold, err := r.Service.PlaceHold(t.Context(), r.Operator, tenant, wire.HoldRequest{From: (today + 5).String(), Reason: "Matter 12", Protected: true})
	test.Must(t, err)
	refused := func(code, id string) {
		t.Helper()
		_, err := r.tryDeleteTenant()
		if wantCode(t, err, code); !strings.Contains(err.Error(), id) {
			t.Errorf("%q does not name %s", err, id)
		}
	}
	refused(audit.CodeTenantOnHold, hold.ID)
	test.Must(t, r.Service.ReleaseHold(t.Context(), r.Operator, tenant, hold.ID))
	refused(audit.CodeTenantExporting, x.ID)
	_, err = r.Service.Authenticate(t.Context(), token)
	test.Must(t, err)
	r.send(1, noon(2))
}

func TestBatchesThatRaceADeletionAreRefusedOrPurged(t *testing.T) {
	onEachStore(t, func(t *testing.T, store eventStore) {
		r := startWithoutWorker(t, store.args(t)...)
		other := r.join(nil, "--roles=api") // whose cache the deletion does not clear
		var senders errgroup.Group
		var sent atomic.Int64
		for sender := range 3 {
			senders.Go(func() error {
				for i := 0; ; i++ {
					var err error
					switch sender {
					case 0:
						err = shipBadRecord(t, other)
					default: // one stays on its day, and one opens a new day each time
						_, err = other.Submit(tenant, body([]event{{time: noon(1 + i*(sender-1)), id: fmt.Sprint(sender, "-", i)}}))
						sent.Add(1)
					}
					if audit.CodeOf(err) == audit.CodeNoSuchTenant {
						return nil
					}
					if refusal := service.Explain(err); err != nil && (refusal == nil || refusal.Kind != audit.Unavailable) {
						return err
					}
				}
			})
		}
		r.eventually("batches arrive", func() bool { return sent.Load() > 6 })
		r.deleteTenant()
		for _, at := range []audit.Micros{noon(1), noon(5000)} {
			_, err := other.Submit(tenant, body([]event{{time: at, id: "late"}}))
			wantCode(t, err, audit.CodeNoSuchTenant)
		}
		test.Must(t, senders.Wait())
		catchUp(t)
		r.maintain()
		r.wantPurged()
	})
}

func TestNothingNewCanBeMadeForADeletedTenant(t *testing.T) {
	t.Parallel()
	r := start(t)
	ctx, s, db, by := t.Context(), r.Service, r.Backend.DB, r.Operator
	r.deleteTenant()
	for _, err := range []error{
		errorOf(s.SetTenant(ctx, by, tenant, wire.TenantSettings{})),
		errorOf(s.CreateToken(ctx, by, wire.TokenRequest{Name: "app", Role: audit.Writer, Tenant: tenant})),
		errorOf(s.CreateLink(ctx, by, tenant, wire.LinkRequest{})),
		errorOf(s.PlaceHold(ctx, by, tenant, wire.HoldRequest{})),
		errorOf(s.RequestExport(ctx, by, tenant, requestFor(daysBack(1, 1)), "")),
		errorOf(s.CreateSink(ctx, by, tenant, wire.SinkRequest{})),
		errorOf(s.CreateSchedule(ctx, by, tenant, wire.ScheduleRequest{})),
	} {
		wantCode(t, err, "tenant_deleted")
	}
	// These are calls that had passed the service's check when the tenant was deleted.
	link := audit.Link{Session: audit.Session{Grants: []audit.Grant{{Role: audit.Reader, Tenant: tenant}}}}
	for _, err := range []error{
		errorOf(db.Access.CreateToken(ctx, by, audit.Token{Name: "app", Role: audit.Writer, Tenant: tenant}, []byte("hash"))),
		errorOf(db.Access.CreateLink(ctx, []byte("hash"), link, time.Minute, nil)),
		errorOf(db.Retention.PlaceHold(ctx, by, tenant, daysBack(1, 1), "Late", false)),
		errorOf(db.Exports.Request(ctx, by, postgres.Request{ExportSpec: audit.ExportSpec{Tenant: tenant, Range: daysBack(1, 1)}}, s.Limits)),
	} {
		wantCode(t, err, audit.CodeNoSuchTenant)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestSingleSignOnCannotTellADeletedTenantFromNone(t *testing.T) {
	t.Parallel()
	r := start(t)
	ctx, s := t.Context(), r.Service
	r.send(1, noon(1))
	x := r.export(daysBack(1, 1))
	signIn := func(tenants ...string) string {
		var grants []audit.Grant
		for _, name := range tenants {
			grants = append(grants, audit.Grant{Role: audit.Admin, Tenant: name})
		}
		secret, err := s.SignInWithIdentity(ctx, service.SignIn{Life: time.Hour}, "subject", "admin@example.com", grants)
		test.Must(t, err)
		return secret
	}
	only, both := signIn(tenant), signIn(tenant, audit.DefaultTenant)
	r.deleteTenant()
	wantCode(t, errorOf(s.Session(ctx, only)), "unauthenticated")
	test.Must(t, errorOf(s.Session(ctx, both)))

	answers := func(name string) string {
		by := audit.Caller{ID: "oidc:subject", Role: audit.Admin, Tenant: name}
		var all []string
		for _, err := range []error{
			errorOf(s.Tenants(ctx, by)), errorOf(s.Search(ctx, by, name, wire.Search{})), errorOf(s.Export(ctx, by, name, x.ID)),
			errorOf(s.Download(ctx, by, name, x.ID, 0)), errorOf(s.LedgerHead(ctx, by, name)), errorOf(s.Retention(ctx, by, name, nil)),
			errorOf(s.CreateLink(ctx, by, name, wire.LinkRequest{})), errorOf(s.RequestExport(ctx, by, name, requestFor(daysBack(1, 1)), "")),
		} {
			wantCode(t, err, audit.CodeNoSuchTenant)
			all = append(all, err.Error())
		}
		return strings.ReplaceAll(strings.Join(all, "\n"), name, "NAME")
	}
	if deleted, absent := answers(tenant), answers("absent"); deleted != absent {
		t.Errorf("a deleted tenant gives\n%s\nand an absent one\n%s", deleted, absent)
	}
}

func TestDeletionNamesAndKeepsALockedPackage(t *testing.T) {
	t.Parallel()
	r := start(t, "--archive-url="+env.Bucket(t)+"&object_lock=true")
	r.send(1, noon(1))
	request := requestFor(daysBack(1, 1))
	request.PreserveUntil = (today + 2).String()
	x := r.ready(r.request(request))
	if d := r.deleteTenant(); d.Packages != 0 || !slices.Equal(d.LockedPackages, []audit.LockedPackage{{ExportID: x.ID, Until: x.PreserveUntil}}) {
		t.Errorf("the answer is %+v", d)
	}
	r.maintain()
	r.wantPurged()
	r.download(x)
}

func TestDeletionDuringAPassMakesAnotherDue(t *testing.T) {
	t.Parallel()
	r := startWithoutWorker(t)
	r.send(1, noon(1))
	passes := r.Backend.DB.Housekeeping
	test.Must(t, errorOf(passes.BeginPass(t.Context(), "pass", time.Minute, true)))
	r.deleteTenant()
	test.Must(t, passes.EndPass(t.Context(), "pass", audit.MaintenanceReport{}, time.Hour))
	r.join(nil, "--roles=maintenance")
	r.eventually("the tenant is purged", func() bool { return r.deleteTenant().PurgedAt != 0 })
	r.wantPurged()
}

func TestPurgedTenantLeavesTheStatusAndStillGivesItsHead(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.send(1, noon(1))
	r.deleteTenant()
	r.eventually("the status leaves it out", func() bool {
		r.SQL(`UPDATE heads SET kept_sequence = sequence`) // as after the last hourly anchor
		r.maintain()
		status, err := r.Service.Status(t.Context(), r.Operator)
		test.Must(t, err)
		return !slices.ContainsFunc(status.Ledgers, func(l audit.LedgerStatus) bool { return l.Tenant == tenant })
	})
	r.restart(func() {})
	if n := r.wantPurged(); n != 1 {
		t.Errorf("%d days have tombstones, want 1", n)
	}
}
