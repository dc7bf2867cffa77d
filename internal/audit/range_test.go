package audit_test

import (
	"testing"

	"exhibit/internal/audit"
)

func at(t *testing.T, text string) (m audit.Micros) {
	t.Helper()
	if err := m.UnmarshalText([]byte(text)); err != nil {
		t.Fatal(err)
	}
	return m
}

func TestBoundsResolveInTheirZone(t *testing.T) {
	for name, c := range map[string]struct{ from, to, tz, wantFrom, wantTo string }{
		"a date is a whole day":   {"2026-03-31", "2026-03-31", "", "2026-03-31T00:00:00Z", "2026-04-01T00:00:00Z"},
		"a day of 23 hours":       {"2026-03-29", "2026-03-29", "Europe/Berlin", "2026-03-28T23:00:00Z", "2026-03-29T22:00:00Z"},
		"midnight is skipped":     {"2018-11-04", "2018-11-04", "America/Sao_Paulo", "2018-11-04T03:00:00Z", "2018-11-05T02:00:00Z"},
		"skipped east of London":  {"2024-03-31", "2024-03-31", "Asia/Beirut", "2024-03-30T22:00:00Z", "2024-03-31T21:00:00Z"},
		"midnight comes twice":    {"2023-11-05", "2023-11-05", "America/Havana", "2023-11-05T04:00:00Z", "2023-11-06T05:00:00Z"},
		"twice east of London":    {"2021-10-29", "2021-10-29", "Asia/Amman", "2021-10-28T21:00:00Z", "2021-10-29T22:00:00Z"},
		"the next day is skipped": {"2011-12-29", "2011-12-29", "Pacific/Apia", "2011-12-29T10:00:00Z", "2011-12-30T10:00:00Z"},
		"an offset wins":          {"2026-03-01 09:30", "2026-03-01T09:30:00.000001Z", "Asia/Tokyo", "2026-03-01T00:30:00Z", "2026-03-01T09:30:00.000001Z"},
		"missing bounds are open": {"", "", "", audit.MinTime.String(), audit.MaxTime.String()},
		"extremes are cut":        {"0000-01-01", "9999-12-31", "", audit.MinTime.String(), audit.MaxTime.String()},
	} {
		got, err := audit.ParseRange(c.from, c.to, c.tz)
		if want := (audit.Range{From: at(t, c.wantFrom), To: at(t, c.wantTo)}); err != nil || got != want {
			t.Errorf("%s: got %v, %v; want %v", name, got, err, want)
		}
	}
}

func TestAnUnusableRangeIsRefused(t *testing.T) {
	for _, c := range [][3]string{
		{"2026-03-02", "2026-03-01", ""}, {"2026-03-01T00:00:00Z", "2026-03-01T00:00:00Z", ""},
		{"yesterday", "", ""}, {"", "2026-02-30", ""}, {"", "", "Mars/Olympus"}, {"", "", "Local"},
	} {
		if _, err := audit.ParseRange(c[0], c[1], c[2]); audit.CodeOf(err) != "invalid_range" {
			t.Errorf("%q gave %v", c, err)
		}
	}
}

func TestADayHoldsItsFirstAndLastInstantAndNoOther(t *testing.T) {
	for _, text := range []string{"0001-01-02", "1969-12-31", "1970-01-01", "2024-02-29"} {
		var day audit.Day
		if err := day.UnmarshalText([]byte(text)); err != nil || day.String() != text {
			t.Fatalf("%s became %s, %v", text, day, err)
		}
		r := day.Range()
		if r.FirstDay() != day || r.LastDay() != day || (r.From-1).Day() != day-1 || r.To.Day() != day+1 {
			t.Errorf("%s has the range %v", text, r)
		}
		if !r.Contains(r.From) || r.Contains(r.To) || !r.Intersect((day + 1).Range()).Empty() {
			t.Errorf("%v does not end where the next day starts", r)
		}
	}
}
