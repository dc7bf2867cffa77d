package formats

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"exhibit/internal/audit"
)

// NewConverter checks the settings. An error names the flag that is wrong.
func NewConverter(s audit.Reading) (*Converter, error) {
	c := &Converter{times: timeReader{repeatedHour: s.RepeatedHour, order: dateOrders[strings.ToLower(s.DateOrder)]}}
	if i := slices.IndexFunc(known, func(f *format) bool { return strings.EqualFold(f.name, s.Format) }); i >= 0 {
		c.requested = known[i]
	} else if s.Format != "" {
		return nil, fmt.Errorf("--format %q is not one of %s", s.Format, strings.Join(Names(), ", "))
	}
	if s.DateOrder != "" && c.times.order == 0 {
		return nil, fmt.Errorf("--date-order %q is not one of dmy, mdy, ymd", s.DateOrder)
	}
	if !slices.Contains([]string{"", "earlier", "later"}, s.RepeatedHour) {
		return nil, fmt.Errorf("--repeated-hour %q is neither earlier nor later", s.RepeatedHour)
	}
	var err error
	if c.times.zone, err = loadZone(s.TZ); err != nil {
		return nil, fmt.Errorf("--tz %q is not a known time zone, such as Europe/Berlin, UTC or +02:00", s.TZ)
	}
	for _, pair := range s.Map {
		if err := c.mapField(pair); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// Names lists what the format may be.
func Names() (names []string) {
	for _, f := range known {
		names = appendNew(names, f.name)
	}
	return names
}

func loadZone(name string) (*time.Location, error) {
	if t, err := time.Parse("-07:00", name); err == nil {
		_, offset := t.Zone()
		return time.FixedZone(name, offset), nil
	}
	if strings.EqualFold(name, "utc") {
		return time.UTC, nil
	}
	return time.LoadLocation(name)
}

// mapField says where one field comes from, as "field=Column". "A+B" joins two
// columns, "const:text" stands for that text, and no column leaves the field empty.
func (c *Converter) mapField(pair string) error {
	name, sources, ok := strings.Cut(pair, "=")
	if foldName(name) == "target" {
		name = fieldNames[fieldTargetID]
	}
	f := slices.IndexFunc(fieldNames[:], func(known string) bool { return sameName(known, name) })
	switch {
	case !ok || f < 0:
		return fmt.Errorf("--map %q is not FIELD=COLUMN; the fields are %s", pair, strings.Join(fieldNames[:], ", "))
	case c.mapped[f] != nil:
		return fmt.Errorf("--map gives %s twice; join two columns as %[1]s=A+B", fieldNames[f])
	}
	c.mapped[f] = []string{}
	for column := range strings.SplitSeq(sources, "+") {
		if column = strings.TrimSpace(column); column != "" {
			c.mapped[f] = append(c.mapped[f], column)
		}
	}
	if len(c.mapped[f]) == 0 && (field(f) == fieldTime || field(f) == fieldAction) {
		return fmt.Errorf("--map %q names no column, and every event needs its %s", pair, fieldNames[f])
	}
	return nil
}

// columns returns the paths among what --map gave, without the constants.
func columns(mapped ...[]string) []string {
	return slices.DeleteFunc(slices.Concat(mapped...), func(path string) bool { return strings.HasPrefix(path, constant) })
}
