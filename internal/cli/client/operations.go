package client

import (
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"exhibit/internal/audit"
	"exhibit/internal/wire"
)

// callFor is like call, and returns the response as a T.
func callFor[T any](ctx context.Context, c *Client, method, path string, in any) (answer T, err error) {
	err = c.call(ctx, method, path, in, &answer)
	return answer, err
}

// list fetches one page. Parameters that are empty are left out.
func list[T any](ctx context.Context, c *Client, path string, query url.Values, p wire.Paging) (wire.Page[T], error) {
	query["limit"], query["cursor"] = []string{strconv.Itoa(p.Limit)}, []string{p.Cursor}
	maps.DeleteFunc(query, func(_ string, values []string) bool { return strings.Join(values, "") == "" })
	answer, err := callFor[struct {
		Events, Counts, Exports, Holds, Tokens, Rejects, Sinks, Schedules, Erasures []T    // a list comes under one of these names
		NextCursor                                                                  string `json:"next_cursor"`
		wire.Notes
	}](ctx, c, http.MethodGet, path+"?"+query.Encode(), nil)
	return wire.Page[T]{
		Items:      slices.Concat(answer.Events, answer.Counts, answer.Exports, answer.Holds, answer.Tokens, answer.Rejects, answer.Sinks, answer.Schedules, answer.Erasures),
		NextCursor: answer.NextCursor, Notes: answer.Notes,
	}, err
}

// Search returns a page of events.
func (c *Client) Search(ctx context.Context, tenant string, s wire.Search) (wire.Page[wire.Event], error) {
	return list[wire.Event](ctx, c, tenantPath(tenant, "/events"), searchParams(s), s.Paging)
}

// CountBy returns a page of the counts of a search's events by a field.
func (c *Client) CountBy(ctx context.Context, tenant string, s wire.Search, field string) (wire.Page[wire.Count], error) {
	params := searchParams(s)
	params.Set("by", field)
	return list[wire.Count](ctx, c, tenantPath(tenant, "/events/counts"), params, s.Paging)
}

func searchParams(s wire.Search) url.Values {
	params := url.Values{
		"from": {s.From}, "to": {s.To}, "range": {s.Range}, "tz": {s.TZ}, "q": {s.Query}, "order": {s.Order},
		"include_details": {strconv.FormatBool(s.IncludeDetails)},
	}
	if s.IncludeAddresses { // an older server does not know it
		params.Set("include_addresses", "true")
	}
	for _, f := range s.Filter.Fields() {
		params[f.Name] = *f.Value
	}
	return params
}

// Status says how the installation is doing.
func (c *Client) Status(ctx context.Context) (audit.Status, error) {
	return callFor[audit.Status](ctx, c, http.MethodGet, "/v1/status", nil)
}

// Outbox lists outbox events; an empty status lists all.
func (c *Client) Outbox(ctx context.Context, status string, p wire.Paging) (wire.Page[audit.OutboxEvent], error) {
	return list[audit.OutboxEvent](ctx, c, "/v1/outbox", url.Values{"status": {status}}, p)
}

// OutboxEvent returns one outbox event.
func (c *Client) OutboxEvent(ctx context.Context, id string) (audit.OutboxEvent, error) {
	return callFor[audit.OutboxEvent](ctx, c, http.MethodGet, "/v1/outbox/"+pathSegment(id), nil)
}

// Requeue makes a dead outbox event pending again.
func (c *Client) Requeue(ctx context.Context, id, reason string) (audit.OutboxEvent, error) {
	return callFor[audit.OutboxEvent](ctx, c, http.MethodPost, "/v1/outbox/"+pathSegment(id)+"/requeue", wire.RequeueRequest{Reason: reason})
}

// RunMaintenance makes one pass, or reports what one would do.
func (c *Client) RunMaintenance(ctx context.Context, dryRun bool) (audit.MaintenanceReport, error) {
	return callFor[audit.MaintenanceReport](ctx, c, http.MethodPost, "/v1/maintenance/run", wire.MaintenanceRequest{DryRun: dryRun})
}

// Readiness asks the process whether it can do its work. "Not ready" is not an error.
func (c *Client) Readiness(ctx context.Context) (wire.Readiness, error) {
	resp, err := c.send(ctx, http.MethodGet, "/readyz", nil, nil)
	if err != nil {
		return wire.Readiness{}, err
	}
	defer resp.Body.Close()
	var answer wire.Readiness
	if json.NewDecoder(io.LimitReader(resp.Body, 1<<20)).Decode(&answer) != nil || len(answer.Checks) == 0 {
		return wire.Readiness{}, c.unexpected(audit.Unavailable, resp)
	}
	return answer, nil
}
