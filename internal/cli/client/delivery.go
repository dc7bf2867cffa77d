package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"exhibit/internal/audit"
	"exhibit/internal/wire"
)

// Feed returns a page of the feed.
func (c *Client) Feed(ctx context.Context, tenant string, r wire.FeedRequest) (wire.FeedPage, error) {
	params := url.Values{
		"q": {r.Query}, "cursor": {r.Cursor}, "limit": {strconv.Itoa(r.Limit)},
		"include_details": {strconv.FormatBool(r.IncludeDetails)}, "include_addresses": {strconv.FormatBool(r.IncludeAddresses)},
	}
	if r.Last != nil {
		params.Set("last", strconv.Itoa(*r.Last))
	}
	return callFor[wire.FeedPage](ctx, c, http.MethodGet, tenantPath(tenant, "/feed?"+params.Encode()), nil)
}

func sinkPath(tenant, id string) string { return tenantPath(tenant, "/sinks/"+pathSegment(id)) }

// CreateSink makes a sink.
func (c *Client) CreateSink(ctx context.Context, tenant string, r wire.SinkRequest) (wire.NewSink, error) {
	return callFor[wire.NewSink](ctx, c, http.MethodPost, tenantPath(tenant, "/sinks"), r)
}

// Sinks lists a tenant's sinks.
func (c *Client) Sinks(ctx context.Context, tenant string, p wire.Paging) (wire.Page[audit.Sink], error) {
	return list[audit.Sink](ctx, c, tenantPath(tenant, "/sinks"), url.Values{}, p)
}

// Sink returns one sink.
func (c *Client) Sink(ctx context.Context, tenant, id string) (audit.Sink, error) {
	return callFor[audit.Sink](ctx, c, http.MethodGet, sinkPath(tenant, id), nil)
}

// ChangeSink changes, pauses or resumes a sink.
func (c *Client) ChangeSink(ctx context.Context, tenant, id string, change wire.SinkChange) (wire.NewSink, error) {
	return callFor[wire.NewSink](ctx, c, http.MethodPut, sinkPath(tenant, id), change)
}

// DeleteSink removes a sink.
func (c *Client) DeleteSink(ctx context.Context, tenant, id string) error {
	return c.call(ctx, http.MethodDelete, sinkPath(tenant, id), nil, nil)
}

func schedulePath(tenant, id string) string { return tenantPath(tenant, "/schedules/"+pathSegment(id)) }

// CreateSchedule makes a schedule.
func (c *Client) CreateSchedule(ctx context.Context, tenant string, r wire.ScheduleRequest) (audit.Schedule, error) {
	return callFor[audit.Schedule](ctx, c, http.MethodPost, tenantPath(tenant, "/schedules"), r)
}

// Schedules lists a tenant's schedules.
func (c *Client) Schedules(ctx context.Context, tenant string, p wire.Paging) (wire.Page[audit.Schedule], error) {
	return list[audit.Schedule](ctx, c, tenantPath(tenant, "/schedules"), url.Values{}, p)
}

// Schedule returns one schedule.
func (c *Client) Schedule(ctx context.Context, tenant, id string) (audit.Schedule, error) {
	return callFor[audit.Schedule](ctx, c, http.MethodGet, schedulePath(tenant, id), nil)
}

// PauseSchedule pauses or resumes a schedule.
func (c *Client) PauseSchedule(ctx context.Context, tenant, id string, paused bool) (audit.Schedule, error) {
	return callFor[audit.Schedule](ctx, c, http.MethodPut, schedulePath(tenant, id), wire.ScheduleChange{Paused: &paused})
}

// DeleteSchedule removes a schedule.
func (c *Client) DeleteSchedule(ctx context.Context, tenant, id string) error {
	return c.call(ctx, http.MethodDelete, schedulePath(tenant, id), nil, nil)
}
