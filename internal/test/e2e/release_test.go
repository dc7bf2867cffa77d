package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"exhibit/internal/audit"
	"exhibit/internal/delivery/sink/sinktest"
	"exhibit/internal/evidence/verifier"
	"exhibit/internal/server/servertest"
	"exhibit/internal/store/postgres"
	"exhibit/internal/test"
	"exhibit/internal/test/env"
	"exhibit/internal/wire"
)

// What a recorded installation holds: three events on each of three days, of
// which the first is purged and the second held, and three more on the last day
// that are not sealed yet. From release 2 on, it also has a person's two erased events.
const firstRecordedDay audit.Day = 20513 // 2026-03-01

var (
	keptDays       = audit.Range{From: (firstRecordedDay + 1).Start(), To: (firstRecordedDay + 3).Start()}
	personAt       = (firstRecordedDay + 5).Start()
	recordedEvents = newPromises().newEvents(tenant, 3,
		firstRecordedDay.Start(), (firstRecordedDay + 1).Start(), (firstRecordedDay + 2).Start(), (firstRecordedDay+2).Start()+60e6)
)

// Each folder is what a user of that release has stored. None may ever be changed.
func TestWhatEarlierReleasesStoredStillOpens(t *testing.T) {
	t.Parallel()
	if *recordRelease != "" {
		record(t, filepath.Join("testdata", "releases", *recordRelease))
	}
	releases, err := filepath.Glob("testdata/releases/v*")
	if err != nil || len(releases) == 0 {
		t.Fatalf("found no release: %v", err)
	}
	for _, dir := range releases {
		t.Run(filepath.Base(dir), func(t *testing.T) { reopen(t, dir) })
	}
}

func reopen(t *testing.T, dir string) {
	ctx, database, data := t.Context(), env.Postgres(t), t.TempDir()
	dump, err := os.ReadFile(filepath.Join(dir, "database.sql"))
	test.Must(t, err)
	env.SQL(t, database, string(dump))
	// Ages the records, so that they are old on whatever date the test runs.
	env.SQL(t, database, `
		UPDATE outbox SET delivered_at = delivered_at - interval '1 year';
		UPDATE exports SET finished_at = finished_at - interval '1 year'`)
	test.Must(t, os.CopyFS(data, os.DirFS(filepath.Join(dir, "data"))))
	r := &rig{t: t, promises: newPromises(), Server: servertest.StartWith(t, servertest.Options{DatabaseURL: database, Data: data, Args: []string{sinktest.AllowLoopback}})}

	old, err := r.verify(filepath.Join(dir, "package.zip"), verifier.Options{Require: []verifier.Claim{verifier.ClaimProven}})
	test.Must(t, err)
	exports, err := r.Service.Exports(ctx, r.Operator, tenant, "", wire.Paging{})
	first, ready := filepath.Base(dir) == "v1", 2
	if first {
		ready = 1
	}
	if err != nil || len(exports.Items) != ready+1 {
		t.Fatalf("got %d exports and %v, want %d that were ready and one that was queued", len(exports.Items), err, ready)
	}
	for _, x := range exports.Items {
		r.accepted(x, 0)
		r.ready(x)
	}
	kept := recordedEvents[3:]
	if receipt, err := r.Submit(tenant, body(kept)); err != nil || receipt.Duplicates != len(kept) {
		t.Errorf("resending gave %+v, %v; want only duplicates", receipt, err)
	}
	r.acknowledged(tenant, recordedEvents)
	if found := r.search(tenant, audit.FilterInput{SourceIP: audit.ValuesOf(canaryAddress)}); len(found) != len(kept) {
		t.Errorf("the address finds %d events, want %d", len(found), len(kept))
	}
	path := r.download(r.export(keptDays))
	if fed := r.follow(&wire.FeedRequest{}); len(fed) != len(kept) {
		t.Errorf("the feed has %d events, want %d", len(fed), len(kept))
	}
	report, err := r.verify(path, verifier.Options{Since: old.Baseline()})
	if err != nil || report.Since.LateArrivals != 3 || !slices.Equal(idsIn(t, path), idsOf(kept)) {
		t.Errorf("a new export gave %v and the rows %v, want %v", err, idsIn(t, path), idsOf(kept))
	}
	_, err = r.tryRequest(tenant, requestFor(firstRecordedDay.Range()), "")
	wantCode(t, err, "range_purged")
	if holds, err := r.Service.Holds(ctx, r.Operator, tenant, false, wire.Paging{}); err != nil || len(holds.Items) != 1 {
		t.Errorf("got the holds %v and %v, want one", holds.Items, err)
	}
	if !first {
		r.reopenWhatRelease2Added(dir)
	}
	r.checkInvariants()
}

// reopenWhatRelease2Added checks the cold files, the erasure and all else that an installation of release 1 lacks.
func (r *rig) reopenWhatRelease2Added(dir string) {
	t, ctx := r.t, r.t.Context()
	report, err := r.verify(filepath.Join(dir, "attested.zip"), verifier.Options{})
	if err != nil || report.Completeness != audit.Attested || report.Manifest.Erased != 2 || report.Manifest.Options.Format != audit.FormatXLSX {
		t.Errorf("the attested workbook gave %+v, %v", report.Manifest, err)
	}
	r.sendPerson(personAt) // duplicates of what was erased
	r.seal()
	if check := r.checkLedger(); check.Erased != 2 || r.placesOfPerson() != nil || r.coldFiles() == nil {
		t.Errorf("%d events are erased, the person is in %q, and the cold files are %q", check.Erased, r.placesOfPerson(), r.coldFiles())
	}
	page, err := r.Service.Search(ctx, r.Operator, tenant, wire.Search{IncludeAddresses: true})
	if err != nil || page.Items[0].SourceIP != canaryAddress {
		t.Errorf("the kept address is not shown: %v", err)
	}
	rejects, err := r.Service.Rejects(ctx, r.Operator, tenant, "", wire.Paging{})
	if err != nil || len(rejects.Rejects) != 1 {
		t.Fatalf("got the rejects %+v and %v, want one", rejects.Rejects, err)
	}
	_, err = r.Service.ReadReject(ctx, r.Operator, tenant, rejects.Rejects[0].ID)
	test.Must(t, err)
	if _, err := r.Service.SetTenant(ctx, r.Operator, "leaving", wire.TenantSettings{}); err == nil {
		t.Error("the deleted tenant's name is free again")
	}

	schedules, err := r.Service.Schedules(ctx, r.Operator, tenant, wire.Paging{})
	if err != nil || len(schedules.Items) != 1 || schedules.Items[0].Query != everyEvent {
		t.Errorf("got the schedules %+v and %v", schedules.Items, err)
	}
	receiver := sinktest.Start(t)
	sink := r.value(`SELECT id FROM sinks`)
	r.changeSink(sink, wire.SinkChange{URL: &receiver.URL, Secret: &receiver.Secret, Paused: new(false)})
	if r.caughtUp(sink); len(receiver.Events()) != len(recordedEvents[3:]) {
		t.Errorf("the sink has sent %d events", len(receiver.Events()))
	}
}

func TestUpgradeTakesAnExportsHistoryFromTheTrail(t *testing.T) {
	t.Parallel()
	database := env.Postgres(t)
	dump, err := os.ReadFile("testdata/releases/v1/database.sql")
	test.Must(t, err)
	env.SQL(t, database, string(dump))
	id := env.SQL(t, database, `SELECT id FROM exports WHERE status = 'queued'`)[0][0]
	// The recording has no such entries, so these are made from that of the request.
	env.SQL(t, database, `
		INSERT INTO trail SELECT (jsonb_populate_record(t, jsonb_build_object('time', time + n * interval '1 second',
			'action', e.action, 'status', e.status, 'error_code', code))).*
		FROM trail t, (VALUES (4, 'export.retry', 'success', ''), (3, 'export.retry', 'failure', 'forbidden'),
			(2, 'export.build', 'failure', 'ledger_halted'), (1, 'export.cancel', 'success', '')) e (n, action, status, code)
		WHERE t.action = 'export.request' AND target_id = '`+id+`'`)

	db, err := postgres.Open(t.Context(), database, nil)
	test.Must(t, err)
	defer db.Close()
	_, err = db.Migrate(t.Context())
	test.Must(t, err)
	x, err := db.Exports.Get(t.Context(), tenant, id)
	test.Must(t, err)
	want := []audit.Change{
		{Kind: audit.Cancelled, At: 1, By: x.RequestedBy, ByID: x.RequesterID}, {Kind: audit.Failed, At: 2, ErrorCode: audit.CodeLedgerHalted},
		{Kind: audit.Retried, At: 4, By: x.RequestedBy, ByID: x.RequesterID},
	}
	for i := range x.History {
		x.History[i].At = (x.History[i].At - x.RequestedAt) / 1e6
	}
	if !slices.Equal(x.History, want) {
		t.Errorf("got %+v, want %+v", x.History, want)
	}
}
