package importer

import (
	"bytes"
	"io"
	"regexp"

	"exhibit/internal/importer/formats"
)

// record is one row or object of a file, or a part of it that could not be parsed.
type record struct {
	line  int
	raw   string
	value *formats.Value // nil if there is an error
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

// openRecords returns a reader of JSON or of a table, by how the text starts.
func openRecords(r io.Reader, opt *Options) (recordReader, *textBuffer, error) {
	w, err := openText(r, opt.encoding)
	if err != nil {
		return nil, nil, err
	}
	head := w.peek(headBytes)
	if len(bytes.TrimSpace(head)) == 0 || startsAsJSON.Match(head) {
		return &jsonReader{textBuffer: w, findRecords: opt.converter.FindRecords}, w, nil
	}
	table, columns := findTable(w, opt.converter.Recognises)
	switch {
	case table != nil:
		return table, w, nil
	case hasLineOfJSON.Match(head): // its first line is broken, or a comment
		return &jsonReader{textBuffer: w, findRecords: opt.converter.FindRecords}, w, nil
	case w.damaged():
		return nil, nil, w.end()
	case len(columns) < 2 || bytes.ContainsRune(head[:min(len(head), 512)], 0):
		return nil, nil, formats.Unreadable("it is neither JSON nor a table with a header").
			WithHint("export the log as JSON, CSV or TSV; only gzip is unpacked")
	}
	return nil, nil, opt.converter.Unrecognised(columns)
}
