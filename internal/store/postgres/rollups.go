package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"exhibit/internal/audit"
)

// Rollups records which segments each destination has counted.
type Rollups struct{ *conn }

// Uncounted names the segments of a day, From up to To, that a destination lacks.
type Uncounted struct {
	Tenant   string
	Day      audit.Day
	From, To int64
}

// UncountedDays returns the days that have segments to roll up, leaving out
// purged ones. The order is random, so that several processes share a backlog.
func (s *Rollups) UncountedDays(ctx context.Context, destination string) ([]Uncounted, error) {
	scan := func(row pgx.Row) (u Uncounted, err error) {
		err = row.Scan(&u.Tenant, &u.Day, &u.From, &u.To)
		return u, err
	}
	days, err := collect(ctx, s.pool, scan, `
		SELECT d.tenant, d.day, coalesce(r.segments, 0), d.segments
		FROM ledger_days d LEFT JOIN rollups r ON (r.destination, r.tenant, r.day) = ($1, d.tenant, d.day)
		WHERE d.purged_at IS NULL AND d.segments > coalesce(r.segments, 0) ORDER BY random()`, destination)
	return days, wrap("look for segments to roll up", err)
}

// MarkCounted notes that the destination has the day's first segments, and
// returns how many it has: more, if another process is further on.
func (s *Rollups) MarkCounted(ctx context.Context, destination, tenant string, day audit.Day, segments int64) (int64, error) {
	segments, err := scanOne[int64](s.pool.QueryRow(ctx, `
		INSERT INTO rollups AS r (destination, tenant, day, segments) VALUES ($1, $2, $3, $4)
		ON CONFLICT (destination, tenant, day) DO UPDATE SET segments = greatest(r.segments, $4) RETURNING segments`,
		destination, tenant, day, segments))
	return segments, wrap("mark segments as rolled up", err)
}
