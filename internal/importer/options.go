package importer

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
)

// Settings are what a user may say about the files. All are optional.
type Settings struct {
	// Format is one of Formats.
	Format string
	// Map holds "field=Column" pairs. "A+B" joins two columns, and nothing leaves the field empty.
	Map []string
	// Zone is that of times which name none.
	Zone string
	// DateOrder is "dmy", "mdy" or "ymd".
	DateOrder string
	// RepeatedHour is "earlier" or "later".
	RepeatedHour string
	// Encoding is a name such as "shift_jis".
	Encoding string
}

// Options are Settings that have been checked.
type Options struct {
	format   *format
	mapped   [fieldCount][]string // nil where the user said nothing
	times    timeReader
	encoding encoding.Encoding
}

// Options checks the settings. An error names the flag that is wrong.
func (s Settings) Options() (*Options, error) {
	o := &Options{times: timeReader{repeatedHour: s.RepeatedHour, order: dateOrders[strings.ToLower(s.DateOrder)]}}
	if i := slices.Index(Formats(), strings.ToLower(s.Format)); i >= 0 {
		o.format = formats[i]
	} else if s.Format != "" {
		return nil, fmt.Errorf("--format %q is none of %s", s.Format, strings.Join(Formats(), ", "))
	}
	if s.DateOrder != "" && o.times.order == 0 {
		return nil, fmt.Errorf("--date-order %q is none of dmy, mdy, ymd", s.DateOrder)
	}
	if !slices.Contains([]string{"", "earlier", "later"}, s.RepeatedHour) {
		return nil, fmt.Errorf("--repeated-hour %q is neither earlier nor later", s.RepeatedHour)
	}
	var err error
	if o.times.zone, err = loadZone(s.Zone); err != nil {
		return nil, fmt.Errorf("--tz %q is no time zone such as Europe/Berlin, UTC or +02:00", s.Zone)
	}
	if s.Encoding != "" {
		if o.encoding, err = htmlindex.Get(s.Encoding); err != nil {
			return nil, fmt.Errorf("--encoding %q is no encoding such as windows-1251 or shift_jis", s.Encoding)
		}
	}
	for _, pair := range s.Map {
		if err := o.addMapping(pair); err != nil {
			return nil, err
		}
	}
	return o, nil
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

func (o *Options) addMapping(pair string) error {
	name, columns, ok := strings.Cut(pair, "=")
	if foldName(name) == "target" {
		name = fieldNames[fieldTargetID]
	}
	f := slices.IndexFunc(fieldNames[:], func(known string) bool { return sameName(known, name) })
	switch {
	case !ok || f < 0:
		return fmt.Errorf("--map %q is not FIELD=COLUMN; the fields are %s", pair, strings.Join(fieldNames[:], ", "))
	case o.mapped[f] != nil:
		return fmt.Errorf("--map gives %s twice; join two columns as %[1]s=A+B", fieldNames[f])
	}
	o.mapped[f] = []string{}
	for column := range strings.SplitSeq(columns, "+") {
		if column = strings.TrimSpace(column); column != "" {
			o.mapped[f] = append(o.mapped[f], column)
		}
	}
	if len(o.mapped[f]) == 0 && (field(f) == fieldTime || field(f) == fieldAction) {
		return fmt.Errorf("--map %q names no column, and every event needs its %s", pair, fieldNames[f])
	}
	return nil
}

// columns returns all that --map names.
func (o *Options) columns() []string { return slices.Concat(o.mapped[:]...) }
