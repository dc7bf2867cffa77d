package formats

import (
	"strings"
	"testing"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/test"
)

var spellings = map[string][]string{
	"2026-03-02T22:15:04Z": {
		"2026-03-02 22:15:04", "2026-03-02t22:15:04z", "2026-03-02 22:15:04 UTC", "2026-03-02 22:15:04+00", "2026-03-02T23:15:04+0100",
		"2026-03-03 03:45:04 +05:30", "2026-03-02 17:15:04 -0500 EST", "2026-03-02T23:15:04+01:00[Europe/Paris]", "2026/3/2 22:15:04",
		"2026-03-02 22:15:04 (UTC)", "2026-03-02 22.15.04", "20260302221504", "20260302T221504Z", " 2026-03-02\u00a0 22:15:04 ",
		"2 Mar 2026 22:15:04", "02-Mar-26 22:15:04", "March 2nd, 2026 at 10:15:04\u202fPM", "Mar 2, 2026 @ 22:15:04.000",
		"Monday, March 2, 2026 10:15:04 p.m.", "Mon, 02 Mar 2026 22:15:04 GMT", "Mon Mar  2 22:15:04 2026", "Mon Mar 2 22:15:04 UTC 2026",
		"Mon Mar 02 2026 23:15:04 GMT+0100 (Central European Standard Time)", "[02/Mar/2026:14:15:04 -0800]",
		"1772489704", "1772489704.0", "1772489704000", "1772489704000000", "1772489704000000000", "1.772489704E+12",
		"/Date(1772489704000)/", "46083.92712963",
	},
	"2026-03-02T22:15:04.123456Z": {"2026-03-02 22:15:04,123456", "1772489704.123456", "1772489704123.456", "1772489704123456"},
	"2026-03-02T00:05:00Z":        {"2026-03-02 12:05 AM", "2026-03-02 0:05"},
	"2026-03-02T12:05:00Z":        {"2026-03-02 12:05pm"},
	"2026-03-02T00:00:00Z":        {"2026-03-02", "20260302", "2 March 2026"},
}

func TestUsualSpellingsOfATimeAreRead(t *testing.T) {
	for want, list := range spellings {
		for _, s := range list {
			got, err := new(timeReader).read(s, false)
			if err != nil || got.UTC().Format(time.RFC3339Nano) != want {
				t.Errorf("%q gave %v and %v, want %s", s, got.UTC(), err, want)
			}
		}
	}
}

func TestDoubtfulTimeIsRejectedNotGuessed(t *testing.T) {
	for s, want := range map[string]string{
		"2026-02-29 10:00": "not a date that exists", "2026-03-02 10:00 CST": "--tz", "1.77249E+12": "lost digits",
		"0001-01-01T00:00:00Z": "1970", "2026-03-02 24:30": "known form", "2026-03-02 13:00 PM": "known form", "10:15:04": "known form",
		"Mar 2 10:15:04": "known form", "2026-03-02 10:00 (Berlin)": "known form", "2026-03-02 10:00 Europe/Berlin": "known form",
		"2026-03-02 10": "known form", "0": "known form", "2026": "known form", "123456789012": "date", "########": "known form",
	} {
		if got, err := new(timeReader).read(s, false); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v and %v, want an error with %q", s, got, err, want)
		}
	}
}

func TestTimeWithoutAZoneIsReadInTheGivenOne(t *testing.T) {
	for _, c := range []struct{ zone, repeated, time, want string }{
		{"Europe/Berlin", "", "2026-01-10 12:00", "11:00"},
		{"Europe/Berlin", "", "2026-07-10 12:00", "10:00"},
		{"Europe/Berlin", "", "2026-07-10 12:00Z", "12:00"},
		{"-03:30", "", "2026-07-10 12:00", "15:30"},
		{"Europe/Berlin", "", "2026-03-29 02:30", "skipped"},
		{"Europe/Berlin", "", "2026-10-25 02:30", "--repeated-hour"},
		{"Europe/Berlin", "earlier", "2026-10-25 02:30", "00:30"},
		{"Europe/Berlin", "later", "2026-10-25 02:30", "01:30"},
		{"Europe/Berlin", "", "2026-10-25 02:30 CET", "01:30"},
	} {
		converter, err := NewConverter(audit.Reading{TZ: c.zone, RepeatedHour: c.repeated})
		test.Must(t, err)
		event, err := converter.Convert(Row([]string{"time", "action"}, []string{c.time, "a"}), nil)
		switch {
		case err == nil && event.Time.Format("15:04") == c.want:
		case err != nil && !strings.Contains(c.want, ":") && strings.Contains(err.Error(), c.want):
		default:
			t.Errorf("%+v gave %v and %v", c, event, err)
		}
	}
}

// A time that is read at all is read again from its plainest spelling.
func FuzzTime(f *testing.F) {
	for _, list := range spellings {
		for _, s := range list {
			f.Add(s)
		}
	}
	f.Fuzz(func(t *testing.T, s string) {
		r := &timeReader{order: dayFirst}
		at, err := r.read(s, false)
		if err != nil {
			return
		}
		plain := at.UTC().Format(time.DateTime + ".000000000")
		if again, err := r.read(plain, false); err != nil || !again.Equal(at) {
			t.Errorf("%q gave %s, and that gave %v and %v", s, plain, again, err)
		}
	})
}
