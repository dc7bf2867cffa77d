package e2e

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"exhibit/internal/audit"
	"exhibit/internal/evidence/verifier"
	"exhibit/internal/server/servertest"
	"exhibit/internal/store/postgres"
	"exhibit/internal/test"
	"exhibit/internal/test/env"
	"exhibit/internal/wire"
)

var recordRelease = flag.String("record-release", "", "store an installation made by this code as testdata/releases/NAME")

// What a recorded installation holds: three events on each of three days, of
// which the first is purged and the second held, and three more on the last day
// that are not sealed yet.
const firstRecordedDay audit.Day = 20513 // 2026-03-01

var (
	keptDays       = audit.Range{From: (firstRecordedDay + 1).Start(), To: (firstRecordedDay + 3).Start()}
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
	r := &rig{t: t, promises: newPromises(), Server: servertest.StartWith(t, servertest.Options{DatabaseURL: database, Data: data})}

	old, err := r.verify(filepath.Join(dir, "package.zip"), verifier.Options{Require: []verifier.Claim{verifier.ClaimProven}})
	test.Must(t, err)
	exports, err := r.Service.Exports(ctx, r.Operator, tenant, "", wire.Paging{})
	if err != nil || len(exports.Items) != 2 {
		t.Fatalf("got %d exports and %v, want one that was ready and one that was queued", len(exports.Items), err)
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
	r.checkInvariants()
}

func record(t *testing.T, dir string) {
	test.Must(t, os.Mkdir(dir, 0o755)) // fails for a release that is recorded already
	r := start(t, "--download-ttl=876000h", "--redis-url="+env.Redis(t))
	test.Must(t, r.trySend(tenant, recordedEvents[:9]))
	x := r.export(keptDays)
	content, err := os.ReadFile(r.download(x))
	test.Must(t, err)
	test.Must(t, os.WriteFile(filepath.Join(dir, "package.zip"), content, 0o644))
	_, err = r.Service.PlaceHold(t.Context(), r.Operator, tenant, wire.HoldRequest{From: keptDays.From.String(), Reason: "Litigation"})
	test.Must(t, err)
	r.SetRetention(tenant, 1)
	r.maintain()
	r.SetRetention(tenant, 0)

	r.shared = append(r.shared, "--roles=api")
	r.restart(func() { test.Must(t, r.Backend.Keys.Rotate()) })
	test.Must(t, r.trySend(tenant, recordedEvents[9:]))
	r.request(requestFor(keptDays))
	r.Stop()

	// Plain statements, without what only one version of Postgres or psql knows.
	dump := run(t, ".", env.Tool(t, "pg_dump"), "--no-owner", "--inserts", r.DatabaseURL)
	dump = regexp.MustCompile(`(?m)^(--.*|\\(un)?restrict.*|SET transaction_timeout.*|)\n`).ReplaceAllString(dump, "")
	test.Must(t, os.WriteFile(filepath.Join(dir, "database.sql"), []byte(dump), 0o644))
	test.Must(t, os.CopyFS(filepath.Join(dir, "data"), os.DirFS(r.Data)))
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
