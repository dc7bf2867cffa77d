package e2e

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/server/servertest"
	"exhibit/internal/store/dynamo/dynamotest"
	"exhibit/internal/test"
	"exhibit/internal/test/env"
	"exhibit/internal/wire"
)

// follow reads the feed to its end, and moves the request's cursor there.
func (r *rig) follow(request *wire.FeedRequest) (events []wire.FeedEvent) {
	r.t.Helper()
	catchUp(r.t)
	for more := true; more; {
		page, err := r.Service.Feed(r.t.Context(), r.Operator, tenant, *request)
		if err != nil || page.NextCursor == "" || page.Damaged > 0 || len(page.Events) > max(request.Limit, wire.DefaultLimit) {
			r.t.Fatalf("the feed gives %d events, %d damaged, the cursor %q, %v", len(page.Events), page.Damaged, page.NextCursor, err)
		}
		events, more, request.Cursor, request.Last = append(events, page.Events...), page.More, page.NextCursor, nil
	}
	return events
}

// sealed sends events as send does, and waits until the feed has them. It returns their ids in the order of the feed.
func (r *rig) sealed(n int, instants ...audit.Micros) (ids []string) {
	r.t.Helper()
	events := r.send(n, instants...)
	r.seal()
	slices.SortStableFunc(events, func(a, b event) int { return int(a.time - b.time) })
	for _, e := range events {
		ids = append(ids, e.id)
	}
	return ids
}

func wantFeed(t *testing.T, events []wire.FeedEvent, want ...[]string) {
	t.Helper()
	var got []string
	for _, e := range events {
		got = append(got, e.ID)
	}
	if all := slices.Concat(want...); !slices.Equal(got, all) {
		t.Fatalf("got the %d events %.400s, want the %d events %.400s", len(got), fmt.Sprint(got), len(all), fmt.Sprint(all))
	}
}

// pass makes a maintenance pass, once the server's own first one has ended.
func (r *rig) pass() audit.MaintenanceReport {
	r.t.Helper()
	r.eventually("the first pass has ended", func() bool {
		return r.value(`SELECT report IS NOT NULL AND lease_token IS NULL FROM maintenance`) == "t"
	})
	catchUp(r.t)
	return r.maintain()
}

func TestFeedGivesEachEventOnceInTheOrderOfSealingWhereverItLies(t *testing.T) {
	onEachStore(t, func(t *testing.T, store eventStore) {
		r := start(t, append(store.args(t), "--hot-days=3", "--index-lag=10ms")...)
		random := rand.New(rand.NewPCG(1, 2))
		var want []string
		var followed []wire.FeedEvent
		slow := wire.FeedRequest{Paging: wire.Paging{Limit: 3}}
		for round := range 12 {
			// Each round's events are late, and lie between those of earlier rounds.
			at := func() audit.Micros { return noon([]int{1, 5, 5, 6}[random.IntN(4)]) + audit.Micros(random.IntN(2e6)) }
			want = append(want, r.sealed(1+random.IntN(4), at(), at())...)
			if round%4 == 2 && r.pass().DaysMoved == 0 {
				t.Fatal("no day has gone cold")
			}
			// This reader falls behind, so that days go cold under its cursor.
			catchUp(t)
			page, err := r.Service.Feed(t.Context(), r.Operator, tenant, slow)
			test.Must(t, err)
			followed, slow.Cursor = append(followed, page.Events...), page.NextCursor
		}
		followed = append(followed, r.follow(&slow)...)
		wantFeed(t, followed, want)
		wantFeed(t, r.follow(&slow))
		r.pass()
		for _, limit := range []int{1, 7, 1000} {
			again := r.follow(&wire.FeedRequest{Paging: wire.Paging{Limit: limit}})
			if wantFeed(t, again, want); fmt.Sprint(again) != fmt.Sprint(followed) {
				t.Errorf("pages of %d give other uids or values", limit)
			}
		}
		wantFeed(t, r.follow(&wire.FeedRequest{Last: new(5)}), want[len(want)-5:])
		some := []string{want[1], want[20], want[len(want)-1]}
		wantFeed(t, r.follow(&wire.FeedRequest{Query: "id:" + strings.Join(some, ","), Paging: wire.Paging{Limit: 2}}), some)
	})
}

func TestFeedKeepsOneRowForADayThatIsColdOrPurged(t *testing.T) {
	t.Parallel()
	r := start(t, "--hot-days=3")
	for _, daysAgo := range []int{20, 20, 20, 5, 5, 5, 1, 1} {
		r.sealed(2, noon(daysAgo))
	}
	r.SetRetention(tenant, 10)
	r.pass()
	if got := r.value(`SELECT string_agg(first_event || '-' || end_event, ' ' ORDER BY end_event) FROM feed WHERE tenant = 'acme'`); got != "0-6 6-12 12-14 14-16" {
		t.Errorf("the feed's rows are %s", got)
	}
}

func TestCursorThatRetentionHasOvertakenSaysSoAndCanGoOn(t *testing.T) {
	t.Parallel()
	r := start(t)
	var ahead, behind wire.FeedRequest
	r.sealed(2, noon(20))
	r.follow(&behind)
	first := r.sealed(1, noon(1))
	r.sealed(3, noon(20))
	second := r.sealed(1, noon(1))
	r.sealed(4, noon(21))
	r.follow(&ahead)
	r.SetRetention(tenant, 10)
	r.pass()

	wantFeed(t, r.follow(&ahead))
	wantFeed(t, r.follow(&wire.FeedRequest{Paging: wire.Paging{Limit: 1}}), first, second)
	page, err := r.Service.Feed(t.Context(), r.Operator, tenant, behind)
	test.Must(t, err)
	wantFeed(t, page.Events, first)
	behind.Cursor = page.NextCursor
	_, err = r.Service.Feed(t.Context(), r.Operator, tenant, behind)
	refusal, ok := errors.AsType[*audit.Error](err)
	if !page.More || !ok || refusal.Kind != audit.Gone || refusal.Code != "cursor_overtaken" || !strings.Contains(refusal.Message, " 7 events") {
		t.Fatalf("got %v, want to hear of 7 events", err)
	}
	behind.Cursor = refusal.Fix.Value
	wantFeed(t, r.follow(&behind), second)
}

func TestFeedMissesNothingAfterARestore(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.sealed(3, noon(2))
	var backup string
	r.restart(func() { backup = env.CopyDatabase(t, r.DatabaseURL) })
	r.sealed(4, noon(2))
	var reader wire.FeedRequest
	r.follow(&reader)
	r.restart(func() { r.DatabaseURL = backup })
	idle := reader
	wantFeed(t, r.follow(&reader))

	r.acknowledgeRollback()
	// These take the numbers that the lost events had.
	first := r.sealed(2, noon(2))
	wantFeed(t, r.follow(&reader), first)
	second := r.sealed(5, noon(2))
	wantFeed(t, r.follow(&reader), second)
	wantFeed(t, r.follow(&idle), first, second)
}

func TestFeedGoesByNoClock(t *testing.T) {
	t.Parallel()
	url := env.Postgres(t)
	clock := env.NewClock(t, url)
	r := newRig(t, nil, servertest.Options{DatabaseURL: url})
	// The later events arrive, by the clock, eight minutes before the earlier ones.
	clock.Shift(4 * time.Minute)
	var reader wire.FeedRequest
	r.sealed(2, noon(1))
	r.follow(&reader)
	clock.Shift(-4 * time.Minute)
	later := r.sealed(2, noon(1))
	wantFeed(t, r.follow(&reader), later)
}

func TestFeedWaitsForALaggingIndex(t *testing.T) {
	t.Parallel()
	f := &dynamotest.Faults{Lag: 1000 * time.Hour}
	r, _ := startOnTable(t, f, "")
	seen := r.sealed(2, noon(1))
	f.CatchUp()
	hidden := r.sealed(2, noon(1))
	page, err := r.Service.Feed(t.Context(), r.Operator, tenant, wire.FeedRequest{})
	if wantFeed(t, page.Events, seen); err != nil || page.More || page.Damaged != 0 {
		t.Fatalf("got %+v, %v", page, err)
	}
	f.CatchUp()
	wantFeed(t, r.follow(&wire.FeedRequest{Paging: wire.Paging{Cursor: page.NextCursor}}), hidden)
}

func TestFeedCountsAndLeavesOutRowsThatWereTamperedWith(t *testing.T) {
	t.Parallel()
	r := start(t)
	ids := r.sealed(4, noon(1))
	r.SQL(fmt.Sprintf(`SET session_replication_role = replica; DELETE FROM events WHERE id = '%s'; UPDATE events SET actor = 'nobody' WHERE id = '%s'`, ids[0], ids[2]))
	page, err := r.Service.Feed(t.Context(), r.Operator, tenant, wire.FeedRequest{})
	wantFeed(t, page.Events, []string{ids[1], ids[3]})
	if mismatches := r.metric(`exhibit_problems{kind="ledger_mismatch"}`); err != nil || page.Damaged != 2 || mismatches != "1" {
		t.Errorf("got %d damaged events and %s mismatches, %v; want 2 and 1", page.Damaged, mismatches, err)
	}
}

func TestFeedWithDetailsIsBoundedAndOnTheTrail(t *testing.T) {
	t.Parallel()
	r := start(t)
	ctx := t.Context()
	var want []string
	for i := range 12 {
		// Later ones are earlier in time, so the store gives the last of the feed first.
		want = append(want, fmt.Sprint(i))
		_, err := r.Submit(tenant, test.JSONLines([]audit.Submission{
			{Time: (noon(1) - audit.Micros(i)).UTC(), ID: want[i], Action: "file.read", Details: []byte(`{"list":[` + strings.Repeat("1,", 400_000) + `1]}`)},
		}))
		test.Must(t, err)
		r.seal()
	}
	reader := wire.FeedRequest{IncludeDetails: true}
	_, err := r.Service.Feed(ctx, r.Operator, tenant, reader)
	wantCode(t, err, "details_not_allowed")
	_, err = r.Service.SetTenant(ctx, r.Operator, tenant, wire.TenantSettings{AllowDetails: new(true)})
	test.Must(t, err)
	events := r.follow(&reader)
	r.follow(&reader)
	if wantFeed(t, events, want); len(events[0].Details) < 800_000 || len(r.trail("tenant.read_details", audit.StatusSuccess)) != 2 {
		t.Errorf("the trail has %v, want two pages with details and nothing for the wait", r.trail("tenant.read_details", audit.StatusSuccess))
	}
	if found := r.follow(&wire.FeedRequest{Query: "details.list:1 id:3"}); len(found) != 1 || found[0].Details != nil {
		t.Errorf("a query on details gives %d events, or their details", len(found))
	}
}

func TestFeedRefusesACursorThatItDidNotGive(t *testing.T) {
	t.Parallel()
	r := start(t)
	other, err := r.Service.Feed(t.Context(), r.Operator, audit.DefaultTenant, wire.FeedRequest{})
	test.Must(t, err)
	var own wire.FeedRequest
	r.follow(&own)
	for _, cursor := range []string{other.NextCursor, own.Cursor[:20], own.Cursor[:8] + "B" + own.Cursor[9:], "%", "A"} {
		_, err := r.Service.Feed(t.Context(), r.Operator, tenant, wire.FeedRequest{Paging: wire.Paging{Cursor: cursor}})
		wantCode(t, err, "invalid_cursor")
	}
}
