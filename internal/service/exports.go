package service

import (
	"context"
	"slices"

	"exhibit/internal/audit"
	"exhibit/internal/store/postgres"
	"exhibit/internal/wire"
)

// Export returns one of the tenant's exports.
func (s *Service) Export(ctx context.Context, by audit.Caller, tenant, id string) (wire.Export, error) {
	x, err := s.exportRecord(ctx, by, tenant, id)
	return showExport(x), err
}

// exportRecord answers an export that the caller may not see like one that does not exist.
// Every operation on one export starts here.
func (s *Service) exportRecord(ctx context.Context, by audit.Caller, tenant, id string) (audit.Export, error) {
	if err := s.authorizeExport(ctx, by, tenant, id); err != nil {
		return audit.Export{}, err
	}
	x, err := s.DB.Exports.Get(ctx, tenant, id)
	if own := onlyRequester(by); err == nil && own != "" && x.RequesterID != own {
		return audit.Export{}, audit.NoSuch("export", id)
	}
	return x, err
}

// onlyRequester returns the id of the one requester whose exports the caller sees, or "" if it sees everyone's.
func onlyRequester(by audit.Caller) string {
	if by.Role.Includes(audit.Admin) {
		return ""
	}
	return by.ID
}

func showExport(x audit.Export) wire.Export {
	shown := wire.Export{
		ID: x.ID, Tenant: x.Tenant, Status: x.Status, Range: x.Range, TZ: x.TZ, Filter: x.Filter, Reason: x.Reason, Options: x.Options,
		PackageVersion: x.PackageVersion, Completeness: x.Completeness(),
		RequestedBy: x.RequestedBy, RequesterID: x.RequesterID,
		RequestedAt: x.RequestedAt, StartedAt: x.StartedAt, FinishedAt: x.FinishedAt, ExpiresAt: x.ExpiresAt,
		Attempts: x.Attempts, Progress: x.Progress, Result: x.Result, ErrorCode: x.ErrorCode, ErrorMessage: x.ErrorMessage,
		StalledAt: x.StalledAt, History: x.History, Downloads: x.Downloads,
	}
	if x.Damaged {
		shown.Completeness = audit.NotShown
	}
	if x.Since != nil {
		shown.Since = &x.Since.DaySpan
	}
	return shown
}

func (s *Service) authorizeExport(ctx context.Context, by audit.Caller, tenant, id string) error {
	if by.Role != audit.Operator { // the records of a deleted tenant's exports stay, for operators only
		if _, err := s.authorizedTenant(ctx, by, tenant, audit.Auditor); err != nil {
			return err
		}
	}
	if tenant != audit.TrailTenant && !audit.ValidTenantName(tenant) {
		return audit.NoSuchTenant(tenant)
	}
	return checkID("export", id)
}

// Exports lists the tenant's exports that the caller may see, newest first; an empty status lists all.
func (s *Service) Exports(ctx context.Context, by audit.Caller, tenant string, status audit.ExportStatus, p wire.Paging) (wire.Page[wire.Export], error) {
	if _, err := s.authorizedTenant(ctx, by, tenant, audit.Auditor); err != nil {
		return wire.Page[wire.Export]{}, err
	}
	if !slices.Contains([]audit.ExportStatus{"", audit.ExportQueued, audit.ExportProcessing, audit.ExportReady,
		audit.ExportExpired, audit.ExportFailed, audit.ExportCancelled}, status) {
		return wire.Page[wire.Export]{}, invalid("status is %.20q, and must be queued, processing, ready, expired, failed or cancelled", status)
	}
	return listByID(p, func(x wire.Export) string { return x.ID }, func(p postgres.Page) (shown []wire.Export, _ error) {
		exports, err := s.DB.Exports.List(ctx, tenant, onlyRequester(by), status, p)
		for _, x := range exports {
			shown = append(shown, showExport(x))
		}
		return shown, err
	})
}

// CancelExport ends a queued or processing export.
func (s *Service) CancelExport(ctx context.Context, by audit.Caller, tenant, id string) (wire.Export, error) {
	if _, err := s.exportRecord(ctx, by, tenant, id); err != nil {
		return wire.Export{}, err
	}
	x, err := s.DB.Exports.Cancel(ctx, by, tenant, id)
	return showExport(x), err
}

// RetryExport queues a failed or cancelled export again. A refusal goes on the trail.
func (s *Service) RetryExport(ctx context.Context, by audit.Caller, tenant, id string) (_ wire.Export, err error) {
	defer func() {
		s.recordRefusal(ctx, audit.Entry{By: by, Action: "export.retry", Target: id, Tenant: tenant}, err)
	}()
	if _, err := s.authorizeRequest(ctx, by, tenant); err != nil {
		return wire.Export{}, err
	}
	if _, err := s.exportRecord(ctx, by, tenant, id); err != nil {
		return wire.Export{}, err
	}
	x, err := s.DB.Exports.Retry(ctx, by, tenant, id, s.Limits)
	return showExport(x), err
}
