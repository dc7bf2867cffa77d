package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"exhibit/internal/audit"
)

// Schedules keeps the schedules, and how far each has come.
type Schedules struct{ *Turns }

func newSchedules(s *conn) *Schedules {
	return &Schedules{&Turns{conn: s, noun: "schedule", most: audit.MaxSchedules,
		hasWork: `NOT paused AND (export_id IS NULL OR coalesce((SELECT status FROM exports WHERE id = t.export_id), '') NOT IN ('queued', 'processing'))`}}
}

// Schedule is a schedule with what no caller is shown.
type Schedule struct {
	audit.Schedule
	// Encrypted has all of its settings. Nothing is requested or delivered by the others, which a database writer could change.
	Encrypted []byte
	// Repeats counts the present period's earlier exports. Alone says that its next one is not to cover Covers.
	Repeats int
	Alone   bool
	// Covers is the days of the package of LastExportID.
	Covers *audit.Since
}

var scheduleView = `SELECT ` + deliveryColumns + `, settings, period, coalesce(export_id, ''), last_export_id, encrypted, repeats, alone, covers FROM schedules t`

func scanSchedule(row pgx.Row) (s Schedule, err error) {
	var period audit.Day
	if err := row.Scan(deliveryTargets(&s.Delivery, &s.ScheduleSettings, &period, &s.ExportID, &s.LastExportID, &s.Encrypted, &s.Repeats, &s.Alone, &s.Covers)...); err != nil {
		return s, err
	}
	err = s.SetPeriod(period)
	return s, err
}

// Get returns one of the tenant's schedules.
func (s *Schedules) Get(ctx context.Context, tenant, id string) (Schedule, error) {
	schedule, err := scanSchedule(s.pool.QueryRow(ctx, scheduleView+` WHERE t.tenant = $1 AND t.id = $2`, tenant, id))
	if errors.Is(err, pgx.ErrNoRows) {
		return schedule, audit.NoSuch("schedule", id)
	}
	return schedule, wrap("read a schedule", err)
}

// List lists the tenant's schedules.
func (s *Schedules) List(ctx context.Context, tenant string, p Page) ([]audit.Schedule, error) {
	schedules, err := collect(ctx, s.pool, func(row pgx.Row) (audit.Schedule, error) {
		schedule, err := scanSchedule(row)
		return schedule.Schedule, err
	}, scheduleView+pageOfTenant, tenant, p.Before, p.Limit)
	return schedules, wrap("list schedules", err)
}

// Create stores a new schedule, whose first export is to be like first.
func (s *Schedules) Create(ctx context.Context, by audit.Caller, schedule Schedule, first audit.ExportSpec) error {
	details := describeExport(audit.Export{ExportSpec: first})
	details["every"], details["tz"], details["deliver_to"] = string(schedule.Every), schedule.TZ, schedule.DeliverTo
	return s.create(ctx, audit.Entry{By: by, Action: "schedule.create", Target: schedule.ID, Tenant: schedule.Tenant, Reason: schedule.Reason, Details: details}, `
		INSERT INTO schedules (id, tenant, created_by, settings, encrypted, period) VALUES ($1, $2, $3, $4, $5, $6)`,
		schedule.ID, schedule.Tenant, by.Name, schedule.ScheduleSettings, schedule.Encrypted, schedule.Period.First)
}

// SetPaused pauses or resumes one of the tenant's schedules.
func (s *Schedules) SetPaused(ctx context.Context, by audit.Caller, tenant, id string, paused bool) error {
	return s.change(ctx, audit.Entry{By: by, Action: "schedule.update", Target: id, Tenant: tenant, Reason: fmt.Sprintf("paused %t", paused)},
		`UPDATE schedules SET paused = $3, `+startAfresh+` WHERE id = $1 AND tenant = $2`, paused)
}

// Advance saves the schedule's period, its exports and what they cover.
func (s *Schedules) Advance(ctx context.Context, t Turn, to Schedule, tally Tally) error {
	return s.advance(ctx, t, tally, `period = $6, export_id = nullif($7, ''), repeats = $8, last_export_id = $9, covers = $10, alone = $11,`,
		to.Period.First, to.ExportID, to.Repeats, to.LastExportID, to.Covers, to.Alone)
}
