package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"exhibit/internal/audit"
)

// Tenants keeps the tenants and their settings.
type Tenants struct{ *conn }

const tenantColumns = `name, retention_days, allow_details, shards, rate_limit, created_at, keep_addresses, addresses_since, record_searches, deleted_at, purged_at`

// tenantTargets returns where to scan tenantColumns.
func tenantTargets(t *audit.Tenant) []any {
	return []any{
		&t.Name, &t.RetentionDays, &t.AllowDetails, &t.Shards, &t.RateLimit, &t.CreatedAt, &t.KeepAddresses, &t.AddressesSince, &t.RecordSearches,
		&t.DeletedAt, &t.PurgedAt,
	}
}

func scanTenant(row pgx.Row) (t audit.Tenant, err error) {
	err = row.Scan(tenantTargets(&t)...)
	return t, err
}

// Get returns a tenant, even a deleted one, or audit.NoSuchTenant.
func (s *Tenants) Get(ctx context.Context, name string) (audit.Tenant, error) {
	return readTenantEvenIfDeleted(ctx, s.pool, name)
}

// readTenant answers for a deleted tenant as for one that never existed.
func readTenant(ctx context.Context, q querier, name string) (audit.Tenant, error) {
	t, err := readTenantEvenIfDeleted(ctx, q, name)
	if t.Deleted() {
		return audit.Tenant{}, audit.NoSuchTenant(name)
	}
	return t, err
}

func readTenantEvenIfDeleted(ctx context.Context, q querier, name string) (audit.Tenant, error) {
	if name != audit.TrailTenant && !audit.ValidTenantName(name) {
		return audit.Tenant{}, audit.NoSuchTenant(name)
	}
	t, err := scanTenant(q.QueryRow(ctx, `SELECT `+tenantColumns+` FROM tenants WHERE name = $1`, name))
	if errors.Is(err, pgx.ErrNoRows) {
		return t, audit.NoSuchTenant(name)
	}
	return t, wrap("read tenant", err)
}

// List returns every tenant, the trail and the deleted ones included, by name.
func (s *Tenants) List(ctx context.Context) ([]audit.Tenant, error) {
	tenants, err := collect(ctx, s.pool, scanTenant, `SELECT `+tenantColumns+` FROM tenants ORDER BY name`)
	return tenants, wrap("list tenants", err)
}

// Set creates the tenant if need be, and stores what change makes of it. It takes the
// retention lock, so once it returns no day is closed under the old retention.
func (s *Tenants) Set(ctx context.Context, by audit.Caller, name string, change func(t *audit.Tenant, created bool) error) (t audit.Tenant, err error) {
	err = s.inTx(ctx, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `LOCK TABLE retention_lock IN EXCLUSIVE MODE`); err != nil {
			return err
		}
		created, err := tx.Exec(ctx, `
			WITH tenant AS (INSERT INTO tenants (name) VALUES ($1) ON CONFLICT DO NOTHING RETURNING name)
			INSERT INTO heads (tenant) SELECT name FROM tenant`, name)
		if err != nil {
			return err
		}
		if t, err = readTenantEvenIfDeleted(ctx, tx, name); err != nil {
			return err
		}
		if err := t.RefuseIfDeleted(); err != nil {
			return err
		}
		entry := audit.Entry{By: by, Action: "tenant.create", Target: name, Tenant: name}
		if created.RowsAffected() == 0 {
			entry.Action, entry.Details = "tenant.update", map[string]string{"before": describeTenant(t)}
		}
		if err := change(&t, created.RowsAffected() > 0); err != nil {
			return err
		}
		if t, err = scanTenant(tx.QueryRow(ctx, `
			UPDATE tenants SET retention_days = $2, allow_details = $3, shards = $4, rate_limit = $5, keep_addresses = $6, record_searches = $7,
				addresses_since = CASE WHEN $6 AND keep_addresses THEN addresses_since
					WHEN $6 AND EXISTS (SELECT FROM tenant_days WHERE tenant = $1) THEN clock_timestamp() END
			WHERE name = $1 RETURNING `+tenantColumns,
			name, t.RetentionDays, t.AllowDetails, t.Shards, t.RateLimit, t.KeepAddresses, t.RecordSearches)); err != nil {
			return err
		}
		entry.Reason = describeTenant(t)
		return s.record(ctx, tx, entry)
	})
	return t, wrap("set tenant", err)
}

func describeTenant(t audit.Tenant) string {
	return fmt.Sprintf("retention_days %d, allow_details %t, shards %d, rate_limit %d, keep_addresses %t, record_searches %t",
		t.RetentionDays, t.AllowDetails, t.Shards, t.RateLimit, t.KeepAddresses, t.RecordSearches)
}
