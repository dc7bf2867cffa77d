package console

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/url"
	"strings"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/service"
	"exhibit/internal/wire"
)

type exportFormPage struct {
	frame
	From, To string
	Fields   []audit.FilterField
	Filtered bool
	// Once is a nonce for the idempotency key: a double click makes one export, and a new form another.
	Once           string
	DetailsAllowed bool
	// Refusal says why there is no Preview.
	Preview wire.Preview
	Refusal *audit.Error
}

func exportRequestOf(form url.Values) wire.ExportRequest {
	return wire.ExportRequest{
		From: form.Get("from"), To: form.Get("to"), TZ: form.Get("tz"), Reason: form.Get("reason"), Filter: audit.ReadFilter(form.Get),
		Format: form.Get("format"), IncludeDetails: form.Has("include_details"), AllowDamaged: form.Has("allow_damaged"),
		Recipients:    strings.Fields(strings.ReplaceAll(form.Get("recipients"), ",", " ")),
		PreserveUntil: form.Get("preserve_until"),
	}
}

// exportForm shows the form with what it would export. Changes are previewed by
// POST, which keeps the reason and the recipients out of URLs.
func (c *Console) exportForm(v *visit) error {
	if err := service.Authorize(v.by, v.tenant, audit.Admin); err != nil {
		return err
	}
	tenant, err := c.service.Tenant(v.ctx, v.by, v.tenant)
	if err != nil {
		return err
	}
	if len(v.form) == 0 {
		today := audit.MicrosOf(time.Now()).Day()
		v.form = url.Values{"from": {(today - 29).String()}, "to": {today.String()}}
	}
	request := exportRequestOf(v.form)
	p := &exportFormPage{
		From: request.From, To: request.To, Fields: audit.FilterFields(), Filtered: request.Filter != audit.FilterInput{},
		Once: cmp.Or(v.form.Get("once"), rand.Text()), DetailsAllowed: tenant.AllowDetails,
	}
	if p.Preview, err = c.service.PreviewExport(v.ctx, v.by, v.tenant, request); err != nil {
		p.Refusal = c.explain(v, err)
	}
	return c.render(v, "export-form", "New export", p)
}

func (c *Console) requestExport(v *visit) error {
	// The same form with the same content is one export. Someone who goes back
	// and changes it means another.
	key := fmt.Sprintf("console:%x", sha256.Sum256([]byte(with(v.form, "csrf", "").Encode())))
	x, err := c.service.RequestExport(v.ctx, v.by, v.tenant, exportRequestOf(v.form), key)
	if err != nil {
		return c.redisplay(v, err, c.exportForm)
	}
	return v.redirect(exportPath(x), nil)
}
