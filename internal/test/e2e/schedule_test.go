package e2e

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/evidence/verifier"
	"exhibit/internal/server/servertest"
	"exhibit/internal/store/archive"
	"exhibit/internal/test"
	"exhibit/internal/test/env"
	"exhibit/internal/wire"
)

// daily asks for an export of each day from one on.
func daily(from audit.Day) wire.ScheduleRequest {
	return wire.ScheduleRequest{Every: audit.Daily, From: from.String(), DelayMinutes: new(0), Reason: "Daily evidence"}
}

func (r *rig) createSchedule(request wire.ScheduleRequest) string {
	r.t.Helper()
	made, err := r.Service.CreateSchedule(r.t.Context(), r.Operator, tenant, request)
	test.Must(r.t, err)
	return made.ID
}

func (r *rig) awaitSchedule(id, what string, cond func(audit.Schedule) bool) (s audit.Schedule) {
	r.t.Helper()
	r.eventually(what, func() bool {
		var err error
		s, err = r.Service.Schedule(r.t.Context(), r.Operator, tenant, id)
		return err == nil && cond(s)
	})
	return s
}

// reached returns a schedule once it has finished the periods before a date.
func (r *rig) reached(id string, date audit.Day) audit.Schedule {
	r.t.Helper()
	return r.awaitSchedule(id, "the schedule reaches "+date.String(), func(s audit.Schedule) bool { return s.Period.Last >= date })
}

// scheduled returns a schedule's exports, oldest first.
func (r *rig) scheduled(id string) []wire.Export {
	r.t.Helper()
	page, err := r.Service.Exports(r.t.Context(), r.Operator, tenant, "", wire.Paging{Limit: wire.MaxLimit})
	test.Must(r.t, err)
	slices.Reverse(page.Items)
	return slices.DeleteFunc(page.Items, func(x wire.Export) bool { return x.RequesterID != "schedule:"+id })
}

func filesIn(t *testing.T, dir string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, "*"))
	test.Must(t, err)
	return paths
}

func TestScheduleCatchesUpOncePerPeriodAndEachPackageCoversTheOneBefore(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	r := newRig(t, append([]string{"--redis-url=" + env.Redis(t), "--deliver-to=" + dir + "/{tenant}"}, quickDelivery...), withoutDelivery)
	byDay := [][]event{r.send(2, noon(4)), nil, r.send(3, noon(2)), r.send(1, noon(1))}
	request := daily(today - 4)
	request.DeliverTo, request.Query = dir+"/acme/daily", everyEvent
	id := r.createSchedule(request)
	for range 3 {
		r.join(nil, "--roles=delivery")
	}
	s := r.reached(id, today)
	exports, files := r.scheduled(id), filesIn(t, request.DeliverTo)
	if len(exports) < 4 || len(files) != len(exports) || s.Delivered != int64(len(files)) || s.LastExportID != exports[len(exports)-1].ID || s.DueAt != s.Period.Last.Range().To {
		t.Fatalf("the schedule is %+v, with %d exports and the files %q", s, len(exports), files)
	}
	var before *verifier.Baseline
	for i, want := range byDay {
		report, err := r.verify(files[i], verifier.Options{Since: before, Require: []verifier.Claim{verifier.ClaimAttested}})
		if err != nil || exports[i].Range != daysBack(4-i, 4-i) || !slices.Equal(idsIn(t, files[i]), idsOf(want)) || (report.Since != nil) != (i > 0) {
			t.Fatalf("%s, of %v, has %q: %v", files[i], exports[i].Range, idsIn(t, files[i]), err)
		}
		if d := exports[i].Downloads; len(d) != 1 || d[0].ConfirmedAt == 0 || !strings.HasSuffix(d[0].By, ", to "+request.DeliverTo) {
			t.Errorf("the downloads are %+v", d)
		}
		before = report.Baseline()
	}
	if created, downloads := len(r.trail("schedule.create", audit.StatusSuccess)), len(r.trail("export.download", audit.StatusSuccess)); created != 1 || downloads != len(files) {
		t.Errorf("the trail has %d schedules and %d downloads", created, downloads)
	}
}

func TestScheduleCrossesMonthEndsAndBothChangesOfTheClocks(t *testing.T) {
	t.Parallel()
	r := start(t, quickDelivery...)
	for _, c := range []struct {
		every  audit.Period
		from   string
		bounds []string
	}{
		{audit.Daily, "2026-03-29", []string{"03-28T23", "03-29T22", "03-30T22"}},
		{audit.Daily, "2026-10-25", []string{"10-24T22", "10-25T23", "10-26T23"}},
		{audit.Monthly, "2026-01-31", []string{"12-31T23", "01-31T23", "02-28T23", "03-31T22"}},
	} {
		id := r.createSchedule(wire.ScheduleRequest{Every: c.every, TZ: "Europe/Berlin", From: c.from, Reason: "Review"})
		r.eventually("the exports are requested", func() bool { return len(r.scheduled(id)) >= len(c.bounds)-1 })
		test.Must(t, r.Service.DeleteSchedule(t.Context(), r.Operator, tenant, id))
		for i, x := range r.scheduled(id)[:len(c.bounds)-1] {
			if got := []string{x.From.UTC().Format("01-02T15"), x.To.UTC().Format("01-02T15")}; !slices.Equal(got, c.bounds[i:i+2]) {
				t.Errorf("export %d from %s is of %q, want %q", i, c.from, got, c.bounds[i:i+2])
			}
		}
	}
}

func TestScheduleWaitsUntilBothClocksSayThatThePeriodHasEnded(t *testing.T) {
	t.Parallel()
	url := env.Postgres(t)
	clock := env.NewClock(t, url)
	r := newRig(t, quickDelivery, servertest.Options{DatabaseURL: url})
	asleep := func() {
		r.eventually("the schedule waits", func() bool {
			return r.value(`SELECT bool_and(lease_token IS NULL AND due_at > now()) FROM schedules`) == "t"
		})
	}
	clock.Shift(10 * 24 * time.Hour)
	early := r.createSchedule(daily(today + 2))
	asleep()
	clock.Shift(-10 * 24 * time.Hour)
	due := r.createSchedule(daily(today - 1))
	asleep()
	if n := len(r.scheduled(early)) + len(r.scheduled(due)); n != 0 {
		t.Fatalf("%d exports were requested by one clock", n)
	}
	clock.Shift(0)
	if r.reached(due, today); len(r.scheduled(early)) != 0 {
		t.Error("a day that has not ended was exported")
	}
}

func TestScheduleThatDiesAfterItsRequestFindsTheSameExport(t *testing.T) {
	t.Parallel()
	r := start(t, quickDelivery...)
	r.SQL(`ALTER TABLE schedules ADD CONSTRAINT unsaved CHECK (export_id IS NULL)`)
	id := r.createSchedule(daily(today - 1))
	r.eventually("it has requested several times", func() bool { return r.value(`SELECT failures > 2 FROM schedules`) == "t" })
	r.SQL(`ALTER TABLE schedules DROP CONSTRAINT unsaved`)
	if s := r.reached(id, today); len(r.scheduled(id)) != int(s.Delivered) || s.State != audit.DeliveryActive {
		t.Errorf("the schedule is %+v, with %d exports", s, len(r.scheduled(id)))
	}
}

func TestScheduleDeliversToABucketOnlyWhatIsOnTheTrailAndUnchanged(t *testing.T) {
	t.Parallel()
	url := env.Bucket(t)
	r := newRig(t, append([]string{"--deliver-to=" + url}, quickDelivery...), servertest.Options{})
	ctx := t.Context()
	events := r.send(2, noon(1))
	request := daily(today - 1)
	request.DeliverTo, _, _ = strings.Cut(url, "?")
	id := r.createSchedule(request)
	fails := func(cause string) {
		t.Helper()
		_, err := r.Service.ChangeSchedule(ctx, r.Operator, tenant, id, wire.ScheduleChange{Paused: new(false)}) // it tries at once
		test.Must(t, err)
		r.awaitSchedule(id, "it fails with "+cause, func(s audit.Schedule) bool {
			return s.State == audit.DeliveryFailing && strings.Contains(s.LastError, cause)
		})
	}
	fails("is not delivered")
	if n := len(r.trail("export.download", audit.StatusSuccess)); n != 0 {
		t.Errorf("the trail has %d downloads to a bucket that does not exist", n)
	}
	first := r.scheduled(id)[0]
	_, err := r.Backend.Archive.Put(ctx, r.Object(first).Key, strings.NewReader(strings.Repeat("x", int(first.Size))), first.Size)
	test.Must(t, err)
	r.SQL(`ALTER TABLE trail ADD CONSTRAINT no_download CHECK (action <> 'export.download')`)
	bucket, err := archive.Open(ctx, url)
	test.Must(t, err)
	fails("the trail cannot record this")
	r.SQL(`ALTER TABLE trail DROP CONSTRAINT no_download`)
	fails("not the one that was made")

	// A package that expires undelivered is made again.
	r.SQL(`UPDATE exports SET expires_at = now()`)
	r.reached(id, today)
	again := r.scheduled(id)[1]
	for o, err := range bucket.List(ctx, "") {
		if err != nil || strings.Contains(o.Key, first.ID) {
			t.Fatalf("the bucket has %s, %v", o.Key, err)
		}
	}
	content, _, err := bucket.Open(ctx, "exhibit-acme-"+(today-1).String()+"-"+again.ID+".zip", "", 0)
	test.Must(t, err)
	defer content.Close()
	text, err := io.ReadAll(content)
	test.Must(t, err)
	path := filepath.Join(t.TempDir(), "delivered.zip")
	test.Must(t, os.WriteFile(path, text, 0o600))
	if _, err := r.verify(path, verifier.Options{}); err != nil || !slices.Equal(idsIn(t, path), idsOf(events)) {
		t.Errorf("the delivered package has %q: %v", idsIn(t, path), err)
	}
}

func TestSchedulePassesOverAPeriodThatCannotHaveAPackageAndSaysSo(t *testing.T) {
	t.Parallel()
	r := newRig(t, append([]string{"--redis-url=" + env.Redis(t), "--max-export-records=2"}, quickDelivery...), withoutDelivery)
	r.sealed(1, noon(5), noon(4), noon(1))
	r.sealed(3, noon(2))
	request := daily(today - 5)
	request.Query = everyEvent
	id := r.createSchedule(request)
	r.SetRetention(tenant, 4)
	r.pass()
	r.join(nil, "--roles=delivery")
	s, misses := r.reached(id, today), r.trail("schedule.miss", audit.StatusFailure)
	if s.Missed != 2 || len(misses) != 2 || misses[0].ErrorCode != "range_purged" || misses[1].ErrorCode != audit.CodeTooManyRecords ||
		!strings.HasPrefix(s.LastError, (today-2).String()+" has no package") {
		t.Errorf("the schedule is %+v, and the trail has %+v", s, misses)
	}
	if last := r.scheduled(id)[3]; last.RecordCount != 1 || last.Since == nil || last.Since.First != today-3 {
		t.Errorf("the export after the gap is %+v, want it to cover the last package", last)
	}
}

func TestScheduleRetriesAnExportThatFailedForAPassingCause(t *testing.T) {
	t.Parallel()
	r := start(t, append(quickDelivery, "--max-attempts=1", "--lease=300ms")...)
	blocker := filepath.Join(r.Data, "archive", "exports")
	test.Must(t, os.WriteFile(blocker, nil, 0o600))
	id := r.createSchedule(daily(today - 1))
	r.awaitSchedule(id, "its export has failed", func(s audit.Schedule) bool { return strings.Contains(s.LastError, "attempts failed") })
	test.Must(t, os.Remove(blocker))
	if s := r.reached(id, today); s.Missed != 0 || len(r.scheduled(id)) != int(s.Delivered) {
		t.Errorf("the schedule is %+v, with %d exports", s, len(r.scheduled(id)))
	}
}

func TestBadScheduleIsRefusedByItsCause(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.SetRetention(tenant, 30)
	for cause, change := range map[string]func(*wire.ScheduleRequest){
		"day, week, month or quarter": func(s *wire.ScheduleRequest) { s.Every = "year" },
		"not a known time zone":       func(s *wire.ScheduleRequest) { s.TZ = "Berlin" },
		"keeps events for 30 days":    func(s *wire.ScheduleRequest) { s.Every = audit.Monthly },
		"must be a date":              func(s *wire.ScheduleRequest) { s.From = "March" },
		"more than 10 years":          func(s *wire.ScheduleRequest) { s.From = "0226-03-01" },
		"delay_minutes is -1":         func(s *wire.ScheduleRequest) { s.DelayMinutes = new(-1) },
		"reason is required":          func(s *wire.ScheduleRequest) { s.Reason = " " },
		"details is not allowed":      func(s *wire.ScheduleRequest) { s.IncludeDetails, s.From = true, (today + 3).String() },
		"may deliver to":              func(s *wire.ScheduleRequest) { s.DeliverTo = t.TempDir() },
		"colour":                      func(s *wire.ScheduleRequest) { s.Query = "colour:red" },
	} {
		request := daily(today - 1)
		change(&request)
		if _, err := r.Service.CreateSchedule(t.Context(), r.Operator, tenant, request); audit.CodeOf(err) == "" || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want a refusal that says %q", err, cause)
		}
	}
}

func TestDamageToTheDaysOfAnEarlierPackageCostsNoLaterPeriod(t *testing.T) {
	t.Parallel()
	r := start(t, quickDelivery...)
	r.sealed(1, noon(3), noon(2))
	id := r.createSchedule(daily(today - 3))
	r.reached(id, today)
	// The schedule is put back to just after its first package, whose day then grows and is damaged.
	_, err := r.Service.ChangeSchedule(t.Context(), r.Operator, tenant, id, wire.ScheduleChange{Paused: new(true)})
	test.Must(t, err)
	r.SQL(fmt.Sprintf(`UPDATE schedules SET period = '%s', repeats = 5, covers = (SELECT covers FROM exports WHERE id = '%s')`, today-2, r.scheduled(id)[0].ID))
	r.sealed(1, noon(3)+1)
	r.SQL(fmt.Sprintf(`UPDATE segments SET count = 9 WHERE tenant = 'acme' AND day = '%s'`, today-3))
	_, err = r.Service.ChangeSchedule(t.Context(), r.Operator, tenant, id, wire.ScheduleChange{Paused: new(false)})
	test.Must(t, err)
	if s, notes := r.reached(id, today), r.trail("schedule.miss", audit.StatusFailure); s.Missed != 0 || len(notes) != 1 || !strings.Contains(notes[0].ErrorPreview, "without covering") {
		t.Errorf("the schedule is %+v, and the trail has %+v", s, notes)
	}
}
