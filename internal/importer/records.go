package importer

import (
	"bytes"
	"io"
	"regexp"
	"strings"

	"exhibit/internal/audit"
)

// record is one row or object of a file, or a stretch of it that is neither.
type record struct {
	line  int
	raw   string
	value *value
	err   error
}

// recordReader returns a file's records, then io.EOF. Any other error ends the file.
type recordReader interface {
	next() (record, error)
}

var (
	startsAsJSON = regexp.MustCompile(`^\s*(\{\s*["}]|\[\s*([\[{\]]|$))`)
	// codeFence is what a copy from a chat or a wiki leaves around a log.
	codeFence     = regexp.MustCompile("^```[a-z]*\\s*$")
	hasLineOfJSON = regexp.MustCompile(`(?m)^\[?\s*\{\s*"[^"]`)
)

// openRecords tells JSON from a table.
func openRecords(r io.Reader, opt *Options, isRecord func(*value) bool) (recordReader, *window, error) {
	w, err := openText(r, opt.encoding)
	if err != nil {
		return nil, nil, err
	}
	head := w.peek(headBytes)
	if len(bytes.TrimSpace(head)) == 0 || startsAsJSON.Match(head) {
		return &jsonReader{window: w, isRecord: isRecord}, w, nil
	}
	table, columns := findTable(w, isRecord)
	switch {
	case table != nil:
		return table, w, nil
	case hasLineOfJSON.Match(head): // its first line is broken, or a comment
		return &jsonReader{window: w, isRecord: isRecord}, w, nil
	case w.damaged():
		return nil, nil, w.end()
	case len(columns) < 2 || bytes.ContainsRune(head[:min(len(head), 512)], 0):
		return nil, nil, unreadable("it is neither JSON nor a table with a header").
			WithHint("export the log as JSON, CSV or TSV; only gzip is unpacked")
	}
	return nil, nil, unrecognised(columns, opt)
}

func unreadable(format string, args ...any) *audit.Error {
	return audit.Errorf(audit.Invalid, "unreadable_file", format, args...)
}

// unrecognised is the error for records with these names, which no format fits.
func unrecognised(names []string, opt *Options) error {
	sample := &value{kind: object}
	for _, name := range names {
		sample.members = append(sample.members, value{name: name})
	}
	found := listNames(names)
	for _, column := range opt.columns() {
		if !sample.has(column) {
			return noSuchColumn(column, names)
		}
	}
	if opt.format != nil && opt.format.recognises != nil {
		return unreadable("it does not look like %s: %s", opt.format.name, found).WithHint("leave out --format")
	}
	var missing, mends []string
	columns := findColumns(sample)
	for _, f := range []field{fieldTime, fieldAction} {
		if columns[f] == nil && len(opt.mapped[f]) == 0 {
			missing, mends = append(missing, fieldNames[f]), append(mends, fieldNames[f]+"=COLUMN")
		}
	}
	if missing == nil {
		return unreadable("its header is not where one is expected: %s", found).WithHint("remove the lines above the header")
	}
	return unreadable("cannot tell which column holds the %s: %s", strings.Join(missing, " and which the "), found).
		WithHint("say so with --map %s", strings.Join(mends, ","))
}

func noSuchColumn(column string, names []string) error {
	return unreadable("--map names %q, which is not there: %s", column, listNames(names)).WithHint("check its spelling")
}

func listNames(names []string) string { return "it has " + audit.Clip(strings.Join(names, ", "), 400) }
