package stream

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"exhibit/internal/audit"
	"exhibit/internal/intake/redact"
	"exhibit/internal/stream/influx"
)

// maxNumber is small enough that the sum of a whole buffer cannot overflow.
const maxNumber = 1e300

// point is a metric point, masked, and with only the tags that are kept.
type point struct {
	influx.Point
	rules []rule // one for each field
}

func badPoint(format string, args ...any) *refusal { return refuse(CauseInvalidPoint, format, args...) }

// point parses a metric point. The timestamp defaults to the record's arrival time, which, unlike the
// current time, is the same when the record is delivered again.
func (p *parser) point(members []member, arrived time.Time) (*point, *refusal) {
	pt := &point{Point: influx.Point{Time: arrived.Round(time.Millisecond).UTC()}}
	var fields jsontext.Value
	for _, m := range members {
		var refused *refusal
		switch {
		case m.value.Kind() == 'n':
		case m.name == "measurement":
			if m.value.Kind() == '"' {
				pt.Measurement = safeName(unquote(m.value))
			}
		case m.name == "tags":
			pt.Tags, refused = p.tags(m.value)
		case m.name == "fields":
			fields = m.value
		case m.name == "timestamp":
			pt.Time = parseTimestamp(m.value)
		default:
			refused = badPoint("%s is not part of a point; put it in tags or fields", quoted(m.name))
		}
		if refused != nil {
			return nil, refused
		}
	}
	switch {
	case pt.Measurement == "" || pt.Measurement[0] == '#' || pt.Measurement[0] == '_':
		return nil, badPoint("measurement must be a string that starts with neither # nor _")
	case pt.Measurement == influx.ActivityMeasurement:
		return nil, badPoint("only Exhibit itself writes to %s", influx.ActivityMeasurement)
	case !influx.InTimeRange(pt.Time):
		return nil, badPoint("timestamp must be RFC 3339 or a Unix time, in the years 1680 to 2260")
	}
	if refused := p.fields(pt, fields); refused != nil {
		return nil, refused
	}
	return pt, nil
}

func safeName(name string) string { return influx.EscapeName(redact.Text(name)) }

func reserved(name string) bool { return name == "" || name == "time" || name[0] == '_' }

func (p *parser) tags(object jsontext.Value) ([]influx.Tag, *refusal) {
	members, err := p.members(object)
	if err != nil {
		return nil, badPoint("tags %v", err)
	}
	var tags []influx.Tag
	for _, m := range members {
		if !p.flags.keeps(m.name) {
			continue
		}
		value := string(m.value)
		switch m.value.Kind() {
		case '"':
			value = unquote(m.value)
		case 'n':
			value = ""
		case '{', '[':
			return nil, badPoint("tag %s must be a string, a number or a boolean", quoted(m.name))
		}
		if reserved(m.name) {
			return nil, badPoint("InfluxDB reserves the tag name %s", quoted(m.name))
		}
		if value != "" { // InfluxDB treats an empty tag as absent
			tags = append(tags, influx.Tag{Key: safeName(m.name), Value: influx.EscapeName(redact.Named(m.name, value))})
		}
	}
	slices.SortStableFunc(tags, func(a, b influx.Tag) int { return strings.Compare(a.Key, b.Key) })
	return tags, nil
}

// fields parses every number as a float, since JSON does not distinguish 1 from 1.0.
func (p *parser) fields(pt *point, object jsontext.Value) *refusal {
	var members []member
	if object != nil {
		var err error
		if members, err = p.members(object); err != nil {
			return badPoint("fields %v", err)
		}
	}
	for _, m := range members {
		f, r := influx.Field{Key: safeName(m.name)}, p.rules.of(pt.Measurement, m.name)
		switch kind := m.value.Kind(); {
		case kind == 'n':
			continue
		case reserved(m.name):
			return badPoint("InfluxDB reserves the field name %s", quoted(m.name))
		case kind == '0':
			number, err := strconv.ParseFloat(string(m.value), 64)
			if err != nil || math.Abs(number) > maxNumber {
				return badPoint("field %s must be between -1e300 and 1e300", quoted(m.name))
			}
			f.Value = number
		case kind == '{' || kind == '[':
			return badPoint("field %s must be a number, a string or a boolean", quoted(m.name))
		case r != ruleLast && r != ruleCount:
			return refuse(CauseTypeConflict, "field %s has the rule %s, and so must be a number", quoted(m.name), ruleNames[r])
		case kind == '"':
			f.Value = redact.Named(m.name, unquote(m.value))
		default:
			f.Value = kind == 't'
		}
		pt.Fields, pt.rules = append(pt.Fields, f), append(pt.rules, r)
	}
	if len(pt.Fields) == 0 {
		return badPoint("fields must hold at least one value")
	}
	return pt.checkNames()
}

// checkNames refuses fields that would be written under one name.
func (pt *point) checkNames() *refusal {
	var names []string
	for i, f := range pt.Fields {
		if names = append(names, f.Key); pt.rules[i] == ruleMean {
			names = append(names, f.Key+suffixSum, f.Key+suffixCount)
		}
	}
	slices.Sort(names)
	for i := 1; i < len(names); i++ {
		if names[i] == names[i-1] {
			return badPoint("two fields would be written as %s; a mean also writes NAME%s and NAME%s", quoted(names[i]), suffixSum, suffixCount)
		}
	}
	return nil
}

// parseTimestamp parses RFC 3339, or a Unix time in seconds, milliseconds, microseconds or
// nanoseconds, chosen by its magnitude. Anything else gives a time outside InfluxDB's range.
func parseTimestamp(v jsontext.Value) time.Time {
	if v.Kind() == '"' {
		t, _ := time.Parse(time.RFC3339Nano, unquote(v))
		return t.UTC()
	}
	number, err := strconv.ParseFloat(string(v), 64)
	if err != nil || math.Abs(number) > 9e18 {
		return time.Time{}
	}
	perSecond := int64(1)
	for limit := 1e11; math.Abs(number) >= limit && perSecond < 1e9; limit *= 1000 {
		perSecond *= 1000
	}
	if whole, err := strconv.ParseInt(string(v), 10, 64); err == nil {
		return time.Unix(whole/perSecond, whole%perSecond*(1e9/perSecond)).UTC()
	}
	return audit.Micros(math.Round(number / float64(perSecond) * 1e6)).UTC()
}
