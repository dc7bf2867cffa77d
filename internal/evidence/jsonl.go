package evidence

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"exhibit/internal/audit"
)

// jsonlCodec writes one object a line. It reads back only the very bytes that
// it would write, so that no two JSON parsers can disagree about a row.
type jsonlCodec struct {
	details        bool
	time, received timeColumn
	encoded        []byte
}

func (*jsonlCodec) Header() string { return "" }

func (c *jsonlCodec) Append(b []byte, e *audit.Event, segment int64) []byte {
	b = append(c.time.append(append(b, `{"time":"`...), e.Time), '"')
	names := audit.TextColumns()
	for i, text := range e.Texts() {
		b = appendString(append(append(append(b, `,"`...), names[i]...), `":`...), *text)
	}
	b = c.received.append(append(b, `,"received_at":"`...), e.ReceivedAt)
	b = append(strconv.AppendUint(append(b, `","position":`...), uint64(e.Position), 10), `,"segment":`...)
	if segment == NoSegment {
		b = append(b, "null"...)
	} else {
		b = strconv.AppendInt(b, segment, 10)
	}
	b = append(hex.AppendEncode(append(b, `,"commitment":"`...), e.Commitment[:]), '"')
	if c.details {
		b = append(hex.AppendEncode(append(b, `,"salt":"`...), e.Salt[:]), '"')
		switch {
		case len(e.Details) == 0:
		case json.Valid(e.Details) && !bytes.ContainsAny(e.Details, "\r\n"):
			b = append(append(b, `,"details":`...), e.Details...)
		default: // details that were tampered with: quoted, so that they cannot forge fields or rows
			b = appendString(append(b, `,"details":`...), string(e.Details))
		}
	}
	return append(b, '}', '\n')
}

func appendString(b []byte, s string) []byte {
	b = append(b, '"')
	done := 0
	for i := range len(s) {
		switch c := s[i]; {
		case c == '"' || c == '\\':
			b, done = append(append(b, s[done:i]...), '\\', c), i+1
		case c < ' ':
			b, done = fmt.Appendf(append(b, s[done:i]...), `\u%04x`, c), i+1
		}
	}
	return append(append(b, s[done:]...), '"')
}

func (*jsonlCodec) End(data string) int { return strings.IndexByte(data, '\n') + 1 }

var errJSONRow = errors.New("it is not a JSON object with the members, order and spelling of the format")

// Parse takes the values by position and ignores what lies between them. It then
// encodes the row again and compares, which checks every byte.
func (c *jsonlCodec) Parse(row string, e *audit.Event) (int64, error) {
	rest := row
	e.Time, _ = c.time.parse(nextValue(&rest))
	for _, text := range e.Texts() {
		*text = nextValue(&rest)
	}
	e.ReceivedAt, _ = c.received.parse(nextValue(&rest))
	e.Position, _ = parseNumber(nextValue(&rest))
	segment, _ := parseNumber(nextValue(&rest))
	parseHex(e.Commitment[:], nextValue(&rest))
	if c.details {
		parseHex(e.Salt[:], nextValue(&rest))
		_, details, _ := strings.Cut(rest, ":")
		e.Details = append(e.Details[:0], strings.TrimSuffix(details, "}\n")...)
	}
	if c.encoded = c.Append(c.encoded[:0], e, int64(segment)); string(c.encoded) != row {
		return 0, errJSONRow
	}
	return int64(segment), nil
}

// nextValue returns the string or number after the next colon.
func nextValue(rest *string) string {
	_, s, _ := strings.Cut(*rest, ":")
	if !strings.HasPrefix(s, `"`) {
		s, *rest, _ = strings.Cut(s, ",")
		return s
	}
	for i, escaped := 1, false; i < len(s); i++ {
		switch s[i] {
		case '\\':
			i, escaped = i+1, true
		case '"':
			*rest = s[i+1:]
			if !escaped {
				return s[1:i]
			}
			var value string
			if json.Unmarshal([]byte(s[:i+1]), &value) != nil {
				return ""
			}
			return value
		}
	}
	return ""
}
