package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
)

// Feed reads the order in which events were sealed.
type Feed struct{ *conn }

// queueFeed numbers a new segment's events. The transaction holds the tenant's head.
func queueFeed(b *pgx.Batch, head *ledger.Head, g NewSegment) {
	b.Queue(`
		INSERT INTO feed (tenant, day, first_segment, end_segment, first_event, end_event, sequence, rollbacks, sealed_at)
		SELECT $1, $2, $3, $3::bigint + 1, total, total + $4, $5, $6, $7 FROM (SELECT coalesce(max(end_event), 0) FROM feed WHERE tenant = $1) t (total)`,
		head.Tenant, g.Day, g.Index, g.Count, head.Sequence, head.Rollbacks, g.SealedAt)
}

// joinFeedRuns is the part of a WITH that makes one row of each unbroken run of the rows of feed, f,
// that meet a condition. That is for one day whose segments leave the database.
func joinFeedRuns(using, condition string) string {
	return `apart AS (DELETE FROM feed f USING ` + using + ` WHERE ` + condition + ` RETURNING f.*),
		joined AS (
			INSERT INTO feed (tenant, day, rollbacks, first_event, end_event, first_segment, end_segment, sequence, sealed_at)
			SELECT tenant, day, rollbacks, min(first_event), max(end_event), min(first_segment), max(end_segment), max(sequence), max(sealed_at)
			FROM (SELECT *, end_event - sum(end_event - first_event) OVER (ORDER BY end_event) AS others_before FROM apart) runs
			GROUP BY tenant, day, rollbacks, others_before)`
}

// feedEnd is the number after the last event that an anchored head covers, for the row h of heads. The feed
// gives no later one, since a restore could take that back without halting the ledger.
const feedEnd = `coalesce((SELECT end_event FROM feed WHERE tenant = h.tenant AND sequence <= h.anchored_sequence ORDER BY end_event DESC LIMIT 1), 0)`

// End returns the place of a reader who begins now, after the last event.
func (s *Feed) End(ctx context.Context, tenant string) (end audit.FeedPlace, err error) {
	err = s.searches.QueryRow(ctx, `
		SELECT `+feedEnd+`, coalesce((head ->> 'rollbacks')::bigint, 0), anchored_sequence FROM heads h WHERE tenant = $1`, tenant).
		Scan(&end.Position, &end.Rollbacks, &end.Begun)
	if errors.Is(err, pgx.ErrNoRows) {
		return end, audit.NoSuchTenant(tenant)
	}
	return end, wrap("read the feed's end", err)
}

// KeptSince returns how many of the first events have had their numbers since the ledger had been rolled back so often.
func (s *Feed) KeptSince(ctx context.Context, tenant string, rollbacks int64) (int64, error) {
	n, err := scanOne[int64](s.searches.QueryRow(ctx, `
		SELECT coalesce((SELECT end_event FROM feed WHERE tenant = $1 AND rollbacks <= $2 ORDER BY end_event DESC LIMIT 1), 0)`, tenant, rollbacks))
	return n, wrap("look for the restore in the feed", err)
}

// Run is the events from First up to End, which are those of a day's segments from FirstSegment up to EndSegment.
type Run struct {
	First, End               int64
	Day                      audit.Day
	FirstSegment, EndSegment int64
	// Settled says that they were sealed over an hour ago.
	Settled bool
	// PurgedIn is the sequence of the anchored head that has purged the day, or 0.
	PurgedIn int64
}

// purgedIn is Run.PurgedIn for the row f of feed.
const purgedIn = `coalesce((
	SELECT tombstoned_in FROM tenant_days d JOIN heads USING (tenant)
	WHERE d.tenant = f.tenant AND d.day = f.day AND (state = 'purged' OR ` + tombstoneIsAnchored + `)), 0)`

// Runs returns up to limit runs, from the one that has the event with this number.
func (s *Feed) Runs(ctx context.Context, tenant string, position int64, limit int) ([]Run, error) {
	runs, err := collect(ctx, s.searches, func(row pgx.Row) (r Run, err error) {
		err = row.Scan(&r.First, &r.End, &r.Day, &r.FirstSegment, &r.EndSegment, &r.Settled, &r.PurgedIn)
		return r, err
	}, `
		SELECT first_event, end_event, day, first_segment, end_segment, `+elapsed("sealed_at", "interval '1 hour'")+`, `+purgedIn+`
		FROM feed f WHERE tenant = $1 AND end_event > $2 ORDER BY end_event LIMIT $3`, tenant, position, limit)
	return runs, wrap("read the feed", err)
}

// Overtaken counts the events from a place on that retention has purged since its reader began, and
// returns the latest head that purged any.
func (s *Feed) Overtaken(ctx context.Context, tenant string, at audit.FeedPlace) (events, sequence int64, err error) {
	err = s.searches.QueryRow(ctx, `
		SELECT coalesce(sum(end_event - greatest(first_event, $2)), 0)::bigint, coalesce(max(tombstoned_in), $3)
		FROM tenant_days JOIN heads USING (tenant) JOIN feed USING (tenant, day)
		WHERE tenant = $1 AND end_event > $2 AND tombstoned_in > $3 AND (state = 'purged' OR `+tombstoneIsAnchored+`)`,
		tenant, at.Position, at.Begun).Scan(&events, &sequence)
	return events, sequence, wrap("count purged events", err)
}
