package postgres_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"exhibit/internal/audit"
	"exhibit/internal/install/installtest"
	"exhibit/internal/test"
)

// wantClosed tries to close the day that is daysAgo before today.
func wantClosed(t *testing.T, in *installtest.Installation, daysAgo int, want bool) {
	t.Helper()
	if closed, err := in.DB.Retention.CloseDay(t.Context(), operator, tenant, noon(daysAgo).Day()); err != nil || closed != want {
		t.Fatalf("closing the day %d days ago gave %t, %v; want %t", daysAgo, closed, err, want)
	}
}

func TestDayIsClosedOnlyIfNoRetentionHoldOrActiveExportKeepsIt(t *testing.T) {
	t.Parallel()
	in, ctx := installtest.New(t), t.Context()
	in.Send(1, noon(101), noon(100), noon(90), noon(80), noon(29))
	wantClosed(t, in, 101, false)
	in.SetRetention(tenant, 30)
	wantClosed(t, in, 29, false)

	hold, err := in.DB.Retention.PlaceHold(ctx, operator, tenant, audit.Range{From: noon(100) + 5, To: noon(100) + 6}, "Litigation", false)
	test.Must(t, err)
	wantClosed(t, in, 100, false)
	wantClosed(t, in, 101, true)
	test.Must(t, in.DB.Retention.ReleaseHold(ctx, operator, tenant, hold.ID))

	id := in.Request(audit.Range{From: noon(90) + 5, To: noon(85)})
	wantClosed(t, in, 100, true)
	wantClosed(t, in, 90, false)
	in.Claim(id, "worker")
	wantClosed(t, in, 80, false) // the watermark is the export's start
	in.Cancel(id)
	wantClosed(t, in, 90, true)
	wantClosed(t, in, 90, false)
	if entries := in.Trail("day.purge"); len(entries) != 3 {
		t.Errorf("the trail has %+v, want each of the 3 days once", entries)
	}
}

func TestClosedDayIsRefusedWithARangeThatWorks(t *testing.T) {
	t.Parallel()
	in := installtest.New(t)
	in.Send(1, noon(100), noon(99), noon(98))
	in.SetRetention(tenant, 30)
	for _, daysAgo := range []int{100, 99, 98} {
		wantClosed(t, in, daysAgo, true)
	}
	in.SetRetention(tenant, 0)
	wantCode(t, in.TrySend(tenant, 1, noon(99)), audit.CodeDayPurged)
	_, err := in.DB.Retention.PlaceHold(t.Context(), operator, tenant, installtest.DaysBack(99, 98), "Too late", false)
	wantCode(t, err, "range_purged")

	limits := installtest.Limits
	limits.MaxDays = 999999999 // overflows if it is multiplied into microseconds
	for _, span := range []audit.Range{installtest.DaysBack(100, 100), installtest.DaysBack(101, 100)} {
		_, err := in.DB.Exports.Request(t.Context(), operator, installtest.RequestFor(span), limits)
		wantCode(t, err, "range_purged")
		refusal, _ := errors.AsType[*audit.Error](err)
		if hint := refusal.HintIn(func(f audit.Fix) string { return f.Value }); !strings.Contains(hint, noon(97).Day().String()) {
			t.Errorf("the hint %q does not name the first day after the purged ones", hint)
		}
	}
	id := in.Request(installtest.DaysBack(97, 1))
	in.Build(id)
	in.WantExport(id, audit.ExportReady)
}

func TestRangeAcrossHeldDaysIsToldTheRealSpansAndCanBeHeld(t *testing.T) {
	t.Parallel()
	in, ctx := installtest.New(t), t.Context()
	for daysAgo := 100; daysAgo > 90; daysAgo-- {
		in.Send(1, noon(daysAgo))
	}
	first, err := in.DB.Retention.PlaceHold(ctx, operator, tenant, installtest.DaysBack(97, 95), "Litigation", false)
	test.Must(t, err)
	in.SetRetention(tenant, 30)
	for daysAgo := 100; daysAgo > 90; daysAgo-- {
		wantClosed(t, in, daysAgo, daysAgo > 97 || daysAgo < 95)
	}
	purged := audit.DaySpans{{First: noon(100).Day(), Last: noon(98).Day()}, {First: noon(94).Day(), Last: noon(91).Day()}}

	across := installtest.DaysBack(105, 1)
	_, err = in.DB.Exports.Request(ctx, operator, installtest.RequestFor(across), installtest.Limits)
	refusal, _ := errors.AsType[*audit.Error](err)
	if left := fmt.Sprintf("from %s to %s", noon(97).Day(), noon(95).Day()); refusal == nil ||
		!strings.Contains(refusal.Message, purged.String()) || !strings.Contains(refusal.Hint, left) {
		t.Errorf("got %+v, want it to name %s as purged and %s as left", refusal, purged, left)
	}

	second, err := in.DB.Retention.PlaceHold(ctx, operator, tenant, across, "Wider litigation", false)
	if err != nil || !slices.Equal(second.Purged, purged) {
		t.Fatalf("got %+v, %v; want a hold that names %s as purged", second, err, purged)
	}
	test.Must(t, in.DB.Retention.ReleaseHold(ctx, operator, tenant, first.ID))
	wantClosed(t, in, 96, false)
}

func TestPreviewCountsWhatWillGoOnceExportsEnd(t *testing.T) {
	t.Parallel()
	in, ctx := installtest.New(t), t.Context()
	for i, daysAgo := range []int{100, 90, 80, 70, 1} {
		in.Send(1<<i, noon(daysAgo))
	}
	in.Request(installtest.DaysBack(90, 90))
	hold, err := in.DB.Retention.PlaceHold(ctx, operator, tenant, installtest.DaysBack(80, 1), "Litigation", false)
	test.Must(t, err)
	_, err = in.DB.Retention.PlaceHold(ctx, operator, tenant, installtest.DaysBack(70, 70), "Another case", false)
	test.Must(t, err)
	events := func(r audit.Retention, err error) [3]int64 {
		test.Must(t, err)
		return [3]int64{audit.EventsOf(r.Due), audit.EventsOf(r.Pinned), audit.EventsOf(r.Held)}
	}
	lowered := audit.Tenant{Name: tenant, RetentionDays: 30}
	if got, want := events(in.DB.Retention.Preview(ctx, operator, lowered)), [3]int64{1, 2, 4 + 8}; got != want {
		t.Errorf("lowering retention gives %v events due, pinned and held; want %v", got, want)
	}
	if got, want := events(in.DB.Retention.PreviewRelease(ctx, operator, lowered, hold.ID)), [3]int64{0, 4, 8}; got != want {
		t.Errorf("releasing the hold gives %v events due, pinned and held; want %v", got, want)
	}
}
