package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"exhibit/internal/audit"
)

// workerIsGone is the condition that a lease has missed three renewals, and the session that made the last has
// ended, as a dead process's does at once. One that is only slow keeps its whole lease. A restart of Postgres ends
// every session, the asking one too, so workers get three seconds from then to connect again.
const workerIsGone = `lease_session IS NOT NULL AND lease_until - lease_length < clock_timestamp() - interval '3 seconds'
	AND NOT EXISTS (SELECT FROM pg_stat_activity WHERE pid = lease_session)
	AND (SELECT backend_start FROM pg_stat_activity WHERE pid = pg_backend_pid()) < clock_timestamp() - interval '3 seconds'`

// RecoverLeases queues again the exports whose lease has run out or whose worker is gone, and returns
// their ids. From then on the old token changes nothing.
func (s *Outbox) RecoverLeases(ctx context.Context) (ids []string, err error) {
	err = s.inTx(ctx, func(tx pgx.Tx) error {
		ids, err = collect(ctx, tx, scanOne[string], `
			SELECT id FROM exports WHERE status = 'processing' AND (`+leaseIsOver+` OR `+workerIsGone+`) FOR NO KEY UPDATE SKIP LOCKED`)
		for i := 0; err == nil && i < len(ids); i++ {
			err = scheduleDelivery(ctx, tx, ids[i], 0, "the worker stopped renewing its lease")
		}
		return err
	})
	return ids, wrap("recover leases", err)
}

// Unclaimed returns the events that were delivered at least age ago and whose
// export no worker has claimed.
func (s *Outbox) Unclaimed(ctx context.Context, age time.Duration) ([]audit.OutboxEvent, error) {
	events, err := collect(ctx, s.pool, scanOutbox, `SELECT `+outboxColumns+` FROM outbox`+outboxJoins+`
		WHERE `+outboxWanted+` AND o.status = 'delivered' AND `+elapsed("o.delivered_at", "$1::interval")+` ORDER BY o.id`, age)
	return events, wrap("list unclaimed exports", err)
}

// Redeliver adds a new outbox event in place of o, if its export still waits for o.
func (s *Outbox) Redeliver(ctx context.Context, o audit.OutboxEvent) (done bool, err error) {
	return s.ifStillWanted(ctx, o, "deliver again", func(tx pgx.Tx, _ audit.OutboxEvent) (bool, error) {
		return true, scheduleDelivery(ctx, tx, o.ExportID, 0, "")
	})
}

// FailUndeliverable fails the exports whose outbox event nobody has requeued
// in time, so that they stop pinning retention, and counts them.
func (s *Outbox) FailUndeliverable(ctx context.Context) (failed int64, err error) {
	events, err := collect(ctx, s.pool, scanOutbox, `SELECT `+outboxColumns+` FROM outbox`+outboxJoins+`WHERE `+undeliverable,
		audit.RequeueWindow, agreedAgo(audit.RequeueWindow))
	if err != nil {
		return 0, wrap("list undeliverable exports", err)
	}
	for _, o := range events {
		done, err := s.ifStillWanted(ctx, o, "fail undeliverable export", func(tx pgx.Tx, current audit.OutboxEvent) (bool, error) {
			if current.DeadAt != o.DeadAt {
				return false, nil
			}
			return true, failExport(ctx, tx, o.ExportID, audit.CodeUndeliverable,
				"the queue did not take the export, and nobody requeued it within 24 hours; retry it")
		})
		if err != nil {
			return failed, err
		}
		if done {
			failed++
		}
	}
	return failed, nil
}

// undeliverable selects the events that FailUndeliverable acts on; $1 is the requeue window,
// and $2 its agreedAgo.
const undeliverable = outboxWanted + ` AND o.status = 'dead' AND o.dead_at <= least(now() - $1::interval, $2)`

// ifStillWanted locks o's export and calls fn if it still waits for o.
func (s *Outbox) ifStillWanted(ctx context.Context, o audit.OutboxEvent, operation string,
	fn func(pgx.Tx, audit.OutboxEvent) (bool, error),
) (done bool, err error) {
	err = s.inTx(ctx, func(tx pgx.Tx) error {
		locked, err := tx.Exec(ctx, `SELECT FROM exports WHERE id = $1 FOR NO KEY UPDATE SKIP LOCKED`, o.ExportID)
		if err != nil || locked.RowsAffected() == 0 {
			return err
		}
		current, err := readOutbox(ctx, tx, o.ID)
		if err == nil && current.Wanted {
			done, err = fn(tx, current)
		}
		return err
	})
	return done && err == nil, wrap(operation, err)
}
