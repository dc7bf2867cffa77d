package postgres

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"exhibit/internal/audit"
)

// The rows of tenant $1 that its deletion ends.
const (
	tokensToRevoke = `tenant = $1 AND ` + tokenLive
	// A single sign-on that has a role elsewhere too goes on, and finds no such tenant.
	sessionsToEnd = `NOT EXISTS (SELECT FROM jsonb_array_elements(grants) g WHERE g ->> 'tenant' IS DISTINCT FROM $1)`
)

// packagesToExpire goes by the transaction's time, so that a deletion counts, names and expires by one instant.
var packagesToExpire = `tenant = $1 AND status = 'ready' AND NOT ` + lockedAt("now()")

// PreviewDelete says what Delete would do, or gives its refusal.
func (s *Tenants) PreviewDelete(ctx context.Context, name string) (audit.TenantDeletion, error) {
	d, err := planDeletion(ctx, s.pool, name)
	d.DryRun = true
	return d, wrap("preview a tenant's deletion", err)
}

// Delete marks a tenant as deleted, ends all that gives access to it or delivers from it, and makes
// a maintenance pass due, to which all its days are then past retention. Deleting it again changes nothing.
func (s *Tenants) Delete(ctx context.Context, by audit.Caller, name, reason string) (d audit.TenantDeletion, err error) {
	if _, err := s.Get(ctx, name); err != nil {
		return d, err
	}
	err = s.inTx(ctx, func(tx pgx.Tx) error {
		// The first lock waits for new holds and exports, and the second for all that calls refuse_deleted_tenant.
		var locks pgx.Batch
		locks.Queue(`LOCK TABLE retention_lock IN EXCLUSIVE MODE`)
		locks.Queue(`SELECT FROM tenants WHERE name = $1 FOR UPDATE`, name)
		if err := tx.SendBatch(ctx, &locks).Close(); err != nil {
			return err
		}
		if d, err = planDeletion(ctx, tx, name); err != nil || d.DeletedAt != 0 {
			return err
		}
		if d.DeletedAt, err = scanOne[audit.Micros](tx.QueryRow(ctx, `
			WITH revoked AS (UPDATE tokens SET revoked_at = clock_timestamp() WHERE tenant = $1 AND revoked_at IS NULL),
			no_sessions AS (DELETE FROM sessions WHERE `+sessionsToEnd+`),
			no_sinks AS (DELETE FROM sinks WHERE tenant = $1),
			no_schedules AS (DELETE FROM schedules WHERE tenant = $1),
			expired AS (UPDATE exports SET status = 'expired', expires_at = least(expires_at, clock_timestamp()) WHERE `+packagesToExpire+`),
			due AS (UPDATE maintenance SET wanted = true, due_at = least(due_at, clock_timestamp()))
			UPDATE tenants SET deleted_at = clock_timestamp() WHERE name = $1 RETURNING deleted_at`, name)); err != nil {
			return err
		}
		return s.record(ctx, tx, audit.Entry{By: by, Action: "tenant.delete", Target: name, Tenant: name, Reason: reason, Details: describeDeletion(d)})
	})
	return d, wrap("delete tenant", err)
}

func planDeletion(ctx context.Context, q querier, name string) (audit.TenantDeletion, error) {
	t, err := readTenantEvenIfDeleted(ctx, q, name)
	d := audit.TenantDeletion{Tenant: name, DeletedAt: t.DeletedAt, PurgedAt: t.PurgedAt}
	if err != nil {
		return d, err
	}
	if !t.Deleted() {
		if err := refuseNeededTenant(ctx, q, name); err != nil {
			return d, err
		}
		if err := q.QueryRow(ctx, `
			SELECT (SELECT count(*) FROM tokens WHERE `+tokensToRevoke+`), (SELECT count(*) FROM sessions WHERE `+sessionsToEnd+` AND `+sessionLive+`),
				(SELECT count(*) FROM sinks WHERE tenant = $1), (SELECT count(*) FROM schedules WHERE tenant = $1),
				(SELECT count(*) FROM exports WHERE `+packagesToExpire+`)`, name).
			Scan(&d.Tokens, &d.Sessions, &d.Sinks, &d.Schedules, &d.Packages); err != nil {
			return d, err
		}
	}
	if d.Days, err = collect(ctx, q, func(row pgx.Row) (c audit.DayCount, err error) {
		err = row.Scan(&c.Day, &c.Events)
		return c, err
	}, `SELECT day, `+eventsOfDay+` FROM tenant_days d WHERE tenant = $1 AND state <> 'purged' ORDER BY day`, name); err != nil {
		return d, err
	}
	d.LockedPackages, err = collect(ctx, q, func(row pgx.Row) (p audit.LockedPackage, err error) {
		err = row.Scan(&p.ExportID, &p.Until)
		return p, err
	}, `SELECT id, `+preserveUntil+` FROM exports WHERE tenant = $1 AND status = 'ready' AND `+lockedAt("now()")+` ORDER BY id`, name)
	return d, err
}

// refuseNeededTenant names the holds, or else the active exports, that need the tenant's days.
func refuseNeededTenant(ctx context.Context, q querier, name string) error {
	var holds, exports []string
	err := q.QueryRow(ctx, `
		SELECT ARRAY (SELECT id || CASE WHEN protected THEN ' (protected)' ELSE '' END FROM holds WHERE tenant = $1 AND released_at IS NULL ORDER BY id),
			ARRAY (SELECT id FROM exports WHERE tenant = $1 AND status IN ('queued', 'processing') ORDER BY id)`, name).Scan(&holds, &exports)
	switch {
	case len(holds) > 0:
		return audit.Errorf(audit.Conflict, audit.CodeTenantOnHold, "tenant %s cannot be deleted while a hold stands: %s", name, firstFew(holds)).
			WithHint("release each hold once its matter has ended")
	case len(exports) > 0:
		return audit.Errorf(audit.Conflict, audit.CodeTenantExporting, "tenant %s cannot be deleted while an export is active: %s", name, firstFew(exports)).
			WithHint("wait for each export and download it, or cancel it")
	}
	return err
}

func firstFew(ids []string) string {
	const most = 10
	if len(ids) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(ids[:most], ", "), len(ids)-most)
	}
	return strings.Join(ids, ", ")
}

func describeDeletion(d audit.TenantDeletion) map[string]string {
	details := map[string]string{}
	for name, n := range map[string]int64{
		"days": int64(len(d.Days)), "events": audit.EventsOf(d.Days), "tokens": d.Tokens, "sessions": d.Sessions,
		"sinks": d.Sinks, "schedules": d.Schedules, "packages": d.Packages, "locked_packages": int64(len(d.LockedPackages)),
	} {
		details[name] = fmt.Sprint(n)
	}
	return details
}

// UnpurgedTenants returns the deleted tenants of which something is still to be removed.
func (s *Retention) UnpurgedTenants(ctx context.Context) ([]string, error) {
	names, err := collect(ctx, s.pool, scanOne[string], `SELECT name FROM tenants WHERE purged_at IS NULL AND deleted_at IS NOT NULL ORDER BY name`)
	return names, wrap("list deleted tenants", err)
}

// FinishDeletion marks a deleted tenant as purged, unless it has a day left. The caller has removed its packages and rejects.
func (s *Retention) FinishDeletion(ctx context.Context, by audit.Caller, name string) error {
	return wrap("finish a tenant's deletion", s.inTx(ctx, func(tx pgx.Tx) error {
		marked, err := tx.Exec(ctx, `
			UPDATE tenants SET purged_at = clock_timestamp() WHERE name = $1 AND purged_at IS NULL
				AND NOT EXISTS (SELECT FROM tenant_days WHERE tenant = $1 AND state <> 'purged')`, name)
		if err != nil || marked.RowsAffected() == 0 {
			return err
		}
		return s.record(ctx, tx, audit.Entry{By: by, Action: "tenant.purge", Target: name, Tenant: name})
	}))
}

// RetireLedgers takes the purged tenants for which the sealer has nothing left to do out of its queries.
func (s *Retention) RetireLedgers(ctx context.Context) error {
	_, err := s.pool.Exec(ctx, `
		UPDATE heads SET retired = true WHERE tenant = ANY (ARRAY (
			SELECT tenant FROM heads h JOIN tenants ON name = tenant
			WHERE NOT retired AND purged_at IS NOT NULL AND halted = '' AND requested <= answered AND (anchored OR sequence = 0) AND kept_sequence >= sequence
			FOR UPDATE OF h SKIP LOCKED))`)
	return wrap("retire ledgers", err)
}
