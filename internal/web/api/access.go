package api

import (
	"cmp"
	"net/http"

	"exhibit/internal/audit"
	"exhibit/internal/service"
	"exhibit/internal/web"
	"exhibit/internal/wire"
)

type tenantList struct {
	Tenants []audit.Tenant `json:"tenants"`
}

type tokenPage struct {
	Tokens     []audit.Token `json:"tokens"`
	NextCursor string        `json:"next_cursor"`
}

func (a *api) routeAccess() {
	handle(a, route{
		pattern: "GET /v1/tenants", id: "listTenants", summary: "List the tenants that the caller may see", role: anyToken,
	}, func(c *call, _ none) (tenantList, error) {
		tenants, err := a.svc.Tenants(c.ctx, c.by)
		return tenantList{tenants}, err
	})

	handle(a, route{
		pattern: "GET /v1/tenants/{tenant}", id: "getTenant", summary: "Show a tenant's settings", role: anyToken,
	}, func(c *call, _ none) (audit.Tenant, error) { return a.svc.Tenant(c.ctx, c.by, c.tenant) })

	handle(a, route{
		pattern: "PUT /v1/tenants/{tenant}", id: "setTenant", summary: "Create a tenant, or change the settings that are given", role: audit.Operator,
	}, func(c *call, in wire.TenantSettings) (audit.Tenant, error) {
		return a.svc.SetTenant(c.ctx, c.by, c.tenant, in)
	})

	handle(a, route{
		pattern: "DELETE /v1/tenants/{tenant}", id: "deleteTenant", summary: "Delete a tenant for good; maintenance then purges its days", role: audit.Operator,
		query: []param{flag("dry_run", "Say what would go, and change nothing."), text("reason", "Why. It goes on the trail.")},
	}, func(c *call, _ none) (audit.TenantDeletion, error) {
		// An empty dry_run, as from an unset variable, must not delete.
		if c.query.Has("dry_run") && c.query.Get("dry_run") == "" {
			return audit.TenantDeletion{}, cmp.Or[error](service.Authorize(c.by, c.tenant, audit.Operator),
				audit.Errorf(audit.Invalid, codeInvalid, "dry_run is empty, and must be true or false"))
		}
		return a.svc.DeleteTenant(c.ctx, c.by, c.tenant, c.query.Get("reason"), c.query.flag("dry_run"))
	})

	handle(a, route{
		pattern: "POST /v1/tenants/{tenant}/links", id: "createLink", summary: "Make a link that signs a named person in to the tenant's console, once",
		role: audit.Admin, status: http.StatusCreated,
	}, func(c *call, in wire.LinkRequest) (wire.Link, error) {
		link, err := a.svc.CreateLink(c.ctx, c.by, c.tenant, in)
		return wire.Link{URL: web.LinkURL(web.BaseURL(c.r, a.publicURL), link.Code), ExpiresAt: link.ExpiresAt}, err
	})

	handle(a, route{
		pattern: "POST /v1/tokens", id: "createToken", summary: "Make a token; its secret is shown this once",
		role: audit.Operator, status: http.StatusCreated,
	}, func(c *call, in wire.TokenRequest) (wire.NewToken, error) {
		return a.svc.CreateToken(c.ctx, c.by, in)
	})

	handle(a, route{
		pattern: "GET /v1/tokens", id: "listTokens", summary: "List tokens, newest first", role: audit.Operator, query: paged(),
	}, func(c *call, _ none) (tokenPage, error) {
		page, err := a.svc.Tokens(c.ctx, c.by, c.query.paging())
		return tokenPage{page.Items, page.NextCursor}, err
	})

	handle(a, route{
		pattern: "DELETE /v1/tokens/{id}", id: "revokeToken", summary: "Revoke a token", role: audit.Operator,
	}, func(c *call, _ none) (none, error) { return none{}, a.svc.RevokeToken(c.ctx, c.by, c.id) })
}
