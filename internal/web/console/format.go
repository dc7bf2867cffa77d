package console

import (
	"cmp"
	"html/template"
	"math"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
)

// formatters return plain strings, which the templates escape. The exception is "text",
// for users' text in an element; "plain" is for that in an attribute.
var formatters = template.FuncMap{
	"number":     humanize.Comma,
	"count":      count,
	"size":       func(n int64) string { return humanize.IBytes(uint64(n)) },
	"utc":        utc,
	"micros":     audit.MicrosOf,
	"bound":      bound,
	"events":     audit.EventsOf,
	"days":       audit.SpansOf,
	"span":       span,
	"seconds":    func(s float64) string { return duration(time.Duration(s * float64(time.Second))) },
	"sentence":   sentence,
	"words":      func(s string) []string { return strings.Split(s, " ") },
	"short":      func(id string) string { return id[max(len(id)-8, 0):] },
	"text":       func(s string) template.HTML { return template.HTML(audit.MarkHTML(s)) },
	"plain":      audit.Escape,
	"hint":       func(e *audit.Error) string { return e.HintIn(wordFix) },
	"label":      func(field string) string { return cmp.Or(labels[audit.Field(field)], field) },
	"problem":    func(kind audit.ProblemKind) string { return problemTitles[kind] },
	"fault":      faultIn,
	"fieldNames": audit.FieldNames,
	"rangeLabel": rangeLabel,
	"eventKey":   eventKey,
	"keyID":      ledger.KeyID,
	"between":    func(from, to audit.Micros) string { return duration(to.UTC().Sub(from.UTC())) },
}

func count(n int64, noun string) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(n), noun, noun+"s")
}

func utc(m audit.Micros) string { return m.UTC().Format(time.DateTime) + " UTC" }

// bound writes a range's end in UTC, exactly, and with no more digits than that takes.
func bound(m audit.Micros) string { return wallClock(m.UTC()) }

func wallClock(t time.Time) string {
	if t.Second() == 0 && t.Nanosecond() == 0 {
		return t.Format("2006-01-02 15:04")
	}
	return t.Format("2006-01-02 15:04:05.999999")
}

// repeatedOffset returns t's offset from UTC if its wall clock shows the same time twice,
// as in the hour when clocks go back. Otherwise it returns "".
func repeatedOffset(t time.Time) string {
	_, offset := t.Zone()
	start, end := t.ZoneBounds()
	for _, neighbour := range []time.Time{start.Add(-time.Second), end} {
		_, other := neighbour.In(t.Location()).Zone()
		twin := t.Add(time.Duration(offset-other) * time.Second)
		if _, there := twin.Zone(); other != offset && there == other {
			return t.Format("-07:00")
		}
	}
	return ""
}

// span writes a range in UTC for lists: whole days as they are typed, with the
// last one included, and anything else to the minute.
func span(r audit.Range) string {
	const layout = "2006-01-02 15:04"
	switch whole, _ := r.SplitDays(); {
	case r.To == audit.MaxTime:
		return r.From.UTC().Format(layout) + " onwards"
	case whole != r:
		return r.From.UTC().Format(layout) + " to " + r.To.UTC().Format(layout)
	case r.FirstDay() == r.LastDay():
		return r.FirstDay().String()
	}
	return r.FirstDay().String() + " to " + r.LastDay().String()
}

var durationUnits = []humanize.RelTimeMagnitude{
	{D: time.Minute, Format: "%d s", DivBy: time.Second}, {D: 2 * time.Hour, Format: "%d min", DivBy: time.Minute},
	{D: 2 * day, Format: "%d h", DivBy: time.Hour}, {D: math.MaxInt64, Format: "%d days", DivBy: day},
}

func duration(d time.Duration) string {
	return humanize.CustomRelTime(time.Time{}, time.Time{}.Add(max(d, 0)), "", "", durationUnits)
}

// sentence capitalises an error message and ends it with a full stop.
func sentence(message string) string {
	if message == "" {
		return ""
	}
	// An email address or a field's name keeps its spelling.
	if word, _, _ := strings.Cut(message, " "); !strings.ContainsAny(word, "@_") {
		first, width := utf8.DecodeRuneInString(message)
		message = string(unicode.ToUpper(first)) + message[width:]
	}
	return strings.TrimSuffix(message, ".") + "."
}
