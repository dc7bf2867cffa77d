package postgres

import (
	"context"
	"time"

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
	own := audit.MicrosOf(time.Now()) // read first, so that it is the later one only if the clocks differ
	at, err := now(ctx, q)
	if err != nil {
		return 0, err
	}
	// Either clock may be the wrong one. An end that is too late leaves no event out.
	end := max(at, own)
	if x.To > end {
		if end, err = rangeEnd(ctx, q, x.Tenant, end); err != nil {
			return 0, err
		}
	}
	if err := limits.Admit(x, tenant, end); err != nil {
		return 0, err
	}
	if err := refusePurged(ctx, q, x); err != nil {
		return 0, err
	}
	if x.PackageVersion == 1 {
		erased, err := readErased(ctx, q, x.Tenant, x.Range)
		if err != nil {
			return at, err
		}
		if erased.Events > 0 {
			return at, audit.EventsErased()
		}
	}
	if !x.Filter.Empty() {
		return at, nil
	}
	whole, _ := x.SplitDays()
	known, err := countDays(ctx, q, x.Tenant, whole)
	if err == nil && known > limits.MaxRecords {
		err = audit.TooManyRecords(known, limits.MaxRecords)
	}
	return at, err
}

// refusePurged refuses an export that touches a day which retention has closed.
func refusePurged(ctx context.Context, q querier, x *audit.ExportSpec) error {
	p, err := readPurged(ctx, q, x.Tenant, x.Range)
	if err != nil || len(p.Spans) == 0 {
		return err
	}
	return p.RefuseExport(x.TZ)
}

// checkQuotas refuses a request or a retry beyond a quota of the caller who makes it.
func checkQuotas(ctx context.Context, q querier, by audit.Caller, limits audit.Limits) error {
	var u audit.Usage
	err := q.QueryRow(ctx, `
		SELECT recent.count, coalesce(recent.oldest + '1 hour' - clock_timestamp(), '0'), active.own, active.count, active.linked
		FROM (SELECT count(*), min(at) AS oldest FROM (
		          SELECT requested_at FROM exports WHERE requester_id = $1
		          UNION ALL SELECT at FROM export_history WHERE change = 'retried' AND by_id = $1) asked (at)
		      WHERE at > now() - interval '1 hour' AND NOT `+elapsed("at", "interval '1 hour'")+`) recent,
		     (SELECT count(*), count(*) FILTER (WHERE queued_by = $1) AS own,
		          count(*) FILTER (WHERE tenant = $2 AND starts_with(queued_by, $3) AND starts_with($1, $3)) AS linked FROM exports
		      WHERE status IN ('queued', 'processing')) active`, by.ID, by.Tenant, audit.LinkPrefix).
		Scan(&u.LastHour, &u.UntilRoom, &u.OwnActive, &u.Active, &u.LinkedActive)
	if err != nil {
		return err
	}
	return limits.CheckQuotas(u)
}
