package console

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/evidence"
	"exhibit/internal/service"
	"exhibit/internal/web"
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
	Preset          string
	Presets, Named  []link
	Query           string
	Fields, Filters []filter
	// Unfiltered is this search without its query and filters, and AllTime without its range.
	Unfiltered, AllTime string
	Ascending           bool
	Reverse             string
	Export              string

	// Addresses is the link that shows or hides them.
	Addresses *link

	// ChartURL and TopsURL are for a Chart and Tops that are still to be counted.
	// With OnRequest that waits for a click.
	Chart             *chart
	Tops              []tally
	ChartURL, TopsURL string
	OnRequest         bool
	CountBy           countForm

	Rows  []eventRow
	Pager pager
	Notes notes
	// SearchedTo is how far the scan came, if it ended the page early.
	SearchedTo string
	// Whole reports that Rows are all the events of the search.
	Whole bool
	// Import is how an operator fills an empty log.
	Import *importHelp

	scope url.Values
}

type eventRow struct {
	// Offset is set in an hour that comes twice.
	Date, Clock, Offset string
	Key, URL            string

	Actor, Action, Status, TargetType, TargetID, Note, Address choice
}

// notes is what the service says about an answer, with its suggestion as a link.
type notes struct {
	Hint, Erased string
	Suggested    *link
}

func notesOf(v *visit, scope url.Values, given wire.Notes) notes {
	n := notes{Hint: given.Hint}
	if given.Erased > 0 {
		n.Erased = evidence.DescribeErased(given.Erased, false)
	}
	if q := given.SuggestedQuery; q != "" {
		n.Suggested = &link{Label: q, URL: withQuery(v.frame.Base()+"/events", with(unfiltered(scope), "q", q))}
	}
	return n
}

func unfiltered(scope url.Values) url.Values {
	return only(scope, "range", "from", "to", "tz", "order", "addresses")
}

// Without returns the URL of this search with one filter less.
func (p *eventsPage) Without(name string) string {
	return withQuery(p.Base()+"/events", with(p.scope, name, ""))
}

// Filtered reports whether the search leaves out events of its range.
func (p *eventsPage) Filtered() bool { return strings.TrimSpace(p.Query) != "" || len(p.Filters) > 0 }

// Kept returns what the form sends although it has no input for it.
func (p *eventsPage) Kept() url.Values { return only(p.scope, "order", "addresses") }

func (p *eventsPage) foundNothing() bool { return p.Whole && len(p.Rows) == 0 }

func (c *Console) events(v *visit) error {
	if err := service.Authorize(v.by, v.tenant, audit.Reader); err != nil {
		return err
	}
	tenant, err := c.service.Tenant(v.ctx, v.by, v.tenant)
	if err != nil {
		return err
	}
	scope := viewOf(v, tenant)
	p, err := c.search(v, tenant, scope)
	if p.foundNothing() && len(scope) == 0 {
		// The default range is empty, but an imported log may be older: show all time.
		p, err = c.search(v, tenant, url.Values{"range": {allTime}})
	}
	if p.foundNothing() {
		if slices.ContainsFunc(p.Filters, filter.Padded) {
			return v.redirect(v.frame.Base()+"/events", with(trimmed(scope), "done", "trimmed"))
		}
		p.Import, err = c.importHelp(v)
	}
	if err != nil {
		if !correctable(err) {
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

// trimmed returns the scope without the spaces around its filters' values.
func trimmed(scope url.Values) url.Values {
	for _, f := range filtersOf(scope) {
		scope = with(scope, f.Name, "")
		for _, value := range f.Values {
			scope.Add(f.Name, strings.TrimSpace(value))
		}
	}
	return scope
}

// search returns the page's form even if the search fails.
func (c *Console) search(v *visit, tenant audit.Tenant, scope url.Values) (*eventsPage, error) {
	path := v.frame.Base() + "/events"
	w, err := c.resolve(v, scope)
	p := newEventsPage(path, scope, w.preset)
	if err != nil {
		return p, err
	}
	pinned := w.withRange(scope, w.Range)
	p.From, p.To = cmp.Or(scope.Get("from"), pinned.Get("from")), cmp.Or(scope.Get("to"), pinned.Get("to"))

	r, err := newRefiner(v, scope)
	if err != nil {
		return p, err
	}
	if p.Filtered() {
		web.AllowLong(v.r) // a scan ends its page by itself after a while, but may first wait for its turn
	}

	counting, stop := context.WithTimeout(v.ctx, chartWait)
	defer stop()
	search := w.search(scope)
	search.Order, search.Paging, search.IncludeAddresses = cmp.Or(scope.Get("order"), "desc"), v.paging(), scope.Has("addresses")
	found, err := c.service.Search(v.ctx, v.by, v.tenant, search)
	if err != nil {
		return p, err
	}
	if found.SearchedTo != 0 {
		p.SearchedTo = w.format(found.SearchedTo)
	}
	// A count reads the whole range and may go on the trail, so it is not repeated for
	// each page, nor started unasked where the search itself has run out of time.
	p.Whole, p.OnRequest = found.NextCursor == "" && search.Cursor == "", search.Cursor != "" || found.SearchedTo != 0
	p.ChartURL, p.TopsURL = withQuery(v.frame.Base()+"/histogram", pinned), withQuery(v.frame.Base()+"/counts", pinned)
	switch {
	case p.Whole:
		p.Chart, p.Tops = chartOfEvents(path, scope, w, found.Items), c.topsOfEvents(v, r, found.Items)
	case !p.OnRequest || !p.Filtered(): // without a filter the histogram reads no event
		p.Chart, _ = c.countChart(counting, v, scope, w) // if this was not a timeout, ChartURL reports the error
	}
	here := with(scope, "cursor", search.Cursor, "back", v.form.Get("back"))
	for _, e := range found.Items {
		p.Rows = append(p.Rows, newEventRow(e, w.zone, r, here))
	}
	p.Pager, p.Notes = v.pager(path, pinned, found.NextCursor), notesOf(v, scope, found.Notes)
	p.CountBy, p.Addresses = newCountForm(v, scope, ""), addressSwitch(v, tenant, here)
	p.Export = withQuery(v.frame.Base()+"/exports/new", scopeOf(pinned))
	return p, nil
}

// newEventRow returns the row of an event on the page that has the query here.
func newEventRow(e wire.Event, zone *time.Location, r refiner, here url.Values) eventRow {
	cell := func(text, field, value string) (c choice) {
		if value != "" {
			c = r.offer(text, audit.Is(field, value))
			c.NoTabStop = true
		}
		return c
	}
	is := func(field, value string) choice { return cell(value, field, value) }
	at, key := e.Time.UTC().In(zone), eventKey(e)
	return eventRow{
		Date: at.Format(time.DateOnly), Clock: at.Format("15:04:05.000"), Offset: repeatedOffset(at), Key: key, URL: withQuery(r.path+"/"+key, here),
		Actor: is("actor", e.Actor), Action: is("action", e.Action), Status: is("status", e.Status),
		TargetType: is("target_type", e.TargetType), TargetID: is("target_id", e.TargetID),
		Note:    cmp.Or(is("error_preview", e.ErrorPreview), is("error_code", e.ErrorCode), is("reason", e.Reason)),
		Address: cell(cmp.Or(e.SourceIP, e.IPFingerprint), audit.FieldIP, e.IPFingerprint),
	}
}

func newEventsPage(path string, scope url.Values, preset string) *eventsPage {
	p := &eventsPage{
		From: scope.Get("from"), To: scope.Get("to"), Zone: cmp.Or(scope.Get("tz"), "UTC"), Preset: preset, Query: scope.Get("q"),
		Fields: filterInputs(scope), Filters: filtersOf(scope), Unfiltered: withQuery(path, unfiltered(scope)),
		AllTime:   withQuery(path, with(scope, "range", allTime, "from", "", "to", "")),
		Ascending: scope.Get("order") == "asc", Reverse: withQuery(path, with(scope, "order", "asc")), scope: scope,
	}
	if p.Ascending {
		p.Reverse = withQuery(path, with(scope, "order", ""))
	}
	tab := func(label, key string) link {
		return link{Label: label, URL: withQuery(path, with(scope, "range", key, "from", "", "to", "")), Current: key == preset}
	}
	for _, each := range presets {
		p.Presets = append(p.Presets, tab(each.Label, each.Key))
	}
	for _, name := range audit.RangeNames() {
		p.Named = append(p.Named, tab(rangeLabel(name), name))
	}
	return p
}
