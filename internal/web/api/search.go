package api

import (
	"strings"

	"exhibit/internal/audit"
	"exhibit/internal/web"
	"exhibit/internal/wire"
)

type eventPage struct {
	Events     []wire.Event `json:"events"`
	NextCursor string       `json:"next_cursor"`
	wire.Notes
}

type countPage struct {
	Counts     []wire.Count `json:"counts"`
	NextCursor string       `json:"next_cursor"`
	wire.Notes
}

func (a *api) routeSearch() {
	handle(a, route{
		pattern: "GET /v1/tenants/{tenant}/events", id: "searchEvents", summary: "Search events, by time and then by arrival", role: audit.Reader,
		query: searchParams(),
	}, func(c *call, _ none) (eventPage, error) {
		search := c.query.search()
		if search.Query != "" { // its page ends by itself after a while, but may first wait for its turn
			web.AllowLong(c.r)
		}
		page, err := a.svc.Search(c.ctx, c.by, c.tenant, search)
		return eventPage{page.Items, page.NextCursor, page.Notes}, err
	})

	handle(a, route{
		pattern: "GET /v1/tenants/{tenant}/events/counts", id: "countEvents", summary: "Count a search's events by a field, largest first",
		role: audit.Reader, long: true, query: append(searchParams(), text("by", "Required. One of "+audit.FieldNames()+".")),
	}, func(c *call, _ none) (countPage, error) {
		page, err := a.svc.CountBy(c.ctx, c.by, c.tenant, c.query.search(), c.query.Get("by"))
		return countPage{page.Items, page.NextCursor, page.Notes}, err
	})
}

func searchParams() []param {
	params := []param{
		text("q", "A query, such as action:role.grant,role.revoke -status:success."),
		text("from", "A date or a time, inclusive."),
		text("to", "A time, exclusive, or a date, which is included."),
		text("range", "In place of from and to, one of "+strings.Join(audit.RangeNames(), ", ")+"."),
		text("tz", "The zone of dates and of times without an offset; by default UTC."),
	}
	for _, f := range audit.FilterFields() {
		params = append(params, texts(f.Name, f.Help+" Only the whole value matches. Given twice, either does."))
	}
	return paged(append(params, text("order", "asc, the default, or desc."),
		flag("include_details", "Needs an auditor or an admin, and the tenant's allow_details."),
		flag("include_addresses", "Needs an auditor or an admin, and the tenant's keep_addresses."))...)
}

func (q query) search() wire.Search {
	return wire.Search{
		From: q.time("from"), To: q.time("to"), Range: q.Get("range"), TZ: q.Get("tz"), Filter: audit.ReadFilter(q.Values), Query: q.Get("q"),
		Order: q.Get("order"), IncludeDetails: q.flag("include_details"), IncludeAddresses: q.flag("include_addresses"), Paging: q.paging(),
	}
}
