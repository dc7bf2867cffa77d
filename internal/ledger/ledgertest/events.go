package ledgertest

import (
	"fmt"

	"exhibit/internal/audit"
)

// Start is 2026-03-01.
const Start audit.Day = 20513

// At returns an hour of a day after Start.
func At(day, hour int) audit.Micros {
	return (Start + audit.Day(day)).Start() + audit.Micros(hour)*3600e6
}

// Event returns an event whose id and details say when it happened.
func Event(day, hour int, actor string) audit.Event {
	return audit.Event{
		Key: audit.Key{Time: At(day, hour)}, ID: fmt.Sprintf("evt_%d_%d", day, hour), Actor: actor,
		Action: "role.grant", Status: audit.StatusSuccess, Reason: `=1+1;"quoted", text`,
		Details: fmt.Appendf(nil, `{"role":"billing","day":%d,"hour":%d}`, day, hour),
	}
}

// Week returns a sealed log of seven days. Each has three segments: hours 1, 5,
// 9, 13, 17 and 21 by "admin"; 3, 11 and 19 by "auditor"; and 23 by "service".
func Week(tenant string) *Log {
	l := New(tenant)
	for _, round := range []struct {
		actor string
		hours []int
	}{{"admin", []int{21, 1, 9, 5, 17, 13}}, {"auditor", []int{3, 11, 19}}, {"service", []int{23}}} {
		for day := range 7 {
			var batch []audit.Event
			for _, hour := range round.hours {
				batch = append(batch, Event(day, hour, round.actor))
			}
			l.Append(batch...)
		}
		l.Seal()
	}
	return l
}
