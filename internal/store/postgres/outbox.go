package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"exhibit/internal/audit"
)

// Outbox keeps the deliveries that are owed to the queue and to sinks.
type Outbox struct{ *conn }

const (
	// outboxWanted is the condition that an export waits for the task o.
	outboxWanted  = `(o.sink_id IS NULL AND e.status = 'queued' AND j.status = 'queued' AND j.generation = o.generation)`
	outboxColumns = `o.id, e.id, j.id, coalesce(o.generation, 0), coalesce(o.sink_id, ''), coalesce(o.outcome, '{}'), e.tenant, o.status, o.attempts, o.last_error,
		o.created_at, o.delivered_at, o.dead_at, o.sink_id IS NOT NULL AND o.status <> 'delivered' OR ` + outboxWanted
	outboxJoins = ` o JOIN jobs j ON j.id = o.job_id JOIN exports e ON e.id = j.export_id `
)

func scanOutbox(row pgx.Row) (o audit.OutboxEvent, err error) {
	err = row.Scan(&o.ID, &o.ExportID, &o.JobID, &o.Generation, &o.SinkID, &o.Outcome, &o.Tenant, &o.Status, &o.Attempts, &o.LastError,
		&o.CreatedAt, &o.DeliveredAt, &o.DeadAt, &o.Wanted)
	return o, err
}

var outboxIsDue = `outbox.status IN ('pending', 'processing') AND ` + Reached("outbox.due_at", "outbox.wait")

// notifySinks is the part of a WITH that adds a notice for each sink that wants to know how the
// export, which is a part before it, has ended. newID is a parameter from NewID, whose time the notices' ids share.
func notifySinks(newID, members string) string {
	return `notices AS (
		INSERT INTO outbox (id, job_id, sink_id, outcome, due_at)
		SELECT left(` + newID + `, 18) || substr(gen_random_uuid()::text, 19), j.id, k.id, jsonb_build_object('attempts', j.attempts, ` + members + `), clock_timestamp()
		FROM export JOIN jobs j ON j.export_id = export.id, LATERAL (SELECT id FROM sinks WHERE tenant = export.tenant AND topic = 'exports' FOR KEY SHARE) k)`
}

// Claim leases up to limit due tasks for the duration d. If the dispatcher dies, they fall
// due again after that.
func (s *Outbox) Claim(ctx context.Context, limit int, d time.Duration) ([]audit.OutboxEvent, error) {
	return s.claim(ctx, `sink_id IS NULL`, limit, d)
}

// ClaimNotice is Claim for one notice of a sink, if any is due.
func (s *Outbox) ClaimNotice(ctx context.Context, sinkID string, d time.Duration) ([]audit.OutboxEvent, error) {
	return s.claim(ctx, `sink_id = $3`, 1, d, sinkID)
}

// claim takes the limit, the lease, and then the parameters of its condition.
func (s *Outbox) claim(ctx context.Context, condition string, args ...any) ([]audit.OutboxEvent, error) {
	events, err := collect(ctx, s.pool, scanOutbox, `
		WITH due AS MATERIALIZED (
			SELECT id FROM outbox WHERE `+condition+` AND `+outboxIsDue+`
			ORDER BY due_at LIMIT $1 FOR UPDATE SKIP LOCKED),
		claimed AS (
			UPDATE outbox SET status = 'processing', attempts = attempts + 1, due_at = clock_timestamp() + $2::interval, wait = $2
			FROM due WHERE outbox.id = due.id RETURNING outbox.*)
		SELECT `+outboxColumns+` FROM claimed`+outboxJoins+`ORDER BY o.id`, args...)
	return events, wrap("claim outbox events", err)
}

// holdsClaim fences a dispatcher; $1 is the event and $2 its attempt.
const holdsClaim = `id = $1 AND attempts = $2 AND status = 'processing'`

// Delivered ends a claimed event that the queue, or its sink's receiver, has taken.
func (s *Outbox) Delivered(ctx context.Context, o audit.OutboxEvent) error {
	_, err := s.pool.Exec(ctx, `
		UPDATE outbox SET status = 'delivered', delivered_at = clock_timestamp() WHERE `+holdsClaim, o.ID, o.Attempts)
	return wrap("mark outbox event as delivered", err)
}

// Skip ends a claimed event that no export waits for.
func (s *Outbox) Skip(ctx context.Context, o audit.OutboxEvent) error {
	_, err := s.pool.Exec(ctx, `UPDATE outbox SET status = 'skipped' WHERE `+holdsClaim, o.ID, o.Attempts)
	return wrap("skip outbox event", err)
}

// Undelivered makes a claimed event due again after delay, or dead if it has
// been failing for the whole window.
func (s *Outbox) Undelivered(ctx context.Context, o audit.OutboxEvent, cause string, delay, window time.Duration) (dead bool, err error) {
	const tooLong = `failing_since <= least(now() - $5::interval, $6)`
	err = s.pool.QueryRow(ctx, `
		UPDATE outbox SET last_error = $3, due_at = now() + $4::interval, wait = $4, failing_since = least(failing_since, now()),
			status = CASE WHEN `+tooLong+` THEN 'dead' ELSE 'pending' END,
			dead_at = CASE WHEN `+tooLong+` THEN now() END
		WHERE `+holdsClaim+` RETURNING status = 'dead'`, o.ID, o.Attempts, cause, delay, window, agreedAgo(window)).Scan(&dead)
	if errors.Is(err, pgx.ErrNoRows) {
		return false, nil
	}
	return dead, wrap("postpone outbox event", err)
}

// List lists events; an empty status lists all.
func (s *Outbox) List(ctx context.Context, status audit.OutboxStatus, p Page) ([]audit.OutboxEvent, error) {
	events, err := collect(ctx, s.pool, scanOutbox, `SELECT `+outboxColumns+` FROM outbox`+outboxJoins+`
		WHERE $1 IN ('', o.status) AND ($2 = '' OR o.id < $2) ORDER BY o.id DESC LIMIT $3`, status, p.Before, p.Limit)
	return events, wrap("list outbox events", err)
}

// Get returns one event.
func (s *Outbox) Get(ctx context.Context, id string) (audit.OutboxEvent, error) {
	return readOutbox(ctx, s.pool, id)
}

func readOutbox(ctx context.Context, q querier, id string) (audit.OutboxEvent, error) {
	o, err := scanOutbox(q.QueryRow(ctx, `SELECT `+outboxColumns+` FROM outbox`+outboxJoins+`WHERE o.id = $1`, id))
	if errors.Is(err, pgx.ErrNoRows) {
		return o, audit.NoSuch("outbox event", id)
	}
	return o, wrap("read outbox event", err)
}

// Requeue revives a dead event within audit.RequeueWindow. It writes no trail
// entry, so that recovery does not depend on the trail.
func (s *Outbox) Requeue(ctx context.Context, id string) (o audit.OutboxEvent, err error) {
	err = s.inTx(ctx, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `SELECT FROM outbox`+outboxJoins+`WHERE o.id = $1 FOR NO KEY UPDATE OF e`, id); err != nil {
			return err
		}
		if o, err = readOutbox(ctx, tx, id); err != nil {
			return err
		}
		at, err := now(ctx, tx)
		switch {
		case err != nil:
			return err
		case o.Status != audit.OutboxDead:
			return audit.Errorf(audit.Conflict, "not_dead", "the outbox event is %s, and only a dead one can be requeued", o.Status)
		case at.UTC().Sub(o.DeadAt.UTC()) >= audit.RequeueWindow:
			refusal := audit.Errorf(audit.Conflict, "requeue_window_passed", "the outbox event has been dead for more than 24 hours")
			if o.SinkID != "" {
				return refusal.WithHint("the sink's receiver can look up export %s", o.ExportID)
			}
			return refusal.WithHint("its export fails; an admin can then retry export %s", o.ExportID)
		case !o.Wanted:
			return audit.Errorf(audit.Conflict, "not_wanted", "export %s no longer waits for this outbox event", o.ExportID)
		}
		if _, err := tx.Exec(ctx, `
			UPDATE outbox SET status = 'pending', due_at = now(), failing_since = NULL, dead_at = NULL WHERE id = $1`, id); err != nil {
			return err
		}
		o.Status, o.DeadAt = audit.OutboxPending, 0
		return notify(ctx, tx, outboxChannel)
	})
	return o, wrap("requeue outbox event", err)
}
