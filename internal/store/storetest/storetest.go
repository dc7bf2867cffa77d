// Package storetest checks that every store.EventStore behaves the same.
package storetest

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/install/keys"
	"exhibit/internal/ledger"
	"exhibit/internal/store"
	"exhibit/internal/store/postgres"
	"exhibit/internal/store/postgres/postgrestest"
	"exhibit/internal/test"
)

// Subject is a store under test, and the database beside it.
type Subject struct {
	Events store.EventStore
	DB     *postgres.DB
	// CatchUp, if set, ends the lag of a store that has one.
	CatchUp func()
	// Cool, if set, is called after each batch. It seals the tenant, and may move its days to cold files, of which Sealed knows.
	Cool   func(t *testing.T, tenant string)
	Sealed ledger.Source
	// Queries is how many random ones to try.
	Queries int
}

// Run runs the suite. Each test has a tenant of its own.
func Run(t *testing.T, s Subject) {
	for name, run := range map[string]func(*fixture){
		"EveryFieldComesBackAsItWasStored":            everyFieldComesBack,
		"LargeEventsComeBackAndAreFound":              largeEventsComeBack,
		"ResendIsADuplicateAndChangesNothing":         resendChangesNothing,
		"OverlappingResendsStoreEachEventOnce":        overlappingResends,
		"RefusedBatchStoresNothing":                   refusedBatchStoresNothing,
		"BatchMaySpanManyDays":                        batchSpansManyDays,
		"PagesFollowKeyOrderBothWays":                 pagesFollowKeyOrder,
		"SearchEndsWithTheEventThatOverflowsItsBytes": searchEndsAtMaxBytes,
		"RangeIncludesFromAndExcludesTo":              rangeBounds,
		"CursorOutsideTheRangeGivesAllOrNothing":      cursorOutsideTheRange,
		"FiltersMatchExactly":                         filtersMatchExactly,
		"RandomQueriesAgreeWithAReference":            randomQueriesAgreeWithAReference,
		"RaisingShardsHidesNothing":                   raisingShardsHidesNothing,
		"PurgeTakesOneDayOfOneTenantAndNothingElse":   purgeTakesOneDay,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run(newFixture(t, s))
		})
	}
}

// OpenDB returns a new, migrated database.
func OpenDB(t testing.TB) *postgres.DB {
	t.Helper()
	secrets := keys.Open(keys.Paths{Dir: t.TempDir()})
	test.Must(t, secrets.Create())
	db, err := postgres.Open(t.Context(), postgrestest.Database(t), secrets)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(db.Close)
	return db
}

// Event returns an event as intake would prepare it. One without an id has no identity.
func Event(id string, at audit.Micros) audit.Event {
	e := audit.Event{Key: audit.Key{Time: at}, ID: id, Action: "file.read", Status: audit.StatusSuccess}
	rand.Read(e.Salt[:])
	e.Commitment = ledger.Commit(e.Salt, nil)
	if id != "" {
		sum := sha256.Sum256(fmt.Appendf(nil, "%s %d", id, int64(at)))
		e.Identity = sum[:16]
	}
	return e
}

var today = audit.MicrosOf(time.Now()).Day()

func dayAgo(n int) audit.Day { return today - audit.Day(n) }

// fixture is one tenant of the subject, and what it should hold.
type fixture struct {
	*testing.T
	Subject
	tenant string
	// held is in key order.
	held []audit.Event
}

var tenants atomic.Int64

func newFixture(t *testing.T, s Subject) *fixture {
	f := &fixture{T: t, Subject: s, tenant: fmt.Sprintf("tenant-%d", tenants.Add(1))}
	f.set(func(t *audit.Tenant) { t.RetentionDays, t.Shards = 0, 2 })
	return f
}

func (f *fixture) set(change func(*audit.Tenant)) {
	f.Helper()
	_, err := f.DB.Tenants.Set(f.Context(), audit.System("test"), f.tenant, func(t *audit.Tenant, _ bool) error { change(t); return nil })
	test.Must(f, err)
}

// add appends a batch, and notes the events that were new.
func (f *fixture) add(events ...audit.Event) []bool {
	f.Helper()
	stored, err := f.Events.Append(f.Context(), f.tenant, events)
	test.Must(f, err)
	f.note(events, stored)
	return stored
}

func (f *fixture) note(events []audit.Event, stored []bool) {
	for i, e := range events {
		if e.Identity = nil; stored[i] {
			f.held = append(f.held, e)
		}
	}
	slices.SortFunc(f.held, func(a, b audit.Event) int { return a.Compare(b.Key) })
	if f.CatchUp != nil {
		f.CatchUp()
	}
	if f.Cool != nil {
		f.Cool(f.T, f.tenant)
	}
}

func (f *fixture) all() audit.Query { return audit.Query{Tenant: f.tenant, Range: audit.AllTime()} }

// expected works out q's events from what was acknowledged.
func (f *fixture) expected(q audit.Query) (events []audit.Event) {
	for _, e := range f.held {
		passed := q.After != nil && (e.Key == *q.After || e.Compare(*q.After) < 0 != q.Descending)
		matches := q.Filter.Matches(&e)
		if !q.Details {
			e.Salt, e.Details = [16]byte{}, nil
		}
		if q.Range.Contains(e.Time) && matches && !passed {
			events = append(events, e)
		}
	}
	if q.Descending {
		slices.Reverse(events)
	}
	return events
}

func (f *fixture) same(what string, got, want []audit.Event) {
	f.Helper()
	if len(got) != len(want) {
		f.Fatalf("%s gives %d events, want %d", what, len(got), len(want))
	}
	for i := range got {
		if !reflect.DeepEqual(got[i], want[i]) {
			f.Fatalf("%s: event %d is\n%.200v\nwant\n%.200v", what, i, got[i], want[i])
		}
	}
}

// wantPages follows q's cursor to the end, and checks each page.
func (f *fixture) wantPages(q audit.Query, limit int) {
	f.Helper()
	for {
		want := f.expected(q)
		page, err := f.Events.Search(f.Context(), q, limit)
		test.Must(f, err)
		f.same(fmt.Sprintf("a search for %d of %.200v", limit, q), page, want[:min(limit, len(want))])
		if len(page) < limit {
			return
		}
		q.After = &page[limit-1].Key
	}
}

// want checks that q has n events, and that every way of reading gives them.
func (f *fixture) want(q audit.Query, n int) {
	f.Helper()
	want := f.expected(q)
	if len(want) != n {
		f.Fatalf("%d acknowledged events match %.200v, want %d", len(want), q, n)
	}
	f.wantPages(q, n+1)
	if q.Descending {
		return
	}
	view, err := f.Events.Snapshot(f.Context(), f.tenant)
	test.Must(f, err)
	defer view.Close()
	var scanned []audit.Event
	for e, err := range view.Scan(f.Context(), q) {
		test.Must(f, err)
		scanned = append(scanned, *e)
	}
	f.same("a scan", scanned, want)
	count, err := view.Count(f.Context(), q)
	if test.Must(f, err); count != int64(n) {
		f.Fatalf("a snapshot counts %d of %.200v, want %d", count, q, n)
	}
}

// wantLeaves checks that the sealer has been given each held event's leaf, once, and no other.
func (f *fixture) wantLeaves() {
	f.Helper()
	batches, _, err := f.DB.Sealing.PendingBatches(f.Context(), f.tenant, 1<<20)
	test.Must(f, err)
	var got, want []ledger.Leaf
	for _, b := range batches {
		leaves, err := ledger.DecodeLeaves(b.Leaves)
		test.Must(f, err)
		got = append(got, leaves...)
	}
	l, err := f.DB.Ledgers.Get(f.Context(), f.tenant)
	test.Must(f, err)
	for _, d := range l.Days {
		segments, err := f.Sealed.Segments(f.Context(), f.tenant, d.Day, d.Segments)
		test.Must(f, err)
		for i, s := range segments {
			leaves, err := f.Sealed.Leaves(f.Context(), f.tenant, d.Day, []ledger.Span{{Segment: int64(i), Count: s.Count}})
			test.Must(f, err)
			got = append(got, leaves[0]...)
		}
	}
	slices.SortFunc(got, func(a, b ledger.Leaf) int { return a.Compare(b.Key) })
	for _, e := range f.held {
		want = append(want, ledger.LeafOf(f.tenant, &e))
	}
	if !slices.Equal(got, want) {
		f.Fatalf("the sealer has %d leaves that are not those of the %d stored events", len(got), len(want))
	}
}
