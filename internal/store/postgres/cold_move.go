package postgres

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
)

func scanTenantDay(row pgx.Row) (d TenantDay, err error) {
	err = row.Scan(&d.Tenant, &d.Day)
	return d, err
}

// dueToMove selects the days before $1 with hot segments. It leaves out those of a halted
// tenant, and those with a mismatch that no ledger check has cleared.
const dueToMove = `
	FROM tenant_days d JOIN ledger_days l USING (tenant, day) JOIN heads USING (tenant)
	WHERE state = 'open' AND NOT emptied AND day < $1 AND segments > cold_segments AND halted = ''
		AND NOT EXISTS (SELECT FROM mismatches m WHERE m.tenant = d.tenant AND range_from = d.day::timestamp AT TIME ZONE 'UTC'
			AND range_to = (d.day + 1)::timestamp AT TIME ZONE 'UTC')`

// DueToMove returns up to limit of the days before hotFrom that have events to move, by day and tenant, beyond after.
func (s *Cold) DueToMove(ctx context.Context, hotFrom audit.Day, after TenantDay, limit int) ([]TenantDay, error) {
	days, err := collect(ctx, s.pool, scanTenantDay, `SELECT tenant, day `+dueToMove+` AND (day, tenant) > ($2, $3) ORDER BY day, tenant LIMIT $4`,
		hotFrom, after.Day, after.Tenant, limit)
	return days, wrap("list days to move", err)
}

// CountDueToMove counts all of those days.
func (s *Cold) CountDueToMove(ctx context.Context, hotFrom audit.Day) (int64, error) {
	n, err := scanOne[int64](s.snapshots.QueryRow(ctx, `SELECT count(*) `+dueToMove, hotFrom))
	return n, wrap("count days to move", err)
}

// Untidy returns the days whose move has left something to delete.
func (s *Cold) Untidy(ctx context.Context) ([]TenantDay, error) {
	days, err := collect(ctx, s.snapshots, scanTenantDay, `
		SELECT tenant, day FROM cold_files WHERE state <> 'live' OR doubled
		UNION SELECT tenant, day FROM tenant_days JOIN ledger_days USING (tenant, day)
			WHERE state = 'open' AND NOT emptied AND cold_segments > 0 AND cold_segments = segments
		ORDER BY day, tenant`)
	return days, wrap("list days to tidy", err)
}

// Mismatched returns the tenants that have cold files and a mismatch.
func (s *Cold) Mismatched(ctx context.Context) ([]string, error) {
	tenants, err := collect(ctx, s.pool, scanOne[string], `
		SELECT DISTINCT tenant FROM mismatches m WHERE EXISTS (SELECT FROM cold_files f WHERE f.tenant = m.tenant)`)
	return tenants, wrap("list mismatches", err)
}

// arriving is the condition that events of tenant $1 and day $2 are on their way to the ledger.
const arriving = `(EXISTS (SELECT FROM intents WHERE tenant = $1 AND $2 = ANY (days) AND NOT refused)
	OR EXISTS (SELECT FROM batches WHERE tenant = $1 AND day = $2 AND refused IS NULL))`

// Changed reports whether a day has gained events or been closed since it had so many segments.
func (s *Cold) Changed(ctx context.Context, d TenantDay, segments int64) (bool, error) {
	changed, err := scanOne[bool](s.pool.QueryRow(ctx, `
		SELECT `+arriving+` OR NOT EXISTS (
			SELECT FROM ledger_days JOIN tenant_days USING (tenant, day) WHERE tenant = $1 AND day = $2 AND segments = $3 AND state = 'open')`,
		d.Tenant, d.Day, segments))
	return changed, wrap("look for late events", err)
}

// Announce lists a file that is about to be written.
func (s *Cold) Announce(ctx context.Context, f ColdFile) error {
	_, err := s.pool.Exec(ctx, `INSERT INTO cold_files (tenant, day, name, first_segment, end_segment) VALUES ($1, $2, $3, $4, $5)`,
		f.Tenant, f.Day, f.Name, f.First, f.End)
	return wrap("announce a cold file", err)
}

// ErrDayChanged means that a file was not published, and never will be.
var ErrDayChanged = errors.New("the day was closed, or its files changed, while it was being moved")

// Publish makes an announced file, which ends with the day's last cold segment, live in place of those that start at or after
// its first. That is a compare-and-swap: the day must be open, with the files before. It waits for intake
// on the day, so a later batch is compared with the file. frontier covers the segments up to the file's end.
func (s *Cold) Publish(ctx context.Context, f ColdFile, before []ColdFile, frontier ledger.Frontier) error {
	return wrap("publish a cold file", s.inTx(ctx, func(tx pgx.Tx) error {
		if err := excludeIntake(ctx, tx, f.TenantDay); err != nil {
			return err
		}
		open, err := tx.Exec(ctx, `UPDATE tenant_days SET cold_segments = $3 WHERE tenant = $1 AND day = $2 AND state = 'open'`, f.Tenant, f.Day, f.End)
		if err != nil {
			return err
		}
		live, err := liveFiles(ctx, tx, f.Tenant, f.Day.Range())
		if err != nil {
			return err
		}
		if open.RowsAffected() == 0 || !slices.EqualFunc(live, before, func(a, b ColdFile) bool { return a.Name == b.Name }) {
			return ErrDayChanged
		}
		published, err := tx.Exec(ctx, `
			WITH replaced AS (UPDATE cold_files SET state = 'dead' WHERE tenant = $1 AND day = $2 AND state = 'live' AND first_segment >= $4),
			extendable AS (UPDATE ledger_days SET frontier = $10 WHERE tenant = $1 AND day = $2 AND segments = $5)
			UPDATE cold_files SET state = 'live', events = $6, size = $7, tail_at = $8, tail_hash = $9
			WHERE tenant = $1 AND day = $2 AND name = $3 AND state = 'writing'`,
			f.Tenant, f.Day, f.Name, f.First, f.End, f.Events, f.Size, f.TailAt, f.TailHash, []byte(frontier))
		if err == nil && published.RowsAffected() == 0 {
			err = ErrDayChanged
		}
		return err
	}))
}

// Undoubled records that the event store has none of a live file's rows, and deletes their leaves.
func (s *Cold) Undoubled(ctx context.Context, f ColdFile) error {
	_, err := s.snapshots.Exec(ctx, `
		WITH file AS (UPDATE cold_files SET doubled = false WHERE tenant = $1 AND day = $2 AND name = $3 AND state = 'live' RETURNING first_segment, end_segment),
		`+joinFeedRuns("file", `f.tenant = $1 AND f.day = $2 AND f.end_segment <= file.end_segment`)+`
		DELETE FROM segments USING file WHERE tenant = $1 AND day = $2 AND index >= first_segment AND index < end_segment`, f.Tenant, f.Day, f.Name)
	return wrap("delete moved leaves", err)
}

// Abandon makes sure that the day's announced files are never published, and if all is true
// retires the live ones too. It returns every file of the day that is to be deleted.
func (s *Cold) Abandon(ctx context.Context, d TenantDay, all bool) ([]ColdFile, error) {
	files, err := collect(ctx, s.pool, scanColdFile, `
		WITH dead AS (UPDATE cold_files SET state = 'dead' WHERE tenant = $1 AND day = $2 AND (state <> 'live' OR $3) RETURNING *)
		SELECT `+coldColumns+` FROM dead c`, d.Tenant, d.Day, all)
	return files, wrap("abandon cold files", err)
}

// Forget unlists a file that has been deleted.
func (s *Cold) Forget(ctx context.Context, f ColdFile) error {
	_, err := s.pool.Exec(ctx, `DELETE FROM cold_files WHERE tenant = $1 AND day = $2 AND name = $3 AND state = 'dead'`, f.Tenant, f.Day, f.Name)
	return wrap("forget a cold file", err)
}

// MarkEmptied records that the event store has nothing of a day, unless that has events which are in no file. If free is
// not nil, it first calls that while no event of the day can arrive, and records nothing unless it reports done.
func (s catalog) MarkEmptied(ctx context.Context, tenant string, day audit.Day, free func(context.Context) (done bool, err error)) error {
	return wrap("mark a day as emptied", retryTx(ctx, s.snapshots, pgx.TxOptions{BeginQuery: beginImpatiently}, func(tx pgx.Tx) error {
		if err := excludeIntake(ctx, tx, TenantDay{tenant, day}); err != nil {
			return err
		}
		empty, err := scanOne[bool](tx.QueryRow(ctx, `
			SELECT NOT `+arriving+` AND NOT EXISTS (SELECT FROM segments WHERE tenant = $1 AND day = $2) AND EXISTS (
				SELECT FROM tenant_days JOIN ledger_days USING (tenant, day) WHERE tenant = $1 AND day = $2 AND segments = cold_segments)`, tenant, day))
		if empty && free != nil {
			empty, err = free(ctx)
		}
		if err == nil && empty {
			_, err = tx.Exec(ctx, `UPDATE tenant_days SET emptied = true WHERE tenant = $1 AND day = $2`, tenant, day)
		}
		return err
	}))
}
