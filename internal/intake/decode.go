package intake

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"exhibit/internal/audit"
	"exhibit/internal/intake/redact"
)

const (
	byteOrderMark = "\xef\xbb\xbf"
	jsonSpace     = " \t\r\n"
)

// Decode reads one event from a JSON object, and checks it as far as that can
// be done without a tenant. The result's Details may share data's memory. The
// error is that of audit.RefuseEvents.
func Decode(data []byte) (audit.Submission, error) {
	var s audit.Submission
	d := newDecoder(data)
	refusal, err := d.event(&s)
	switch {
	case err != nil:
		refusal = notJSON(err)
	case refusal != nil:
	case d.next() < len(d.text):
		refusal = audit.InvalidEvent("", "more follows the event; send one JSON object")
	default:
		refusal = s.Check()
	}
	if refusal == nil && s.Details != nil {
		if _, err := redact.JSON(s.Details); err != nil {
			refusal = audit.InvalidEvent("details", "%v", err)
		}
	}
	if refusal != nil {
		return audit.Submission{}, audit.RefuseEvents([]audit.EventError{*refusal})
	}
	return s, nil
}

// decoder reads events from JSON text.
type decoder struct {
	data []byte
	text string // a copy of data, so that strings can be sliced from it without allocating
	base int    // the offset at which dec started
	dec  jsontext.Decoder
}

func newDecoder(data []byte) *decoder {
	data = bytes.TrimPrefix(data, []byte(byteOrderMark))
	d := &decoder{data: data, text: string(data)}
	d.restart(0)
	return d
}

func (d *decoder) restart(offset int) {
	d.base = offset
	d.dec.Reset(bytes.NewBuffer(d.data[offset:]), redact.LenientJSON...)
}

// offset returns the end of what has been read.
func (d *decoder) offset() int { return d.base + int(d.dec.InputOffset()) }

// next returns the start of the next value, or the end of the text.
func (d *decoder) next() int {
	rest := strings.TrimLeft(d.text[d.offset():], jsonSpace)
	if d.dec.StackDepth() > 0 {
		rest = strings.TrimLeft(strings.TrimPrefix(rest, ","), jsonSpace)
	}
	return len(d.text) - len(rest)
}

// event reads the next value into s. After a refusal the decoder is past that value and can continue.
// An error means that the text is not JSON, and it cannot.
func (d *decoder) event(s *audit.Submission) (refusal *audit.EventError, err error) {
	start := d.next()
	if d.dec.PeekKind() != '{' {
		_, err := d.dec.ReadValue()
		return audit.InvalidEvent("", "an event must be a JSON object"), err
	}
	if _, err := d.dec.ReadToken(); err != nil {
		return nil, err
	}
	texts := s.Texts()
	var seen [len(fieldNames)]bool
	for d.dec.PeekKind() != '}' {
		raw, err := d.dec.ReadValue()
		if err != nil {
			return nil, err
		}
		name := d.unquote(raw)
		if raw, err = d.dec.ReadValue(); err != nil {
			return nil, err
		}
		if refusal != nil {
			continue
		}
		field := slices.Index(fieldNames[:], name)
		switch {
		case field < 0:
			refusal = audit.InvalidEvent(fmt.Sprintf("%.80s", redact.Text(name)), "is not a field of an event; put it in details")
			continue
		case seen[field]:
			refusal = audit.InvalidEvent(name, "is given twice")
		case raw[0] == 'n':
		case name == "details":
			end := d.offset()
			s.Details = d.data[end-len(raw) : end : end]
		case name == "time":
			var ok bool
			if s.Time, ok = parseTime(d.unquote(raw)); !ok {
				refusal = audit.InvalidEvent(name, "is not a time; %s", audit.TimeHint)
			}
		case raw[0] != '"':
			refusal = audit.InvalidEvent(name, "must be a string; put it in double quotes")
		default:
			*texts[field] = d.unquote(raw)
		}
		seen[field] = true
	}
	if _, err := d.dec.ReadToken(); err != nil {
		return nil, err
	}
	if size := d.offset() - start; size > audit.MaxEventBytes {
		refusal = audit.EventTooLarge(size)
	}
	return refusal, nil
}

// fieldNames is audit.SubmissionFields followed by the fields that are not plain strings.
var fieldNames = [len(audit.SubmissionFields) + 2]string(append(audit.SubmissionFields[:], "time", "details"))

// unquote returns the string that was just read as raw, or "" if it is no string.
func (d *decoder) unquote(raw jsontext.Value) string {
	if raw[0] != '"' {
		return ""
	}
	if bytes.IndexByte(raw, '\\') >= 0 {
		text, _ := jsontext.AppendUnquote(nil, raw) // its only error is invalid Unicode, which it replaces
		return string(text)
	}
	end := d.offset()
	return d.text[end-len(raw)+1 : end-1]
}

// parseTime parses RFC 3339, including forms that package time refuses: lower case, a space for the T,
// and a leap second, which becomes the last microsecond of the second before it.
func parseTime(s string) (time.Time, bool) {
	t, err := time.Parse(time.RFC3339Nano, s)
	if err == nil || len(s) < len("2006-01-02T15:04:05Z") {
		return t, err == nil
	}
	if s[16:19] == ":60" {
		s = s[:16] + ":59.999999" + strings.TrimLeft(s[19:], ".0123456789")
	}
	t, err = time.Parse(time.RFC3339Nano, strings.ToUpper(strings.Replace(s, " ", "T", 1)))
	return t, err == nil
}

func notJSON(err error) *audit.EventError {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return audit.InvalidEvent("", "is not valid JSON: it ends too early")
	}
	// The outer error quotes the path to the fault, whose names may hold secrets.
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		err = syntax.Err
	}
	return audit.InvalidEvent("", "is not valid JSON: %s", redact.Text(err.Error()))
}

// failedAt returns how far the decoder had read when it met err.
func (d *decoder) failedAt(err error) int {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return d.base + int(syntax.ByteOffset)
	}
	return len(d.text)
}
