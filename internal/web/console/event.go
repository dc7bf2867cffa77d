package console

import (
	"crypto/hmac"
	"fmt"
	"net/url"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/service"
	"exhibit/internal/wire"
)

// keyLayout is the format of an event's key in a URL.
const keyLayout = "%d.%d.%d"

type eventPage struct {
	frame
	wire.Event
	// Local is the event's time in the zone of the search, unless that is UTC.
	Local string
	// Back leads to the event's row in the search that found it.
	Back string
	// Around leads to everything in the minutes around the event.
	Around string
	Facts  []fact
	// DetailsAllowed is the tenant's setting. Shown reports whether Details was read.
	DetailsAllowed, Shown bool
	Details               []detailPiece
	// Addresses is the link that shows or hides them.
	Addresses *link
}

// fact is a field of an event. Nearby finds the events around it that share the value, whatever the search was.
type fact struct {
	Label, Nearby string
	Value         choice
}

// detailsToken makes the address of an event show its details, or that of a reject its record, in this session only. Reading
// them goes on the trail, so a link from someone else must not do it.
func detailsToken(v *visit) string { return sign(v.cookie(sessionCookie), "details of "+v.r.URL.Path) }

func (c *Console) showDetails(v *visit) error {
	if err := service.Authorize(v.by, v.tenant, audit.Auditor); err != nil {
		return err
	}
	return v.redirect(withQuery(v.r.URL.EscapedPath(), with(v.r.URL.Query(), "details", detailsToken(v)))+"#details", nil)
}

func asksForDetails(v *visit) bool {
	return hmac.Equal([]byte(v.form.Get("details")), []byte(detailsToken(v)))
}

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
	scope := viewOf(v, tenant)
	r, err := newRefiner(v, scope)
	if err != nil {
		return err
	}
	listed := with(scope, "cursor", v.form.Get("cursor"), "back", v.form.Get("back"))
	p := &eventPage{
		Addresses:      addressSwitch(v, tenant, with(listed, "details", v.form.Get("details"))),
		Back:           withQuery(r.path, listed) + "#" + url.PathEscape(v.r.PathValue("key")),
		DetailsAllowed: tenant.AllowDetails, Shown: tenant.AllowDetails && asksForDetails(v),
	}
	if p.Event, err = c.service.Event(v.ctx, v.by, v.tenant, key, p.Shown, scope.Has("addresses")); err != nil {
		return err
	}
	e := p.Event
	if len(e.Details) > 0 {
		if p.Details, err = piecesOf(e.Details, r); err != nil {
			return err
		}
	}
	if zone != time.UTC {
		p.Local = e.Time.UTC().In(zone).Format("2006-01-02 15:04:05.000000 -07:00 ") + zone.String()
	}
	near := func(margin time.Duration, query *audit.Expr) string {
		at := e.Time.UTC().Truncate(time.Minute)
		around := audit.Range{From: audit.MicrosOf(at.Add(-margin)), To: audit.MicrosOf(at.Add(margin))}.Intersect(audit.AllTime())
		return withQuery(r.path, window{zone: zone}.withRange(with(only(scope, "tz", "addresses"), "q", query.String()), around))
	}
	p.Around = near(5*time.Minute, nil)
	for _, f := range []struct{ label, field, value, kept string }{
		{"Actor", "actor", e.Actor, ""}, {"Action", "action", e.Action, ""}, {"Status", "status", e.Status, ""},
		{"Target type", "target_type", e.TargetType, ""}, {"Target id", "target_id", e.TargetID, ""},
		{"Session id", "session_id", e.SessionID, ""}, {"Request id", "request_id", e.RequestID, ""},
		{"Reason", "reason", e.Reason, ""}, {"Error code", "error_code", e.ErrorCode, ""}, {"Error preview", "error_preview", e.ErrorPreview, ""},
		{"Event id", "id", e.ID, ""},
		{"Address", audit.FieldIP, e.IPFingerprint, e.SourceIP}, {"User agent", audit.FieldUserAgent, e.UserAgentFingerprint, e.UserAgent},
	} {
		term := audit.Is(f.field, f.value)
		add := func(label, text string) {
			p.Facts = append(p.Facts, fact{label, near(7*day, term), r.offer(text, term)})
		}
		if !isAddress(f.field) {
			add(f.label, f.value)
			continue
		}
		if f.kept != "" {
			add(f.label, f.kept)
		}
		add(f.label+" fingerprint", f.value)
	}
	return c.render(v, "event", "Event", p)
}

func eventKey(e wire.Event) string { return fmt.Sprintf(keyLayout, e.Time, e.ReceivedAt, e.Position) }
