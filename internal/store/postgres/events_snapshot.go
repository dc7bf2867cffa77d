package postgres

import (
	"context"
	"iter"
	"time"

	"github.com/jackc/pgx/v5"

	"exhibit/internal/audit"
)

// snapshot is a read-only REPEATABLE READ transaction. It reads one partition
// at a time, and by its own name, so that however long it runs it keeps no
// other partition from being made or dropped.
type snapshot struct{ tx pgx.Tx }

// Snapshot implements store.EventStore.
func (s *Events) Snapshot(ctx context.Context, _ string) (audit.Snapshot, error) {
	// Without sorts, rows stream in index order from the first one on, also
	// from a partition that has no statistics yet.
	tx, err := s.snapshots.BeginTx(ctx, pgx.TxOptions{BeginQuery: `
		BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
		SET LOCAL enable_sort = off; SET LOCAL max_parallel_workers_per_gather = 0; SET LOCAL statement_timeout = 0;
		SELECT 1; SAVEPOINT unlocked`})
	if err != nil {
		return nil, wrap("open a snapshot", err)
	}
	return snapshot{tx}, nil
}

func (s snapshot) Count(ctx context.Context, q audit.Query) (total int64, err error) {
	all := grouping{add: func(_ *audit.Event, _ int, n int64) error { total += n; return nil }}
	for table, err := range s.tables(ctx, q) {
		if err != nil {
			return 0, wrap("count events", err)
		}
		if err := all.read(ctx, s.tx, table, q); err != nil {
			return 0, err
		}
	}
	return total, nil
}

func (s snapshot) Scan(ctx context.Context, q audit.Query) iter.Seq2[*audit.Event, error] {
	return func(yield func(*audit.Event, error) bool) {
		for table, err := range s.tables(ctx, q) {
			if err != nil {
				yield(nil, wrap("read events", err))
				return
			}
			for event, err := range readRows(ctx, s.tx, table, q, 0) {
				if err == nil && !q.Accept(event) {
					continue
				}
				if !yield(event, wrap("read events", err)) || err != nil {
					return
				}
			}
		}
	}
}

// tables yields the tables that may hold q's events, in order of time, and
// releases each one's locks afterwards. It asks the catalogue and not
// tenant_days, so that it also finds rows that bypassed intake.
func (s snapshot) tables(ctx context.Context, q audit.Query) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		if q.Tenant == audit.TrailTenant {
			yield(trailTable, nil)
			return
		}
		r := q.Remaining()
		names, err := collect(ctx, s.tx, scanOne[string],
			partitionNames+` AND relname BETWEEN $1 AND $2 ORDER BY relname`, partition(r.FirstDay()), partition(r.LastDay()))
		for i := 0; err == nil && i < len(names); i++ {
			table := pgx.Identifier{names[i]}.Sanitize()
			// It may have been dropped since the snapshot began, once this tenant had no rows in it.
			_, err = s.tx.Exec(ctx, `ROLLBACK TO unlocked; LOCK TABLE `+table+` IN ACCESS SHARE MODE`)
			if sqlState(err) == undefinedTable {
				_, err = s.tx.Exec(ctx, `ROLLBACK TO unlocked`)
			} else if err == nil && !yield(table, nil) {
				return
			}
		}
		if err != nil {
			yield("", err)
		}
	}
}

func (snapshot) LagsUntil() time.Time { return time.Time{} }

func (s snapshot) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = s.tx.Rollback(ctx) // it wrote nothing, and a failure closes the connection
}
