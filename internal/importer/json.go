package importer

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// jsonReader finds the records in JSON: objects one after another, in arrays, or
// in an array inside an envelope such as {"Records":[…]}. It only looks for where
// each ends, so that unlike a JSON decoder it can carry on after a broken one.
type jsonReader struct {
	*window
	// isRecord tells a record from an envelope.
	isRecord func(*value) bool

	depth    int  // of the arrays that are open
	envelope bool // the outermost array is an envelope's
	bare     bool // a record has stood outside any array, so there are no envelopes
	indent   int  // of the line on which the next record starts
	// opening is how the last good record began, up to the end of its first name.
	opening string
}

var (
	errCutShort    = errors.New("the file ends before its array does, so records may be missing")
	errNotAnObject = errors.New("not a JSON object, as it does not start with {")
)

func (r *jsonReader) next() (record, error) {
	for r.skipSpace(); r.has(0); r.skipSpace() {
		switch c := r.buf[0]; {
		case c == ',':
			r.skip(1)
		case c == '[' && (!r.bare || startsAsJSON.Match(r.peek(100))): // not "[INFO] …" among lines of JSON
			r.depth++
			r.skip(1)
		case c == ']' && r.depth > 0:
			r.depth--
			if r.depth > 0 || !r.envelope {
				r.skip(1)
			} else if rec, bad := r.leaveEnvelope(); bad {
				return rec, nil
			}
		case c == '`' && codeFence.Match(r.peek(r.lineEnd())):
			r.skip(r.lineEnd())
		case c != '{':
			return r.reject(r.strayEnd(), errNotAnObject), nil
		default:
			if rec, ok := r.object(); ok {
				return rec, nil
			}
		}
	}
	if err := r.end(); !errors.Is(err, io.EOF) || r.depth == 0 {
		return record{}, err
	}
	r.depth = 0
	return record{line: r.line, err: errCutShort}, nil
}

func (r *jsonReader) skipSpace() {
	for r.has(0) {
		switch c := r.buf[0]; {
		case c == '\n':
			r.indent = 0
		case c == ' ' || c == '\t':
			r.indent++
		case c == bom[0] && r.startsWith(0, bom): // left by joining files
			r.skip(len(bom) - 1)
		case c != '\r' && c != 0x1e: // the separator of RFC 7464
			return
		}
		r.skip(1)
	}
}

// object reads the object that the window starts with. It returns false if that
// was an envelope, which it has entered.
func (r *jsonReader) object() (record, bool) {
	span := r.measure()
	if r.depth == 0 && !r.bare && r.enterEnvelope(span.end) {
		return record{}, false
	}
	r.bare = r.bare || r.depth == 0
	raw := r.text(r.buf[:span.end])
	err := errTooLong
	if span.end < maxRecordBytes {
		err = checkJSON(raw)
	}
	switch {
	case err == nil:
		rec := record{line: r.line, raw: raw}
		rec.value, rec.err = buildObject(raw)
		if name := strings.IndexByte(raw, ':'); name > 0 && name < 100 {
			r.opening = raw[:name]
		}
		r.skip(span.end)
		return rec, true
	case span.restart > 0:
		return r.reject(span.restart, cmp.Or(checkJSON(r.text(r.buf[:span.restart])), err)), true
	}
	rec := r.reject(span.end, err)
	for span.end == maxRecordBytes && span.depth > 0 {
		span.end, span.restart = 0, 0
		r.extend(&span)
		r.skip(span.end)
	}
	if r.line > rec.line+1 {
		rec.err = fmt.Errorf("%w (skipped to line %d)", rec.err, r.line)
	}
	return rec, true
}

func (r *jsonReader) reject(end int, cause error) record {
	rec := record{line: r.line, raw: strings.TrimRight(r.text(r.buf[:end]), ", \t\r\n"), err: cause}
	r.skip(end)
	return rec
}

// strayEnd returns the length of what stands where a record should.
func (r *jsonReader) strayEnd() int {
	i := 1
	for ; i < maxRecordBytes && r.has(i) && r.buf[i] != '\n'; i++ {
		if r.depth > 0 && r.opensRecord(i, r.opening) {
			break
		}
	}
	// In an array, a number or a null ends at the next object or with the array.
	if end := bytes.IndexAny(r.buf[:i], `{]"`); r.depth > 0 && end > 0 && r.buf[end] != '"' {
		return end
	}
	return i
}

// enterEnvelope moves into the array of records of the object at buf[:end], if
// it is no record itself. The object may be incomplete.
func (r *jsonReader) enterEnvelope(end int) bool {
	outer := value{kind: object}
	start, empty := 0, false
	gjson.ParseBytes(r.buf[:end]).ForEach(func(name, member gjson.Result) bool {
		if start == 0 && member.IsArray() && r.holdsRecords(name.Str, member) {
			start, empty = member.Index+1, !member.Get("0").Exists()
		} else if v, err := build(member, 0); err == nil {
			v.name = name.Str
			outer.members = append(outer.members, v)
		}
		return true
	})
	if start == 0 || r.isRecord(&outer) {
		return false
	}
	// Entering an empty array would make a faulty record vanish unreported.
	if found := findColumns(&outer); empty && (found[fieldTime] != nil || found[fieldAction] != nil || len(outer.members) > 3) {
		return false
	}
	r.skip(start)
	r.depth, r.envelope = 1, true
	return true
}

func (r *jsonReader) holdsRecords(name string, list gjson.Result) bool {
	first := list.Get("0")
	if slices.Contains([]string{"records", "events", "items", "value", "data", "results", "entries", "logs"}, foldName(name)) {
		return !first.Exists() || first.IsObject()
	}
	v, err := build(first, 0)
	return err == nil && v.kind == object && r.isRecord(&v)
}

// leaveEnvelope reads from the end of an envelope's array to the end of the
// envelope, or into its next array of records. It returns what it cannot pass.
func (r *jsonReader) leaveEnvelope() (record, bool) {
	r.envelope = false
	r.buf[0] = '{' // the members that are left make an object of their own
	span := r.measure()
	if r.enterEnvelope(span.end) {
		return record{}, false
	}
	if span.depth > 0 {
		r.buf[0] = ']'
		return r.reject(span.end, errors.New("the object around the records does not end, so records may be missing")), true
	}
	r.skip(span.end)
	return record{}, false
}
