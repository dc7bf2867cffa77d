package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"exhibit/internal/audit"
)

// Exports takes requests for exports, and keeps their records and downloads.
type Exports struct {
	*conn
	// requests bounds the connections that wait for the quota lock.
	requests chan struct{}
}

const (
	// A package is expired from its first instant past expires_at, whenever
	// maintenance gets to it.
	exportStatus = `CASE WHEN e.status = 'ready' AND e.expires_at <= clock_timestamp() THEN 'expired' ELSE e.status END`
	exportView   = `
		SELECT e.id, e.tenant, ` + exportStatus + `, e.range_from, e.range_to, e.tz, e.filter, e.reason, e.options, e.package_version, e.since,
			e.requested_by, e.requester_id, e.requested_at, e.started_at, e.finished_at, e.expires_at,
			j.attempts, j.done, j.total, j.attesting AND e.status = 'processing', coalesce(e.result, '{}'), e.object_key, e.object_version, j.error_code, j.error_message,
			(SELECT coalesce(json_agg(json_build_object('id', d.id, 'by', by_name, 'by_id', by_id, 'at', served_at,
				'offset', first_byte, 'confirmed_at', confirmed_at) ORDER BY served_at), '[]')
			 FROM downloads d WHERE d.export_id = e.id),
			(SELECT coalesce(json_agg(json_build_object('change', change, 'at', at, 'by', by_name, 'by_id', by_id,
				'error_code', h.error_code) ORDER BY h.id), '[]')
			 FROM export_history h WHERE h.export_id = e.id),
			(SELECT dead_at FROM outbox o WHERE o.job_id = j.id AND o.status = 'dead' AND ` + outboxWanted + `)
		FROM exports e JOIN jobs j ON j.export_id = e.id`
)

// preserveUntil is when the Object Lock on an export's package ends, or NULL if none was asked for.
const preserveUntil = `(options ->> 'preserve_until')::timestamptz`

// lockedAt is the condition that this lock lasts beyond an instant.
func lockedAt(instant string) string {
	return `coalesce(` + preserveUntil + ` > ` + instant + `, false)`
}

func scanExport(row pgx.Row) (x audit.Export, err error) {
	err = row.Scan(&x.ID, &x.Tenant, &x.Status, &x.From, &x.To, &x.TZ, &x.Filter, &x.Reason, &x.Options, &x.PackageVersion, &x.Since,
		&x.RequestedBy, &x.RequesterID, &x.RequestedAt, &x.StartedAt, &x.FinishedAt, &x.ExpiresAt,
		&x.Attempts, &x.Progress.Done, &x.Progress.Total, &x.Progress.Attesting, &x.Result, &x.Object.Key, &x.Object.Version,
		&x.ErrorCode, &x.ErrorMessage, &x.Downloads, &x.History, &x.StalledAt)
	return x, err
}

// Get returns one of the tenant's exports.
func (s *Exports) Get(ctx context.Context, tenant, id string) (audit.Export, error) {
	return readExport(ctx, s.pool, tenant, id)
}

func readExport(ctx context.Context, q querier, tenant, id string) (audit.Export, error) {
	x, err := scanExport(q.QueryRow(ctx, exportView+` WHERE e.tenant = $1 AND e.id = $2`, tenant, id))
	if errors.Is(err, pgx.ErrNoRows) {
		return x, audit.NoSuch("export", id)
	}
	return x, wrap("read export", err)
}

// Covers returns the days of an export's package, or nil if it has none or they were not recorded.
func (s *Exports) Covers(ctx context.Context, tenant, id string) (*audit.Since, error) {
	since, err := scanOne[*audit.Since](s.pool.QueryRow(ctx, `SELECT covers FROM exports WHERE tenant = $1 AND id = $2`, tenant, id))
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, audit.NoSuch("export", id)
	}
	return since, wrap("read export", err)
}

// lockExport locks an export until tx ends, and then reads it. Every change of
// an export or its job holds this lock.
func lockExport(ctx context.Context, tx pgx.Tx, tenant, id string) (audit.Export, error) {
	if _, err := tx.Exec(ctx, `SELECT FROM exports WHERE tenant = $1 AND id = $2 FOR NO KEY UPDATE`, tenant, id); err != nil {
		return audit.Export{}, err
	}
	return readExport(ctx, tx, tenant, id)
}

// List lists the tenant's exports. An empty requesterID lists everyone's, and an empty status all.
func (s *Exports) List(ctx context.Context, tenant, requesterID string, status audit.ExportStatus, p Page) ([]audit.Export, error) {
	exports, err := collect(ctx, s.pool, scanExport, exportView+`
		WHERE e.tenant = $1 AND $2 IN ('', `+exportStatus+`) AND $5 IN ('', e.requester_id) AND ($3 = '' OR e.id < $3)
		ORDER BY e.id DESC LIMIT $4`,
		tenant, status, p.Before, p.Limit, requesterID)
	return exports, wrap("list exports", err)
}

// Cancel ends an active export. Its worker finds out at its next renewal
// and can publish nothing. Cancelling it again changes nothing.
func (s *Exports) Cancel(ctx context.Context, by audit.Caller, tenant, id string) (x audit.Export, err error) {
	err = s.inTx(ctx, func(tx pgx.Tx) error {
		if x, err = lockExport(ctx, tx, tenant, id); err != nil || x.Status == audit.ExportCancelled {
			return err
		}
		if !x.Status.Active() {
			return audit.Errorf(audit.Conflict, "not_active", "the export is %s, and only a queued or processing one can be cancelled", x.Status)
		}
		if _, err := tx.Exec(ctx, `
			WITH job AS (UPDATE jobs SET status = 'cancelled', error_message = '' WHERE export_id = $1)
			UPDATE exports SET status = 'cancelled', lease_token = NULL, finished_at = clock_timestamp() WHERE id = $1`, id); err != nil {
			return err
		}
		if err := addHistory(ctx, tx, id, audit.Change{Kind: audit.Cancelled, By: by.Name, ByID: by.ID}); err != nil {
			return err
		}
		if err := s.record(ctx, tx, audit.Entry{By: by, Action: "export.cancel", Target: id, Tenant: tenant}); err != nil {
			return err
		}
		x, err = readExport(ctx, tx, tenant, id)
		return err
	})
	return x, wrap("cancel export", err)
}

// scheduleDelivery queues an export that tx has locked, and adds an outbox event for its next delivery.
// note, if not empty, says what became of the last attempt.
func scheduleDelivery(ctx context.Context, tx pgx.Tx, exportID string, delay time.Duration, note string) error {
	if _, err := tx.Exec(ctx, `
		WITH export AS (UPDATE exports SET status = 'queued', lease_token = NULL, finished_at = NULL WHERE id = $1),
		job AS (
			UPDATE jobs SET status = 'queued', generation = generation + 1, done = 0, error_code = '',
				error_message = coalesce(nullif($4, ''), error_message)
			WHERE export_id = $1 RETURNING id, generation)
		INSERT INTO outbox (id, job_id, generation, due_at, wait) SELECT $2, id, generation, clock_timestamp() + $3::interval, $3 FROM job`,
		exportID, NewID(), delay, note); err != nil {
		return err
	}
	return notify(ctx, tx, outboxChannel)
}

// failExport ends an export that tx has locked.
func failExport(ctx context.Context, tx pgx.Tx, exportID, code, message string) error {
	_, err := tx.Exec(ctx, `
		WITH export AS (
			UPDATE exports SET status = 'failed', lease_token = NULL, finished_at = clock_timestamp() WHERE id = $1 RETURNING id, tenant),
		job AS (UPDATE jobs SET status = 'failed', error_code = $2, error_message = $3 WHERE export_id = $1),
		`+notifySinks("$4", `'error_code', $2::text, 'error_message', $3::text`)+`
		INSERT INTO export_outcomes (export_id, tenant, error_code, error_message) SELECT id, tenant, $2, $3 FROM export`,
		exportID, code, message, NewID())
	if err != nil {
		return err
	}
	return addHistory(ctx, tx, exportID, audit.Change{Kind: audit.Failed, ErrorCode: code})
}

// addHistory notes a change, made now, of an export that tx has locked.
func addHistory(ctx context.Context, tx pgx.Tx, exportID string, c audit.Change) error {
	_, err := tx.Exec(ctx, `INSERT INTO export_history (export_id, change, by_name, by_id, error_code) VALUES ($1, $2, $3, $4, $5)`,
		exportID, c.Kind, c.By, c.ByID, c.ErrorCode)
	return err
}
