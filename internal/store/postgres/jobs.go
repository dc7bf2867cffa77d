package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"exhibit/internal/audit"
)

// Jobs is a worker's access to exports. Every write needs the lease's token.
type Jobs struct{ *conn }

// Claim is the answer to a worker that asks for an export. With neither Export
// nor Wait, the export has ended and needs no worker.
type Claim struct {
	// Export is set if the worker now holds the lease.
	Export *audit.Export
	// Seal is what the export, or its latest retry, has asked of the sealer.
	Seal SealRequest
	// Wait is what is left of another worker's lease.
	Wait time.Duration
}

// leaseIsOver is the condition that the lease of a row of exports or maintenance has run out.
var leaseIsOver = Reached("lease_until", "lease_length")

// Claim takes the lease for d and counts an attempt, unless another lease is
// live. With no attempts left it fails the export. Repeating it with one token
// counts once.
func (s *Jobs) Claim(ctx context.Context, l audit.Lease, d time.Duration, maxAttempts int) (c Claim, err error) {
	err = s.inTx(ctx, func(tx pgx.Tx) error {
		c = Claim{}
		var tenant, holder string
		var left time.Duration
		err := tx.QueryRow(ctx, `
			SELECT tenant, seal_request, coalesce(lease_token, ''),
				CASE WHEN NOT `+leaseIsOver+` THEN lease_until - clock_timestamp() ELSE '0' END
			FROM exports WHERE id = $1 AND status IN ('queued', 'processing') FOR NO KEY UPDATE`, l.ExportID).Scan(&tenant, &c.Seal, &holder, &left)
		if errors.Is(err, pgx.ErrNoRows) {
			return nil
		}
		if err != nil {
			return err
		}
		if holder != "" && holder != l.Token && left > 0 {
			c.Wait = left
			return nil
		}
		x, err := readExport(ctx, tx, tenant, l.ExportID)
		if err != nil {
			return err
		}
		if holder != l.Token {
			if x.Attempts >= maxAttempts {
				return failExport(ctx, tx, x.ID, audit.CodeAttemptsExhausted, fmt.Sprintf("%d attempts failed; the last: %s", x.Attempts, x.ErrorMessage))
			}
			x.Attempts++
		}
		c.Export = &x
		_, err = tx.Exec(ctx, `
			WITH job AS (UPDATE jobs SET status = 'active', attempts = $4, done = 0, attesting = false WHERE export_id = $1)
			UPDATE exports SET status = 'processing', lease_token = $2, lease_until = clock_timestamp() + $3::interval,
				lease_length = $3, lease_session = pg_backend_pid(), started_at = coalesce(started_at, clock_timestamp())
			WHERE id = $1`, l.ExportID, l.Token, d, x.Attempts)
		return err
	})
	return c, wrap("claim export", err)
}

// holdsLease fences every write of a worker; $1 is the export and $2 the token.
const holdsLease = `id = $1 AND lease_token = $2 AND status = 'processing'`

// Renew extends the lease and notes the progress. It returns
// audit.ErrLeaseLost once the export is no longer this worker's.
func (s *Jobs) Renew(ctx context.Context, l audit.Lease, d time.Duration, p audit.Progress) error {
	tag, err := s.pool.Exec(ctx, `
		WITH export AS (
			UPDATE exports SET lease_until = clock_timestamp() + $3::interval, lease_session = pg_backend_pid() WHERE `+holdsLease+` RETURNING id)
		UPDATE jobs SET done = $4, total = $5, attesting = $6 FROM export WHERE export_id = export.id`,
		l.ExportID, l.Token, d, p.Done, p.Total, p.Attesting)
	return fenced("renew lease", tag, err)
}

// fenced returns audit.ErrLeaseLost for a write under a lease that changed no row.
func fenced(operation string, tag pgconn.CommandTag, err error) error {
	if err == nil && tag.RowsAffected() == 0 {
		return audit.ErrLeaseLost
	}
	return wrap(operation, err)
}

// Publish makes the export ready, by compare-and-swap on the token. After an
// unclear commit, calling it again returns nil if it was published, and
// audit.ErrLeaseLost if it can no longer be.
func (s *Jobs) Publish(ctx context.Context, l audit.Lease, r audit.Result, o audit.Object, ttl time.Duration) error {
	tag, err := s.pool.Exec(ctx, `
		WITH export AS (
			UPDATE exports SET status = 'ready', result = $3, covers = $8, object_key = $4, object_version = $5, finished_at = clock_timestamp(),
				expires_at = greatest(clock_timestamp() + $6::interval, `+preserveUntil+`)
			WHERE `+holdsLease+` RETURNING id, tenant, result, expires_at),
		`+notifySinks("$9", `'result', result, 'expires_at', expires_at`)+`,
		job AS (UPDATE jobs SET status = 'succeeded', done = $7, total = $7, error_message = '' FROM export WHERE export_id = export.id)
		INSERT INTO export_outcomes (export_id, tenant, result) SELECT id, tenant, $3 FROM export`,
		l.ExportID, l.Token, r, o.Key, o.Version, ttl, r.RecordCount, r.Covers, NewID())
	if err != nil || tag.RowsAffected() > 0 {
		return wrap("publish export", err)
	}
	published, err := scanOne[bool](s.pool.QueryRow(ctx, `
		SELECT EXISTS (SELECT FROM exports WHERE id = $1 AND lease_token = $2 AND status IN ('ready', 'expired'))`, l.ExportID, l.Token))
	if err == nil && !published {
		return audit.ErrLeaseLost
	}
	return wrap("publish export", err)
}

// Fail ends the export for a reason that another attempt would meet too.
func (s *Jobs) Fail(ctx context.Context, l audit.Lease, code, message string) error {
	return s.withLease(ctx, l, "fail export", func(tx pgx.Tx) error { return failExport(ctx, tx, l.ExportID, code, message) })
}

// Postpone ends an attempt that failed, and has the next one start after delay.
func (s *Jobs) Postpone(ctx context.Context, l audit.Lease, delay time.Duration, message string) error {
	return s.withLease(ctx, l, "postpone export", func(tx pgx.Tx) error { return scheduleDelivery(ctx, tx, l.ExportID, delay, message) })
}

// HandBack is Postpone for an attempt that does not count.
func (s *Jobs) HandBack(ctx context.Context, l audit.Lease, delay time.Duration, message string) error {
	return s.withLease(ctx, l, "hand export back", func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `UPDATE jobs SET attempts = attempts - 1 WHERE export_id = $1`, l.ExportID); err != nil {
			return err
		}
		return scheduleDelivery(ctx, tx, l.ExportID, delay, message)
	})
}

func (s *Jobs) withLease(ctx context.Context, l audit.Lease, operation string, fn func(pgx.Tx) error) error {
	return wrap(operation, s.inTx(ctx, func(tx pgx.Tx) error {
		held, err := tx.Exec(ctx, `SELECT FROM exports WHERE `+holdsLease+` FOR NO KEY UPDATE`, l.ExportID, l.Token)
		if err != nil {
			return err
		}
		if held.RowsAffected() == 0 {
			return audit.ErrLeaseLost
		}
		return fn(tx)
	}))
}

// IntakeIsBusy reports whether tenants have stored ten batches in the last second.
func (s *Jobs) IntakeIsBusy(ctx context.Context) (bool, error) {
	busy, err := scanOne[bool](s.pool.QueryRow(ctx, `
		SELECT count(*) >= 10 FROM (SELECT tenant, received_at FROM batches ORDER BY id DESC LIMIT 20) newest
		WHERE tenant <> $1 AND received_at > now() - interval '1 second'`, audit.TrailTenant))
	return busy, wrap("look for new events", err)
}
