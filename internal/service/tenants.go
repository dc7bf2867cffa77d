package service

import (
	"context"
	"strings"

	"exhibit/internal/audit"
	"exhibit/internal/wire"
)

// Bounds of a tenant's settings.
const (
	maxRetentionDays = 100 * 366
	maxShards        = 256
	maxRateLimit     = 1_000_000_000
)

// Tenants lists the tenants that the caller may see.
func (s *Service) Tenants(ctx context.Context, by audit.Caller) ([]audit.Tenant, error) {
	if by.Role == audit.Operator {
		return s.DB.Tenants.List(ctx)
	}
	t, err := s.Tenant(ctx, by, by.Tenant)
	return []audit.Tenant{t}, err
}

// Tenant returns a tenant's settings to anyone who has a role in it.
func (s *Service) Tenant(ctx context.Context, by audit.Caller, name string) (audit.Tenant, error) {
	return s.authorizedTenant(ctx, by, name, by.Role)
}

// SetTenant creates or changes a tenant.
func (s *Service) SetTenant(ctx context.Context, by audit.Caller, name string, settings wire.TenantSettings) (audit.Tenant, error) {
	if err := Authorize(by, name, audit.Operator); err != nil {
		return audit.Tenant{}, err
	}
	if name == audit.TrailTenant {
		return audit.Tenant{}, invalid("%s is the trail, which is kept for ever and has no settings", name)
	}
	if !audit.ValidTenantName(name) {
		return audit.Tenant{}, invalid("the tenant name %.80q is not valid", name).WithHint("use 1 to 63 of a-z, A-Z, 0-9, - and _, and do not start with _")
	}
	defer s.tenants.forget()
	return s.DB.Tenants.Set(ctx, by, name, func(t *audit.Tenant, created bool) error { return applySettings(settings, t, created) })
}

// DeleteTenant closes a tenant for good, and leaves its days to maintenance. The reason may be empty.
func (s *Service) DeleteTenant(ctx context.Context, by audit.Caller, name, reason string, dryRun bool) (d audit.TenantDeletion, err error) {
	if err := Authorize(by, name, audit.Operator); err != nil {
		return d, err
	}
	if name == audit.TrailTenant {
		return d, invalid("%s is the trail, which is kept for ever and cannot be deleted", name)
	}
	if reason = strings.TrimSpace(reason); reason != "" {
		if reason, err = requiredText("reason", reason, audit.MaxFieldBytes); err != nil {
			return d, err
		}
	}
	if dryRun {
		return s.DB.Tenants.PreviewDelete(ctx, name)
	}
	defer s.tenants.forget()
	defer s.senders.forget()
	return s.DB.Tenants.Delete(ctx, by, name, reason)
}

func applySettings(c wire.TenantSettings, t *audit.Tenant, created bool) error {
	if c.RetentionDays != nil {
		if err := checkRetentionDays(*c.RetentionDays); err != nil {
			return err
		}
		t.RetentionDays = *c.RetentionDays
	}
	if c.AllowDetails != nil {
		t.AllowDetails = *c.AllowDetails
	}
	if c.KeepAddresses != nil {
		t.KeepAddresses = *c.KeepAddresses
	}
	if c.RecordSearches != nil {
		t.RecordSearches = *c.RecordSearches
	}
	if c.Shards != nil {
		if *c.Shards < 1 || *c.Shards > maxShards {
			return invalid("%s is %d, and must be from 1 to %d", audit.Field("shards"), *c.Shards, maxShards)
		}
		if *c.Shards < t.Shards && !created {
			return invalid("%s is %d, and cannot be lowered from %d: events already lie in those shards", audit.Field("shards"), *c.Shards, t.Shards)
		}
		t.Shards = *c.Shards
	}
	if c.RateLimit != nil {
		if *c.RateLimit < 0 || *c.RateLimit > maxRateLimit {
			return invalid("%s is %d, and must be from 0 to %d", audit.Field("rate_limit"), *c.RateLimit, maxRateLimit).
				WithHint("give events a second, or 0 for no limit")
		}
		t.RateLimit = *c.RateLimit
	}
	return nil
}

func checkRetentionDays(days int) error {
	if days < 0 || days > maxRetentionDays {
		return invalid("%s is %d, and must be from 0 to %d", audit.Field("retention_days"), days, maxRetentionDays).WithHint("0 keeps events for ever")
	}
	return nil
}
