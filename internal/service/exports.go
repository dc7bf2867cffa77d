package service

import (
	"context"
	"slices"

	"exhibit/internal/audit"
	"exhibit/internal/store/postgres"
)

// Export returns one of the tenant's exports.
func (s *Service) Export(ctx context.Context, by audit.Caller, tenant, id string) (audit.Export, error) {
	if err := authorizeExport(by, tenant, id); err != nil {
		return audit.Export{}, err
	}
	return s.DB.Exports.Get(ctx, tenant, id)
}

func authorizeExport(by audit.Caller, tenant, id string) error {
	if err := Authorize(by, tenant, audit.Admin); err != nil {
		return err
	}
	if tenant != audit.TrailTenant && !audit.ValidTenantName(tenant) {
		return audit.NoSuchTenant(tenant)
	}
	return checkID("export", id)
}

// Exports lists the tenant's exports, newest first; an empty status lists all.
func (s *Service) Exports(ctx context.Context, by audit.Caller, tenant string, status audit.ExportStatus, p Paging) (Page[audit.Export], error) {
	if _, err := s.open(ctx, by, tenant, audit.Admin); err != nil {
		return Page[audit.Export]{}, err
	}
	if !slices.Contains([]audit.ExportStatus{"", audit.ExportQueued, audit.ExportProcessing, audit.ExportReady,
		audit.ExportExpired, audit.ExportFailed, audit.ExportCancelled}, status) {
		return Page[audit.Export]{}, invalid("status is %.20q, and must be queued, processing, ready, expired, failed or cancelled", status)
	}
	return listByID(p, func(x audit.Export) string { return x.ID },
		func(p postgres.Page) ([]audit.Export, error) { return s.DB.Exports.List(ctx, tenant, status, p) })
}

// CancelExport ends a queued or processing export.
func (s *Service) CancelExport(ctx context.Context, by audit.Caller, tenant, id string) (audit.Export, error) {
	if err := authorizeExport(by, tenant, id); err != nil {
		return audit.Export{}, err
	}
	return s.DB.Exports.Cancel(ctx, by, tenant, id)
}

// RetryExport queues a failed or cancelled export again. A refusal goes on the trail.
func (s *Service) RetryExport(ctx context.Context, by audit.Caller, tenant, id string) (_ audit.Export, err error) {
	defer func() {
		s.recordRefusal(ctx, audit.Entry{By: by, Action: "export.retry", Target: id, Tenant: tenant}, err)
	}()
	if err := s.openExports(ctx, by, tenant); err != nil {
		return audit.Export{}, err
	}
	if err := checkID("export", id); err != nil {
		return audit.Export{}, err
	}
	return s.DB.Exports.Retry(ctx, by, tenant, id, s.Limits)
}
