package api

import (
	"net/http"

	"exhibit/internal/audit"
	"exhibit/internal/web"
	"exhibit/internal/wire"
)

type exportPage struct {
	Exports    []wire.Export `json:"exports"`
	NextCursor string        `json:"next_cursor"`
}

func (a *api) routeExports() {
	const exports = "/v1/tenants/{tenant}/exports"
	handle(a, route{
		pattern: "POST " + exports, id: "requestExport", summary: "Request a package",
		role: audit.Auditor, status: http.StatusAccepted, recordsRefusals: true,
		header: []param{text("Idempotency-Key", "The same request under the same key gives the same export; another gives 409.")},
	}, func(c *call, in wire.ExportRequest) (wire.Export, error) {
		x, err := a.svc.RequestExport(c.ctx, c.by, c.tenant, in, c.r.Header.Get("Idempotency-Key"))
		if err == nil {
			c.w.Header().Set("Location", "/v1/tenants/"+x.Tenant+"/exports/"+x.ID)
		}
		return x, err
	})

	handle(a, route{
		pattern: "POST " + exports + "/preview", id: "previewExport", summary: "Check a request and count its records; the reason may be empty",
		role: audit.Auditor, long: true,
	}, func(c *call, in wire.ExportRequest) (wire.Preview, error) {
		return a.svc.PreviewExport(c.ctx, c.by, c.tenant, in)
	})

	handle(a, route{
		pattern: "GET " + exports, id: "listExports", summary: "List exports, newest first; an auditor sees only its own", role: audit.Auditor,
		query: paged(text("status", "queued, processing, ready, expired, failed or cancelled.")),
	}, func(c *call, _ none) (exportPage, error) {
		page, err := a.svc.Exports(c.ctx, c.by, c.tenant, audit.ExportStatus(c.query.Get("status")), c.query.paging())
		return exportPage{page.Items, page.NextCursor}, err
	})

	handle(a, route{
		pattern: "GET " + exports + "/{id}", id: "getExport", summary: "Show an export, with its downloads", role: audit.Auditor,
	}, func(c *call, _ none) (wire.Export, error) {
		web.Quiet(c.r) // clients poll this
		return a.svc.Export(c.ctx, c.by, c.tenant, c.id)
	})

	handle(a, route{
		pattern: "POST " + exports + "/{id}/cancel", id: "cancelExport", summary: "Cancel a queued or processing export", role: audit.Auditor,
	}, func(c *call, _ none) (wire.Export, error) { return a.svc.CancelExport(c.ctx, c.by, c.tenant, c.id) })

	handle(a, route{
		pattern: "POST " + exports + "/{id}/retry", id: "retryExport", summary: "Queue a failed or cancelled export again",
		role: audit.Auditor, status: http.StatusAccepted, recordsRefusals: true,
	}, func(c *call, _ none) (wire.Export, error) { return a.svc.RetryExport(c.ctx, c.by, c.tenant, c.id) })

	a.routeDownload(exports + "/{id}/download")

	handle(a, route{
		pattern: "POST " + exports + "/{id}/downloads/{download}/confirm", id: "confirmDownload",
		summary: "Confirm that a download of one's own arrived whole", role: audit.Auditor,
	}, func(c *call, in wire.Confirmation) (none, error) {
		return none{}, a.svc.ConfirmDownload(c.ctx, c.by, c.tenant, c.id, c.r.PathValue("download"), in.SHA256)
	})
}
