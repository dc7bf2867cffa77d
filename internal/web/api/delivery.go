package api

import (
	"net/http"

	"exhibit/internal/audit"
	"exhibit/internal/wire"
)

type sinkPage struct {
	Sinks      []audit.Sink `json:"sinks"`
	NextCursor string       `json:"next_cursor"`
}

type schedulePage struct {
	Schedules  []audit.Schedule `json:"schedules"`
	NextCursor string           `json:"next_cursor"`
}

func (a *api) routeDelivery() {
	handle(a, route{
		pattern: "GET /v1/tenants/{tenant}/feed", id: "readFeed", summary: "Read sealed events in the order of their sealing", role: audit.Reader,
		query: paged(
			text("q", "A query, as in a search."),
			number("last", "In place of a cursor: start this many events before the end. By default the feed starts with the oldest."),
			flag("include_details", "As in a search."), flag("include_addresses", "As in a search.")),
	}, func(c *call, _ none) (wire.FeedPage, error) {
		r := wire.FeedRequest{
			Query: c.query.Get("q"), IncludeDetails: c.query.flag("include_details"), IncludeAddresses: c.query.flag("include_addresses"), Paging: c.query.paging(),
		}
		if last, given := c.query.number("last"); given {
			r.Last = &last
		}
		return a.svc.Feed(c.ctx, c.by, c.tenant, r)
	})
	a.routeSinks()
	a.routeSchedules()
}

func (a *api) routeSinks() {
	const sinks = "/v1/tenants/{tenant}/sinks"
	handle(a, route{
		pattern: "POST " + sinks, id: "createSink", summary: "Push the feed, or notices of exports, to a receiver", role: audit.Admin, status: http.StatusCreated,
	}, func(c *call, in wire.SinkRequest) (wire.NewSink, error) {
		return a.svc.CreateSink(c.ctx, c.by, c.tenant, in)
	})

	handle(a, route{
		pattern: "GET " + sinks, id: "listSinks", summary: "List sinks, newest first", role: audit.Admin, query: paged(),
	}, func(c *call, _ none) (sinkPage, error) {
		page, err := a.svc.Sinks(c.ctx, c.by, c.tenant, c.query.paging())
		return sinkPage{page.Items, page.NextCursor}, err
	})

	handle(a, route{
		pattern: "GET " + sinks + "/{id}", id: "getSink", summary: "Show a sink, with its lag and its last error", role: audit.Admin,
	}, func(c *call, _ none) (audit.Sink, error) { return a.svc.Sink(c.ctx, c.by, c.tenant, c.id) })

	handle(a, route{
		pattern: "PUT " + sinks + "/{id}", id: "changeSink", summary: "Change, pause or resume a sink", role: audit.Admin,
	}, func(c *call, in wire.SinkChange) (wire.NewSink, error) {
		return a.svc.ChangeSink(c.ctx, c.by, c.tenant, c.id, in)
	})

	handle(a, route{
		pattern: "DELETE " + sinks + "/{id}", id: "deleteSink", summary: "Delete a sink", role: audit.Admin,
	}, func(c *call, _ none) (none, error) { return none{}, a.svc.DeleteSink(c.ctx, c.by, c.tenant, c.id) })
}

func (a *api) routeSchedules() {
	const schedules = "/v1/tenants/{tenant}/schedules"
	handle(a, route{
		pattern: "POST " + schedules, id: "createSchedule", summary: "Request an export of every day, week, month or quarter", role: audit.Admin, status: http.StatusCreated,
	}, func(c *call, in wire.ScheduleRequest) (audit.Schedule, error) {
		return a.svc.CreateSchedule(c.ctx, c.by, c.tenant, in)
	})

	handle(a, route{
		pattern: "GET " + schedules, id: "listSchedules", summary: "List schedules, newest first", role: audit.Admin, query: paged(),
	}, func(c *call, _ none) (schedulePage, error) {
		page, err := a.svc.Schedules(c.ctx, c.by, c.tenant, c.query.paging())
		return schedulePage{page.Items, page.NextCursor}, err
	})

	handle(a, route{
		pattern: "GET " + schedules + "/{id}", id: "getSchedule", summary: "Show a schedule, with its next period and its last error", role: audit.Admin,
	}, func(c *call, _ none) (audit.Schedule, error) { return a.svc.Schedule(c.ctx, c.by, c.tenant, c.id) })

	handle(a, route{
		pattern: "PUT " + schedules + "/{id}", id: "changeSchedule", summary: "Pause or resume a schedule", role: audit.Admin,
	}, func(c *call, in wire.ScheduleChange) (audit.Schedule, error) {
		return a.svc.ChangeSchedule(c.ctx, c.by, c.tenant, c.id, in)
	})

	handle(a, route{
		pattern: "DELETE " + schedules + "/{id}", id: "deleteSchedule", summary: "Delete a schedule", role: audit.Admin,
	}, func(c *call, _ none) (none, error) { return none{}, a.svc.DeleteSchedule(c.ctx, c.by, c.tenant, c.id) })
}
