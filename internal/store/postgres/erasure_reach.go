package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
)

// Survey returns what an erasure would reach if it began now, and what would be in its way.
func (s *Erasures) Survey(ctx context.Context, e ledger.Erasure) (_ audit.Reach, obstacles []string, _ error) {
	reach, err := reachOf(ctx, s.pool, e)
	if err == nil {
		obstacles, err = obstaclesTo(ctx, s.pool, e, reach)
	}
	return reach.Reach, obstacles, wrap("survey an erasure", err)
}

// ExportsAbout returns the tenant's exports whose filter's values names accepts.
func (s *Erasures) ExportsAbout(ctx context.Context, tenant string, names func(values string) bool) (ids []string, err error) {
	rows, _ := s.searches.Query(ctx, `SELECT id, filter FROM exports WHERE tenant = $1 AND filter <> '{}' ORDER BY id`, tenant) // ForEachRow returns its error
	var id string
	var filter audit.Filter
	_, err = pgx.ForEachRow(rows, []any{&id, &filter}, func() error {
		if names(filter.Expr().ValuesText()) {
			ids = append(ids, id)
		}
		filter = audit.Filter{}
		return nil
	})
	return ids, wrap("read exports' filters", err)
}

// touchedExport is one whose range has an event of an erasure, or that the erasure lists.
type touchedExport struct {
	id                 string
	status             audit.ExportStatus
	locked, downloaded bool
}

func touchedExports(ctx context.Context, q querier, e ledger.Erasure) ([]touchedExport, error) {
	times := []audit.Micros{}
	for _, d := range e.Days {
		for _, event := range d.Events {
			times = append(times, event.Time)
		}
	}
	// width_bucket counts the times up to an instant, by halving.
	return collect(ctx, q, func(row pgx.Row) (x touchedExport, err error) {
		err = row.Scan(&x.id, &x.status, &x.locked, &x.downloaded)
		return x, err
	}, `
		SELECT id, status, `+lockedAt("clock_timestamp()")+` AND started_at IS NOT NULL,
			EXISTS (SELECT FROM downloads WHERE export_id = e.id)
		FROM exports e WHERE tenant = $1 AND (id = ANY ($2)
			OR width_bucket(range_to - interval '1 microsecond', $3::timestamptz[]) > width_bucket(range_from - interval '1 microsecond', $3))
		ORDER BY id`, e.Tenant, e.Exports, times)
}

func obstaclesTo(ctx context.Context, q querier, e ledger.Erasure, reach storedReach) ([]string, error) {
	var days []audit.Day
	var counts []int64
	for _, d := range e.Days {
		days, counts = append(days, d.Day), append(counts, int64(len(d.Events)))
	}
	obstacles, err := collect(ctx, q, func(row pgx.Row) (string, error) {
		var id string
		var events int64
		var span audit.DaySpan
		err := row.Scan(&id, &events, &span.First, &span.Last)
		return fmt.Sprintf("hold %s covers %d of the events, of %s", id, events, span), err
	}, `
		SELECT id, sum(events)::bigint, min(day), max(day) FROM holds, unnest($2::date[], $3::bigint[]) d (day, events)
		WHERE tenant = $1 AND released_at IS NULL AND range_from < (day + 1)::timestamp AT TIME ZONE 'UTC' AND range_to > day::timestamp AT TIME ZONE 'UTC'
		GROUP BY id ORDER BY id`, e.Tenant, days, counts)
	for _, x := range reach.touched {
		if x.status.Active() {
			obstacles = append(obstacles, fmt.Sprintf("export %s is %s, and covers some of the events or names their subject", x.id, x.status))
		}
	}
	return obstacles, err
}

type storedReach struct {
	audit.Reach
	// Unlocked has, beside Deleted, the exports that serve no package but may still have an object.
	Unlocked []string `json:"unlocked"`
	// touched is not stored.
	touched []touchedExport
}

func reachOf(ctx context.Context, q querier, e ledger.Erasure) (r storedReach, err error) {
	if r.touched, err = touchedExports(ctx, q, e); err != nil {
		return r, err
	}
	for _, x := range r.touched {
		if x.locked {
			r.Locked = append(r.Locked, x.id)
		} else if r.Unlocked = append(r.Unlocked, x.id); x.status == audit.ExportReady {
			r.Deleted = append(r.Deleted, x.id)
		}
		if x.downloaded {
			r.Downloaded = append(r.Downloaded, x.id)
		}
	}
	r.OfPurgedDays, err = collect(ctx, q, scanOne[string], `
		SELECT id FROM exports WHERE tenant = $1 AND status = 'ready' AND id <> ALL (coalesce($2::text[], '{}')) AND EXISTS (
			SELECT FROM tenant_days WHERE tenant = $1 AND state <> 'open'
				AND day BETWEEN (range_from AT TIME ZONE 'UTC')::date AND ((range_to - interval '1 microsecond') AT TIME ZONE 'UTC')::date)
		ORDER BY id`, e.Tenant, slices.Concat(r.Deleted, r.Locked))
	if err != nil {
		return r, err
	}
	r.Sinks, err = collect(ctx, q, scanOne[string], `SELECT id FROM sinks WHERE tenant = $1 AND topic = 'events' AND delivered > 0 ORDER BY id`, e.Tenant)
	return r, err
}

// withdraw expires the packages that are to go, and withholds the filters that name the subject. An
// export can be active only after a restore, and then fails, since it may have read the events already.
func withdraw(ctx context.Context, tx pgx.Tx, e ledger.Erasure, reach storedReach) error {
	active, err := collect(ctx, tx, scanOne[string], `
		SELECT id FROM exports WHERE id = ANY ($1) AND status IN ('queued', 'processing') FOR NO KEY UPDATE`, slices.Concat(reach.Unlocked, reach.Locked))
	for i := 0; err == nil && i < len(active); i++ {
		err = failExport(ctx, tx, active[i], audit.CodeEventsErased, "events of its range were erased after the backup that the database was restored from")
	}
	if err != nil {
		return err
	}
	var changes pgx.Batch
	changes.Queue(`UPDATE exports SET status = 'expired', expires_at = least(expires_at, clock_timestamp()) WHERE id = ANY ($1) AND status = 'ready'`, reach.Unlocked)
	changes.Queue(`
		WITH named AS (UPDATE exports SET filter = $3 WHERE tenant = $1 AND id = ANY ($2) RETURNING id)
		DELETE FROM attestations USING named WHERE export_id = id`, e.Tenant, e.Exports, audit.WithheldFilter())
	return tx.SendBatch(ctx, &changes).Close()
}
