package service

import (
	"cmp"
	"context"
	"strings"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/store/postgres"
	"exhibit/internal/wire"
)

const (
	defaultDelayMinutes = 5
	maxDelayMinutes     = 7 * 24 * 60
	// maxCatchUpYears guards against a mistyped year, which would request an export for every period since.
	maxCatchUpYears = 10
)

// longestPeriod has the most days that each period can have.
var longestPeriod = map[audit.Period]int{audit.Daily: 1, audit.Weekly: 7, audit.Monthly: 31, audit.Quarterly: 92}

// CreateSchedule makes a schedule, if the export of its first period would be accepted.
func (s *Service) CreateSchedule(ctx context.Context, by audit.Caller, tenant string, r wire.ScheduleRequest) (audit.Schedule, error) {
	t, err := s.liveTenant(ctx, by, tenant, audit.Admin)
	if err != nil {
		return audit.Schedule{}, err
	}
	r.TZ, r.DelayMinutes = cmp.Or(r.TZ, "UTC"), cmp.Or(r.DelayMinutes, new(defaultDelayMinutes))
	var stored postgres.Schedule
	stored.ID, stored.Tenant = postgres.NewID(), tenant
	stored.ScheduleSettings = timing(r)
	now, err := s.DB.Schedules.Now(ctx)
	if err == nil {
		err = setFirstPeriod(&stored.Schedule, t, r.From, now.UTC())
	}
	if err != nil {
		return audit.Schedule{}, err
	}
	first, _, err := s.resolve(ctx, by, tenant, r.ExportOf(stored.Period))
	if err != nil {
		return audit.Schedule{}, err
	}
	if first.To <= now {
		err = s.DB.Exports.Admit(ctx, &first, s.Limits)
	} else {
		err = s.Limits.Admit(&first, t, first.To)
	}
	if err != nil {
		return audit.Schedule{}, err
	}
	if err := s.describeSchedule(&stored, r, first.Options); err != nil {
		return audit.Schedule{}, err
	}
	if err := s.DB.Schedules.Create(ctx, by, stored, first); err != nil {
		return audit.Schedule{}, err
	}
	stored, err = s.DB.Schedules.Get(ctx, tenant, stored.ID)
	return stored.Schedule, err
}

// timing returns the settings that say when a schedule's exports are due.
func timing(r wire.ScheduleRequest) audit.ScheduleSettings {
	return audit.ScheduleSettings{Every: r.Every, TZ: r.TZ, DelayMinutes: *r.DelayMinutes}
}

// setFirstPeriod checks a schedule's timing. from may be empty.
func setFirstPeriod(s *audit.Schedule, t audit.Tenant, from string, now time.Time) error {
	zone, err := audit.LoadZone(s.TZ)
	needed := longestPeriod[s.Every] + s.DelayMinutes/(24*60) + 1
	switch {
	case longestPeriod[s.Every] == 0:
		return invalid("%s is %.20q, and must be day, week, month or quarter", audit.Field("every"), s.Every)
	case err != nil:
		return err
	case s.DelayMinutes < 0 || s.DelayMinutes > maxDelayMinutes:
		return invalid("%s is %d, and must be from 0 to %d", audit.Field("delay_minutes"), s.DelayMinutes, maxDelayMinutes)
	case t.RetentionDays != 0 && t.RetentionDays < needed:
		return invalid("tenant %s keeps events for %d days, so retention could purge the start of a %s before its export", t.Name, t.RetentionDays, s.Every).
			WithHint("choose a shorter period, or have an operator keep events for at least %d days", needed)
	}
	date := s.Every.Before(audit.DateIn(now, zone)).First
	if from != "" && date.UnmarshalText([]byte(strings.TrimSpace(from))) != nil {
		return invalid("%s is %.40q, and must be a date such as 2026-03-01", audit.Field("from"), from)
	}
	if at := date.Start().UTC(); at.Before(now.AddDate(-maxCatchUpYears, 0, 0)) || at.After(now.AddDate(maxCatchUpYears, 0, 0)) {
		return invalid("%s (%s) is more than %d years from now", audit.Field("from"), date, maxCatchUpYears)
	}
	return s.SetPeriod(date)
}

// describeSchedule checks the rest of r, and puts it into the schedule.
func (s *Service) describeSchedule(stored *postgres.Schedule, r wire.ScheduleRequest, options audit.Options) (err error) {
	stored.Options = options
	if stored.Reason, err = requiredText("reason", r.Reason, audit.MaxFieldBytes); err != nil {
		return err
	}
	if stored.Query, err = s.shownQuery(stored.Tenant, r.Filter, r.Query); err != nil {
		return err
	}
	if r.DeliverTo != "" {
		place, err := s.Places.Find(stored.Tenant, r.DeliverTo)
		if err != nil {
			return err
		}
		r.DeliverTo, stored.DeliverTo = place.String(), place.String()
	}
	stored.Encrypted, err = encrypt(s, stored.Delivery, r)
	return err
}

// Schedule returns one of the tenant's schedules.
func (s *Service) Schedule(ctx context.Context, by audit.Caller, tenant, id string) (audit.Schedule, error) {
	if err := s.authorizeOne(ctx, by, tenant, "schedule", id); err != nil {
		return audit.Schedule{}, err
	}
	stored, err := s.DB.Schedules.Get(ctx, tenant, id)
	return stored.Schedule, err
}

// Schedules lists the tenant's schedules, newest first.
func (s *Service) Schedules(ctx context.Context, by audit.Caller, tenant string, p wire.Paging) (wire.Page[audit.Schedule], error) {
	if _, err := s.authorizedTenant(ctx, by, tenant, audit.Admin); err != nil {
		return wire.Page[audit.Schedule]{}, err
	}
	return listByID(p, func(k audit.Schedule) string { return k.ID },
		func(p postgres.Page) ([]audit.Schedule, error) { return s.DB.Schedules.List(ctx, tenant, p) })
}

// ChangeSchedule pauses a schedule, or resumes it. It then catches up, and tries at once if it was failing.
func (s *Service) ChangeSchedule(ctx context.Context, by audit.Caller, tenant, id string, c wire.ScheduleChange) (audit.Schedule, error) {
	if err := s.authorizeOne(ctx, by, tenant, "schedule", id); err != nil {
		return audit.Schedule{}, err
	}
	if c.Paused == nil {
		return audit.Schedule{}, invalid("paused is required").WithHint("to change anything else, make a new schedule and delete this one")
	}
	if err := s.DB.Schedules.SetPaused(ctx, by, tenant, id, *c.Paused); err != nil {
		return audit.Schedule{}, err
	}
	return s.Schedule(ctx, by, tenant, id)
}

// DeleteSchedule removes a schedule. Its exports stay.
func (s *Service) DeleteSchedule(ctx context.Context, by audit.Caller, tenant, id string) error {
	if err := s.authorizeOne(ctx, by, tenant, "schedule", id); err != nil {
		return err
	}
	return s.DB.Schedules.Delete(ctx, by, tenant, id)
}

// OpenSchedule is a schedule with its request, for the delivery role.
type OpenSchedule struct {
	postgres.Schedule
	Request wire.ScheduleRequest
	// By is the caller as which it requests and downloads.
	By audit.Caller
}

// OpenSchedule decrypts the schedule whose turn it is.
func (s *Service) OpenSchedule(ctx context.Context, t postgres.Turn) (k *OpenSchedule, err error) {
	k = new(OpenSchedule)
	if k.Schedule, err = s.DB.Schedules.Get(ctx, t.Tenant, t.ID); err != nil {
		return nil, err
	}
	if k.Request, err = decrypt[wire.ScheduleRequest](s, k.Delivery, k.Encrypted); err != nil {
		return nil, err
	}
	k.By = audit.Caller{ID: "schedule:" + t.ID, Name: audit.SchedulePrefix + k.CreatedBy, Role: audit.Admin, Tenant: t.Tenant}
	k.ScheduleSettings = timing(k.Request)
	return k, k.SetPeriod(k.Period.First)
}
