package audit

import "time"

// Period is a unit of the calendar. Its methods take and give dates, which have no zone.
type Period string

// The values of Period. A week starts on Monday.
const (
	Daily     Period = "day"
	Weekly    Period = "week"
	Monthly   Period = "month"
	Quarterly Period = "quarter"
	yearly    Period = "year"
)

// DateIn returns the date that an instant has in a zone.
func DateIn(at time.Time, zone *time.Location) Day { return dateOf(at.In(zone).Date()) }

func dateOf(year int, month time.Month, day int) Day {
	return MicrosOf(time.Date(year, month, day, 0, 0, 0, 0, time.UTC)).Day()
}

// Around returns the dates of the period that holds a date.
func (p Period) Around(date Day) DaySpan {
	switch p {
	case Daily:
		return DaySpan{First: date, Last: date}
	case Weekly:
		monday := date - Day(date.Start().UTC().Weekday()+6)%7
		return DaySpan{First: monday, Last: monday + 6}
	}
	months := max(map[Period]time.Month{Quarterly: 3, yearly: 12}[p], 1)
	year, month, _ := date.Start().UTC().Date()
	month -= (month - 1) % months
	return DaySpan{First: dateOf(year, month, 1), Last: dateOf(year, month+months, 0)}
}

// Before returns the dates of the latest whole period before a date.
func (p Period) Before(date Day) DaySpan { return p.Around(p.Around(date).First - 1) }

// In returns the instants that have these dates in a zone.
func (s DaySpan) In(zone *time.Location) Range {
	return Range{From: clamp(startOfDate(s.First.Start().UTC(), zone)), To: clamp(startOfDate((s.Last + 1).Start().UTC(), zone))}
}
