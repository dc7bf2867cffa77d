package cold_test

import (
	"context"
	"strings"
	"sync"
	"testing"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
	"exhibit/internal/store"
	"exhibit/internal/store/postgres"
	"exhibit/internal/test"
)

// withPart has one part of an erased event, and calls asked when it says so.
type withPart struct {
	store.HotStore
	key   string
	asked func()
}

func (s withPart) ErasedParts(context.Context, string, audit.Day, ledger.ErasedEvents, func()) ([]string, error) {
	s.asked()
	return []string{s.key}, nil
}

func TestErasureDeletesPartsAfterTheRowsAndTheReadersThatSawThem(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	erasure := f.BeginErasure(f.segment(1)[0].Time)
	keys, err := f.Keys.KeyFile()
	test.Must(t, err)
	const part = "events/part"
	_, err = f.Archive.Put(ctx, part, strings.NewReader("details"), -1)
	test.Must(t, err)
	reader := sync.OnceValue(func() postgres.Pin {
		if rows := f.hotRows(); rows != "0" {
			t.Errorf("the parts are sought while %s rows are left", rows)
		}
		pin, err := f.DB.Cold.Pin(ctx, tenant)
		test.Must(t, err)
		return pin
	})
	f.Cold.Events = withPart{f.Cold.Events, part, func() { reader() }}
	erase := func() error { return f.Cold.Erase(ctx, f.Ledger().State, keys, erasure.Days[0], func() {}) }
	if err := erase(); audit.CodeOf(err) != "unavailable" || len(f.Objects("events/")) != 1 {
		t.Errorf("under the reader got %v and the objects %q, want a wait and the part", err, f.Objects("events/"))
	}
	test.Must(t, reader().Release())
	if err := erase(); err != nil || len(f.Objects("events/")) != 0 {
		t.Errorf("after the reader got %v and the objects %q, want neither", err, f.Objects("events/"))
	}
}

// forgetsLate shows deleted rows until it is searched, which Tidy does after its wait for moves.
type forgetsLate struct {
	store.HotStore
	deleted *[]audit.Key
}

func (s forgetsLate) Remove(_ context.Context, _ string, keys []audit.Key) error {
	*s.deleted = keys
	return nil
}

func (s forgetsLate) Search(ctx context.Context, q audit.Query, limit int) ([]audit.Event, error) {
	if err := s.HotStore.Remove(ctx, q.Tenant, *s.deleted); err != nil {
		return nil, err
	}
	return s.HotStore.Search(ctx, q, limit)
}

func TestErasureIsNotDoneIfAMoveMayStillHaveReadItsRow(t *testing.T) {
	f := newFixture(t)
	f.segment(3)
	f.pass()
	erasure := f.BeginErasure(f.segment(1)[0].Time)
	keys, err := f.Keys.KeyFile()
	test.Must(t, err)
	lagging := f.Cold
	lagging.Events = forgetsLate{f.Cold.Events, new([]audit.Key)}
	if lagging.Erase(t.Context(), f.Ledger().State, keys, erasure.Days[0], func() {}) == nil {
		t.Error("the erasure is done, though its row showed until after the wait for moves")
	}
	test.Must(t, f.Cold.Erase(t.Context(), f.Ledger().State, keys, erasure.Days[0], func() {}))
}

func TestTwoErasuresOfOneFileLeaveNeitherEventAndKeepTheOthers(t *testing.T) {
	for name, overlap := range map[string]bool{"the second begins after the first is done": false, "both begin before either is done": true} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			events := f.segment(5)
			f.pass()
			keys, err := f.Keys.KeyFile()
			test.Must(t, err)
			carryOut := func(e ledger.Erasure) {
				t.Helper()
				test.Must(t, f.Cold.Erase(t.Context(), f.Ledger().State, keys, e.Days[0], func() {}))
			}

			first := f.BeginErasure(events[1].Time)
			if !overlap {
				carryOut(first)
			}
			carryOut(f.BeginErasure(events[3].Time))
			if overlap {
				carryOut(first)
			}

			found, err := f.Events.Search(t.Context(), all, len(events))
			test.Must(t, err)
			if len(found) != 3 || found[0].ID != events[0].ID || found[1].ID != events[2].ID || found[2].ID != events[4].ID {
				t.Errorf("a search finds %+v, want the first, third and fifth event", found)
			}
			if report := f.check(); !report.OK || report.Rows != 3 || report.Erased != 2 || len(f.files()) != 1 {
				t.Errorf("the check gives %+v of the files %q, want 3 rows and 2 erased in one file", report, f.files())
			}
		})
	}
}
