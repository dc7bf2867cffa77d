package postgres

import (
	"context"
	"time"

	"exhibit/internal/audit"
)

// Limits bound what may be requested.
type Limits struct {
	MaxDays    int
	MaxRecords int64
	// PerHour and ActivePerAdmin count one requester's exports.
	PerHour        int
	ActivePerAdmin int
	Active         int
}

// Admit refuses x as a request for it would be, quotas aside, and cuts
// its range to the present.
func (s *Exports) Admit(ctx context.Context, x *audit.ExportSpec, limits Limits) error {
	_, err := admit(ctx, s.pool, x, limits)
	return wrap("check export", err)
}

// admit cuts x's range to the present, which it returns, and refuses an export
// that cannot be built whole.
func admit(ctx context.Context, q querier, x *audit.ExportSpec, limits Limits) (audit.Micros, error) {
	tenant, err := readTenant(ctx, q, x.Tenant)
	if err != nil {
		return 0, err
	}
	at, err := now(ctx, q)
	if err != nil {
		return 0, err
	}
	x.To = min(x.To, at)
	// A range of whole local days may be an hour longer for a clock change.
	const day, hour = 24 * 3600e6, 3600e6
	switch {
	case x.Empty():
		return 0, audit.Errorf(audit.Invalid, "invalid_range", "from (%s) is in the future", x.From).
			WithHint("an export ends no later than the moment of its request; choose an earlier from")
	case int64((x.To-x.From-hour+day-1)/day) > int64(limits.MaxDays):
		return 0, audit.Errorf(audit.Invalid, "range_too_long", "from and to span %d days, and an export may span %d",
			(x.To-x.From+day-1)/day, limits.MaxDays).WithHint("split the range, or raise --max-export-days")
	case x.IncludeDetails && !tenant.AllowDetails:
		return 0, audit.DetailsNotAllowed(x.Tenant)
	case x.PreserveUntil != 0 && x.PreserveUntil <= at:
		return 0, audit.Errorf(audit.Invalid, "invalid_request", "preserve_until (%s) has passed", x.PreserveUntil).
			WithHint("choose a date in the future")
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

// refusePurged refuses a range that touches a day which retention has taken.
func refusePurged(ctx context.Context, q querier, tenant string, r audit.Range) error {
	days, err := collect(ctx, q, scanOne[audit.Day], `
		SELECT day FROM tenant_days WHERE tenant = $1 AND day BETWEEN $2 AND $3 AND state <> 'open' ORDER BY day`,
		tenant, r.FirstDay(), r.LastDay())
	if err != nil || len(days) == 0 {
		return err
	}
	first, last := days[0], days[len(days)-1]
	which := first.String()
	if last != first {
		which += " to " + last.String()
	}
	refusal := audit.Errorf(audit.Invalid, "range_purged", "the range covers days that retention has purged: %s (UTC)", which)
	const keep = "to keep older events from now on, raise the tenant's retention or place a hold"
	if last < r.LastDay() {
		return refusal.WithHint("use --from %s (UTC); %s", last+1, keep)
	}
	// The days after the range may be purged too.
	newest, err := scanOne[audit.Day](q.QueryRow(ctx, `SELECT max(day) FROM tenant_days WHERE tenant = $1 AND state <> 'open'`, tenant))
	if err != nil {
		return err
	}
	if first > r.FirstDay() {
		return refusal.WithHint("use --to %s (UTC), or a range that starts on %s or later; %s", first-1, max(newest, last)+1, keep)
	}
	return refusal.WithHint("use --from %s (UTC) or later, with a --to after it; %s", max(newest, last)+1, keep)
}

func checkQuotas(ctx context.Context, q querier, requester string, limits Limits) error {
	var lastHour, own, all int
	var untilRoom time.Duration
	err := q.QueryRow(ctx, `
		SELECT recent.count, coalesce(recent.oldest + '1 hour' - clock_timestamp(), '0'), active.own, active.count
		FROM (SELECT count(*), min(queued_at) AS oldest FROM exports
		      WHERE requester_id = $1 AND queued_at > now() - interval '1 hour') recent,
		     (SELECT count(*), count(*) FILTER (WHERE requester_id = $1) AS own FROM exports
		      WHERE status IN ('queued', 'processing')) active`, requester).Scan(&lastHour, &untilRoom, &own, &all)
	const soon = 10 * time.Second
	switch {
	case err != nil:
		return err
	case lastHour >= limits.PerHour:
		return overQuota("exports-per-hour", "you have requested %d exports in the last hour", lastHour, max(untilRoom, time.Second))
	case own >= limits.ActivePerAdmin:
		return overQuota("active-exports-per-admin", "you have %d exports queued or processing", own, soon)
	case all >= limits.Active:
		return overQuota("active-exports", "the server takes %d exports at a time", limits.Active, soon)
	}
	return nil
}

func overQuota(quota, format string, count int, wait time.Duration) error {
	e := audit.Errorf(audit.Throttled, "quota_exceeded", "quota "+quota+" is used up: "+format, count).
		WithHint("try again in %s, or have an operator raise --%s", wait.Round(time.Second), quota)
	e.RetryAfter = wait
	return e
}
