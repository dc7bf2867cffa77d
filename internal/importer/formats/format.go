package formats

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// format is one kind of log.
type format struct {
	name string
	// recognises is nil for the formats that find their fields by the names of columns.
	recognises func(*Value) bool
	// wrapper names the member in which some exports hold the real record, as
	// an object or as JSON in a string. repeats lists the members beside it that
	// only repeat its content, by their folded names. They are dropped.
	wrapper string
	repeats []string
	fill    func(*draft)
}

var (
	exhibitFormat = &format{name: "exhibit", fill: mapExhibit}
	genericFormat = &format{name: "generic", fill: mapGeneric}
	// known lists every format, in the order in which they are tried.
	known = []*format{
		cloudTrailFormat, kubernetesFormat, gitHubFormat, oktaFormat, teleportFormat, m365Format, exhibitFormat, genericFormat,
	}
)

// Recognises reports whether a record, or a Row of empty cells, fits a format.
func (c *Converter) Recognises(record *Value) bool { return c.detect(record) != nil }

// detect returns the format of a record, or nil. A format that was requested
// needs to find only a time and an action.
func (c *Converter) detect(record *Value) *format {
	for _, f := range known {
		if f.recognises != nil && (c.requested == nil || c.requested == f) && (f.wraps(record) || f.recognises(record)) {
			return f
		}
	}
	if c.requested != nil && c.requested.recognises != nil {
		if d, err := c.draft(c.requested, record.filled()); err == nil && d.text[fieldTime] != "" && d.text[fieldAction] != "" {
			return c.requested
		}
		return nil
	}
	found := findColumns(record)
	for _, f := range []field{fieldTime, fieldAction} {
		if paths := c.mapped[f]; !record.has(paths...) || (paths == nil && found[f] == nil) {
			return nil
		}
	}
	switch {
	case c.requested != nil:
		return c.requested
	case isExhibit(record):
		return exhibitFormat
	}
	return genericFormat
}

// filled returns a copy in which no text is empty, so that a header can be tried as a record.
func (v *Value) filled() *Value {
	c := *v
	if c.kind == text && c.text == "" {
		c.text = "-"
	}
	c.members = slices.Clone(c.members)
	for i := range c.members {
		c.members[i] = *c.members[i].filled()
	}
	return &c
}

func (f *format) wraps(record *Value) bool { return f.wrapper != "" && record.has(f.wrapper) }

// unwrap returns the real record, with whatever was added beside it.
func (f *format) unwrap(record *Value) (*Value, error) {
	if !f.wraps(record) {
		return record, nil
	}
	wrapper := record.find(f.wrapper)
	inner := wrapper
	if wrapper.kind != object {
		if wrapper.text == "" {
			return nil, fmt.Errorf("%s is empty", f.wrapper)
		}
		var err error
		if inner, err = Parse(wrapper.text); err != nil {
			return nil, fmt.Errorf("%s: %w", f.wrapper, err)
		}
	}
	whole := &Value{kind: object, members: slices.Clone(inner.members)}
	for _, m := range record.kept(nil) {
		if m != wrapper && !slices.Contains(f.repeats, foldName(m.name)) {
			whole.members = append(whole.members, *m)
		}
	}
	return whole, nil
}

// draft fills an event's fields from a record: first as the user mapped them,
// then as the format does.
func (c *Converter) draft(f *format, record *Value) (*draft, error) {
	inner, err := f.unwrap(record)
	if err != nil {
		return nil, err
	}
	d := &draft{record: inner}
	for i, paths := range c.mapped {
		if paths == nil {
			continue
		}
		values := make([]*Value, len(paths))
		for j, path := range paths {
			values[j] = cmp.Or(inner.find(path), record.find(path))
		}
		d.fill(field(i), cmp.Or(strings.Join(paths, " + "), "(none)"), values...)
	}
	f.fill(d)
	return d, nil
}
