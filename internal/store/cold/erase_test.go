package cold_test

import (
	"bytes"
	"context"
	"iter"
	"testing"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
	"exhibit/internal/store"
	"exhibit/internal/test"
)

// withParts notes the identities of the cold events whose parts it is asked to delete.
type withParts struct {
	store.HotStore
	identities *[]byte
}

func (s withParts) DropParts(_ context.Context, _ string, _ audit.Day, _ func(audit.Key) bool, cold iter.Seq2[*audit.Event, error]) error {
	for e, err := range cold {
		if err != nil {
			return err
		}
		*s.identities = append(*s.identities, e.Identity...)
	}
	return nil
}

func TestHotStoreLearnsTheIdentityByWhichItNamesAColdEventsParts(t *testing.T) {
	f := newFixture(t)
	e := f.segment(3)[1]
	f.pass()
	var got []byte
	f.Cold.Events = withParts{f.Cold.Events, &got}
	if f.replaceFile(e); !bytes.Equal(got, audit.IdentityDigest(e.Identity)) {
		t.Errorf("got the identities %x, want the erased event's", got)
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
