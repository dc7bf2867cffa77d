package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"exhibit/internal/audit"
)

// Admit makes a request's checks on x, except the quotas, and stores nothing. If x's range
// ends in the future, it makes it end now.
func (s *Exports) Admit(ctx context.Context, x *audit.ExportSpec, limits audit.Limits) error {
	_, err := admit(ctx, s.pool, x, limits)
	return wrap("check export", err)
}

// admit ends x's range no later than now, refuses an export that cannot be complete, and
// returns now.
func admit(ctx context.Context, q querier, x *audit.ExportSpec, limits audit.Limits) (audit.Micros, error) {
	tenant, err := readTenant(ctx, q, x.Tenant)
	if err != nil {
		return 0, err
	}
	at, err := now(ctx, q)
	if err != nil {
		return 0, err
	}
	if err := limits.Admit(x, tenant, at); err != nil {
		return 0, err
	}
	if err := refusePurged(ctx, q, x.Tenant, x.Range); err != nil || !x.Filter.Empty() {
		return at, err
	}
	whole, _ := x.SplitDays()
	known, err := countDays(ctx, q, x.Tenant, whole)
	if err == nil && known > limits.MaxRecords {
		err = audit.TooManyRecords(known, limits.MaxRecords)
	}
	return at, err
}

// refusePurged refuses a range that touches a day which retention has closed.
func refusePurged(ctx context.Context, q querier, tenant string, r audit.Range) error {
	var first, last, newest audit.Day
	err := q.QueryRow(ctx, `
		SELECT min(day), max(day), (SELECT max(day) FROM tenant_days WHERE tenant = $1 AND state <> 'open')
		FROM tenant_days WHERE tenant = $1 AND day BETWEEN $2 AND $3 AND state <> 'open' HAVING count(*) > 0`,
		tenant, r.FirstDay(), r.LastDay()).Scan(&first, &last, &newest)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return nil
	case err != nil:
		return err
	}
	return audit.RangePurged(r, first, last, newest)
}

func checkQuotas(ctx context.Context, q querier, requester string, limits audit.Limits) error {
	var u audit.Usage
	err := q.QueryRow(ctx, `
		SELECT recent.count, coalesce(recent.oldest + '1 hour' - clock_timestamp(), '0'), active.own, active.count
		FROM (SELECT count(*), min(queued_at) AS oldest FROM exports
		      WHERE requester_id = $1 AND queued_at > now() - interval '1 hour') recent,
		     (SELECT count(*), count(*) FILTER (WHERE requester_id = $1) AS own FROM exports
		      WHERE status IN ('queued', 'processing')) active`, requester).Scan(&u.LastHour, &u.UntilRoom, &u.OwnActive, &u.Active)
	if err != nil {
		return err
	}
	return limits.CheckQuotas(u)
}
