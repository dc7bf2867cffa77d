package service

import (
	"context"
	"errors"
	"slices"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
	"exhibit/internal/store/postgres"
	"exhibit/internal/version"
	"exhibit/internal/wire"
)

// KeyFile returns the public keys. It needs no caller.
func (s *Service) KeyFile() (ledger.KeyFile, error) { return s.Keys.KeyFile() }

// Status says how the installation is doing.
func (s *Service) Status(ctx context.Context, by audit.Caller) (audit.Status, error) {
	if err := AuthorizeOperator(by); err != nil {
		return audit.Status{}, err
	}
	status, err := s.DB.Health.Status(ctx)
	if err != nil {
		return status, err
	}
	status.Version = version.String()
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if err := audit.PingArchive(ctx, s.Archive); err != nil {
		status.Problems = append(status.Problems, audit.StatusProblem{Kind: audit.ProblemArchive, Message: err.Error()})
	}
	return status, nil
}

// RunMaintenance makes one pass, or in a dry run reports what one would do.
func (s *Service) RunMaintenance(ctx context.Context, by audit.Caller, dryRun bool) (audit.MaintenanceReport, error) {
	if err := AuthorizeOperator(by); err != nil {
		return audit.MaintenanceReport{}, err
	}
	if dryRun {
		return s.Maintenance.DryRun(ctx)
	}
	if s.Off.Maintenance {
		return audit.MaintenanceReport{}, switchedOff("maintenance passes", "disable-maintenance")
	}
	return s.Maintenance.Pass(ctx, by)
}

func (s *Service) authorizeOutbox(by audit.Caller) error {
	if err := AuthorizeOperator(by); err != nil || !s.Off.Outbox {
		return err
	}
	return switchedOff("outbox operations", "disable-outbox-operations")
}

// Outbox lists outbox events, newest first; an empty status lists all.
func (s *Service) Outbox(ctx context.Context, by audit.Caller, status audit.OutboxStatus, p wire.Paging) (wire.Page[audit.OutboxEvent], error) {
	if err := s.authorizeOutbox(by); err != nil {
		return wire.Page[audit.OutboxEvent]{}, err
	}
	if !slices.Contains([]audit.OutboxStatus{"", audit.OutboxPending, audit.OutboxProcessing, audit.OutboxDelivered, audit.OutboxSkipped, audit.OutboxDead}, status) {
		return wire.Page[audit.OutboxEvent]{}, invalid("status is %.20q, and must be pending, processing, delivered, skipped or dead", status)
	}
	return listByID(p, func(o audit.OutboxEvent) string { return o.ID },
		func(p postgres.Page) ([]audit.OutboxEvent, error) { return s.DB.Outbox.List(ctx, status, p) })
}

// OutboxEvent returns one outbox event.
func (s *Service) OutboxEvent(ctx context.Context, by audit.Caller, id string) (audit.OutboxEvent, error) {
	if err := s.authorizeOutbox(by); err != nil {
		return audit.OutboxEvent{}, err
	}
	if err := checkID("outbox event", id); err != nil {
		return audit.OutboxEvent{}, err
	}
	return s.DB.Outbox.Get(ctx, id)
}

// Requeue revives a dead outbox event. It goes ahead even if the trail cannot
// record it, since recovery comes first.
func (s *Service) Requeue(ctx context.Context, by audit.Caller, id, reason string) (audit.OutboxEvent, error) {
	o, err := s.OutboxEvent(ctx, by, id)
	if err != nil {
		return o, err
	}
	if reason, err = requiredText("reason", reason, audit.MaxFieldBytes); err != nil {
		return o, err
	}
	if o, err = s.DB.Outbox.Requeue(ctx, id); err != nil {
		return o, err
	}
	s.tryRecord(ctx, audit.Entry{
		By: by, Action: "outbox.requeue", Target: id, Tenant: o.Tenant, Reason: reason, Details: map[string]string{"export": o.ExportID},
	})
	return o, nil
}

// Ready returns an outage unless the database takes writes.
func (s *Service) Ready(ctx context.Context) error {
	if err := s.DB.Health.Ping(ctx); err != nil {
		return errors.Join(audit.Outage("unavailable", "the database does not take writes"), err)
	}
	return nil
}
