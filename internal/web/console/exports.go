package console

import (
	"bytes"
	"net/http"
	"slices"
	"strings"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/evidence/custody"
	"exhibit/internal/web"
	"exhibit/internal/wire"
)

func exportPath(x wire.Export) string { return "/t/" + x.Tenant + "/exports/" + x.ID }

type exportsPage struct {
	frame
	Exports  []wire.Export
	Statuses []link
	// Busy reports whether any of Exports is still to be built.
	Busy  bool
	Now   audit.Micros
	Pager pager
}

func (c *Console) exports(v *visit) error {
	status := v.form.Get("status")
	found, err := c.service.Exports(v.ctx, v.by, v.tenant, audit.ExportStatus(status), v.paging())
	if err != nil {
		return err
	}
	path := v.frame.Base() + "/exports"
	p := &exportsPage{
		Exports: found.Items, Now: audit.MicrosOf(time.Now()),
		Statuses: statusLinks(path, status, "queued", "processing", "ready", "expired", "failed", "cancelled"),
		Pager:    v.pager(path, only(v.form, "status"), found.NextCursor),
	}
	p.Busy = slices.ContainsFunc(found.Items, func(x wire.Export) bool { return x.Status.Active() })
	return c.render(v, "exports", "Exports", p)
}

// statusLinks returns the tabs that filter a list by status.
func statusLinks(path, current string, statuses ...string) []link {
	links := []link{{Label: "all", URL: path, Current: current == ""}}
	for _, status := range statuses {
		links = append(links, link{Label: status, URL: path + "?status=" + status, Current: current == status})
	}
	return links
}

type exportPage struct {
	frame
	X    wire.Export
	Path string
	// Verify is the command that a recipient runs, and Decrypt the next one if the package is encrypted.
	Verify, Decrypt string
	// Earlier is the history up to the latest retry, and Ending what came of the attempts since.
	Earlier, Ending []audit.Change
	Stalled         string
	Claims          []custody.Claim
	Now             audit.Micros
}

func (c *Console) export(v *visit) error {
	x, err := c.service.Export(v.ctx, v.by, v.tenant, v.r.PathValue("id"))
	if err != nil {
		return err
	}
	p := &exportPage{X: x, Path: exportPath(x), Verify: "exhibit-verify " + x.FileName() + " --key keys.pem", Now: audit.MicrosOf(time.Now())}
	p.Earlier, p.Stalled, p.Claims = x.History, audit.Stalled, custody.Claims(x)
	if last := len(x.History) - 1; last >= 0 && x.History[last].Kind != audit.Retried {
		p.Earlier, p.Ending = x.History[:last], x.History[last:]
	}
	if x.WitnessedAt != 0 {
		p.Verify += " --timestamp-roots roots.pem"
	}
	if x.Since != nil {
		p.Verify += " --since earlier.zip"
	}
	if len(x.Recipients) > 0 {
		p.Verify += " --identity age-key.txt"
		p.Decrypt = "age --decrypt --identity age-key.txt --output " + strings.TrimSuffix(x.FileName(), ".age") + " " + x.FileName()
	}
	return c.render(v, "export", "Export", p)
}

func (c *Console) custody(v *visit) error {
	x, err := c.service.Export(v.ctx, v.by, v.tenant, v.r.PathValue("id"))
	if err != nil {
		return err
	}
	var record bytes.Buffer
	if err := custody.Write(&record, x, time.Now()); err != nil {
		return err
	}
	v.w.Header().Set("Content-Security-Policy", custody.Policy(c.frameAncestors))
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = record.WriteTo(v.w) // fails only if the browser has gone
	return nil
}

func (c *Console) cancelExport(v *visit) error {
	x, err := c.service.CancelExport(v.ctx, v.by, v.tenant, v.r.PathValue("id"))
	if err != nil {
		return c.redisplay(v, err, c.export)
	}
	return v.redirect(exportPath(x), nil)
}

func (c *Console) retryExport(v *visit) error {
	x, err := c.service.RetryExport(v.ctx, v.by, v.tenant, v.r.PathValue("id"))
	if err != nil {
		return c.redisplay(v, err, c.export)
	}
	return v.redirect(exportPath(x), nil)
}

func (c *Console) download(v *visit) error {
	d, err := c.service.Download(v.ctx, v.by, v.tenant, v.r.PathValue("id"), 0)
	if err != nil {
		return c.redisplay(v, err, c.export)
	}
	defer d.Body.Close()
	v.w.Header().Set("Content-Type", "application/octet-stream")
	web.SendPackage(v.w, v.r, c.service.Log, http.StatusOK, d.Export, d.Body, d.Export.Size)
	return nil
}
