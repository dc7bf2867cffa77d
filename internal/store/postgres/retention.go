package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
)

// Retention keeps legal holds, and decides which days are purged.
type Retention struct{ *conn }

// dayCounts has rows (tenant, day, events) whose sums count what intake has
// acknowledged, sealed or not, in either store.
var dayCounts = fmt.Sprintf(`
	SELECT tenant, day, count AS events FROM ledger_days
	UNION ALL SELECT tenant, day, length(leaves) / %d FROM batches WHERE refused IS NULL`, ledger.LeafSize)

// eventsOfDay counts the events of the row d of tenant_days.
var eventsOfDay = `(SELECT coalesce(sum(events), 0)::bigint FROM (` + dayCounts + `) c WHERE c.tenant = d.tenant AND c.day = d.day)`

// ofKeptDays follows a table with a tenant and a day. It selects the rows of
// tenant $1 whose day retention has not closed.
const ofKeptDays = ` c WHERE tenant = $1
	AND NOT EXISTS (SELECT FROM tenant_days d WHERE d.tenant = c.tenant AND d.day = c.day AND state <> 'open')`

// DayIsHeld is the condition that a legal hold touches the day of the row d,
// which has a tenant and a day.
const DayIsHeld = `EXISTS (` + holdsOfDay + `)`

const holdsOfDay = `
	SELECT FROM holds h WHERE h.tenant = d.tenant AND released_at IS NULL
		AND range_from < (d.day + 1)::timestamp AT TIME ZONE 'UTC' AND range_to > d.day::timestamp AT TIME ZONE 'UTC'`

// countDays returns how many events the tenant keeps in a range of whole days,
// without reading them.
func countDays(ctx context.Context, q querier, tenant string, whole audit.Range) (int64, error) {
	n, err := scanOne[int64](q.QueryRow(ctx, `
		SELECT coalesce(sum(events), 0)::bigint FROM (`+dayCounts+`)`+ofKeptDays+` AND day >= $2 AND day < $3`,
		tenant, whole.From.Day(), whole.To.Day()))
	return n, wrap("count days", err)
}

// Preview says what t.RetentionDays, whether stored or only proposed, would purge if there were
// only the holds that the caller may see.
func (s *Retention) Preview(ctx context.Context, by audit.Caller, t audit.Tenant) (audit.Retention, error) {
	r, err := readRetention(ctx, s.pool, t, audit.AllTime(), ignoredHolds{protected: !seesProtected(by)})
	return r, wrap("work out retention", err)
}

// Overdue returns the tenants that have an open day which is past their retention at the time at,
// and the deleted ones that are not yet purged.
func (s *Retention) Overdue(ctx context.Context, at audit.Micros) ([]audit.Tenant, error) {
	tenants, err := collect(ctx, s.pool, scanTenant, `
		SELECT `+tenantColumns+` FROM tenants t WHERE purged_at IS NULL AND (deleted_at IS NOT NULL OR retention_days > 0
			AND $1::date - (SELECT min(day) FROM tenant_days d WHERE d.tenant = t.name AND state = 'open') > retention_days)
		ORDER BY name`, at.Day())
	return tenants, wrap("look for days past retention", err)
}

// PreviewRelease is Preview for the days of one hold, as if that hold were released.
func (s *Retention) PreviewRelease(ctx context.Context, by audit.Caller, t audit.Tenant, holdID string) (r audit.Retention, err error) {
	h, err := readHold(ctx, s.pool, by, t.Name, holdID, "")
	if err == nil {
		r, err = readRetention(ctx, s.pool, t, h.Range, ignoredHolds{id: h.ID, protected: !seesProtected(by)})
	}
	return r, wrap("work out retention", err)
}

// ignoredHolds names the holds that a preview leaves out: the one with this id, and perhaps the protected ones.
type ignoredHolds struct {
	id        string
	protected bool
}

// readRetention works out the watermark, and lists the open days of within
// that are past retention.
func readRetention(ctx context.Context, q querier, t audit.Tenant, within audit.Range, ignored ignoredHolds) (audit.Retention, error) {
	none := []audit.DayCount{}
	r := audit.Retention{Tenant: t.Name, RetentionDays: t.RetentionDays, Due: none, Pinned: none, Held: none}
	at, err := now(ctx, q)
	if err != nil || t.RetentionDays == 0 && !t.Deleted() {
		return r, err
	}
	r.Watermark = t.Horizon(at)
	err = q.QueryRow(ctx, `
		SELECT id, range_from FROM exports WHERE tenant = $1 AND status IN ('queued', 'processing') AND range_from < $2
		ORDER BY range_from LIMIT 1`, t.Name, r.Watermark).Scan(&r.PinnedBy, &r.Watermark)
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return r, err
	}
	rows, err := q.Query(ctx, `
		SELECT day, `+eventsOfDay+`, EXISTS (`+holdsOfDay+` AND h.id <> $5 AND NOT ($6 AND h.protected))
		FROM tenant_days d WHERE tenant = $1 AND state = 'open' AND day < $2 AND day BETWEEN $3 AND $4 ORDER BY day`,
		t.Name, t.Horizon(at).Day(), within.FirstDay(), within.LastDay(), ignored.id, ignored.protected)
	if err != nil {
		return r, err
	}
	var d audit.DayCount
	var held bool
	_, err = pgx.ForEachRow(rows, []any{&d.Day, &d.Events, &held}, func() error {
		switch {
		case held:
			r.Held = append(r.Held, d)
		case d.Day >= r.Watermark.Day():
			r.Pinned = append(r.Pinned, d)
		default:
			r.Due = append(r.Due, d)
		}
		return nil
	})
	return r, err
}

// readPurged says which days of r retention has closed, and which it has left.
func readPurged(ctx context.Context, q querier, tenant string, r audit.Range) (audit.Purged, error) {
	p := audit.Purged{Range: r}
	var closed []audit.Day
	err := q.QueryRow(ctx, `
		SELECT array_agg(day ORDER BY day) FILTER (WHERE state <> 'open'), array_agg(day ORDER BY day) FILTER (WHERE state = 'open'),
			(SELECT max(day) FROM tenant_days WHERE tenant = $1 AND state <> 'open')
		FROM tenant_days WHERE tenant = $1 AND day BETWEEN $2 AND $3`, tenant, r.FirstDay(), r.LastDay()).Scan(&closed, &p.Kept, &p.Newest)
	for _, day := range closed {
		p.Spans.Add(day)
	}
	return p, err
}

// CloseDay is the point of no return for a day: from then on it takes no
// event, export or hold. It waits for intake on that day, takes the retention
// lock, and only then reads the clock, the watermark and the holds. It reports
// whether the day was due.
func (s *Retention) CloseDay(ctx context.Context, by audit.Caller, tenant string, day audit.Day) (closed bool, err error) {
	err = s.inTx(ctx, func(tx pgx.Tx) error {
		if err := excludeIntake(ctx, tx, TenantDay{tenant, day}); err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, `LOCK TABLE retention_lock IN EXCLUSIVE MODE`); err != nil {
			return err
		}
		t, err := readTenantEvenIfDeleted(ctx, tx, tenant)
		if err != nil {
			return err
		}
		r, err := readRetention(ctx, tx, t, day.Range(), ignoredHolds{})
		if closed = len(r.Due) > 0; err != nil || !closed {
			return err
		}
		if _, err := tx.Exec(ctx, `UPDATE tenant_days SET state = 'closed' WHERE tenant = $1 AND day = $2`, tenant, day); err != nil {
			return err
		}
		if err := notify(ctx, tx, sealChannel); err != nil {
			return err
		}
		why := fmt.Sprintf("older than the retention of %d days", t.RetentionDays)
		if t.Deleted() {
			why = "of a deleted tenant"
		}
		return s.record(ctx, tx, audit.Entry{
			By: by, Action: "day.purge", Target: tenant + "/" + day.String(), Tenant: tenant,
			Reason: fmt.Sprintf("%d events, %s", r.Due[0].Events, why),
		})
	})
	return closed && err == nil, wrap("close day", err)
}

// Purging is a day that is closed and not yet deleted.
type Purging struct {
	audit.PurgedDay
	// Tombstoned reports whether an anchored head says that the day is purged,
	// so that its events may go.
	Tombstoned bool
}

// tombstoneIsAnchored is Purging.Tombstoned for a row of tenant_days joined with heads.
const tombstoneIsAnchored = `(state = 'tombstoned' AND tombstoned_in <= anchored_sequence)`

// Purging lists the closed days that are not yet deleted, oldest first.
func (s *Retention) Purging(ctx context.Context) ([]Purging, error) {
	scan := func(row pgx.Row) (p Purging, err error) {
		err = row.Scan(&p.Tenant, &p.Day, &p.Events, &p.Tombstoned)
		return p, err
	}
	days, err := collect(ctx, s.pool, scan, `
		SELECT tenant, day, `+eventsOfDay+`, `+tombstoneIsAnchored+` FROM tenant_days d JOIN heads USING (tenant)
		WHERE state IN ('closed', 'tombstoned') ORDER BY day, tenant`)
	return days, wrap("list days being purged", err)
}

// FinishPurge deletes the leaves and kept addresses of a tombstoned day whose events are gone. A
// day that never had events is forgotten, and may take some later.
func (s *Retention) FinishPurge(ctx context.Context, tenant string, day audit.Day) error {
	_, err := s.pool.Exec(ctx, `
		WITH gone AS (
			SELECT tenant, day, EXISTS (SELECT FROM ledger_days l WHERE l.tenant = d.tenant AND l.day = d.day) AS sealed
			FROM tenant_days d WHERE tenant = $1 AND day = $2 AND state = 'tombstoned'),
		no_segments AS (DELETE FROM segments WHERE (tenant, day) IN (SELECT tenant, day FROM gone)),
		`+joinFeedRuns("gone", `f.tenant = $1 AND f.day = $2`)+`,
		no_batches AS (DELETE FROM batches WHERE (tenant, day) IN (SELECT tenant, day FROM gone)),
		no_addresses AS (DELETE FROM addresses WHERE (tenant, day) IN (SELECT tenant, day FROM gone)),
		forgotten AS (DELETE FROM tenant_days WHERE (tenant, day) IN (SELECT tenant, day FROM gone WHERE NOT sealed))
		UPDATE tenant_days SET state = 'purged' WHERE (tenant, day) IN (SELECT tenant, day FROM gone WHERE sealed)`, tenant, day)
	return wrap("finish purge", err)
}
