package storetest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
	"exhibit/internal/test"
)

func withDetails(e audit.Event, details string) audit.Event {
	e.Details = []byte(details)
	e.Commitment = ledger.Commit(e.Salt, e.Details)
	return e
}

func everyFieldComesBack(f *fixture) {
	full := withDetails(Event("full", dayAgo(1).Start()+123_456), `{"n":12345678901234567890,"n":1.10,"s":"\u0000"}`)
	for i, text := range full.Texts() {
		*text = fmt.Sprintf(`%d #:'"\ é 😀 `, i)
	}
	f.add(full, Event("", dayAgo(1).Start()), Event("before 1970", -1))
	q := f.all()
	f.want(q, 3)
	q.Details = true
	f.want(q, 3)
	f.wantLeaves()
}

func largeEventsComeBack(f *fixture) {
	at := dayAgo(1).Start()
	huge := withDetails(Event("huge", at), `"`+strings.Repeat("x", audit.MaxEventBytes-100)+`"`)
	wordy := withDetails(Event("wordy", at), `{"a":1}`)
	for _, text := range wordy.Texts() {
		*text = strings.Repeat("␀", audit.MaxFieldBytes)
	}
	alike := Event("alike", at)
	alike.Actor, alike.SessionID = wordy.Actor+"!", wordy.SessionID+"!"
	f.add(huge, wordy, alike)
	q := f.all()
	q.Details = true
	f.want(q, 3)
	for _, q.Filter = range []audit.Filter{{Exact: audit.Exact{Actor: wordy.Actor}}, {Exact: audit.Exact{SessionID: wordy.SessionID}}, {Exact: audit.Exact{Action: "file.read", Actor: alike.Actor}}} {
		f.want(q, 1)
	}
}

func resendChangesNothing(f *fixture) {
	at := dayAgo(1).Start()
	batch := func() []audit.Event {
		return []audit.Event{Event("a", at), Event("", at), Event("a", at), Event("", at), Event("a", at+1)}
	}
	if stored := f.add(batch()...); !slices.Equal(stored, []bool{true, true, false, true, true}) {
		f.Fatalf("the first batch stored %v", stored)
	}
	if stored := f.add(append(batch(), Event("b", at))...); !slices.Equal(stored, []bool{false, true, false, true, false, true}) {
		f.Fatalf("the resend stored %v", stored)
	}
	q := f.all()
	q.Details = true
	f.want(q, 7)
	f.wantLeaves()

	other := newFixture(f.T, f.Subject)
	if !other.add(Event("a", at))[0] {
		f.Fatal("one tenant's event is a duplicate of another's")
	}
	other.want(other.all(), 1)
}

func overlappingResends(f *fixture) {
	var writers sync.WaitGroup
	var mu sync.Mutex
	for w := range 4 {
		writers.Go(func() {
			var events []audit.Event
			for i := range 8 {
				events = append(events, Event(fmt.Sprint((i+3*w)%10), dayAgo(1).Start()))
			}
			stored, err := f.Events.Append(f.Context(), f.tenant, events)
			if err != nil {
				f.Error(err)
				return
			}
			mu.Lock()
			defer mu.Unlock()
			f.note(events, stored)
		})
	}
	writers.Wait()
	f.want(f.all(), 10)
	f.wantLeaves()
}

func refusedBatchStoresNothing(f *fixture) {
	f.add(Event("old", dayAgo(20).Start()))
	f.set(func(t *audit.Tenant) { t.RetentionDays = 10 })
	closed, err := f.DB.Retention.CloseDay(f.Context(), audit.System("test"), f.tenant, dayAgo(20))
	if test.Must(f, err); !closed {
		f.Fatal("the day was not closed")
	}
	_, err = f.Events.Append(f.Context(), f.tenant, []audit.Event{
		Event("good", dayAgo(1).Start()), Event("purged", dayAgo(20).Start()), Event("too old", dayAgo(15).Start()), Event("ahead", dayAgo(-3).Start()),
	})
	var codes []string
	if refusal, ok := errors.AsType[*audit.Error](err); ok {
		for _, e := range refusal.Events {
			codes = append(codes, e.Code)
		}
	}
	if !slices.Equal(codes, []string{audit.CodeDayPurged, audit.CodeBeyondRetention, audit.CodeInFuture}) {
		f.Fatalf("got %v with the codes %v", err, codes)
	}
	f.want(f.all(), 1)
	f.wantLeaves()

	if _, err := f.Events.Append(f.Context(), "nobody", []audit.Event{Event("a", dayAgo(1).Start())}); audit.CodeOf(err) != "tenant_not_found" {
		f.Fatalf("a tenant that does not exist gives %v", err)
	}
}

func batchSpansManyDays(f *fixture) {
	f.set(func(t *audit.Tenant) { t.Shards = 1 })
	var events []audit.Event
	for n := range 34 {
		events = append(events, Event("a", dayAgo(1+2*n).Start()))
	}
	f.add(events...)
	f.wantPages(f.all(), 35)
	f.wantLeaves()
}

func raisingShardsHidesNothing(f *fixture) {
	batch := func(n int) (events []audit.Event) {
		for i := range n {
			events = append(events, Event(fmt.Sprint(i), dayAgo(1).Start()+audit.Micros(i%3)))
		}
		return events
	}
	f.add(batch(8)...)
	f.set(func(t *audit.Tenant) { t.Shards = 7 })
	f.add(batch(16)...)
	f.want(f.all(), 16)
}

func purgeTakesOneDay(f *fixture) {
	day, other := dayAgo(100), newFixture(f.T, f.Subject)
	f.set(func(t *audit.Tenant) { t.Shards = 1 })
	events := []audit.Event{Event("before", day.Start()-1), Event("last", (day+1).Start()-1), Event("after", (day + 1).Start())}
	for i := range 27 {
		events = append(events, Event(fmt.Sprint(i), day.Start()+audit.Micros(i)))
	}
	for i := range events {
		events[i].SessionID = "s"
	}
	f.add(events...)
	other.add(Event("theirs", day.Start()))
	for done := false; !done; {
		var err error
		done, err = f.Events.Purge(f.Context(), f.tenant, day)
		test.Must(f, err)
	}
	f.held = slices.DeleteFunc(f.held, func(e audit.Event) bool { return e.Time.Day() == day })
	q := f.all()
	f.want(q, 2)
	q.Filter.SessionID = "s"
	f.want(q, 2)
	other.want(other.all(), 1)
}
