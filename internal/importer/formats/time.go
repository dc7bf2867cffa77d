package formats

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Errors in this file complete a sentence that starts with the time as it was written.
var (
	errNotATime   = errors.New("is not a date and time in a known form; write it as 2026-03-02T10:15:04Z")
	errNoSuchDate = errors.New("is not a date that exists")
)

// timeReader reads one file's times, and counts what it had to assume.
type timeReader struct {
	zone *time.Location // nil is UTC
	// repeatedHour is "earlier", "later" or "": which of two instants a time
	// means when the clocks have gone back.
	repeatedHour string
	// order is how dates such as 03/04/2026 are read. While it is unknown, they
	// give errNeedOrder.
	order dateOrder

	// These count the times that needed each assumption.
	withoutZone, withoutClock, serials, ordered int
}

var errNeedOrder = errors.New("does not say which number is the day; give --date-order dmy, mdy or ymd")

// read returns the instant that s names. With utc, the format itself says that
// times without a zone are in UTC.
func (r *timeReader) read(s string, utc bool) (time.Time, error) {
	t, err := time.Parse(time.RFC3339Nano, s)
	if err != nil {
		t, err = r.readOther(s, utc)
	}
	if err == nil && (t.UTC().Year() < 1970 || t.UTC().Year() > 9999) {
		err = errors.New("is not between the years 1970 and 9999")
	}
	return t, err
}

func (r *timeReader) readOther(s string, utc bool) (time.Time, error) {
	if t, ok, err := readEpoch(s); ok {
		return t, err
	}
	parts, err := splitTime(s)
	if err != nil {
		return time.Time{}, err
	}
	if parts.serial {
		r.serials++
	}
	if !parts.hasClock {
		r.withoutClock++
	}
	order := parts.order
	if order == 0 {
		if order = r.order; order == 0 {
			return time.Time{}, errNeedOrder
		}
		r.ordered++
	}
	day, ok := parts.day(order)
	if !ok && parts.order == 0 {
		return time.Time{}, fmt.Errorf("%w when read as %s", errNoSuchDate, order)
	} else if !ok {
		return time.Time{}, errNoSuchDate
	}
	wall := day.Add(parts.clock)
	switch {
	case parts.hasOffset:
		return wall.Add(-parts.offset), nil
	case parts.zoneName == "" && utc:
		return wall, nil
	case parts.zoneName == "":
		r.withoutZone++
	}
	return r.inZone(wall, parts.zoneName)
}

// inZone finds the instant at which the zone's clocks showed wall. A zone's short
// name counts only if it is this zone's, since CST and IST each name several.
func (r *timeReader) inZone(wall time.Time, zoneName string) (time.Time, error) {
	zone := cmp.Or(r.zone, time.UTC)
	var found []time.Time
	for _, side := range []time.Duration{-24 * time.Hour, 24 * time.Hour} {
		_, offset := wall.Add(side).In(zone).Zone()
		t := wall.Add(-time.Duration(offset) * time.Second)
		name, actual := t.In(zone).Zone()
		if actual == offset && (zoneName == "" || strings.EqualFold(name, zoneName)) {
			found = append(found, t)
		}
	}
	switch {
	case len(found) == 0 && zoneName != "":
		return wall, fmt.Errorf("is in %s, which was not the zone of %s at that time; name the place with --tz, such as America/New_York",
			strings.ToUpper(zoneName), zone)
	case len(found) == 0:
		return wall, fmt.Errorf("does not exist in %s, whose clocks skipped it; check --tz", zone)
	case found[0].Equal(found[len(found)-1]), r.repeatedHour == "earlier":
		return found[0], nil
	case r.repeatedHour == "later":
		return found[1], nil
	}
	return wall, fmt.Errorf("occurred twice in %s, whose clocks went back; give --repeated-hour earlier or later", zone)
}

// readEpoch reads seconds, milliseconds, microseconds or nanoseconds since 1970.
// Between 1990 and 2100 their sizes do not overlap, nor do they with 20260302101504.
func readEpoch(s string) (t time.Time, ok bool, err error) {
	const earliest, latest = 631_152_000, 4_102_444_800
	s = strings.TrimSpace(s)
	if inner, found := strings.CutPrefix(s, "/Date("); found { // as .NET and PowerShell write it
		s = inner[:len(inner)-len(strings.TrimLeft(inner, "0123456789"))]
	}
	mantissa, exponent, scientific := strings.Cut(strings.ToLower(s), "e")
	whole, fraction, _ := strings.Cut(strings.Replace(mantissa, ",", ".", 1), ".")
	digits, size := whole+fraction, len(whole)
	if whole == "" || strings.Trim(digits, "0123456789") != "" {
		return t, false, nil
	}
	if scientific {
		shift, err := strconv.ParseInt(exponent, 10, 8)
		if err != nil {
			return t, false, nil
		}
		size += int(shift)
	}
	if size < 9 || size > 19 || size%3 == 2 {
		return t, false, nil
	}
	places := 9 + size%3 // of the whole seconds
	if len(digits) < places {
		return t, true, errors.New("has lost digits, as spreadsheets round long numbers; import the file as it was before")
	}
	seconds, _ := strconv.ParseInt(digits[:places], 10, 64)
	return time.Unix(seconds, int64(nanoseconds(digits[places:]))), earliest <= seconds && seconds < latest, nil
}

// nanoseconds reads the digits after a decimal point.
func nanoseconds(digits string) time.Duration {
	n, _ := strconv.Atoi((digits + "000000000")[:9])
	return time.Duration(n)
}
