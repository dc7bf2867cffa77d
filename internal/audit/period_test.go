package audit

import (
	"testing"
	"time"
)

func date(t *testing.T, text string) (d Day) {
	t.Helper()
	if err := d.UnmarshalText([]byte(text)); err != nil {
		t.Fatal(err)
	}
	return d
}

func TestPeriodsFollowTheCalendarOfTheirZone(t *testing.T) {
	for _, c := range []struct {
		every              Period
		tz, date, from, to string
	}{
		{Daily, "Europe/Berlin", "2026-03-29", "2026-03-28T23:00:00Z", "2026-03-29T22:00:00Z"},
		{Daily, "Europe/Berlin", "2026-10-25", "2026-10-24T22:00:00Z", "2026-10-25T23:00:00Z"},
		// Here the clocks skip midnight, and then repeat it.
		{Daily, "America/Havana", "2026-03-08", "2026-03-08T05:00:00Z", "2026-03-09T04:00:00Z"},
		{Daily, "America/Havana", "2026-11-01", "2026-11-01T04:00:00Z", "2026-11-02T05:00:00Z"},
		{Weekly, "America/New_York", "2026-03-08", "2026-03-02T05:00:00Z", "2026-03-09T04:00:00Z"},
		{Weekly, "UTC", "2027-01-01", "2026-12-28T00:00:00Z", "2027-01-04T00:00:00Z"},
		{Monthly, "UTC", "2026-01-31", "2026-01-01T00:00:00Z", "2026-02-01T00:00:00Z"},
		{Monthly, "Asia/Kolkata", "2028-02-29", "2028-01-31T18:30:00Z", "2028-02-29T18:30:00Z"},
		{Quarterly, "Australia/Sydney", "2026-12-31", "2026-09-30T14:00:00Z", "2026-12-31T13:00:00Z"},
	} {
		zone, _ := LoadZone(c.tz)
		r := c.every.Around(date(t, c.date)).In(zone)
		if from, to := r.From.UTC().Format(time.RFC3339), r.To.UTC().Format(time.RFC3339); from != c.from || to != c.to {
			t.Errorf("the %s of %s in %s is %s up to %s, want %s up to %s", c.every, c.date, c.tz, from, to, c.from, c.to)
		}
	}
}

func TestScheduleLeavesNoInstantOutAndTakesNoneTwice(t *testing.T) {
	for _, tz := range []string{"UTC", "Europe/Berlin", "America/Havana", "America/Santiago", "Australia/Lord_Howe", "Asia/Beirut"} {
		for every, periods := range map[Period]int{Daily: 1461, Weekly: 208, Monthly: 48, Quarterly: 16} {
			s := Schedule{ScheduleSettings: ScheduleSettings{Every: every, TZ: tz, DelayMinutes: 5}}
			s.Period.Last = date(t, "2023-12-31")
			var before Range
			for i := range periods {
				if err := s.SetPeriod(s.Period.Last + 1); err != nil {
					t.Fatal(err)
				}
				r, err := ParseRange(s.Period.First.String(), s.Period.Last.String(), tz)
				if err != nil || i > 0 && r.From != before.To || s.DueAt != r.To+5*60e6 || every.Before(s.Period.Last+1) != s.Period {
					t.Fatalf("the %s %s in %s is %v, due at %s, after %v: %v", every, s.Period, tz, r, s.DueAt, before, err)
				}
				before = r
			}
			if last := s.Period.Last.String(); last != "2027-12-31" && (every != Weekly || last != "2027-12-26") {
				t.Errorf("%d of a %s in %s end on %s", periods, every, tz, last)
			}
		}
	}
}
