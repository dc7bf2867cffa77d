package postgres

import (
	"context"
	"time"

	"exhibit/internal/audit"
)

// BeginPass takes the one lease on maintenance for d, if it is free and
// a pass is due or asked for now.
func (s *Housekeeping) BeginPass(ctx context.Context, token string, d time.Duration, onDemand bool) (begun bool, err error) {
	tag, err := s.pool.Exec(ctx, `
		UPDATE maintenance SET lease_token = $1, lease_until = clock_timestamp() + $2::interval, lease_length = $2, wanted = false
		WHERE (lease_token IS NULL OR `+leaseIsOver+`) AND ($3 OR wanted OR `+Reached("due_at", "wait")+`)`, token, d, onDemand)
	return tag.RowsAffected() > 0, wrap("begin maintenance", err)
}

// RenewPass extends the lease, or returns audit.ErrLeaseLost.
func (s *Housekeeping) RenewPass(ctx context.Context, token string, d time.Duration) error {
	tag, err := s.pool.Exec(ctx, `
		UPDATE maintenance SET lease_until = clock_timestamp() + $2::interval WHERE lease_token = $1`, token, d)
	if err == nil && tag.RowsAffected() == 0 {
		return audit.ErrLeaseLost
	}
	return wrap("renew the lease on maintenance", err)
}

// EndPass frees the lease, keeps the report, and schedules the next pass.
func (s *Housekeeping) EndPass(ctx context.Context, token string, report audit.MaintenanceReport, next time.Duration) error {
	_, err := s.pool.Exec(ctx, `
		UPDATE maintenance SET lease_token = NULL, report = $2, due_at = clock_timestamp() + $3::interval, wait = $3
		WHERE lease_token = $1`, token, report, next)
	return wrap("end maintenance", err)
}
