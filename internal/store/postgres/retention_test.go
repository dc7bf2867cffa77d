package postgres_test

import (
	"errors"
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

	hold, err := in.DB.Retention.PlaceHold(ctx, operator, tenant, audit.Range{From: noon(100) + 5, To: noon(100) + 6}, "Litigation")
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
	_, err := in.DB.Retention.PlaceHold(t.Context(), operator, tenant, installtest.DaysBack(98, 1), "Too late")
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
