package dynamo

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"exhibit/internal/audit"
	"exhibit/internal/store/postgres"
)

// expiryOfDay is when DynamoDB may delete the items of the row d, which has a
// tenant and a day: 30 days after retention would. It is NULL for never.
const expiryOfDay = `(
	SELECT (d.day + 1 + t.retention_days + 30)::timestamp AT TIME ZONE 'UTC' FROM tenants t
	WHERE t.name = d.tenant AND t.retention_days > 0 AND NOT ` + postgres.DayIsHeld + `)`

// noteExpiries returns the expiry of those days that have one, and records that
// items may now have it.
func noteExpiries(ctx context.Context, tx pgx.Tx, tenant string, days []audit.Day) (map[audit.Day]audit.Micros, error) {
	rows, err := tx.Query(ctx, `
		WITH wanted AS (SELECT tenant, day, `+expiryOfDay+` AS expires FROM tenant_days d WHERE tenant = $1 AND day = ANY ($2)),
		noted AS (
			INSERT INTO item_days AS i (tenant, day, expires)
			SELECT * FROM wanted w WHERE expires IS NOT NULL
				AND NOT EXISTS (SELECT FROM item_days i WHERE (i.tenant, i.day) = (w.tenant, w.day) AND i.expires <= w.expires)
			ORDER BY day
			ON CONFLICT (tenant, day) DO UPDATE SET expires = least(i.expires, excluded.expires))
		SELECT day, expires FROM wanted WHERE expires IS NOT NULL`, tenant, days)
	if err != nil {
		return nil, err
	}
	expiries := map[audit.Day]audit.Micros{}
	var day audit.Day
	var expires audit.Micros
	_, err = pgx.ForEachRow(rows, []any{&day, &expires}, func() error {
		expiries[day] = expires
		return nil
	})
	return expiries, err
}

// revisit is a pass over one day's items in DynamoDB. Each job takes two, some
// time apart, since the first may miss what the index does not show yet.
type revisit struct {
	Tenant string
	Day    audit.Day
	// Expires is the time before which no item may expire: audit.MaxTime for
	// never. It is zero if the day is purged, and its items are to be deleted.
	Expires audit.Micros
	// From is the event time that an interrupted revisit had reached.
	From audit.Micros
}

// dueRevisits plans revisits for the days whose items would expire too early, after
// a hold or a raised retention, and returns all that are due, oldest day first.
func (s *Store) dueRevisits(ctx context.Context) ([]revisit, error) {
	// A day that retention has forgotten may take events again, and so must not be revisited.
	var plan pgx.Batch
	plan.Queue(`DELETE FROM item_days i WHERE NOT EXISTS (
		SELECT FROM tenant_days d WHERE (d.tenant, d.day) = (i.tenant, i.day) AND (i.expires IS NOT NULL OR state <> 'open'))`)
	plan.Queue(`
		UPDATE item_days d SET expires = coalesce(`+expiryOfDay+`, $1), sweeps = 2, sweep_at = clock_timestamp(), swept_until = NULL
		WHERE expires < coalesce(`+expiryOfDay+`, $1)`, audit.MaxTime)
	if err := s.DB.Control.SendBatch(ctx, &plan).Close(); err != nil {
		return nil, failure("plan revisits", err)
	}
	rows, _ := s.DB.Control.Query(ctx, `
		SELECT tenant, day, expires, coalesce(swept_until, day::timestamp AT TIME ZONE 'UTC')
		FROM item_days JOIN tenant_days USING (tenant, day)
		WHERE sweeps > 0 AND sweep_at <= clock_timestamp() AND (expires IS NOT NULL OR state = 'purged') ORDER BY day, tenant`)
	due, err := pgx.CollectRows(rows, pgx.RowToStructByPos[revisit])
	return due, failure("list revisits", err)
}

// saveRevisit notes that the revisit has come as far as w.From.
func (s *Store) saveRevisit(ctx context.Context, w revisit) error {
	_, err := s.DB.Control.Exec(ctx, `UPDATE item_days SET swept_until = $4 WHERE tenant = $1 AND day = $2 AND expires = $3`,
		w.Tenant, w.Day, w.Expires, w.From)
	return failure("save a revisit", err)
}

// finishRevisit counts a revisit as done. If another is left, it is due after pause.
func (s *Store) finishRevisit(ctx context.Context, w revisit, pause time.Duration) error {
	var finish pgx.Batch
	finish.Queue(`
		UPDATE item_days SET sweeps = sweeps - 1, sweep_at = clock_timestamp() + $4, swept_until = NULL
		WHERE tenant = $1 AND day = $2 AND coalesce(expires, 'epoch') = $3`, w.Tenant, w.Day, w.Expires, pause)
	finish.Queue(`DELETE FROM item_days WHERE tenant = $1 AND day = $2 AND expires IS NULL AND sweeps <= 0`, w.Tenant, w.Day)
	return failure("finish a revisit", s.DB.Control.SendBatch(ctx, &finish).Close())
}

// revisitPurged plans one more revisit, after pause, for a day that seems empty.
func (s *Store) revisitPurged(ctx context.Context, tenant string, day audit.Day, pause time.Duration) error {
	_, err := s.DB.Control.Exec(ctx, `
		INSERT INTO item_days (tenant, day, sweeps, sweep_at) VALUES ($1, $2, 1, clock_timestamp() + $3)
		ON CONFLICT (tenant, day) DO UPDATE SET expires = NULL, sweeps = 1, sweep_at = excluded.sweep_at, swept_until = NULL`,
		tenant, day, pause)
	return failure("plan a revisit", err)
}
