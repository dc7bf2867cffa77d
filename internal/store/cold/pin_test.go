package cold_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/delivery/feed"
	"exhibit/internal/ledger"
	"exhibit/internal/ledger/check"
	"exhibit/internal/store"
	"exhibit/internal/store/postgres"
	"exhibit/internal/test"
	"exhibit/internal/test/env"
)

// cutOff gives views whose pin's connection ends once they have listed their files. Then meanwhile runs.
type cutOff struct {
	store.EventStore
	f         *fixture
	meanwhile func()
}

type cutOffView struct {
	audit.Snapshot
	check.Tiered
	cut func()
}

func (s cutOff) Snapshot(ctx context.Context, tenant string) (audit.Snapshot, error) {
	view, err := s.EventStore.Snapshot(ctx, tenant)
	test.Must(s.f.t, err)
	return cutOffView{view, view.(check.Tiered), func() { s.f.cutPins(); s.meanwhile() }}, nil
}

func (v cutOffView) Cold(ctx context.Context, r audit.Range) (map[audit.Day]check.ColdDay, error) {
	defer v.cut()
	return v.Tiered.Cold(ctx, r)
}

func (f *fixture) cutPins() {
	const pins = `FROM pg_locks WHERE locktype = 'advisory' AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`
	f.SQL(`SELECT pg_terminate_backend(pid) ` + pins)
	env.Eventually(f.t, "the pin has ended", func() bool { return f.SQL(`SELECT count(*) `+pins) == "0" })
}

// replaceFile erases an event of oldDay, which deletes the file that had it.
func (f *fixture) replaceFile(e audit.Event) {
	keys, err := f.Keys.KeyFile()
	test.Must(f.t, err)
	erasure := f.BeginErasure(e.Time)
	test.Must(f.t, f.Cold.Erase(f.t.Context(), f.Ledger().State, keys, erasure.Days[0], func() {}))
}

func TestWalkThatHasLostItsPinReportsAnOutageAndNoDamage(t *testing.T) {
	f := newFixture(t)
	events := f.segment(5)
	f.pass()
	state := f.Ledger().State
	view, err := cutOff{f.Events, f, func() { f.replaceFile(events[1]) }}.Snapshot(t.Context(), tenant)
	test.Must(t, err)
	defer view.Close()
	report, err := check.Run(t.Context(), check.Spec{State: state, Ledger: f.Backend.Ledger(), Events: view, Range: audit.AllTime()})
	if !postgres.Transient(err) {
		t.Errorf("got %v and %v, want an outage", report.Findings, err)
	}
}

func TestFilteredWalkThatHasLostItsPinDoesNotPassForComplete(t *testing.T) {
	f := newFixture(t)
	f.segment(5)
	view, err := cutOff{f.Events, f, func() { f.pass() }}.Snapshot(t.Context(), tenant)
	test.Must(t, err)
	defer view.Close()
	q, rows := all, 0
	q.Filter.Query, err = audit.ParseQuery("actor:actor-1")
	test.Must(t, err)
	err = check.Walk{
		State: f.Ledger().State, Ledger: f.Backend.Ledger(), Events: view, Query: q,
		Row: func(*audit.Event, int64, ledger.Hash) error { rows++; return nil },
	}.Run(t.Context())
	if !postgres.Transient(err) {
		t.Errorf("got %d rows and %v, want an outage", rows, err)
	}
}

func (f *fixture) readFeed(events store.EventStore) (feed.Page, error) {
	end, err := f.DB.Feed.End(f.t.Context(), tenant)
	test.Must(f.t, err)
	reader := feed.NewReader(feed.Config{DB: f.DB.Feed, Ledgers: f.DB.Ledgers, Sealed: f.Backend.Ledger(), Events: events, KeyFile: f.Keys.KeyFile})
	return reader.Read(f.t.Context(), feed.Request{Query: audit.Query{Tenant: tenant}, End: end, Limit: 10, ScanTime: time.Hour})
}

func TestFeedCallsARowChangedOnlyUnderItsPin(t *testing.T) {
	f := newFixture(t)
	f.segment(5)
	f.Tamper(`UPDATE events SET actor = '' WHERE actor = 'actor-1'`) // as a row on DynamoDB reads once its parts have gone
	if page, err := f.readFeed(cutOff{f.Events, f, func() {}}); !postgres.Transient(err) {
		t.Errorf("without the pin got %d damaged and %v, want an outage", page.Damaged, err)
	}
	if page, err := f.readFeed(f.Events); err != nil || page.Damaged != 1 {
		t.Errorf("with the pin got %d damaged and %v, want 1", page.Damaged, err)
	}
}

func TestFeedThatHasLostItsPinLeavesNoEventOut(t *testing.T) {
	f := newFixture(t)
	f.segment(5)
	if page, err := f.readFeed(cutOff{f.Events, f, func() { f.pass() }}); !postgres.Transient(err) {
		t.Errorf("got %d events, %d damaged and %v, want an outage", len(page.Entries), page.Damaged, err)
	}
	if page, err := f.readFeed(f.Events); err != nil || len(page.Entries) != 5 {
		t.Errorf("the next read gives %d events and %v, want 5", len(page.Entries), err)
	}
}

// beforeRead calls do before each read of a file.
type beforeRead struct {
	audit.Archive
	do func()
}

func (a beforeRead) ReadAt(ctx context.Context, key string, p []byte, offset int64) (int64, error) {
	a.do()
	return a.Archive.ReadAt(ctx, key, p, offset)
}

func TestSegmentsThatAreReadUnderALostPinAreNotCalledDamaged(t *testing.T) {
	f := newFixture(t)
	events := f.segment(5)
	f.pass()
	source := f.Cold.Ledger
	source.Archive = beforeRead{f.Archive, sync.OnceFunc(func() { f.cutPins(); f.replaceFile(events[1]) })}
	if _, err := source.Segments(t.Context(), tenant, oldDay.Day, 1); !postgres.Transient(err) {
		t.Errorf("got %v, want an outage", err)
	}
}
