package console

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/service"
	"exhibit/internal/wire"
)

// chartWait is how long a search and its histogram may take together. After that
// the browser fetches the histogram separately, so that a slow count never delays the events.
const chartWait = 150 * time.Millisecond

// link is a labelled link, such as a tab or a filter chip.
type link struct {
	Label, URL string
	Current    bool
}

type eventsPage struct {
	frame
	From, To, Zone string
	// Preset is the range's key, unless bounds were given.
	Preset  string
	Presets []link
	Fields  []audit.FilterField
	// Filters lists the active filters; each link removes one.
	Filters    []link
	Unfiltered string
	Ascending  bool
	Reverse    string
	Export     string

	// ChartURL is set when Chart is still to be counted.
	Chart    *chart
	ChartURL string
	Rows     []eventRow
	Pager    pager

	scope url.Values
}

type eventRow struct {
	wire.Event
	Date, Clock, URL string
}

// Narrow returns the URL of this search with one more filter.
func (p *eventsPage) Narrow(name, value string) string {
	return withQuery(p.Base()+"/events", with(p.scope, name, value))
}

func (c *Console) events(v *visit) error {
	if err := service.Authorize(v.by, v.tenant, audit.Reader); err != nil {
		return err
	}
	scope := with(scopeOf(v.form), "order", v.form.Get("order"))
	p, err := c.search(v, scope)
	if err == nil && len(p.Rows) == 0 && len(scope) == 0 {
		// The default range is empty, but an imported log may be older: show all time.
		p, err = c.search(v, url.Values{"range": {allTime}})
	}
	if err != nil {
		if refusal := service.Explain(err); refusal == nil || refusal.Kind != audit.Invalid {
			return err
		}
		c.setProblem(v, err)
	}
	title := "Events"
	if v.frame.Trail() {
		title = "Trail"
	}
	return c.render(v, "events", title, p)
}

// search returns the page's form even if the search fails.
func (c *Console) search(v *visit, scope url.Values) (*eventsPage, error) {
	path := v.frame.Base() + "/events"
	w, err := c.resolve(v, scope)
	p := newEventsPage(path, scope, w.preset)
	if err != nil {
		return p, err
	}
	pinned := w.withRange(scope, w.Range)
	p.From, p.To = cmp.Or(scope.Get("from"), pinned.Get("from")), cmp.Or(scope.Get("to"), pinned.Get("to"))

	counting, stop := context.WithTimeout(v.ctx, chartWait)
	defer stop()
	found, err := c.service.Search(v.ctx, v.by, v.tenant, wire.Search{
		From: w.From.String(), To: w.To.String(), Filter: audit.ReadFilter(scope.Get), Order: cmp.Or(scope.Get("order"), "desc"), Paging: v.paging(),
	})
	if err != nil {
		return p, err
	}
	if found.NextCursor == "" && v.form.Get("cursor") == "" {
		p.Chart = chartOfEvents(path, scope, w, found.Items)
	} else if p.Chart, err = c.countChart(counting, v, scope, w); err != nil {
		p.ChartURL = withQuery(v.frame.Base()+"/histogram", pinned) // if this was not a timeout, that request reports the error
	}
	for _, e := range found.Items {
		at := e.Time.UTC().In(w.zone)
		p.Rows = append(p.Rows, eventRow{Event: e, Date: at.Format(time.DateOnly), Clock: at.Format("15:04:05.000"),
			URL: withQuery(fmt.Sprintf("%s/"+keyLayout, path, e.Time, e.ReceivedAt, e.Position), only(scope, "tz"))})
	}
	p.Pager = v.pager(path, pinned, found.NextCursor)
	p.Export = withQuery(v.frame.Base()+"/exports/new", with(pinned, "order", ""))
	return p, nil
}

func newEventsPage(path string, scope url.Values, preset string) *eventsPage {
	p := &eventsPage{
		From: scope.Get("from"), To: scope.Get("to"), Zone: cmp.Or(scope.Get("tz"), "UTC"), Preset: preset, Fields: audit.FilterFields(),
		Unfiltered: withQuery(path, only(scope, "range", "from", "to", "tz", "order")),
		Ascending:  scope.Get("order") == "asc", Reverse: withQuery(path, with(scope, "order", "asc")), scope: scope,
	}
	if p.Ascending {
		p.Reverse = withQuery(path, with(scope, "order", ""))
	}
	for _, choice := range presets {
		p.Presets = append(p.Presets, link{
			Label: choice.Label, URL: withQuery(path, with(scope, "range", choice.Key, "from", "", "to", "")), Current: choice.Key == preset,
		})
	}
	for _, f := range audit.FilterFields() {
		if value := scope.Get(f.Name); value != "" {
			p.Filters = append(p.Filters, link{Label: f.Label + ": " + value, URL: withQuery(path, with(scope, f.Name, ""))})
		}
	}
	return p
}

// keyLayout is the format of an event's key in a URL.
const keyLayout = "%d.%d.%d"

type eventPage struct {
	frame
	wire.Event
	// Local is the event's time in the zone of the search, unless that is UTC.
	Local string
	// Around leads to everything in the minutes around the event.
	Around string
	Facts  []fact
	// DetailsAllowed is the tenant's setting. Shown reports whether Details was read.
	DetailsAllowed, Shown bool
	Details               string
}

// fact is a field of an event. URL, if set, finds the events that share it.
type fact struct{ Label, Value, URL string }

// event shows details only in answer to a POST, since reading them goes on the trail.
func (c *Console) event(v *visit) error {
	var key audit.Key
	if _, err := fmt.Sscanf(v.r.PathValue("key"), keyLayout, &key.Time, &key.ReceivedAt, &key.Position); err != nil {
		return c.notFound(v)
	}
	zone, err := audit.LoadZone(v.form.Get("tz"))
	if err != nil {
		return err
	}
	tenant, err := c.service.Tenant(v.ctx, v.by, v.tenant)
	if err != nil {
		return err
	}
	p := &eventPage{DetailsAllowed: tenant.AllowDetails, Shown: v.r.Method == http.MethodPost}
	if p.Event, err = c.service.Event(v.ctx, v.by, v.tenant, key, p.Shown); err != nil {
		return err
	}
	e := p.Event
	if len(e.Details) > 0 {
		var indented bytes.Buffer
		if err := json.Indent(&indented, e.Details, "", "  "); err != nil {
			return fmt.Errorf("indent details: %w", err)
		}
		lines := strings.Split(indented.String(), "\n")
		for i, line := range lines {
			lines[i] = audit.EscapeUnprintable.Text(line)
		}
		p.Details = strings.Join(lines, "\n")
	}
	if zone != time.UTC {
		p.Local = e.Time.UTC().In(zone).Format("2006-01-02 15:04:05.000000 -07:00 ") + zone.String()
	}
	near := func(margin time.Duration, pairs ...string) string {
		at := e.Time.UTC().Truncate(time.Minute)
		r := audit.Range{From: audit.MicrosOf(at.Add(-margin)), To: audit.MicrosOf(at.Add(margin))}.Intersect(audit.AllTime())
		return withQuery(v.frame.Base()+"/events", window{zone: zone}.withRange(with(only(v.form, "tz"), pairs...), r))
	}
	shared := func(label, name, value string) fact { return fact{label, value, near(7*day, name, value)} }
	p.Around = near(5 * time.Minute)
	p.Facts = []fact{
		shared("Actor", "actor", e.Actor), shared("Action", "action", e.Action),
		shared("Target type", "target_type", e.TargetType), shared("Target id", "target_id", e.TargetID),
		shared("Session id", "session_id", e.SessionID), shared("Request id", "request_id", e.RequestID),
		{Label: "Reason", Value: e.Reason}, {Label: "Error code", Value: e.ErrorCode}, {Label: "Error preview", Value: e.ErrorPreview},
		{Label: "Event id", Value: e.ID},
		{Label: "Address fingerprint", Value: e.IPFingerprint}, {Label: "User agent fingerprint", Value: e.UserAgentFingerprint},
	}
	return c.render(v, "event", "Event", p)
}
