package cli

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"exhibit/internal/audit"
	"exhibit/internal/cli/client"
	"exhibit/internal/wire"
)

// alignColumns aligns rows in columns, and shows an empty cell as a dash.
func alignColumns(rows [][]string) string {
	var out strings.Builder
	w := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			if cells[i] = printable(cell); cell == "" {
				cells[i] = "-"
			}
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	_ = w.Flush() // writing to a strings.Builder cannot fail
	return out.String()
}

func (t *terminal) table(rows [][]string) { fmt.Fprint(t.stdout, alignColumns(rows)) }

// fields prints alternating names and values as a table, and leaves out empty values.
func (t *terminal) fields(pairs ...string) {
	var rows [][]string
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			rows = append(rows, pairs[i:i+2])
		}
	}
	t.table(rows)
}

// formatTime shows a time to the second, and an unset one as "".
func formatTime(m audit.Micros) string {
	if m == 0 {
		return ""
	}
	return m.UTC().Format(time.RFC3339)
}

func formatSeconds(n float64) string {
	return time.Duration(n * float64(time.Second)).Round(time.Second).String()
}

// formatRange shows a range with its exact bounds.
func formatRange(r audit.Range) string {
	from := r.From.UTC().Format(time.RFC3339Nano)
	if r.To == audit.MaxTime {
		return from + " onwards"
	}
	return from + " up to " + r.To.UTC().Format(time.RFC3339Nano)
}

// quantity returns "1 day" or "2,000 days".
func quantity(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(n) + " " + noun
}

func yesNo(b bool) string {
	if b {
		return "yes"
	}
	return "no"
}

// defaultRows is the default of --limit for a table on a TTY.
const defaultRows = 100

// listFlags is embedded by every command that prints a list.
type listFlags struct {
	Limit  *int   `env:"-" placeholder:"N" help:"The most to print; 0 is all. Default: all, or 100 for a table on a terminal."`
	Cursor string `env:"-" help:"Continue where a limited list stopped."`
}

// listing says how to fetch and show a list.
type listing[T any] struct {
	// name is the list's key in JSON, as in the API.
	name   string
	header []string
	row    func(T) []string
	// pageSize, if set, takes the place of wire.MaxLimit.
	pageSize int
	fetch    func(*client.Client, wire.Paging) (wire.Page[T], error)
}

// print prints the list a page at a time, so that it may be of any length. A page may be empty and not the last.
func (l listing[T]) print(term *terminal, server *clientFlags, f listFlags) error {
	c, err := server.connect()
	if err != nil {
		return err
	}
	limit := 0
	switch {
	case f.Limit != nil && *f.Limit < 0:
		return usagef("--limit must not be negative")
	case f.Limit != nil:
		limit = *f.Limit
	case !server.JSON && isTTY(term.stdout):
		limit = defaultRows
	}
	render := l.asTable
	if server.JSON {
		render = l.asJSON
	}
	pageSize := cmp.Or(l.pageSize, wire.MaxLimit)
	paging, printed := wire.Paging{Limit: pageSize, Cursor: f.Cursor}, 0
	var noted wire.Notes
	for last := false; !last; {
		if limit > 0 {
			paging.Limit = min(limit-printed, pageSize)
		}
		page, err := l.fetch(c, paging)
		if err != nil {
			return err
		}
		last = page.NextCursor == "" || limit > 0 && printed+len(page.Items) >= limit
		text, err := render(page, printed, paging.Cursor == f.Cursor, last)
		if err != nil {
			return err
		}
		if err := term.print(text); err != nil {
			return err
		}
		if page.Notes != noted {
			noted = page.Notes
			term.showNotes(noted)
		}
		paging.Cursor, printed = page.NextCursor, printed+len(page.Items)
	}
	switch {
	case server.JSON:
	case printed == 0:
		term.notef("No %s.", l.name)
	case paging.Cursor != "":
		term.notef("There are more. Give --limit 0 for all, or continue with --cursor=%s", paging.Cursor)
	}
	return nil
}

func (l listing[T]) asTable(page wire.Page[T], printed int, _, _ bool) (string, error) {
	var rows [][]string
	if printed == 0 && len(page.Items) > 0 {
		rows = append(rows, l.header)
	}
	for _, item := range page.Items {
		rows = append(rows, l.row(item))
	}
	return alignColumns(rows), nil
}

// asJSON renders the pages as one document. A failure leaves it unclosed, so that it cannot pass for the whole list.
func (l listing[T]) asJSON(page wire.Page[T], printed int, first, last bool) (string, error) {
	var out strings.Builder
	if first {
		fmt.Fprintf(&out, `{%q:[`, l.name)
	}
	for i, item := range page.Items {
		text, err := encodeJSON(item)
		if err != nil {
			return "", err
		}
		if i+printed > 0 {
			out.WriteByte(',')
		}
		out.WriteString(text)
	}
	if !last {
		return out.String(), nil
	}
	cursor, err := encodeJSON(page.NextCursor)
	return out.String() + `],"next_cursor":` + cursor + "}\n", err
}
