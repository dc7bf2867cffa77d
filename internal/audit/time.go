package audit

import (
	"fmt"
	"time"
)

// TimeLayout is how Exhibit writes every time: RFC 3339, UTC, six decimals.
const TimeLayout = "2006-01-02T15:04:05.000000Z"

const microsPerDay = 24 * 60 * 60 * 1_000_000

// Micros is an instant, in microseconds since the Unix epoch.
type Micros int64

// The span of instants that have a four-digit year; MaxTime is exclusive.
const (
	MinTime Micros = -62135596800 * 1_000_000
	MaxTime Micros = 253402300799 * 1_000_000
)

// MicrosOf cuts t to the microsecond.
func MicrosOf(t time.Time) Micros { return Micros(t.UnixMicro()) }

// UTC returns the instant as a time.Time.
func (m Micros) UTC() time.Time { return time.UnixMicro(int64(m)).UTC() }

// Day returns the UTC day that holds the instant.
func (m Micros) Day() Day {
	d := m / microsPerDay
	if m%microsPerDay < 0 {
		d--
	}
	return Day(d)
}

// String formats the instant with TimeLayout.
func (m Micros) String() string { return m.UTC().Format(TimeLayout) }

// MarshalText implements encoding.TextMarshaler.
func (m Micros) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText reads an RFC 3339 time.
func (m *Micros) UnmarshalText(b []byte) error {
	t, err := time.Parse(time.RFC3339Nano, string(b))
	if err != nil {
		return fmt.Errorf("%q is not an RFC 3339 time", b)
	}
	*m = MicrosOf(t)
	return nil
}

// Day is a UTC day, counted from 1970-01-01.
type Day int32

// Start returns the day's first instant.
func (d Day) Start() Micros { return Micros(d) * microsPerDay }

// Range returns the whole day.
func (d Day) Range() Range { return Range{From: d.Start(), To: (d + 1).Start()} }

// String formats the day as yyyy-mm-dd.
func (d Day) String() string { return d.Start().UTC().Format(time.DateOnly) }

// MarshalText implements encoding.TextMarshaler.
func (d Day) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads yyyy-mm-dd.
func (d *Day) UnmarshalText(b []byte) error {
	t, err := time.Parse(time.DateOnly, string(b))
	if err != nil {
		return fmt.Errorf("%q is not a date of the form yyyy-mm-dd", b)
	}
	*d = MicrosOf(t).Day()
	return nil
}
