package service

import (
	"context"

	"exhibit/internal/audit"
	"exhibit/internal/store/postgres"
	"exhibit/internal/wire"
)

// Retention says what the tenant's retention does now or, if days is not nil,
// what a retention of that many days would do. Only for an operator does it count protected holds.
func (s *Service) Retention(ctx context.Context, by audit.Caller, tenant string, days *int) (audit.Retention, error) {
	t, err := s.authorizedTenant(ctx, by, tenant, audit.Admin)
	if err != nil {
		return audit.Retention{}, err
	}
	if days != nil {
		if err := checkRetentionDays(*days); err != nil {
			return audit.Retention{}, err
		}
		t.RetentionDays = *days
	}
	return s.DB.Retention.Preview(ctx, by, t)
}

// PreviewRelease says what retention would do to the days of a hold, if that were released.
func (s *Service) PreviewRelease(ctx context.Context, by audit.Caller, tenant, id string) (audit.Retention, error) {
	t, err := s.authorizedTenant(ctx, by, tenant, audit.Admin)
	if err != nil {
		return audit.Retention{}, err
	}
	if err := checkID("hold", id); err != nil {
		return audit.Retention{}, err
	}
	return s.DB.Retention.PreviewRelease(ctx, by, t, id)
}

// PlaceHold keeps a range from retention until the hold is released.
func (s *Service) PlaceHold(ctx context.Context, by audit.Caller, tenant string, h wire.HoldRequest) (audit.Hold, error) {
	if _, err := s.liveTenant(ctx, by, tenant, audit.Admin); err != nil {
		return audit.Hold{}, err
	}
	if h.Protected && by.Role != audit.Operator {
		return audit.Hold{}, audit.Errorf(audit.Forbidden, "forbidden", "only an operator may place a protected hold").WithHint("place an ordinary one")
	}
	if h.From == "" {
		return audit.Hold{}, audit.Errorf(audit.Invalid, "invalid_range", "%s is required", audit.Field("from")).WithHint("give the first day to keep, such as 2026-03-01")
	}
	r, err := audit.ParseRange(h.From, h.To, h.TZ)
	if err != nil {
		return audit.Hold{}, err
	}
	reason, err := requiredText("reason", h.Reason, audit.MaxFieldBytes)
	if err != nil {
		return audit.Hold{}, err
	}
	return s.DB.Retention.PlaceHold(ctx, by, tenant, r, reason, h.Protected)
}

// Holds lists the tenant's holds, newest first, and the released ones if asked.
func (s *Service) Holds(ctx context.Context, by audit.Caller, tenant string, released bool, p wire.Paging) (wire.Page[audit.Hold], error) {
	if _, err := s.authorizedTenant(ctx, by, tenant, audit.Admin); err != nil {
		return wire.Page[audit.Hold]{}, err
	}
	return listByID(p, func(h audit.Hold) string { return h.ID },
		func(p postgres.Page) ([]audit.Hold, error) { return s.DB.Retention.Holds(ctx, by, tenant, released, p) })
}

// ReleaseHold ends a hold.
func (s *Service) ReleaseHold(ctx context.Context, by audit.Caller, tenant, id string) error {
	if _, err := s.authorizedTenant(ctx, by, tenant, audit.Admin); err != nil {
		return err
	}
	if err := checkID("hold", id); err != nil {
		return err
	}
	return s.DB.Retention.ReleaseHold(ctx, by, tenant, id)
}
