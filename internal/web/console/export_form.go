package console

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/service"
	"exhibit/internal/web"
	"exhibit/internal/wire"
)

type exportFormPage struct {
	frame
	From, To        string
	Ranges          []string
	Query           string
	Fields, Filters []filter
	// Previewed is the scope that Preview has counted, or empty after a Refusal.
	Previewed string
	// EndsNow reports that the range reaches into the future, and so will end when it is requested.
	EndsNow bool
	// LostAddress reports that the form copies an export whose address filter cannot be read back.
	LostAddress bool
	// LongQuery reports that it copies one whose query, as it was stored, is too long to be asked again.
	LongQuery bool
	// Once is a nonce for the idempotency key: a double click makes one export, and a new form another.
	Once     string
	Settings audit.Tenant
	// Earlier lists the latest exports that have had a package.
	Earlier []wire.Export
	// Refusal says why there is no Preview.
	Preview wire.Preview
	Refusal *audit.Error
}

func exportRequestOf(form url.Values) wire.ExportRequest {
	r := wire.ExportRequest{
		From: form.Get("from"), To: form.Get("to"), TZ: form.Get("tz"), Reason: form.Get("reason"), Filter: audit.ReadFilter(form),
		Query: form.Get("q"), IncludeAddresses: form.Has("include_addresses"),
		Format: form.Get("format"), IncludeDetails: form.Has("include_details"), AllowDamaged: form.Has("allow_damaged"),
		Recipients: recipientsOf(form), Columns: columnsOf(form),
		PreserveUntil: form.Get("preserve_until"), PackageVersion: 2, SinceExport: form.Get("since_export"),
	}
	r.SplitRecords = splitRecordsOf(form)
	if form.Get("package_version") == "1" {
		r.PackageVersion = 1
	}
	// A named range becomes its dates here, so that one which has moved on since the preview is noticed.
	if name := form.Get("range"); name != "" {
		var err error
		if r.From, r.To, err = audit.NamedRange(name, r.TZ, time.Now()); err != nil {
			r.Range = name // for the service to refuse
		}
	}
	return r
}

// formLike returns the form that asks for what x asked for, all but its lock, its earlier package and its version.
func formLike(x wire.Export) url.Values {
	zone, err := audit.LoadZone(x.TZ)
	if err != nil {
		zone = time.UTC // the bounds are the same instants in any zone
	}
	form := window{zone: zone}.withRange(nil, x.Range)
	form = with(form, "tz", zone.String(), "q", x.Filter.Query.String(), "reason", x.Reason, "format", x.Format, "recipients", strings.Join(x.Recipients, "\n"))
	form = with(form, "columns", strings.Join(x.Columns, "\n"))
	for _, f := range x.Filter.Fields() {
		form.Set(f.Name, *f.Value)
	}
	for name, on := range map[string]bool{"include_details": x.IncludeDetails, "include_addresses": x.IncludeAddresses, "allow_damaged": x.AllowDamaged} {
		if on {
			form.Set(name, "on")
		}
	}
	return form
}

// previewedScope returns, as one value, all of a request that decides which events are exported.
// With details, a query's words are looked for in those too.
func previewedScope(r wire.ExportRequest) string {
	scope := fmt.Sprintf("%q %t", []string{r.From, r.To, r.Range, cmp.Or(r.TZ, "UTC"), r.Filter.Expr().String(), r.Query}, r.Query != "" && r.IncludeDetails)
	if r.SplitRecords != 0 {
		scope += fmt.Sprint(" ", r.SplitRecords)
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(scope)))
}

// exportForm shows the form with what it would export. Changes are previewed by
// POST, which keeps the reason and the recipients out of URLs.
func (c *Console) exportForm(v *visit) error {
	if err := service.Authorize(v.by, v.tenant, audit.Auditor); err != nil {
		return err
	}
	tenant, err := c.service.Tenant(v.ctx, v.by, v.tenant)
	if err != nil {
		return err
	}
	web.AllowLong(v.r) // the count may have to scan
	p := &exportFormPage{Ranges: audit.RangeNames(), Settings: tenant}
	latest, err := c.service.Exports(v.ctx, v.by, v.tenant, "", wire.Paging{Limit: 50})
	if err != nil {
		return err
	}
	p.Earlier = slices.DeleteFunc(latest.Items, func(x wire.Export) bool { return x.SHA256 == "" || x.Damaged })
	if id := v.form.Get("like"); id != "" {
		x, err := c.service.Export(v.ctx, v.by, v.tenant, id)
		if err != nil {
			return err
		}
		v.form = formLike(x)
		p.LostAddress, p.LongQuery = len(x.Filter.IPFingerprints) > 0, len(v.form.Get("q")) > audit.MaxQueryBytes
	}
	if len(v.form) == 0 {
		today := audit.MicrosOf(time.Now()).Day()
		v.form = url.Values{"from": {(today - 29).String()}, "to": {today.String()}}
	}
	request := exportRequestOf(v.form)
	p.From, p.To, p.Query, p.Fields, p.Filters = request.From, request.To, request.Query, filterInputs(v.form), filtersOf(v.form)
	p.Once = cmp.Or(v.form.Get("once"), rand.Text())
	if p.Preview, err = c.service.PreviewExport(v.ctx, v.by, v.tenant, request); err != nil {
		p.Refusal = c.explain(v, err)
	} else {
		end, _ := audit.ParseEnd("to", request.To, request.TZ) // the preview has parsed it
		p.Previewed, p.EndsNow = previewedScope(request), p.Preview.To < end && request.SplitRecords == 0
		p.keepPlan(v.form)
	}
	return c.render(v, "export-form", "New export", p)
}

// requestExport requests only what the form had previewed. Anything else is previewed first.
func (c *Console) requestExport(v *visit) error {
	request, err := exportRequestOf(v.form), checkMasking(v.form, "reason")
	if v.form.Get("previewed") != previewedScope(request) {
		web.AllowLong(v.r)
		if _, err = c.service.PreviewExport(v.ctx, v.by, v.tenant, request); err == nil {
			err = audit.Errorf(audit.Conflict, "not_previewed", "the choice of events changed after they were counted, so nothing was requested yet").
				WithHint("check the new count, then request the export")
		}
	}
	if err != nil {
		return c.redisplay(v, err, c.exportForm)
	}
	if request.SplitRecords != 0 {
		return c.requestParts(v, request)
	}
	// The same form with the same content is one export. Someone who goes back
	// and changes it means another.
	key := fmt.Sprintf("console:%x", sha256.Sum256([]byte(with(v.form, "csrf", "").Encode())))
	x, err := c.service.RequestExport(v.ctx, v.by, v.tenant, request, key)
	if err != nil {
		return c.redisplay(v, err, c.exportForm)
	}
	return v.redirect(exportPath(x), nil)
}
