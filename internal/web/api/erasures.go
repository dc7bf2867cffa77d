package api

import (
	"net/http"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
	"exhibit/internal/wire"
)

type erasurePage struct {
	Erasures   []audit.ErasureReceipt `json:"erasures"`
	NextCursor string                 `json:"next_cursor"`
}

func (a *api) routeErasures() {
	const erasures = "/v1/tenants/{tenant}/erasures"
	handle(a, route{
		pattern: "POST " + erasures + "/preview", id: "planErasure", summary: "Find what an erasure would take, and what is to be signed", role: audit.Operator, long: true,
	}, func(c *call, in wire.ErasureRequest) (wire.ErasurePlan, error) {
		return a.svc.PlanErasure(c.ctx, c.by, c.tenant, in)
	})

	handle(a, route{
		pattern: "POST " + erasures, id: "erase", summary: "Begin an erasure that the ledger key has signed, or carry it out again", role: audit.Operator,
		status: http.StatusAccepted, recordsRefusals: true, maxBytes: wire.MaxErasureBytes,
	}, func(c *call, in ledger.Erasure) (audit.ErasureReceipt, error) {
		return a.svc.Erase(c.ctx, c.by, c.tenant, in)
	})

	handle(a, route{
		pattern: "GET " + erasures, id: "listErasures", summary: "List erasures, newest first", role: audit.Admin, query: paged(),
	}, func(c *call, _ none) (erasurePage, error) {
		page, err := a.svc.Erasures(c.ctx, c.by, c.tenant, c.query.paging())
		return erasurePage{page.Items, page.NextCursor}, err
	})

	handle(a, route{
		pattern: "GET " + erasures + "/{id}", id: "getErasure", summary: "Show an erasure's receipt", role: audit.Admin,
	}, func(c *call, _ none) (audit.ErasureReceipt, error) { return a.svc.Erasure(c.ctx, c.by, c.tenant, c.id) })

	handle(a, route{
		pattern: "GET " + erasures + "/{id}/signed", id: "getSignedErasure", summary: "Get an erasure as it was signed", role: audit.Operator,
	}, func(c *call, _ none) (ledger.Erasure, error) { return a.svc.SignedErasure(c.ctx, c.by, c.tenant, c.id) })
}
