package audit

import (
	"slices"
	"strings"
	"time"
)

// RangeNames lists the ranges that NamedRange knows.
func RangeNames() []string {
	return []string{"yesterday", "last-week", "last-month", "last-quarter", "last-year"}
}

// NamedRange returns the first and last date of the latest whole day, week, month, quarter or
// year before now, in the zone tz. A week starts on Monday.
func NamedRange(name, tz string, now time.Time) (from, to string, err error) {
	zone, err := LoadZone(tz)
	if err != nil {
		return "", "", err
	}
	i := slices.Index(RangeNames(), name)
	if i < 0 {
		return "", "", Errorf(Invalid, "invalid_range", "the range %.40q is not known", name).WithHint("use one of %s", strings.Join(RangeNames(), ", "))
	}
	dates := []Period{Daily, Weekly, Monthly, Quarterly, yearly}[i].Before(DateIn(now, zone))
	return dates.First.String(), dates.Last.String(), nil
}
