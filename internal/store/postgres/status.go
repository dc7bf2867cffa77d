package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"exhibit/internal/audit"
)

// Health says whether the database answers, and how the installation is doing.
type Health struct{ *conn }

// Status reads how the installation is doing.
func (s *Health) Status(ctx context.Context) (st audit.Status, err error) {
	err = s.pool.QueryRow(ctx, `
		SELECT now(), active.queued, active.processing, o.pending, o.oldest, o.dead, m.due_at, m.report
		FROM maintenance m,
			(SELECT count(*) FILTER (WHERE status = 'queued') AS queued, count(*) FILTER (WHERE status = 'processing') AS processing
			 FROM exports WHERE status IN ('queued', 'processing')) active,
			(SELECT count(*) FILTER (WHERE o.status <> 'dead') AS pending, count(*) FILTER (WHERE o.status = 'dead') AS dead,
				coalesce(extract(epoch FROM max(now() - coalesce(failing_since, due_at)) FILTER (WHERE o.status <> 'dead')), 0)::float8 AS oldest
			 FROM outbox`+outboxJoins+`WHERE o.status <> 'delivered' AND `+outboxWanted+`) o`).
		Scan(&st.Now, &st.ExportsQueued, &st.ExportsProcessing, &st.OutboxPending, &st.OutboxAgeSeconds, &st.OutboxDead,
			&st.NextMaintenance, &st.LastMaintenance)
	if err != nil {
		return st, wrap("read status", err)
	}
	st.OutboxAgeSeconds = max(st.OutboxAgeSeconds, 0)
	scan := func(row pgx.Row) (l audit.LedgerStatus, err error) {
		err = row.Scan(&l.Tenant, &l.Sequence, &l.Halted, &l.LagSeconds, &l.RefusedBatches)
		return l, err
	}
	st.Ledgers, err = collect(ctx, s.pool, scan, `
		SELECT tenant, sequence, halted, coalesce(extract(epoch FROM now() - oldest), 0)::float8, coalesce(refused, 0)
		FROM heads LEFT JOIN (
			SELECT tenant, min(received_at) FILTER (WHERE refused IS NULL AND isfinite(received_at)) AS oldest, count(refused) AS refused
			FROM batches GROUP BY tenant) b USING (tenant)
		ORDER BY tenant`)
	return st, wrap("read status", err)
}

// Ping reports whether the database answers.
func (s *Health) Ping(ctx context.Context) error { return s.pool.Ping(ctx) }
