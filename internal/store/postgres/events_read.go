package postgres

import (
	"context"
	"fmt"
	"iter"

	"exhibit/internal/audit"
)

// maxChunk bounds the rows that a search asks for at a time.
const maxChunk = 10_000

// Search implements store.EventStore. Rows that the filter's Query rejects do not count
// towards the limit, so it asks for ever larger chunks until it has enough.
func (s *Events) Search(ctx context.Context, q audit.Query, limit int) (found []audit.Event, _ error) {
	size, chunk := 0, limit
	err := s.eachWindow(ctx, q, 1, func(table string) (done bool, _ error) {
		for {
			var last audit.Key
			rows, detailBytes := 0, 0
			for e, err := range readRows(ctx, s.searches, table, q, chunk) {
				if err != nil {
					return false, err
				}
				if last, rows, detailBytes = e.Key, rows+1, detailBytes+len(e.Details); !q.Accept(e) {
					continue
				}
				if found, size = append(found, *e), size+e.Size(); len(found) == limit || q.Overflows(size) {
					return true, nil
				}
			}
			switch {
			case q.Overflows(detailBytes):
				// The server reads the whole chunk even if it sends only a part, so ask for little more than came.
				q.After, chunk = &last, min(rows+rows/4+1, maxChunk)
			case rows < chunk:
				chunk = max(chunk-rows, limit-len(found))
				return false, nil
			default:
				q.After, chunk = &last, min(4*chunk, maxChunk)
			}
		}
	})
	if err != nil {
		return nil, wrap("search events", err)
	}
	return found, nil
}

// readRows streams from one table the rows that may be q's events; a limit of 0 is none.
func readRows(ctx context.Context, db querier, table string, q audit.Query, limit int) iter.Seq2[*audit.Event, error] {
	var st statement
	details := q.Details || q.Filter.ReadsDetails()
	order := ` ORDER BY time, received_at, position`
	if q.Descending {
		order = ` ORDER BY time DESC, received_at DESC, position DESC`
	}
	var from string
	if q.Only != nil {
		from = st.byKeys(table, q)
	} else {
		from = table + st.where(q) + order
	}
	if limit > 0 {
		from += fmt.Sprintf(" LIMIT %d", limit)
	}
	if details && q.MaxBytes > 0 {
		// A query sends all of its rows even if its reader stops, so leave out those that cannot be
		// wanted. The length of a large value is known without reading it.
		from = fmt.Sprintf(`(
			SELECT *, sum(octet_length(details)) OVER (%[1]s ROWS UNBOUNDED PRECEDING) - octet_length(details) AS bytes_before
			FROM (SELECT * FROM %[2]s) page) sized WHERE bytes_before <= %[3]d%[1]s`, order, from, q.MaxBytes)
	}
	return func(yield func(*audit.Event, error) bool) {
		rows, err := db.Query(ctx, `SELECT `+selectColumns(details, q.Identities)+` FROM `+from, st.args()...)
		if err != nil {
			yield(nil, err)
			return
		}
		defer rows.Close()
		var event audit.Event
		var buf []byte
		for rows.Next() {
			if err := decodeEvent(rows.RawValues(), &event, &buf); err != nil {
				yield(nil, err)
				return
			}
			if !yield(&event, nil) {
				return
			}
		}
		if err := rows.Err(); err != nil {
			yield(nil, err)
		}
	}
}
