package e2e

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/parquet-go/parquet-go"
	"golang.org/x/sync/errgroup"

	"exhibit/internal/audit"
	"exhibit/internal/evidence/verifier"
	"exhibit/internal/importer/receiver"
	"exhibit/internal/ledger"
	"exhibit/internal/server"
	"exhibit/internal/server/servertest"
	"exhibit/internal/store"
	"exhibit/internal/store/dynamo/dynamotest"
	"exhibit/internal/store/postgres/postgrestest"
	"exhibit/internal/test"
	"exhibit/internal/test/env"
	"exhibit/internal/wire"
)

const (
	person      = "zelda.canary@example.com"
	aboutPerson = "subject:" + person
)

// personsEvents has two for each instant: one by the person, and a large one that only names them in its details.
func personsEvents(instants ...audit.Micros) []byte {
	var events []audit.Submission
	for _, at := range instants {
		events = append(events,
			audit.Submission{Time: at.UTC(), ID: fmt.Sprint(tenant, "/login/", at), Actor: person, Action: "user.login", SourceIP: "203.0.113.9"},
			audit.Submission{Time: (at + 1).UTC(), ID: fmt.Sprint(tenant, "/mail/", at), Action: "mail.send",
				Details: []byte(`{"to":"` + person + `","list":[` + strings.Repeat("1,", 5000) + `1]}`)})
	}
	return test.JSONLines(events)
}

func (r *rig) sendPerson(instants ...audit.Micros) {
	r.t.Helper()
	r.eventually("the person's events are taken", func() bool {
		_, err := r.Submit(tenant, personsEvents(instants...))
		return err == nil
	})
}

// shipRecord has a record that is no event set aside.
func (r *rig) shipRecord(record string) {
	r.t.Helper()
	_, err := r.Service.Receive(r.t.Context(), r.Operator, tenant, receiver.Batch{Reading: audit.Reading{Format: audit.FormatAuto}},
		func() ([]byte, error) { return []byte(record), nil })
	test.Must(r.t, err)
}

func (r *rig) tryPlan(query string) (wire.ErasurePlan, error) {
	catchUp(r.t)
	return r.Service.PlanErasure(r.t.Context(), r.Operator, tenant, wire.ErasureRequest{Query: query, Reason: "Request 114"})
}

// signed returns the erasure of what matches a query, signed with the ledger key.
func (r *rig) signed(query string) ledger.Erasure {
	r.t.Helper()
	plan, err := r.tryPlan(query)
	test.Must(r.t, err)
	return r.signWith(*plan.Erasure, r.Backend.Keys.LedgerKey)
}

func (r *rig) signWith(e ledger.Erasure, open func() (crypto.Signer, error)) ledger.Erasure {
	r.t.Helper()
	key, err := open()
	test.Must(r.t, err)
	e, err = e.Sign(key)
	test.Must(r.t, err)
	return e
}

func (r *rig) tryErase(e ledger.Erasure) error {
	return errorOf(r.Service.Erase(r.t.Context(), r.Operator, tenant, e))
}

func (r *rig) completed(e ledger.Erasure) (receipt audit.ErasureReceipt) {
	r.t.Helper()
	r.eventually("the erasure is complete", func() bool {
		catchUp(r.t)
		receipt, _ = r.Service.Erasure(r.t.Context(), r.Operator, tenant, e.ID) // an error leaves it without a status
		return receipt.Status == audit.ErasureComplete
	})
	return receipt
}

// unpacked returns an object's content, with that of its entries or rows if it is a package or a cold file.
func unpacked(t *testing.T, content []byte) string {
	text := bytes.NewBuffer(slices.Clone(content))
	if z, err := zip.NewReader(bytes.NewReader(content), int64(len(content))); err == nil {
		for _, f := range z.File {
			entry, err := f.Open()
			test.Must(t, err)
			_, err = io.Copy(text, entry)
			test.Must(t, err)
		}
	}
	if bytes.HasPrefix(content, []byte("PAR1")) {
		rows, row := parquet.NewReader(bytes.NewReader(content)), make([]parquet.Row, 1)
		for range rows.NumRows() {
			if n, err := rows.ReadRows(row); n == 0 {
				t.Fatal(err)
			}
			fmt.Fprintf(text, "%s", row[0])
		}
	}
	return text.String()
}

// placesOfPerson says where the person's name is: in the database, in the log, or in which folders of the archive.
func (r *rig) placesOfPerson() (places []string) {
	look := func(place, text string) {
		if strings.Contains(text, person) || strings.Contains(text, fmt.Sprintf("%x", person)) {
			places = append(places, place)
		}
	}
	look("database", run(r.t, ".", env.Tool(r.t, "pg_dump"), r.DatabaseURL))
	look("log", r.Log())
	for o, err := range r.Backend.Archive.List(r.t.Context(), "") {
		test.Must(r.t, err)
		body, _, err := r.Backend.Archive.Open(r.t.Context(), o.Key, o.Version, 0)
		if err != nil && strings.HasPrefix(o.Key, "anchors/") { // replaced meanwhile
			continue
		}
		test.Must(r.t, err)
		content, err := io.ReadAll(body)
		test.Must(r.t, err)
		test.Must(r.t, body.Close())
		folder, _, _ := strings.Cut(o.Key, "/")
		look(folder, unpacked(r.t, content))
	}
	slices.Sort(places)
	return slices.Compact(places)
}

// wantErased checks that the person is nowhere, and that the ledger calls so many events erased and none missing.
func (r *rig) wantErased(events int64) {
	r.t.Helper()
	if places := r.placesOfPerson(); places != nil {
		r.t.Errorf("the person is still in %q", places)
	}
	r.seal()
	catchUp(r.t)
	if report := r.checkLedger(); !report.OK || report.Erased != events || report.Rows != int64(len(r.events[tenant])) {
		r.t.Errorf("the ledger check gave %+v, want %d erased", report, events)
	}
}

func TestErasureReachesEveryCopy(t *testing.T) {
	onEachStore(t, func(t *testing.T, store eventStore) {
		args, ctx := []string{"--hot-days=5", "--archive-url=" + env.Bucket(t)}, t.Context()
		var table dynamotest.Table
		if store.name == inDynamoDB.name {
			table = newTable(t, dynamotest.Rough())
			args = append(args, "--events-url="+table.URL)
		}
		r := start(t, args...)
		_, err := r.Service.SetTenant(ctx, r.Operator, tenant, wire.TenantSettings{KeepAddresses: new(true), AllowDetails: new(true), RecordSearches: new(true)})
		test.Must(t, err)
		instants := []audit.Micros{noon(11), noon(10) + 5e5, noon(1) + 5e5}
		r.send(3, noon(10), noon(1))
		r.sendPerson(instants...)
		r.cool(2)
		r.shipRecord(`{"actor":"` + person + `","action":"no time"}`)
		test.Must(t, shipBadRecord(t, r.Server))
		whole, access := r.export(daysBack(11, 1)), r.ready(r.request(attestedRequest(daysBack(11, 1), "actor:ghost OR actor:"+person[:5]+"*")))
		request := requestFor(daysBack(11, 1))
		request.Query, request.IncludeDetails = aboutPerson, true
		named := r.ready(r.request(request))
		before := r.download(whole)
		if got := strings.Join(r.placesOfPerson(), " "); !strings.HasPrefix(got, "cold database ") || !strings.HasSuffix(got, " exports rejects") {
			t.Fatalf("at first the person is in %q", got)
		}

		e := r.signed(aboutPerson)
		late := r.send(1, noon(10)+7e6)
		test.Must(t, r.tryErase(e))
		receipt := r.completed(e)
		if receipt.Events != 6 || receipt.Days != 3 || receipt.Rejects != 1 || !slices.Equal(receipt.Downloaded, []string{whole.ID}) ||
			!slices.Equal(receipt.Deleted, []string{whole.ID, access.ID, named.ID}) {
			t.Errorf("the receipt is %+v", receipt)
		}
		r.sendPerson(instants...)
		r.wantErased(6)
		if table.URL != "" && (len(table.Items()) > 3+len(late) || r.objects() != nil) {
			t.Errorf("the table has %d items, and the objects %q", len(table.Items()), r.objects())
		}
		if kept := r.value(`SELECT count(DISTINCT fingerprint) FROM addresses`); kept != "2" || len(r.keysUnder("rejects/")) != 1 {
			t.Errorf("%s addresses and agents are kept, and the rejects %q; want those of the others", kept, r.keysUnder("rejects/"))
		}
		_, err = r.tryDownload(whole)
		wantCode(t, err, "expired")

		page, err := r.Service.Search(ctx, r.Operator, tenant, wire.Search{})
		if test.Must(t, err); len(page.Items) != 7 || page.Erased != 6 {
			t.Errorf("a search has %d events and %d erased", len(page.Items), page.Erased)
		}
		r.eventually("the feed has the others", func() bool {
			feed, err := r.Service.Feed(ctx, r.Operator, tenant, wire.FeedRequest{})
			return err == nil && len(feed.Events) == 7 && feed.Erased == 6 && feed.Damaged == 0
		})
		if report, err := r.verify(before, verifier.Options{}); err != nil || !report.Complete() {
			t.Errorf("the earlier package: %v", err)
		}
		r.cool(2)
		for _, request := range []wire.ExportRequest{requestFor(daysBack(11, 1)), attestedRequest(daysBack(11, 1), everyEvent)} {
			x := r.ready(r.request(request))
			report, err := r.verify(r.download(x), verifier.Options{AllowErased: true})
			if err != nil || report.Complete() || report.Manifest.Erased != 6 || x.RecordCount != 7 {
				t.Errorf("a new package has %d records and %d erased: %v", x.RecordCount, report.Manifest.Erased, err)
			}
		}
		request = requestFor(daysBack(11, 1))
		request.PackageVersion = 1
		wantCode(t, errorOf(r.tryRequest(tenant, request, "")), audit.CodeEventsErased)
		r.wantErased(6)
	})
}

func TestRestoredBackupHasTheErasureAppliedAgain(t *testing.T) {
	onEachStore(t, func(t *testing.T, store eventStore) {
		r := start(t, append(store.args(t), "--hot-days=5")...)
		r.send(2, noon(10), noon(1))
		r.sendPerson(noon(10)+5e5, noon(1)+5e5)
		r.cool(1)
		var backup string
		r.restart(func() { backup = env.CopyDatabase(t, r.DatabaseURL) })
		r.sendPerson(noon(1) + 9e6) // the backup lacks these
		e := r.signed(aboutPerson)
		test.Must(t, r.tryErase(e))
		r.completed(e)

		r.restart(func() { r.DatabaseURL = backup })
		if page, err := r.Service.Search(t.Context(), r.Operator, tenant, wire.Search{Query: aboutPerson}); len(page.Items) > 0 {
			t.Errorf("a search just after the start has %d events (%v)", len(page.Items), err)
		}
		r.completed(e)
		r.acknowledgeRollback()
		r.sendPerson(noon(10)+5e5, noon(1)+5e5, noon(1)+9e6)
		r.wantErased(4)
		if preview, err := r.Service.PreviewExport(t.Context(), r.Operator, tenant, requestFor(daysBack(10, 1))); preview.Records != 4 || preview.Erased != 4 {
			t.Errorf("a preview counts %d events and %d erased (%v), want 4 and 4", preview.Records, preview.Erased, err)
		}
		r.send(1, noon(1)-5e6)
		if x := r.export(audit.Range{From: noon(1) - 5e6, To: noon(1) + 60e6}); x.Erased != 2 {
			t.Errorf("an export counts %d erased events, want 2", x.Erased)
		}
	})
}

func TestErasureIsRefusedWhatAHoldOrAnActiveExportCovers(t *testing.T) {
	t.Parallel()
	r, ctx := startWithoutWorker(t), t.Context()
	r.sendPerson(noon(2), noon(1))
	e := r.signed(aboutPerson)
	hold, err := r.Service.PlaceHold(ctx, r.Operator, tenant, wire.HoldRequest{From: (today - 2).String(), To: (today - 2).String(), Reason: "Case 17"})
	test.Must(t, err)
	x := r.request(requestFor(daysBack(1, 1)))
	err = r.tryErase(e)
	if wantCode(t, err, "erasure_blocked"); !strings.Contains(err.Error(), hold.ID) || !strings.Contains(err.Error(), x.ID) {
		t.Errorf("the refusal is %q", err)
	}
	if len(r.search(tenant, audit.FilterInput{})) != 4 || r.value(`SELECT count(*) FROM erasures`) != "0" {
		t.Error("something was erased")
	}
}

func TestErasureNamesALockedPackageWhichCanStillBeDownloaded(t *testing.T) {
	t.Parallel()
	r := start(t, "--archive-url="+env.Bucket(t)+"&object_lock=true")
	r.sendPerson(noon(1))
	request := requestFor(daysBack(1, 1))
	request.PreserveUntil = (today + 2).String()
	locked, plain := r.ready(r.request(request)), r.export(daysBack(1, 1))
	e := r.signed(aboutPerson)
	test.Must(t, r.tryErase(e))
	if receipt := r.completed(e); !slices.Equal(receipt.Locked, []string{locked.ID}) || !slices.Equal(receipt.Deleted, []string{plain.ID}) {
		t.Errorf("the receipt is %+v", receipt)
	}
	if report, err := r.verify(r.download(locked), verifier.Options{}); err != nil || !report.Complete() {
		t.Errorf("the locked package is not complete: %v", err)
	}
	_, err := r.tryDownload(plain)
	wantCode(t, err, "expired")
}

func TestDatabaseCannotTakeADayOutOfTheArchivesErasure(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.sendPerson(noon(2), noon(1))
	e := r.signed(aboutPerson)
	test.Must(t, r.tryErase(e))
	r.completed(e)
	r.SQL(`DELETE FROM erasure_days WHERE day = (SELECT max(day) FROM erasure_days); UPDATE erasures SET completed_at = NULL, again = true, due_at = now(), lease_token = NULL`)
	r.eventually("it is refused", func() bool {
		return strings.Contains(r.value(`SELECT last_error FROM erasures`), "differs from erasures/acme/")
	})
}

func TestErasureFindsASecretInsideAWordAndNamesAPackageOfPurgedDays(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.sendPerson(noon(40), noon(1))
	old := r.export(daysBack(40, 40))
	r.SetRetention(tenant, 30)
	r.pass()
	r.shipRecord(`{"action":"no time","command":"mail -t` + person + `"}`)
	r.shipRecord(`{"action":"no time","cc_` + person + `_count":1}`) // a member's name is no value
	plan, err := r.tryPlan(person)
	if test.Must(t, err); plan.Count != 2 || len(plan.Rejects) != 1 || plan.Deleted != nil || !slices.Equal(plan.OfPurgedDays, []string{old.ID}) {
		t.Errorf("the plan has %d events, the rejects %q, and %+v", plan.Count, plan.Rejects, plan.Reach)
	}
}

// afterSnapshot calls do, if that is set, after the next view has been opened.
type afterSnapshot struct {
	store.EventStore
	do *atomic.Pointer[func()]
}

func (s afterSnapshot) Snapshot(ctx context.Context, tenant string) (audit.Snapshot, error) {
	view, err := s.EventStore.Snapshot(ctx, tenant)
	if do := s.do.Swap(nil); do != nil {
		(*do)()
	}
	return view, err
}

func TestPreviewThatAPurgeOvertakesReportsNoDamage(t *testing.T) {
	t.Parallel()
	var meanwhile atomic.Pointer[func()]
	r := newRig(t, nil, servertest.Options{Before: func(s *server.Server) { s.Backend.Events = afterSnapshot{s.Backend.Events, &meanwhile} }})
	r.sendPerson(noon(100), noon(1))
	r.SetRetention("neighbour", 0) // keeps the partition, so that the view still has the rows
	test.Must(t, r.trySend("neighbour", r.newEvents("neighbour", 1, noon(100))))
	meanwhile.Store(new(func() { r.SetRetention(tenant, 30); r.maintain() }))
	wantCode(t, errorOf(r.tryPlan(aboutPerson)), "unavailable")
	if plan, err := r.tryPlan(aboutPerson); err != nil || plan.Count != 2 {
		t.Errorf("the next preview has %d events and %v, want those of yesterday", plan.Count, err)
	}
}

func TestOnlyTheLedgerKeyMakesARemovedRowPassAsErased(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.send(1, noon(1)+5e6)
	r.sendPerson(noon(1))
	genuine := r.signed("actor:" + person)
	forged := r.signWith(r.signed("action:mail.send"), r.Backend.Keys.PackageKey)
	wantCode(t, r.tryErase(forged), "invalid_erasure")
	test.Must(t, r.tryErase(genuine))
	r.completed(genuine)
	wantCode(t, errorOf(r.Service.Erasure(t.Context(), r.Operator, audit.DefaultTenant, genuine.ID)), "not_found")
	wantCode(t, errorOf(r.Service.SignedErasure(t.Context(), r.Operator, audit.DefaultTenant, genuine.ID)), "not_found")
	wantCode(t, errorOf(r.Service.Erase(t.Context(), r.Operator, audit.DefaultTenant, genuine)), "invalid_request")
	wantDamage := func(what string) {
		t.Helper()
		if report := r.checkLedger(); report.OK || report.Removed == 0 || report.Erased > 1 {
			t.Errorf("%s, the ledger check gave %+v", what, report)
		}
		r.failed(r.request(requestFor(daysBack(1, 1))), audit.CodeLedgerMismatch)
	}

	test.Must(t, r.Backend.DB.Erasures.Begin(t.Context(), r.Operator, forged))
	r.eventually("the forged erasure has had a turn", func() bool { return r.value(`SELECT max(failures) FROM erasures`) != "0" })
	if receipt, err := r.Service.Erasure(t.Context(), r.Operator, tenant, forged.ID); receipt.Status != audit.ErasureNotSigned || r.value(`SELECT count(*) FROM events WHERE action = 'mail.send'`) != "1" {
		t.Errorf("the forged erasure is %s (%v), or has been carried out", receipt.Status, err)
	}
	r.SQL(`SET session_replication_role = replica; DELETE FROM events WHERE action = 'mail.send'`)
	wantDamage("with a record under the package key")
	r.SQL(fmt.Sprintf(`UPDATE erased_events SET erasure_id = '%s'; DELETE FROM erasure_days WHERE erasure_id = '%s'; DELETE FROM erasures WHERE id = '%[2]s'`, genuine.ID, forged.ID))
	wantDamage("with the row added to a genuine record")
}

// erasureRenewal is made only by a slow run, so it is no target.
const erasureRenewal = "UPDATE erasures SET due_at"

func TestEveryWriteOfAnErasureMayFailDoneOrNot(t *testing.T) {
	t.Parallel()
	_, writes := eraseThrough(t, &faults{})
	parts := []string{"erasures", "erasure_days", "cold", "DELETE FROM events", "addresses", "rejects", "archive: delete exports"}
	for _, part := range parts {
		if !slices.ContainsFunc(writes, func(w string) bool { return strings.Contains(w, part) }) {
			t.Fatalf("the scenario made no write %q; it made %q", part, writes)
		}
	}
	var runs errgroup.Group
	runs.SetLimit(3)
	for _, write := range writes {
		for _, mode := range []faultMode{notDone, doneButFailed} {
			if !strings.Contains(write, erasureRenewal) && slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(write, part) }) {
				runs.Go(func() error {
					t.Run(fmt.Sprintf("%s/%s", write, mode), func(t *testing.T) {
						if fired, seen := eraseThrough(t, &faults{target: write, mode: mode}); fired == 0 {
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

// eraseThrough erases from a hot day and a cold one. A request that fails has either begun the erasure or changed nothing.
func eraseThrough(t *testing.T, f *faults) (fired int, writes []string) {
	direct, ctx := postgrestest.Database(t), t.Context()
	r := newRig(t, []string{"--hot-days=5", "--lease=1s"}, servertest.Options{DatabaseURL: proxyPostgres(t, direct, f), Before: f.wrap})
	r.DatabaseURL = direct
	_, err := r.Service.SetTenant(ctx, r.Operator, tenant, wire.TenantSettings{KeepAddresses: new(true)})
	test.Must(t, err)
	r.send(1, noon(10)+5e6, noon(1)+5e6)
	r.sendPerson(noon(10), noon(1))
	r.cool(1)
	x := r.export(daysBack(10, 1))
	r.shipRecord(`{"actor":"` + person + `","action":"no time"}`)
	e := r.signed(aboutPerson)

	f.nextPhase()
	if r.tryErase(e) != nil && r.value(`SELECT count(*) FROM erasures`) == "0" {
		if len(r.search(tenant, audit.FilterInput{})) != 6 || r.current(x).Status != x.Status {
			t.Error("an erasure that has not begun has changed something")
		}
		test.Must(t, r.tryErase(e))
	}
	r.completed(e)
	r.eventually("its turn has ended, or its lease", func() bool {
		return r.value(`SELECT count(*) FROM erasures WHERE lease_token IS NULL OR due_at < now()`) == "1"
	})
	fired, writes = f.stop()
	r.wantErased(4)
	if len(r.keysUnder("erasures/")) != 1 || len(r.trail("erasure.complete", "success")) != 1 || r.value(`SELECT count(DISTINCT fingerprint) FROM addresses`) != "2" {
		t.Error("the archive or the trail does not have the erasure once, or the address is still kept")
	}
	return fired, writes
}
