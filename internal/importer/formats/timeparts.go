package formats

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"
)

// dateOrder is the order of a date's three numbers, or a set of such orders.
type dateOrder uint8

const (
	dayFirst dateOrder = 1 << iota
	monthFirst
	yearFirst
)

var dateOrders = map[string]dateOrder{"dmy": dayFirst, "mdy": monthFirst, "ymd": yearFirst}

func (o dateOrder) String() string {
	switch o {
	case dayFirst:
		return "day/month/year"
	case monthFirst:
		return "month/day/year"
	}
	return "year/month/day"
}

// timeParts is a written date and time, taken apart.
type timeParts struct {
	numbers [3]string
	// order is 0 where the date could be in several orders.
	order          dateOrder
	dotted, serial bool
	hasClock       bool
	clock, offset  time.Duration
	hasOffset      bool
	zoneName       string
}

var (
	compactTime = regexp.MustCompile(`^(\d{4})(\d\d)(\d\d)(?:[t _-]?(\d\d):?(\d\d)(?::?(\d\d))?([.,]\d+)?(\D.*)?)?$`)
	serialTime  = regexp.MustCompile(`^[3-6]\d{4}(?:[.,]\d+)?$`)
	// dottedClock is 10.15.04 after a whole date, as Finnish and Danish write it.
	dottedClock = regexp.MustCompile(`^(\d+[./-]\d+[./-]\d+ \d\d?)\.(\d\d)(?:\.(\d\d))?$`)
	clockPart   = regexp.MustCompile(`(?:^|[t ,:_@-])(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?(?: ?([ap])\.?m\b\.?)?` +
		`(?: ?(z|utc|gmt|ut)\b)?(?: ?([+-])(\d\d?)(?::?(\d\d))?\b)?(?: ?\([a-z ]+\)|\[[a-z/_]+\]| ([a-z]{2,5})\b)?( \d{4})?$`)
	apacheDate = regexp.MustCompile(`^\[?(\d\d/[a-z]{3}/\d{4}):([^\]]*)\]?$`)
	dateWord   = regexp.MustCompile(`^(\d{1,4})(?:st|nd|rd|th)?$`)
)

// splitTime reads a date, then a time of day and a zone if there are any. Every
// character must be accounted for: a part that is skipped could be the one that matters.
func splitTime(s string) (timeParts, error) {
	s = strings.ToLower(strings.Join(strings.Fields(norm.NFKC.String(s)), " "))
	if serialTime.MatchString(s) {
		return serialDate(s), nil
	}
	if m := compactTime.FindStringSubmatch(s); m != nil {
		s = m[1] + "-" + m[2] + "-" + m[3]
		if m[4] != "" {
			s += " " + m[4] + ":" + m[5] + strings.TrimSuffix(":"+m[6], ":") + m[7] + m[8]
		}
	} else if m := dottedClock.FindStringSubmatch(s); m != nil {
		s = m[1] + ":" + m[2] + strings.TrimSuffix(":"+m[3], ":")
	} else if m := apacheDate.FindStringSubmatch(s); m != nil {
		s = m[1] + " " + m[2]
	}
	var parts timeParts
	if m := clockPart.FindStringSubmatch(s); m != nil {
		if !parts.readClock(m) {
			return parts, errNotATime
		}
		s, parts.hasClock = s[:len(s)-len(m[0])]+m[11], true
	}
	if !parts.readDate(s) {
		return parts, errNotATime
	}
	return parts, nil
}

// serialDate reads a spreadsheet's count of days since 30 December 1899.
func serialDate(s string) timeParts {
	days, _ := strconv.ParseFloat(strings.Replace(s, ",", ".", 1), 64)
	whole, part := math.Modf(days)
	day := time.Date(1899, 12, 30+int(whole), 0, 0, 0, 0, time.UTC)
	return timeParts{
		numbers: [3]string{day.Format("2006"), day.Format("1"), day.Format("2")}, order: yearFirst, serial: true, hasClock: part > 0,
		clock: time.Duration(part * float64(24*time.Hour)).Round(time.Second),
	}
}

// readClock takes the groups of clockPart.
func (parts *timeParts) readClock(m []string) bool {
	hour, minute, second := number(m[1]), number(m[2]), number(m[3])
	if half := m[5]; half != "" {
		if hour > 12 {
			return false
		}
		if hour %= 12; half == "p" {
			hour += 12
		}
	}
	parts.clock = time.Duration(hour*3600+minute*60+second)*time.Second + nanoseconds(m[4])
	parts.hasOffset, parts.zoneName = m[6] != "" || m[7] != "", m[10]
	parts.offset = time.Duration(number(m[8])*60+number(m[9])) * time.Minute
	if m[7] == "-" {
		parts.offset = -parts.offset
	}
	// A name in brackets without an offset would be a zone that goes unread.
	unread := !parts.hasOffset && strings.ContainsAny(m[0], "([")
	if unread && strings.HasSuffix(m[0], "(utc)") {
		parts.hasOffset, unread = true, false
	}
	return hour < 24 && minute < 60 && second < 60 && number(m[8]) < 24 && number(m[9]) < 60 && !unread
}

func (parts *timeParts) readDate(s string) bool {
	var numbers []string
	named := -1
	for _, word := range strings.FieldsFunc(s, func(r rune) bool { return strings.ContainsRune(" ,./-@", r) }) {
		if m := dateWord.FindStringSubmatch(word); m != nil && len(m[1]) != 3 {
			numbers = append(numbers, m[1])
		} else if month := nameIndex(word, monthNames); month >= 0 && named < 0 {
			named, numbers = len(numbers), append(numbers, strconv.Itoa(month+1))
		} else if nameIndex(word, dayNames) < 0 && word != "at" && word != "of" {
			return false
		}
	}
	if len(numbers) != 3 || named == 2 {
		return false
	}
	parts.numbers, parts.dotted = [3]string(numbers), strings.Count(s, ".") >= 2
	switch {
	case len(numbers[0]) == 4:
		parts.order = yearFirst
	case named == 0:
		parts.order = monthFirst
	case named == 1:
		parts.order = dayFirst
	}
	return true
}

var (
	monthNames = strings.Fields("january february march april may june july august september october november december")
	dayNames   = strings.Fields("monday tuesday wednesday thursday friday saturday sunday")
)

func nameIndex(word string, names []string) int {
	return slices.IndexFunc(names, func(name string) bool { return len(word) >= 3 && strings.HasPrefix(name, word) })
}

// day returns the date's midnight as if in UTC, if the date exists in that order.
func (parts *timeParts) day(order dateOrder) (time.Time, bool) {
	y, m, d := parts.numbers[0], parts.numbers[1], parts.numbers[2]
	switch order {
	case dayFirst:
		d, y = y, d
	case monthFirst:
		m, d, y = y, m, d
	}
	year := number(y)
	if len(y) == 2 {
		year = 1970 + (year+30)%100
	}
	t := time.Date(year, time.Month(number(m)), number(d), 0, 0, 0, 0, time.UTC)
	return t, len(y) > 1 && int(t.Month()) == number(m) && t.Day() == number(d)
}

// number reads digits that a pattern has matched; none are 0.
func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}
