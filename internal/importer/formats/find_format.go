package formats

import (
	"slices"
	"strings"

	"exhibit/internal/audit"
)

// maxUnrecognised is how many records may come before the first of a known format.
const maxUnrecognised = 1000

// Scan reads a log from its start for as long as visit returns true. record is
// nil for text that could not be parsed. The error says why the rest cannot be read.
type Scan func(visit func(line int, record *Value) bool) error

// FindFormat takes the format from the first record that has one, and returns
// its name. It checks that the log has every column that --map names.
func (c *Converter) FindFormat(scan Scan) (string, error) {
	var names []string
	count, unseen := 0, slices.Concat(c.mapped[:]...)
	readErr := scan(func(_ int, record *Value) bool {
		if count++; record == nil {
			return c.format != nil || count < maxUnrecognised
		}
		if names == nil {
			for _, m := range record.members {
				names = append(names, m.name)
			}
		}
		if c.format == nil {
			c.format = c.detect(record)
		}
		inner := record
		if c.format != nil {
			inner, _ = c.format.unwrap(inner) // Convert reports a wrapper that is broken
		}
		unseen = slices.DeleteFunc(unseen, func(path string) bool { return record.has(path) || inner.has(path) })
		return (c.format == nil && count < maxUnrecognised) || (c.format != nil && len(unseen) > 0)
	})
	switch {
	case readErr != nil && c.format == nil: // with a format, the records before the error can be imported
		return "", readErr
	case names != nil && len(unseen) > 0:
		return "", noSuchColumn(unseen[0], names)
	case names != nil && c.format == nil:
		return "", c.Unrecognised(names)
	}
	return c.current().name, nil
}

// Unreadable returns the error for a log that cannot be imported at all.
func Unreadable(format string, args ...any) *audit.Error {
	return audit.Errorf(audit.Invalid, "unreadable_file", format, args...)
}

// Unrecognised returns the error for records with these names, which no format fits.
func (c *Converter) Unrecognised(names []string) error {
	sample := Row(names, make([]string, len(names)))
	found := listNames(names)
	for _, column := range slices.Concat(c.mapped[:]...) {
		if !sample.has(column) {
			return noSuchColumn(column, names)
		}
	}
	if c.requested != nil && c.requested.recognises != nil {
		return Unreadable("it does not look like %s: %s", c.requested.name, found).WithHint("leave out --format")
	}
	var missing, mappings []string
	columns := findColumns(sample)
	for _, f := range []field{fieldTime, fieldAction} {
		if columns[f] == nil && len(c.mapped[f]) == 0 {
			missing, mappings = append(missing, fieldNames[f]), append(mappings, fieldNames[f]+"=COLUMN")
		}
	}
	if missing == nil {
		return Unreadable("its header is not where one is expected: %s", found).WithHint("remove the lines above the header")
	}
	return Unreadable("cannot tell which column holds the %s: %s", strings.Join(missing, " and which the "), found).
		WithHint("say so with --map %s", strings.Join(mappings, ","))
}

func noSuchColumn(column string, names []string) error {
	return Unreadable("--map names %q, which is not there: %s", column, listNames(names)).WithHint("check its spelling")
}

func listNames(names []string) string { return "it has " + audit.Clip(strings.Join(names, ", "), 400) }
