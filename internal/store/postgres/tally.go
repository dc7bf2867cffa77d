package postgres

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"exhibit/internal/audit"
)

// Tally returns the number of the tenant's events from each of cuts, which ascend, to the
// next. It reads no event, in either store: the ledger has the count of every day or segment
// that no cut divides. It leaves out, and returns, the cold files of the days that a cut divides.
// It takes off the erased events, also those of the files.
func (s *Cold) Tally(ctx context.Context, tenant string, cuts []audit.Micros) (counts []int64, uncounted []ColdFile, err error) {
	all := audit.Range{From: cuts[0], To: cuts[len(cuts)-1]}
	divided := []audit.Day{}
	for _, cut := range cuts {
		if cut != cut.Day().Start() {
			divided = append(divided, cut.Day())
		}
	}
	divided = slices.Compact(divided)

	// Slot i counts what has i cuts at or before it, as width_bucket does.
	slots := make([]int64, len(cuts)+1)
	err = retryTx(ctx, s.searches, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}, func(tx pgx.Tx) error {
		clear(slots)
		if uncounted, err = collect(ctx, tx, scanColdFile, `
			SELECT `+coldColumns+` FROM cold_files`+ofKeptDays+` AND day = ANY ($2) AND c.state = 'live' ORDER BY day, first_segment`, tenant, divided); err != nil {
			return err
		}
		if err := addSlots(ctx, tx, slots, `
			SELECT width_bucket(day::timestamptz, $2::timestamptz[]), sum(events)::bigint
			FROM (`+dayCounts+`)`+ofKeptDays+` AND day <> ALL ($3) AND day BETWEEN $4 AND $5 GROUP BY 1
			UNION ALL
			SELECT slot, sum(CASE slot WHEN high THEN count ELSE leaves_before(leaves, count, ($2)[slot + 1]) END
			               - CASE slot WHEN low THEN 0 ELSE leaves_before(leaves, count, ($2)[slot]) END)::bigint
			FROM (SELECT count, leaves, width_bucket(first, $2) AS low, width_bucket(last, $2) AS high
			      FROM segments`+ofKeptDays+` AND day = ANY ($3) AND last >= ($2)[1] AND first < ($2)[cardinality($2)]
			          AND NOT EXISTS (SELECT FROM tenant_days d WHERE d.tenant = c.tenant AND d.day = c.day AND index < cold_segments)) g,
			     generate_series(low, high) slot
			GROUP BY 1`, tenant, cuts, divided, all.FirstDay(), all.LastDay()); err != nil {
			return err
		}
		if err := addSlots(ctx, tx, slots, `SELECT width_bucket(time, $4::timestamptz[]), -count(*) FROM (`+erasedIn+`) e GROUP BY 1`,
			tenant, all.From, all.To, cuts); err != nil {
			return err
		}
		rows, err := tx.Query(ctx, `SELECT leaves FROM batches`+ofKeptDays+` AND day = ANY ($2) AND refused IS NULL`, tenant, divided)
		if err != nil {
			return err
		}
		var stored []byte
		_, err = pgx.ForEachRow(rows, []any{&stored}, func() error {
			leaves, err := wholeLeaves(stored)
			for _, leaf := range leaves {
				slot, _ := slices.BinarySearch(cuts, leaf.Time+1)
				slots[slot]++
			}
			return err
		})
		return err
	})
	return slots[1:len(cuts)], uncounted, wrap("tally events", err)
}

// addSlots adds a query's rows of (index, count) to slots.
func addSlots(ctx context.Context, q querier, slots []int64, sql string, args ...any) error {
	rows, err := q.Query(ctx, sql, args...)
	if err != nil {
		return err
	}
	var slot int
	var n int64
	_, err = pgx.ForEachRow(rows, []any{&slot, &n}, func() error { slots[slot] += n; return nil })
	return err
}

// DayCounts lists, in order, the days that r touches on which the tenant has events. It reads none.
func (s *Ledgers) DayCounts(ctx context.Context, tenant string, r audit.Range) ([]audit.DayCount, error) {
	scan := func(row pgx.Row) (d audit.DayCount, err error) {
		err = row.Scan(&d.Day, &d.Events)
		return d, err
	}
	days, err := collect(ctx, s.searches, scan, `
		SELECT day, sum(events)::bigint FROM (`+dayCounts+`)`+ofKeptDays+` AND day BETWEEN $2 AND $3 GROUP BY 1 ORDER BY 1`,
		tenant, r.FirstDay(), r.LastDay())
	return days, wrap("count days", err)
}
