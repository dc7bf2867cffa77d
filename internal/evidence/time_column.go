package evidence

import "exhibit/internal/audit"

// timeColumn writes and reads the times of one column in audit.TimeLayout. It
// caches the last date, which rarely changes from row to row.
type timeColumn struct {
	day  audit.Range
	date string
}

func (c *timeColumn) append(b []byte, t audit.Micros) []byte {
	if !c.day.Contains(t) {
		c.day, c.date = t.Day().Range(), t.Day().String()
	}
	us := uint64(t - c.day.From)
	s, f := uint32(us/1e6), uint32(us%1e6)
	h, m := s/3600, s/60%60
	s %= 60
	digit := func(n uint32) byte { return '0' + byte(n%10) }
	return append(append(b, c.date...), 'T', digit(h/10), digit(h), ':', digit(m/10), digit(m), ':', digit(s/10), digit(s), '.',
		digit(f/1e5), digit(f/1e4), digit(f/1e3), digit(f/100), digit(f/10), digit(f), 'Z')
}

// parse accepts only what append writes.
func (c *timeColumn) parse(s string) (audit.Micros, bool) {
	if len(s) != len(audit.TimeLayout) || s[10] != 'T' || s[13] != ':' || s[16] != ':' || s[19] != '.' || s[26] != 'Z' {
		return 0, false
	}
	if s[:10] != c.date {
		var day audit.Day
		if day.UnmarshalText([]byte(s[:10])) != nil || day.String() != s[:10] {
			return 0, false
		}
		c.day, c.date = day.Range(), day.String()
	}
	ok := true
	number := func(digits string, limit audit.Micros) (n audit.Micros) {
		for i := range len(digits) {
			ok = ok && digits[i]-'0' <= 9
			n = 10*n + audit.Micros(digits[i]-'0')
		}
		ok = ok && n < limit
		return n
	}
	seconds := number(s[11:13], 24)*3600 + number(s[14:16], 60)*60 + number(s[17:19], 60)
	t := c.day.From + seconds*1e6 + number(s[20:26], 1e6)
	return t, ok
}
