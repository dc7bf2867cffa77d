package console

import (
	"net/url"
	"strings"

	"exhibit/internal/audit"
	"exhibit/internal/wire"
)

type schedulesPage struct {
	frame
	Schedules []audit.Schedule
	Settings  audit.Tenant
	Periods   []audit.Period
	// Places are those that the tenant may deliver to.
	Places []string
}

func (c *Console) schedules(v *visit) error {
	found, err := c.service.Schedules(v.ctx, v.by, v.tenant, wire.Paging{Limit: audit.MaxSchedules})
	if err != nil {
		return err
	}
	p := &schedulesPage{Schedules: found.Items, Periods: []audit.Period{audit.Monthly, audit.Daily, audit.Weekly, audit.Quarterly}}
	if p.Settings, err = c.service.Tenant(v.ctx, v.by, v.tenant); err != nil {
		return err
	}
	for _, place := range c.service.Places.Own(v.tenant) {
		p.Places = append(p.Places, place.String())
	}
	return c.render(v, "schedules", "Schedules", p)
}

func (c *Console) createSchedule(v *visit) error {
	form := v.form
	r := wire.ScheduleRequest{
		Every: audit.Period(form.Get("every")), TZ: strings.TrimSpace(form.Get("tz")), From: form.Get("from"), Reason: form.Get("reason"),
		DeliverTo: strings.TrimSpace(form.Get("deliver_to")), Query: form.Get("q"), Format: form.Get("format"),
		IncludeDetails: form.Has("include_details"), IncludeAddresses: form.Has("include_addresses"), Recipients: recipientsOf(form), Columns: columnsOf(form),
	}
	err := checkMasking(form, "reason")
	if err == nil && form.Get("delay_minutes") != "" {
		r.DelayMinutes, err = wholeNumber(form, "delay_minutes")
	}
	var made audit.Schedule
	if err == nil {
		made, err = c.service.CreateSchedule(v.ctx, v.by, v.tenant, r)
	}
	if err != nil {
		return c.redisplay(v, err, c.schedules)
	}
	return v.done(v.frame.Base()+"/schedules/"+made.ID, "schedule")
}

type schedulePage struct {
	frame
	Schedule audit.Schedule
}

func (c *Console) schedule(v *visit) error {
	found, err := c.service.Schedule(v.ctx, v.by, v.tenant, v.r.PathValue("id"))
	if err != nil {
		return err
	}
	return c.render(v, "schedule", "Schedule", &schedulePage{Schedule: found})
}

func (c *Console) pauseSchedule(v *visit) error {
	changed, err := c.service.ChangeSchedule(v.ctx, v.by, v.tenant, v.r.PathValue("id"), wire.ScheduleChange{Paused: new(v.form.Get("paused") == "yes")})
	if err != nil {
		return c.redisplay(v, err, c.schedule)
	}
	return v.done(v.frame.Base()+"/schedules/"+changed.ID, "schedule")
}

func (c *Console) deleteSchedule(v *visit) error {
	found, err := c.service.Schedule(v.ctx, v.by, v.tenant, v.r.PathValue("id"))
	if err != nil {
		return err
	}
	list := v.frame.Base() + "/schedules"
	if !v.form.Has("agreed") {
		return c.confirm(v, "Delete this schedule?", question{
			Lines:  []string{found.Reason, "Its exports stay. A new schedule's first package would not cover this one's last. To stop it only for a while, pause it."},
			Fields: url.Values{"agreed": {"yes"}}, Button: "Delete schedule", Back: list + "/" + found.ID,
		})
	}
	if err := c.service.DeleteSchedule(v.ctx, v.by, v.tenant, found.ID); err != nil {
		return c.redisplay(v, err, c.schedule)
	}
	return v.done(list, "schedule-deleted")
}
