package evidence

import (
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"exhibit/internal/audit"
)

// csvCodec has its own parser because encoding/csv rewrites line ends inside
// cells, and reads rows of any length into memory.
type csvCodec struct {
	details        bool
	time, received timeColumn
	cells          []string
}

func (c *csvCodec) columns() []string {
	texts := audit.TextColumns()
	columns := append(append([]string{"time"}, texts[:]...), "received_at", "position", "segment", "commitment")
	if c.details {
		columns = append(columns, "salt", "details")
	}
	return columns
}

func (c *csvCodec) Header() string { return "\uFEFF" + strings.Join(c.columns(), ",") + "\r\n" }

func (c *csvCodec) Append(b []byte, e *audit.Event, segment int64) []byte {
	b = c.time.append(b, e.Time)
	for _, text := range e.Texts() {
		b = appendCell(append(b, ','), *text)
	}
	b = c.received.append(append(b, ','), e.ReceivedAt)
	b = append(strconv.AppendUint(append(b, ','), uint64(e.Position), 10), ',')
	if segment != NoSegment {
		b = strconv.AppendInt(b, segment, 10)
	}
	b = hex.AppendEncode(append(b, ','), e.Commitment[:])
	if c.details {
		b = hex.AppendEncode(append(b, ','), e.Salt[:])
		b = appendCell(append(b, ','), string(e.Details))
	}
	return append(b, '\r', '\n')
}

const (
	wantsQuotes = 1 << iota
	splitsCell
)

var cellBytes = [256]byte{',': wantsQuotes, '"': wantsQuotes, '\r': wantsQuotes, '\n': wantsQuotes, ';': splitsCell}

// startNeedsNoGuard reports whether a value's first byte shows that it
// cannot start a formula.
func startNeedsNoGuard(value string) bool {
	c := value[0]
	return '0' <= c && c <= '9' || 'A' <= c && c < utf8.RuneSelf
}

func appendCell(b []byte, value string) []byte {
	if value == "" {
		return b
	}
	var seen byte
	for i := range len(value) {
		seen |= cellBytes[value[i]]
	}
	if seen&splitsCell != 0 || !startNeedsNoGuard(value) {
		value = guard(value)
	}
	if seen&wantsQuotes == 0 {
		return append(b, value...)
	}
	b = append(b, '"')
	for {
		i := strings.IndexByte(value, '"')
		if i < 0 {
			return append(append(b, value...), '"')
		}
		b, value = append(append(b, value[:i+1]...), '"'), value[i+1:]
	}
}

func (*csvCodec) End(data string) int {
	for n, quotes := 0, 0; ; {
		i := strings.IndexByte(data[n:], '\n')
		if i < 0 {
			return 0
		}
		quotes += strings.Count(data[n:n+i], `"`)
		if n += i + 1; quotes%2 == 0 {
			return n
		}
	}
}

// The indexes of the columns that follow the event's text fields.
const (
	receivedColumn = 14 + iota
	positionColumn
	segmentColumn
	commitmentColumn
	saltColumn
	detailsColumn
)

func (c *csvCodec) Parse(row string, e *audit.Event) (int64, error) {
	row, ok := strings.CutSuffix(row, "\r\n")
	if !ok {
		return 0, errors.New("it does not end with CR LF")
	}
	if err := c.split(row); err != nil {
		return 0, err
	}
	cells := c.cells
	semicolons := strings.Contains(row, ";")
	for i, text := range e.Texts() {
		if *text, ok = cellValue(cells[1+i], semicolons); !ok {
			return 0, c.badCell(1+i, "lacks its formula guard")
		}
	}
	if e.Time, ok = c.time.parse(cells[0]); !ok {
		return 0, c.badCell(0, "is not a time with six decimals")
	}
	if e.ReceivedAt, ok = c.received.parse(cells[receivedColumn]); !ok {
		return 0, c.badCell(receivedColumn, "is not a time with six decimals")
	}
	if e.Position, ok = parseNumber(cells[positionColumn]); !ok {
		return 0, c.badCell(positionColumn, "is not a number")
	}
	segment, ok := parseNumber(cells[segmentColumn])
	if !ok {
		return 0, c.badCell(segmentColumn, "is not a number")
	}
	if !parseHex(e.Commitment[:], cells[commitmentColumn]) {
		return 0, c.badCell(commitmentColumn, "is not 64 hex digits")
	}
	if c.details {
		if !parseHex(e.Salt[:], cells[saltColumn]) {
			return 0, c.badCell(saltColumn, "is not 32 hex digits")
		}
		details, ok := cellValue(cells[detailsColumn], semicolons)
		if !ok {
			return 0, c.badCell(detailsColumn, "lacks its formula guard")
		}
		e.Details = append(e.Details[:0], details...)
	}
	return int64(segment), nil
}

func (c *csvCodec) badCell(column int, how string) error {
	return fmt.Errorf("its %s %s", c.columns()[column], how)
}

// cellValue removes the formula guard, and refuses a cell that lacks a guard it
// needs. Leaves hash the unguarded value, so the proof would not notice that.
func cellValue(cell string, semicolons bool) (string, bool) {
	if cell == "" || !semicolons && startNeedsNoGuard(cell) {
		return cell, true
	}
	value := unguard(cell)
	return value, guard(value) == cell
}

// split fills c.cells with exactly one cell for each column.
func (c *csvCodec) split(row string) error {
	want := commitmentColumn + 1
	if c.details {
		want = detailsColumn + 1
	}
	plain := !strings.Contains(row, `"`) && !strings.Contains(row, "\r")
	c.cells = c.cells[:0]
	for len(c.cells) < want {
		var cell string
		if strings.HasPrefix(row, `"`) {
			var ok bool
			if cell, row, ok = cutQuoted(row); !ok {
				return errors.New("its quotes are misplaced")
			}
		} else {
			n := strings.IndexByte(row, ',')
			if n < 0 {
				n = len(row)
			}
			if cell, row = row[:n], row[n:]; !plain && strings.ContainsAny(cell, "\"\r\n") {
				return errors.New("its quotes are misplaced")
			}
		}
		c.cells = append(c.cells, cell)
		if row == "" {
			if len(c.cells) == want {
				return nil
			}
			break
		}
		row = row[1:]
	}
	return fmt.Errorf("it does not have %d columns", want)
}

// cutQuoted reads a quoted cell. The rest is empty or starts with a comma.
func cutQuoted(row string) (cell, rest string, ok bool) {
	for n := 1; ; n++ {
		i := strings.IndexByte(row[n:], '"')
		if i < 0 {
			return "", "", false
		}
		if n += i + 1; n == len(row) || row[n] != '"' {
			return strings.ReplaceAll(row[1:n-1], `""`, `"`), row[n:], n == len(row) || row[n] == ','
		}
	}
}
