package importer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// format is one kind of log.
type format struct {
	name string
	// recognises is nil for the formats that go by the names of columns.
	recognises func(*value) bool
	// wrapper names the member in which some exports hold the real record, as
	// an object or as JSON in a text. Its siblings in repeats say nothing new.
	wrapper string
	repeats []string
	fill    func(*draft)
}

var (
	exhibitFormat = &format{name: "exhibit", fill: mapExhibit}
	genericFormat = &format{name: "generic", fill: mapGeneric}
	formats       = []*format{
		cloudTrailFormat, kubernetesFormat, gitHubFormat, oktaFormat, teleportFormat, m365Format, exhibitFormat, genericFormat,
	}
)

// Formats returns the names that Options.Format may have.
func Formats() []string {
	var names []string
	for _, f := range formats {
		names = append(names, f.name)
	}
	return names
}

// detect returns the format of a record, or nil. A format that was asked for
// needs to find only a time and an action.
func (o *Options) detect(record *value) *format {
	for _, f := range formats {
		if f.recognises != nil && (o.format == nil || o.format == f) && (f.wraps(record) || f.recognises(record)) {
			return f
		}
	}
	if o.format != nil && o.format.recognises != nil {
		if d, err := o.draft(o.format, record.filled()); err == nil && d.text[fieldTime] != "" && d.text[fieldAction] != "" {
			return o.format
		}
		return nil
	}
	found := findColumns(record)
	for _, f := range []field{fieldTime, fieldAction} {
		if paths := o.mapped[f]; !record.has(paths...) || (paths == nil && found[f] == nil) {
			return nil
		}
	}
	switch {
	case o.format != nil:
		return o.format
	case isExhibit(record):
		return exhibitFormat
	}
	return genericFormat
}

// filled returns a copy in which no text is empty, so that a header can be tried as a record.
func (v *value) filled() *value {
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

func (f *format) wraps(record *value) bool { return f.wrapper != "" && record.has(f.wrapper) }

// unwrap returns the real record, with whatever was added beside it.
func (f *format) unwrap(record *value) (*value, error) {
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
		if inner, err = parseObject(wrapper.text); err != nil {
			return nil, fmt.Errorf("%s: %w", f.wrapper, err)
		}
	}
	whole := &value{kind: object, members: slices.Clone(inner.members)}
	for _, m := range record.kept(nil) {
		if m != wrapper && !slices.Contains(f.repeats, foldName(m.name)) {
			whole.members = append(whole.members, *m)
		}
	}
	return whole, nil
}

// draft fills an event's fields from a record: first as the user mapped them,
// then as the format does.
func (o *Options) draft(f *format, record *value) (*draft, error) {
	inner, err := f.unwrap(record)
	if err != nil {
		return nil, err
	}
	d := &draft{record: inner}
	for i, paths := range o.mapped {
		if paths == nil {
			continue
		}
		values := make([]*value, len(paths))
		for j, path := range paths {
			values[j] = cmp.Or(inner.find(path), record.find(path))
		}
		d.fill(field(i), cmp.Or(strings.Join(paths, " + "), "(none)"), values...)
	}
	f.fill(d)
	return d, nil
}
