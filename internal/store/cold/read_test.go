package cold_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/install/installtest"
	"exhibit/internal/ledger"
	"exhibit/internal/sealer"
	"exhibit/internal/test"
	"exhibit/internal/test/env"
)

// large fills oldDay with more events than a row group holds, and moves it.
func (f *fixture) large() (events []audit.Event) {
	for batch := range 4 {
		part := f.events(10_000, oldDay.Day.Start()+audit.Micros(batch)*10_000e6, time.Second)
		f.store(part)
		events = append(events, part...)
	}
	f.Seal()
	f.pass()
	return events
}

func TestLargeFile(t *testing.T) {
	f := newFixture(t)
	events := f.large()
	metered := &meteredArchive{Archive: f.Archive}
	store, key := f.Cold, f.files()[0]
	store.Ledger.Archive = metered
	content := f.content(key)

	t.Run("PagesCrossRowGroupsBothWays", func(t *testing.T) {
		for _, actor := range []string{"", "actor-3"} {
			q := all
			q.Filter.Actor = actor
			want := slices.DeleteFunc(slices.Clone(events), func(e audit.Event) bool { return !q.Filter.Matches(&e) })
			for range 2 {
				var got []audit.Event
				for q.After = nil; len(got) < len(want); q.After = &got[len(got)-1].Key {
					page, err := store.Search(t.Context(), q, 3001)
					if got = append(got, page...); err != nil || len(page) == 0 {
						t.Fatalf("after %d events: %v", len(got), err)
					}
				}
				if !slices.EqualFunc(got, want, func(a, b audit.Event) bool { return ledger.LeafOf(tenant, &a) == ledger.LeafOf(tenant, &b) }) {
					t.Errorf("the pages of %+v are not the events", q)
				}
				q.Descending = true
				slices.Reverse(want)
			}
		}
	})

	t.Run("CountsAgreeAtAnyCut", func(t *testing.T) {
		cuts := []audit.Micros{events[5].Time, events[100].Time + 1, events[32_768].Time, events[39_999].Time}
		tally, err := store.Ledger.Tally(t.Context(), tenant, cuts)
		if want := []int64{96, 32_667, 7231}; err != nil || !slices.Equal(tally, want) {
			t.Errorf("got %v, %v; want %v", tally, err, want)
		}
	})

	t.Run("LittleIsReadForWhatIsNotThere", func(t *testing.T) {
		for query, share := range map[string]int{"request_id:MMMM": 8, "actor:zebra": 25, "actor:*zebra*": 8} {
			q := all
			q.Filter.Query, _ = audit.ParseQuery(query) // a failure would find events
			metered.read.Store(0)
			if found, err := store.Search(t.Context(), q, 10); err != nil || found != nil || metered.read.Load() > int64(len(content)/share) {
				t.Errorf("%s finds %d events, %v, and reads %d of %d bytes", query, len(found), err, metered.read.Load(), len(content))
			}
		}
	})

	t.Run("ResendIsFoundInEachRowGroup", func(t *testing.T) {
		if fresh := f.store([]audit.Event{events[0], events[32_767], events[32_768], events[39_999]}); fresh != 0 {
			t.Errorf("%d were new", fresh)
		}
	})

	t.Run("AChangeAnywhereIsNamedOrChangesNoAnswer", func(t *testing.T) {
		q := all
		q.Filter.RequestID = events[20_000].RequestID
		failed := 0
		for at := 0; at < len(content); at += len(content) / 40 {
			changed := slices.Clone(content)
			changed[at] ^= 1
			f.put(key, changed)
			if found, err := store.Search(t.Context(), q, 10); err != nil {
				wantNamed(t, "a search", err, audit.CodeColdFileDamaged, key)
				failed++
			} else if len(found) != 1 || found[0].ID != events[20_000].ID {
				t.Errorf("with byte %d changed, the search finds %+v", at, found)
			}
		}
		if failed < 10 {
			t.Errorf("only %d changes were noticed", failed)
		}
	})

	t.Run("ACheckNoticesAChangeThatNoSearchReads", func(t *testing.T) {
		changed := slices.Clone(content)
		changed[len(content)*3/4] ^= 1
		f.put(key, changed)
		if report := f.check(); report.OK || !strings.Contains(report.Findings[0].Message, key) {
			t.Errorf("got %+v", report)
		}
	})
}

func TestFileThatCannotBeUsedIsNamedByEveryReader(t *testing.T) {
	for name, c := range map[string]struct {
		damage func(f *fixture, a *meteredArchive, key string)
		code   string
	}{
		"missing":       {func(f *fixture, _ *meteredArchive, key string) { test.Must(f.t, f.Archive.Delete(f.t.Context(), key)) }, audit.CodeColdFileDamaged},
		"cut short":     {func(f *fixture, _ *meteredArchive, key string) { f.put(key, f.content(key)[:100]) }, audit.CodeColdFileDamaged},
		"longer":        {func(f *fixture, _ *meteredArchive, key string) { f.put(key, append(f.content(key), 0)) }, audit.CodeColdFileDamaged},
		"another day's": {func(f *fixture, _ *meteredArchive, key string) { f.put(key, f.content(f.files()[0])) }, audit.CodeColdFileDamaged},
		"out of reach":  {func(_ *fixture, a *meteredArchive, _ string) { a.down.Store(true) }, audit.CodeColdFileUnavailable},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.Send(3, noon(11), noon(1))
			events := f.segment(3)
			f.pass()
			metered, store, key, ctx := &meteredArchive{Archive: f.Archive}, f.Cold, f.files()[1], t.Context()
			store.Ledger.Archive = metered
			c.damage(f, metered, key)

			q := audit.Query{Tenant: tenant, Range: audit.Range{From: oldDay.Day.Start(), To: noon(0)}}
			_, err := store.Search(ctx, q, 100)
			wantNamed(t, "a search", err, c.code, key)
			_, err = store.Count(ctx, tenant, audit.Filter{}, []audit.Range{q.Range})
			wantNamed(t, "a count", err, c.code, key)
			wantNamed(t, "a count by actor", store.Group(ctx, q, []string{"actor"}, func(*audit.Event, int64) error { return nil }), c.code, key)
			_, err = store.Ledger.Tally(ctx, tenant, []audit.Micros{noon(10), noon(9)})
			wantNamed(t, "a tally", err, c.code, key)
			_, err = store.Append(ctx, tenant, events)
			wantNamed(t, "a resend", err, c.code, key)
			if _, err := store.Append(ctx, tenant, f.events(1, noon(1), 0)); err != nil {
				t.Errorf("an event of another day gives %v", err)
			}
			if c.code == audit.CodeColdFileDamaged {
				report := f.check()
				if report.LedgerDamaged != 1 || !strings.Contains(report.Findings[0].Message, key) || report.Rows != 7 {
					t.Errorf("got %+v, want the file named and the other days checked", report)
				}
			}
		})
	}
}

func TestReplayedBatchOfAColdDayIsRefusedAndAnUnreadableFileHoldsUpThatDayAlone(t *testing.T) {
	f := newFixture(t)
	f.store(f.events(3, noon(10), time.Second))
	f.SQL(`CREATE TABLE copied AS SELECT * FROM batches WHERE tenant = 'acme'`)
	f.Seal()
	f.pass()
	metered, source, c := &meteredArchive{Archive: f.Archive}, f.Backend.Ledger(), f.SealerConfig()
	source.Archive = metered
	c.Sealed = source
	s := sealer.New(c)
	metered.down.Store(true)
	f.Send(1, noon(10))
	test.Must(t, s.Step(t.Context(), true)) // a late event needs no file

	f.SQL(`INSERT INTO batches (tenant, day, received_at, leaves, mac) SELECT tenant, day, received_at, leaves, mac FROM copied`)
	f.Send(1, noon(1))
	wantNamed(t, "the round", s.Step(t.Context(), true), audit.CodeColdFileUnavailable, f.files()[0])
	if l := f.Ledger(); l.Halted != "" || len(l.Days) != 2 || l.Days[0].Count != 4 {
		t.Fatalf("got %+v, want the other day sealed", l)
	}
	for daysAgo, answered := range map[int]bool{1: true, 10: false} {
		id := f.Request(installtest.DaysBack(daysAgo, daysAgo))
		before := f.Ledger().Sequence
		wantNamed(t, "the round", s.Step(t.Context(), true), audit.CodeColdFileUnavailable, f.files()[0])
		if l := f.Ledger(); (l.Answered >= l.Requested) != answered || (l.Sequence > before) != answered {
			t.Errorf("an export of %d days ago leaves %+v; want a head that answers it: %t", daysAgo, l, answered)
		}
		f.Cancel(id)
	}
	metered.down.Store(false)
	test.Must(t, s.Step(t.Context(), true))
	if refused := f.SQL(`SELECT refused FROM batches WHERE tenant = 'acme'`); !strings.Contains(refused, "copy") {
		t.Errorf("the batch is refused as %q", refused)
	}
}

func TestHotRowUnderAColdRowsKeyIsFoundUnlessItIsACopy(t *testing.T) {
	f := newFixture(t)
	f.segment(3)
	f.SQL(`CREATE TABLE copied AS SELECT * FROM events WHERE id = 'event-2'`)
	f.SetRetention("neighbour", 0) // keeps the partition
	test.Must(t, f.TrySend("neighbour", 1, noon(10)))
	f.pass()
	f.SQL(`UPDATE tenant_days SET emptied = false; INSERT INTO events SELECT * FROM copied`)
	f.wantEvents(3)
	f.Tamper(`UPDATE events SET actor = 'framed' WHERE id = 'event-2'`)
	if report := f.check(); report.Inserted != 1 {
		t.Errorf("got %+v, want an inserted row", report)
	}
}

// Someone who can write to both the bucket and the database lists a file that was made from another history.
func TestFileThatFitsItsHashesIsStillHeldAgainstTheLedger(t *testing.T) {
	f, other := newFixture(t), &fixture{Installation: installtest.New(t), t: t}
	f.segment(3)
	f.pass()
	other.Send(2, noon(11))
	other.Seal()
	other.segment(3)
	other.segment(2)
	other.Send(1, noon(10)-3600e6)
	other.Seal()
	other.pass()
	for _, key := range other.files() {
		f.put(key, other.content(key))
	}
	list := func(day audit.Day, first int) {
		f.SQL(`INSERT INTO cold_files SELECT * FROM json_populate_record(NULL::cold_files, '%s'); UPDATE cold_files SET first_segment = %d WHERE day = '%s' AND events <> 3`,
			other.SQL(`SELECT to_json(c) FROM cold_files c WHERE day = '%s'`, day), first, day)
	}
	list(noon(11).Day(), 0)
	if report := f.check(); report.Inserted != 2 {
		t.Errorf("with a file of a day that was never sealed: %+v", report)
	}
	list(oldDay.Day, 1)
	if report := f.check(); report.LedgerDamaged == 0 || report.Inserted < 5 {
		t.Errorf("with a further file of a sealed day: %+v", report)
	}
}

func TestDuckDBRunsTheQueryOfTheDocs(t *testing.T) {
	f := newFixture(t)
	f.Send(3, noon(11), noon(12))
	f.segment(14)
	f.pass()
	f.segment(7)
	f.pass()
	page, err := os.ReadFile("../../../docs/cold-storage.md")
	test.Must(t, err)
	_, query, _ := strings.Cut(string(page), "```sql\n")
	query, _, _ = strings.Cut(query, "```")
	query = strings.ReplaceAll(query, "s3://bucket/prefix", filepath.Join(f.Data, "archive")) + `
		SELECT count(*) AS events, count(DISTINCT day) AS days, count(DISTINCT identity) FILTER (actor <> '') AS identities,
			count(*) FILTER (details LIKE '{"size":%') AS sized, min(epoch_us(time)) AS first FROM events WHERE tenant = 'acme';`
	out, err := exec.Command(env.Tool(t, "duckdb"), "-json", "-c", "SET autoinstall_known_extensions = false; "+query).CombinedOutput()
	type counts struct{ Events, Days, Identities, Sized, First int64 }
	var got []counts
	if err == nil {
		err = json.Unmarshal(out[bytes.LastIndex(out, []byte("[{")):], &got)
	}
	if want := (counts{27, 3, 21, 6, int64(noon(12))}); err != nil || got[0] != want {
		t.Errorf("got %s, %v; want %+v", out, err, want)
	}
}

func TestDuckDBTellsTenantsThatDifferInCaseByTheirOwnNames(t *testing.T) {
	f := newFixture(t)
	_, err := f.DB.Tenants.Set(t.Context(), audit.System("test"), "Acme", func(t *audit.Tenant, _ bool) error {
		t.RetentionDays = 0
		return nil
	})
	test.Must(t, err)
	f.Send(1, noon(11))
	test.Must(t, f.TrySend("Acme", 2, noon(11)))
	f.Seal()
	f.pass()
	query := fmt.Sprintf(`SET autoinstall_known_extensions = false; SELECT tenant, contains(filename, '=%%41cme/'), count(*)
		FROM read_parquet('%s/archive/cold/*/*/*.parquet', hive_partitioning = true, filename = true) GROUP BY ALL ORDER BY ALL`, f.Data)
	out, err := exec.Command(env.Tool(t, "duckdb"), "-csv", "-noheader", "-c", query).CombinedOutput()
	if want := "Acme,true,2\nacme,false,1\n"; err != nil || string(out) != want {
		t.Errorf("got %q, %v; want %q", out, err, want)
	}
}
