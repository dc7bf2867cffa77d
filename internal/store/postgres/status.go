package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"exhibit/internal/audit"
)

// Health says whether the database answers, and how the installation is doing.
type Health struct{ *conn }

// Status reads how the installation is doing.
func (s *Health) Status(ctx context.Context) (st audit.Status, err error) {
	clock, err := s.Clock(ctx)
	if err != nil {
		return st, err
	}
	st.Now, st.ClockSkewSeconds = clock.Now, clock.Skew.Seconds()
	if st.Problems, err = s.problems(ctx); err != nil {
		return st, wrap("read status", err)
	}
	if !clock.Agrees() {
		st.Problems = append(st.Problems, audit.StatusProblem{Kind: audit.ProblemClock, Message: audit.ClocksDiffer})
	}
	err = s.pool.QueryRow(ctx, `
		SELECT active.queued, active.processing, o.pending, o.oldest, o.dead, m.due_at, m.report
		FROM maintenance m,
			(SELECT count(*) FILTER (WHERE status = 'queued') AS queued, count(*) FILTER (WHERE status = 'processing') AS processing
			 FROM exports WHERE status IN ('queued', 'processing')) active,
			(SELECT count(*) FILTER (WHERE o.status <> 'dead') AS pending, count(*) FILTER (WHERE o.status = 'dead') AS dead,
				coalesce(extract(epoch FROM max(now() - coalesce(failing_since, due_at)) FILTER (WHERE o.status <> 'dead')), 0)::float8 AS oldest
			 FROM outbox`+outboxJoins+`WHERE o.status NOT IN ('delivered', 'skipped') AND `+outboxWanted+`) o`).
		Scan(&st.ExportsQueued, &st.ExportsProcessing, &st.OutboxPending, &st.OutboxAgeSeconds, &st.OutboxDead,
			&st.NextMaintenance, &st.LastMaintenance)
	if err != nil {
		return st, wrap("read status", err)
	}
	if err := s.addDelivery(ctx, &st); err != nil {
		return st, wrap("read status", err)
	}
	if st.LastMaintenance != nil {
		st.Storage = st.LastMaintenance.Storage
	}
	st.OutboxAgeSeconds = max(st.OutboxAgeSeconds, 0)
	scan := func(row pgx.Row) (l audit.LedgerStatus, err error) {
		err = row.Scan(&l.Tenant, &l.Sequence, &l.Halted, &l.LagSeconds, &l.RefusedBatches, &l.AnchorLagSeconds)
		return l, err
	}
	st.Ledgers, err = collect(ctx, s.pool, scan, `
		SELECT tenant, sequence, halted, greatest(extract(epoch FROM now() - oldest), 0)::float8, coalesce(refused, 0),
			greatest(extract(epoch FROM now() - (SELECT min(due) FROM (VALUES
				(CASE WHEN sequence > 0 AND NOT anchored THEN unanchored_since END),
				(CASE WHEN sequence > kept_sequence THEN greatest(unkept_since, kept_at + interval '1 hour') END)) anchors (due)
				WHERE halted = '' AND isfinite(due))), 0)::float8
		FROM heads LEFT JOIN (
			SELECT tenant, min(received_at) FILTER (WHERE refused IS NULL AND isfinite(received_at)) AS oldest, count(refused) AS refused
			FROM batches GROUP BY tenant) b USING (tenant)
		WHERE NOT retired ORDER BY tenant`)
	return st, wrap("read status", err)
}

func (s *Health) addDelivery(ctx context.Context, st *audit.Status) error {
	var stopped bool
	err := s.pool.QueryRow(ctx, `
		SELECT (SELECT count(failing_since) FROM sinks WHERE NOT paused), (SELECT count(failing_since) FROM schedules WHERE NOT paused),
			(SELECT coalesce(max(`+sinkLag+`), 0) FROM`+sinkBacklog+`
			 WHERE NOT paused AND t.failing_since IS NULL AND (topic = 'exports' OR caught_up <> anchored_sequence)),
			(SELECT count(*) FROM outbox WHERE status = 'dead' AND sink_id IS NOT NULL AND dead_at > now() - $1::interval),
			`+deliveryStopped+` AND (EXISTS (SELECT FROM sinks WHERE NOT paused) OR EXISTS (SELECT FROM schedules WHERE NOT paused))`, audit.RequeueWindow).
		Scan(&st.SinksFailing, &st.SchedulesFailing, &st.SinkLagSeconds, &st.NoticesDead, &stopped)
	if stopped {
		st.Problems = append(st.Problems, audit.StatusProblem{Kind: audit.ProblemDelivery, Message: audit.NoDeliveryRole})
	}
	return err
}

// Ping returns an error unless the database answers and takes writes.
func (s *Health) Ping(ctx context.Context) error {
	conn, err := s.pool.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	return pgconn.ValidateConnectTargetSessionAttrsReadWrite(ctx, conn.Conn().PgConn())
}
