package cold_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/install/installtest"
	"exhibit/internal/store"
	"exhibit/internal/store/postgres"
	"exhibit/internal/test"
)

func TestOldDaysMoveAndLeaveNothingThatGrowsWithEvents(t *testing.T) {
	f := newFixture(t)
	f.Send(3, noon(6), noon(5), noon(1))
	f.segment(10)
	f.segment(10)
	report := f.pass()
	want := audit.Storage{HotDays: 2, HotEvents: 6, ColdDays: 2, ColdEvents: 23, ColdFiles: 2}
	got := *report.Storage
	if want.HotBytes, want.ColdBytes = got.HotBytes, int64(len(f.content(f.files()[0]))+len(f.content(f.files()[1]))); got != want || got.HotBytes == 0 {
		t.Errorf("the storage is %+v, want %+v", got, want)
	}
	left := f.SQL(`SELECT (SELECT count(*) FROM pg_inherits WHERE inhparent = 'events'::regclass) || ' ' || count(*) FROM segments WHERE tenant = 'acme'`)
	if report.DaysMoved != 2 || report.DaysToMove != 0 || f.hotRows() != "6" || left != "2 2" {
		t.Errorf("%+v leaves %s rows, and %q partitions and segments; want 6, 2 and 2", report, f.hotRows(), left)
	}
	if f.wantEvents(29); f.pass().DaysMoved != 0 {
		t.Error("a second pass moves more")
	}
}

func TestLateEventIsStoredOnceAndJoinsTheFiles(t *testing.T) {
	f := newFixture(t)
	first := f.segment(5)
	f.pass()
	late := f.events(2, noon(10), time.Second)
	if fresh := f.store(slices.Concat(first[:2], late, first[2:])); fresh != 2 {
		t.Fatalf("%d of the batch were new, want 2", fresh)
	}
	f.wantEvents(7)
	f.Seal()
	if f.pass(); f.hotRows() != "0" || len(f.files()) != 2 || f.store(slices.Concat(late, first)) != 0 {
		t.Errorf("%s rows are hot, the files are %q, or a resend was new", f.hotRows(), f.files())
	}
	f.wantEvents(7)
}

func TestResendsThatRaceAMoveStoreNothing(t *testing.T) {
	f := newFixture(t)
	var sent []audit.Event
	for range 12 {
		sent = append(sent, f.segment(3)...)
		var senders sync.WaitGroup
		moved := make(chan struct{})
		senders.Go(func() {
			for {
				stored, err := f.Events.Append(t.Context(), tenant, slices.Clone(sent))
				if err != nil || slices.Contains(stored, true) {
					t.Errorf("a resend stored %v, %v", stored, err)
					return
				}
				select {
				case <-moved:
					return
				case <-time.After(time.Millisecond):
				}
			}
		})
		f.tryPass()
		close(moved)
		senders.Wait()
	}
	f.pass()
	f.wantEvents(36)
}

func TestADayHasFewFilesHoweverOftenEventsComeLate(t *testing.T) {
	f := newFixture(t)
	f.segment(100)
	f.pass()
	large := f.files()[0]
	for range 20 {
		f.segment(1)
		if f.pass(); len(f.files()) > 8 || f.files()[0] != large {
			t.Fatalf("the day has the files %q; want at most 8, and the large one left alone", f.files())
		}
	}
	f.wantEvents(120)
}

func TestReaderFromBeforeTheMoveSeesEachRowOnce(t *testing.T) {
	f := newFixture(t)
	f.segment(20)
	state := f.Ledger().State
	view, err := f.Events.Snapshot(t.Context(), tenant)
	test.Must(t, err)
	f.pass()
	count, err := view.Count(t.Context(), all)
	if report := f.checkIn(view, state); err != nil || count != 20 || !report.OK || report.Rows != 20 || f.hotRows() != "20" {
		t.Errorf("it counts %d, %v, and checks %+v, with %s rows hot; want 20", count, err, report, f.hotRows())
	}
	f.wantEvents(20)
	view.Close()
	if f.pass(); f.hotRows() != "0" {
		t.Errorf("%s rows stay hot after the reader has ended", f.hotRows())
	}
	f.wantEvents(20)
}

func TestDayWithDamageStaysHotAndIsReported(t *testing.T) {
	for name, damage := range map[string]string{
		"a row changed":     `UPDATE events SET actor = 'other' WHERE id = 'event-2'`,
		"details changed":   `UPDATE events SET details = '{}' WHERE id = 'event-2'`,
		"a row removed":     `DELETE FROM events WHERE id = 'event-2'`,
		"a row inserted":    `CREATE TABLE copied AS SELECT * FROM events WHERE id = 'event-2'; UPDATE copied SET position = 99, identity = NULL; INSERT INTO events SELECT * FROM copied`,
		"a segment changed": `UPDATE segments SET sealed_at = now() WHERE count = 4`,
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.Send(1, noon(11))
			f.segment(4)
			f.Tamper(damage)
			before := f.SQL(`SELECT count(*) FROM events WHERE id <> ''`)
			report := f.tryPass()
			if report.DaysMoved != 1 || len(report.Errors) != 1 || !strings.Contains(report.Errors[0], oldDay.Day.String()+" of acme stays hot") {
				t.Errorf("got %+v, want the other day moved and this one named", report)
			}
			if f.hotRows() != before || len(f.files()) != 1 || len(f.Problems(audit.ProblemMismatch)) != 1 {
				t.Errorf("%s rows are hot, the files are %q, and the problems %+v", f.hotRows(), f.files(), f.Problems(audit.ProblemMismatch))
			}
			f.pass() // it is not tried again until a check has found it clean
		})
	}
}

// garbling stores every object with one bit changed.
type garbling struct{ audit.Archive }

func (a garbling) Put(ctx context.Context, key string, r io.Reader, size int64) (audit.Object, error) {
	content, err := io.ReadAll(r)
	if err != nil {
		return audit.Object{}, err
	}
	content[len(content)/3] ^= 1
	return a.Archive.Put(ctx, key, bytes.NewReader(content), size)
}

func TestRowsStayIfTheFileDoesNotReadBack(t *testing.T) {
	f := newFixture(t)
	f.segment(4)
	f.Cold.Ledger.Archive = garbling{f.Archive}
	if report := f.tryPass(); len(report.Errors) != 1 || report.DaysToMove != 1 || f.hotRows() != "4" || f.files() != nil {
		t.Errorf("%+v leaves %s rows and the files %q", report, f.hotRows(), f.files())
	}
}

func TestFileThatIsLostBeforeItsRowsAreDeletedIsWrittenAgain(t *testing.T) {
	f := newFixture(t)
	f.segment(4)
	test.Must(t, f.Cold.Move(t.Context(), f.Ledger().State, oldDay.Day, func() {}))
	test.Must(t, f.Archive.Delete(t.Context(), f.files()[0]))
	if f.pass(); f.hotRows() != "0" || len(f.files()) != 1 {
		t.Errorf("%s rows are hot, and the files are %q", f.hotRows(), f.files())
	}
	f.wantEvents(4)
}

// slowToForget deletes no row, as an index that lags seems not to.
type slowToForget struct{ store.HotStore }

func (slowToForget) Remove(context.Context, string, []audit.Key) error { return nil }

func TestDeletedRowsThatStillShowAreNeitherCountedNorTakenForDamage(t *testing.T) {
	f := newFixture(t)
	f.Cold.Events = slowToForget{f.Cold.Events}
	for range 2 {
		f.segment(4)
		f.pass()
	}
	f.wantEvents(8)
}

// beforeRemove calls do before rows are deleted.
type beforeRemove struct {
	store.HotStore
	do func()
}

func (s beforeRemove) Remove(ctx context.Context, tenant string, keys []audit.Key) error {
	s.do()
	return s.HotStore.Remove(ctx, tenant, keys)
}

func TestPartsOfMovedRowsStayForAReaderThatBeganWhileTheyWereDeleted(t *testing.T) {
	f := newFixture(t)
	f.segment(4)
	reader := sync.OnceValue(func() postgres.Pin {
		pin, err := f.DB.Cold.Pin(t.Context(), tenant)
		test.Must(t, err)
		return pin
	})
	f.Cold.Events = beforeRemove{f.Cold.Events, func() { reader() }}
	const vacated = `SELECT count(*) FROM tenant_days WHERE tenant = 'acme' AND emptied`
	test.Must(t, f.Cold.Move(t.Context(), f.Ledger().State, oldDay.Day, func() {}))
	if done, err := f.Cold.Tidy(t.Context(), oldDay, func() {}); done || err != nil {
		t.Errorf("under the reader Tidy gives %t and %v, want it to ask for another call", done, err)
	}
	if f.hotRows() != "0" || f.SQL(vacated) != "0" {
		t.Errorf("under the reader %s rows are hot and %s days vacated, want none of either", f.hotRows(), f.SQL(vacated))
	}
	test.Must(t, reader().Release())
	if f.pass(); f.SQL(vacated) != "1" {
		t.Error("the day is not vacated after the reader has ended")
	}
}

func TestMoveThatIsOvertakenPublishesNothing(t *testing.T) {
	for name, c := range map[string]struct {
		overtake func(f *fixture)
		files    int
	}{
		"by another move": {func(f *fixture) { test.Must(f.t, f.Cold.Move(f.t.Context(), f.Ledger().State, oldDay.Day, func() {})) }, 1},
		"by a pass":       {func(f *fixture) { f.pass() }, 1},
		"by a purge": {func(f *fixture) {
			f.SetRetention(tenant, 2)
			f.Start(f.NewSealer().Run)
			f.pass()
		}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.segment(4)
			slow, paused := f.Cold, installtest.Pause(t, f.Archive, "cold/")
			slow.Ledger.Archive = paused
			ended := make(chan error, 1)
			state := f.Ledger().State
			go func() { ended <- slow.Move(t.Context(), state, oldDay.Day, func() {}) }()
			paused.AwaitCalls(t, 1)
			c.overtake(f)
			paused.Resume()
			if err := <-ended; !errors.Is(err, postgres.ErrDayChanged) && audit.CodeOf(err) != audit.CodeColdFileDamaged {
				t.Errorf("the slow move ended with %v", err)
			}
			if f.pass(); len(f.files()) != c.files || f.hotRows() != "0" {
				t.Errorf("the files are %q, and %s rows are hot", f.files(), f.hotRows())
			}
			f.wantEvents(4 * c.files)
		})
	}
}

func TestPurgeDeletesColdFilesUnlessAHoldKeepsThem(t *testing.T) {
	f := newFixture(t)
	f.Send(2, noon(12))
	f.segment(3)
	f.pass()
	f.SQL(`INSERT INTO holds (id, tenant, range_from, range_to, reason, placed_by) VALUES ('h', 'acme', '%s', '%s', 'Case', 'operator')`, noon(10), noon(10)+1)
	f.SetRetention(tenant, 8)
	f.Start(f.NewSealer().Run)
	if report := f.pass(); report.EventsPurged != 2 || len(f.files()) != 1 || f.SQL(`SELECT count(*) FROM cold_files`) != "1" {
		t.Errorf("%+v leaves the files %q", report, f.files())
	}
	f.wantEvents(3)
}

func TestRestoredDatabaseGetsItsDaysFromTheFileThatReplacedThem(t *testing.T) {
	f := newFixture(t)
	for _, n := range []int{2000, 2000, 1, 1, 1, 1, 1, 1} {
		f.segment(n)
		f.pass()
	}
	restore := f.BackUpLedger()
	f.SQL(`CREATE TABLE old_files AS SELECT * FROM cold_files; CREATE TABLE old_days AS SELECT * FROM tenant_days`)
	f.segment(3000)
	f.pass()
	newer := f.files()
	restore()
	f.SQL(`DELETE FROM cold_files; INSERT INTO cold_files SELECT * FROM old_files; DELETE FROM tenant_days; INSERT INTO tenant_days SELECT * FROM old_days`)

	if f.pass(); len(newer) != 1 || !slices.Equal(f.files(), newer) {
		t.Fatalf("the files were %q and are %q; want the one that the database does not know left alone", newer, f.files())
	}
	report := f.check()
	if report.OK || !strings.Contains(report.Findings[0].Message, "is missing") {
		t.Fatalf("got %+v, want a missing file", report)
	}
	test.Must(t, f.DB.Ledgers.NoteMismatch(t.Context(), tenant, audit.AllTime(), report.Findings[0].Message))
	if f.pass(); len(f.files()) != 2 || !slices.Contains(f.files(), newer[0]) {
		t.Errorf("the files are %q, want %q and a new one", f.files(), newer)
	}
	f.wantEvents(4006)
}

func TestFileThatABackupHasAsUnfinishedStaysWhileThoseItReplacedAreMissing(t *testing.T) {
	f := newFixture(t)
	for range 8 {
		f.segment(1)
		f.pass()
	}
	f.segment(1)
	for _, table := range []string{"cold_files", "tenant_days", "segments"} {
		f.SQL(`CREATE TABLE old_%[1]s AS SELECT * FROM %[1]s`, table)
	}
	f.pass()
	f.SQL(`UPDATE cold_files SET state = 'writing', size = 0; INSERT INTO cold_files SELECT * FROM old_cold_files;
		DELETE FROM tenant_days; INSERT INTO tenant_days SELECT * FROM old_tenant_days; DELETE FROM segments; INSERT INTO segments SELECT * FROM old_segments`)
	only := f.files()
	if report := f.tryPass(); len(only) != 1 || len(report.Errors) != 1 || !slices.Equal(f.files(), only) {
		t.Errorf("%+v leaves the files %q of %q", report, f.files(), only)
	}
}

func TestPurgeAlsoDeletesFilesThatTheDatabaseDoesNotList(t *testing.T) {
	f := newFixture(t)
	f.segment(1)
	f.put("cold/tenant=acme/day="+oldDay.Day.String()+"/0-1-LATER.parquet", []byte("from after the backup"))
	f.SetRetention(tenant, 2)
	f.Start(f.NewSealer().Run)
	if f.pass(); f.files() != nil {
		t.Errorf("%q outlives retention", f.files())
	}
}
