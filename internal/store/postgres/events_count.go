package postgres

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"exhibit/internal/audit"
)

// Count implements store.EventStore. It makes one pass over the span of the ranges.
func (s *Events) Count(ctx context.Context, tenant string, f audit.Filter, ranges []audit.Range) ([]int64, error) {
	counts := make([]int64, len(ranges))
	if len(ranges) == 0 {
		return counts, nil
	}
	var cuts []audit.Micros
	for _, r := range ranges {
		cuts = append(cuts, r.From, r.To)
	}
	slices.Sort(cuts)
	cuts = slices.Compact(cuts)
	slots := make([]int64, len(cuts)+1)
	q := audit.Query{Tenant: tenant, Range: audit.Range{From: cuts[0], To: cuts[len(cuts)-1]}, Filter: f}
	err := s.group(ctx, q, grouping{cuts: cuts, add: func(_ *audit.Event, slot int, n int64) error { slots[slot] += n; return nil }})
	if err != nil {
		return nil, err
	}
	for i, r := range ranges {
		for slot, _ := slices.BinarySearch(cuts, r.From); cuts[slot] < r.To; slot++ {
			counts[i] += slots[slot+1]
		}
	}
	return counts, nil
}

// Group implements store.EventStore.
func (s *Events) Group(ctx context.Context, q audit.Query, columns []string, add func(*audit.Event, int64) error) error {
	return s.group(ctx, q, grouping{columns: columns, add: func(e *audit.Event, _ int, n int64) error { return add(e, n) }})
}

func (s *Events) group(ctx context.Context, q audit.Query, g grouping) error {
	return s.eachWindow(ctx, q, maxPartitions, func(table string) (bool, error) { return false, g.read(ctx, s.searches, table, q) })
}

// grouping counts events that have the same values in columns and, if there are cuts, lie between the same two.
type grouping struct {
	columns []string
	cuts    []audit.Micros
	// add gets each group's values, how many cuts are at or before it, and its size.
	add func(e *audit.Event, slot int, n int64) error
}

// read groups q's events in one table. It also groups by the columns that the filter's Query
// reads, so that one answer of the evaluator holds for a whole group.
func (g grouping) read(ctx context.Context, db querier, table string, q audit.Query) error {
	var st statement
	var e audit.Event
	var slot int
	var n int64
	selected, targets := []string{"count(*)"}, []any{&n}
	if g.cuts != nil {
		selected, targets = append(selected, "width_bucket(time, "+st.param(g.cuts)+"::timestamptz[])"), append(targets, &slot)
	}
	columns := slices.Concat(g.columns, q.Filter.Columns())
	for i, name := range textNames {
		if slices.Contains(columns, name) {
			selected, targets = append(selected, name), append(targets, e.Texts()[i])
		}
	}
	if slices.Contains(columns, audit.ColumnTime) {
		selected, targets = append(selected, "time"), append(targets, &e.Time)
	}
	var keys []string
	for i := 2; i <= len(selected); i++ {
		keys = append(keys, strconv.Itoa(i))
	}
	if slices.Contains(columns, audit.FieldDetails) {
		selected, targets = append(selected, "details"), append(targets, &e.Details)
	}
	groupBy := ""
	if slices.Contains(columns, audit.FieldDetails) || slices.Contains(columns, "id") || slices.Contains(columns, audit.ColumnTime) {
		selected[0] = "1" // hardly two rows agree in these
	} else if keys != nil {
		groupBy = " GROUP BY " + strings.Join(keys, ", ")
	}
	sql := "SELECT " + strings.Join(selected, ", ") + " FROM " + table + st.where(q) + groupBy
	// Ending the statement spares a reader that fails early the rest of its rows.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	rows, _ := db.Query(ctx, sql, st.args()...) // ForEachRow returns its error
	_, err := pgx.ForEachRow(rows, targets, func() (err error) {
		if q.Filter.Query.Matches(&e) {
			if err = g.add(&e, slot, n); err != nil {
				cancel()
			}
		}
		return err
	})
	return wrap("count events", err)
}
