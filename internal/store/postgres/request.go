package postgres

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"exhibit/internal/audit"
)

// Request asks for an export.
type Request struct {
	audit.ExportSpec
	// IdempotencyKey is nil if the caller gave none.
	IdempotencyKey []byte
	// Hash tells a resend from another request with the same key.
	Hash []byte
}

// Request commits an export, its job, its outbox event and its entry on
// the trail, or none of them.
func (s *Exports) Request(ctx context.Context, by audit.Caller, r Request, limits audit.Limits) (x audit.Export, err error) {
	id, tenant := NewID(), r.Tenant
	committing := false
	err = s.inRequestTx(ctx, func(tx pgx.Tx) error {
		committing = false
		earlier, err := earlierExport(ctx, tx, by, r)
		if err != nil {
			return err
		}
		if earlier != "" {
			x, err = readExport(ctx, tx, tenant, earlier)
			return err
		}
		x = audit.Export{ID: id, ExportSpec: r.ExportSpec, RequestedBy: by.Name, RequesterID: by.ID}
		if x.RequestedAt, err = admit(ctx, tx, &x.ExportSpec, limits); err != nil {
			return err
		}
		if err := checkQuotas(ctx, tx, by, limits); err != nil {
			return err
		}
		if err := insertExport(ctx, tx, x, r); err != nil {
			return err
		}
		x, err = s.queue(ctx, tx, by, "export.request", x)
		committing = err == nil
		return err
	})
	if err != nil && committing {
		// A commit can succeed and still report an error.
		if found, readErr := s.Get(ctx, tenant, id); readErr == nil {
			return found, nil
		}
	}
	return x, wrap("request export", err)
}

// Retry queues a failed or cancelled export again, with fresh attempts,
// if it would be accepted as a new request of this caller.
func (s *Exports) Retry(ctx context.Context, by audit.Caller, tenant, id string, limits audit.Limits) (x audit.Export, err error) {
	err = s.inRequestTx(ctx, func(tx pgx.Tx) error {
		if x, err = lockExport(ctx, tx, tenant, id); err != nil {
			return err
		}
		if x.Status != audit.ExportFailed && x.Status != audit.ExportCancelled {
			return audit.Errorf(audit.Conflict, "not_retryable", "the export is %s, and only a failed or cancelled one can be retried", x.Status).
				WithHint("for another package of the same range, request a new export")
		}
		if x.Filter.Query.String() == audit.WithheldFilter().Query.String() {
			return audit.Errorf(audit.Conflict, "not_retryable", "an erasure has taken the export's query").WithHint("request a new export")
		}
		if _, err := admit(ctx, tx, &x.ExportSpec, limits); err != nil {
			return err
		}
		if err := checkQuotas(ctx, tx, by, limits); err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, `
			WITH job AS (UPDATE jobs SET attempts = 0, error_message = '' WHERE export_id = $1)
			UPDATE exports SET queued_by = $2, seal_request = DEFAULT, started_at = NULL WHERE id = $1`, id, by.ID); err != nil {
			return err
		}
		if err := addHistory(ctx, tx, id, audit.Change{Kind: audit.Retried, By: by.Name, ByID: by.ID}); err != nil {
			return err
		}
		x, err = s.queue(ctx, tx, by, "export.retry", x)
		return err
	})
	return x, wrap("retry export", err)
}

// inRequestTx runs fn in a serializable transaction whose snapshot is taken
// after it has the retention lock and the quota lock.
func (s *Exports) inRequestTx(ctx context.Context, fn func(pgx.Tx) error) error {
	select {
	case s.requests <- struct{}{}:
		defer func() { <-s.requests }()
	case <-ctx.Done():
		return ctx.Err()
	}
	return retryTx(ctx, s.pool, pgx.TxOptions{IsoLevel: pgx.Serializable}, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `LOCK TABLE retention_lock IN SHARE MODE; LOCK TABLE quota_lock IN EXCLUSIVE MODE`); err != nil {
			return err
		}
		return fn(tx)
	})
}

// earlierExport returns the id of the export that r repeats, if any.
func earlierExport(ctx context.Context, tx pgx.Tx, by audit.Caller, r Request) (id string, err error) {
	if r.IdempotencyKey == nil {
		return "", nil
	}
	var hash []byte
	err = tx.QueryRow(ctx, `SELECT id, request_hash FROM exports WHERE tenant = $1 AND requester_id = $2 AND idempotency_key = $3`,
		r.Tenant, by.ID, r.IdempotencyKey).Scan(&id, &hash)
	if errors.Is(err, pgx.ErrNoRows) {
		return "", nil
	}
	if err == nil && !bytes.Equal(hash, r.Hash) {
		return "", audit.Errorf(audit.Conflict, "idempotency_conflict", "this idempotency key was used for another request, export %s", id).
			WithHint("use a new key for each new request")
	}
	return id, err
}

func insertExport(ctx context.Context, tx pgx.Tx, x audit.Export, r Request) error {
	_, err := tx.Exec(ctx, `
		WITH export AS (
			INSERT INTO exports (id, tenant, status, range_from, range_to, tz, filter, reason, options,
				requested_by, requester_id, requested_at, queued_by, idempotency_key, request_hash, package_version, since)
			VALUES ($1, $2, 'queued', $3, $4, $5, $6, $7, $8, $9, $10, $11, $10, $12, $13, $15, $16))
		INSERT INTO jobs (id, export_id, status) VALUES ($14, $1, 'queued')`,
		x.ID, x.Tenant, x.From, x.To, x.TZ, x.Filter, x.Reason, x.Options,
		x.RequestedBy, x.RequesterID, x.RequestedAt, r.IdempotencyKey, r.Hash, NewID(), x.PackageVersion, x.Since)
	return err
}

// queue schedules an admitted export's delivery, wakes the sealer, writes the
// trail, and returns the export as it now stands.
func (s *Exports) queue(ctx context.Context, tx pgx.Tx, by audit.Caller, action string, x audit.Export) (audit.Export, error) {
	if err := scheduleDelivery(ctx, tx, x.ID, 0, ""); err != nil {
		return x, err
	}
	if err := notify(ctx, tx, sealChannel); err != nil {
		return x, err
	}
	if err := s.record(ctx, tx, audit.Entry{
		By: by, Action: action, Target: x.ID, Tenant: x.Tenant, Reason: x.Reason, Details: describeExport(x),
	}); err != nil {
		return x, err
	}
	return readExport(ctx, tx, x.Tenant, x.ID)
}

// describeExport keeps an export's scope on the trail, which outlives its row.
func describeExport(x audit.Export) map[string]string {
	d := map[string]string{
		"from": x.From.String(), "to": x.To.String(), "format": x.Format,
		"include_details": fmt.Sprint(x.IncludeDetails), "allow_damaged": fmt.Sprint(x.AllowDamaged),
	}
	if x.Filter.Query != nil {
		d["query"] = x.Filter.ForTrail()
	} else {
		for _, c := range x.Filter.Conditions() {
			d["filter_"+c.Column] = strings.Join(c.Values, " ")
		}
	}
	if x.IncludeAddresses {
		d["include_addresses"] = "true"
	}
	if x.PackageVersion != 1 {
		d["package_version"] = fmt.Sprint(x.PackageVersion)
	}
	if x.Since != nil {
		d["since"] = x.Since.String()
	}
	if x.Part != nil {
		d["part"] = x.Part.String()
	}
	if len(x.Columns) > 0 {
		d["columns"] = strings.Join(x.Columns, ", ")
	}
	if len(x.Recipients) > 0 {
		d["recipients"] = strings.Join(x.Recipients, " ")
	}
	if x.PreserveUntil != 0 {
		d["preserve_until"] = x.PreserveUntil.UTC().Format(time.RFC3339)
	}
	return d
}
