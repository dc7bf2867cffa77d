package client

import (
	"context"
	"net/http"
	"net/url"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
	"exhibit/internal/wire"
)

func erasurePath(tenant, id string) string { return tenantPath(tenant, "/erasures/"+pathSegment(id)) }

// PlanErasure returns what an erasure would take.
func (c *Client) PlanErasure(ctx context.Context, tenant string, r wire.ErasureRequest) (wire.ErasurePlan, error) {
	return callFor[wire.ErasurePlan](ctx, c, http.MethodPost, erasurePath(tenant, "preview"), r)
}

// Erase submits a signed erasure.
func (c *Client) Erase(ctx context.Context, e ledger.Erasure) (audit.ErasureReceipt, error) {
	return callFor[audit.ErasureReceipt](ctx, c, http.MethodPost, tenantPath(e.Tenant, "/erasures"), e)
}

// Erasures lists a tenant's erasures.
func (c *Client) Erasures(ctx context.Context, tenant string, p wire.Paging) (wire.Page[audit.ErasureReceipt], error) {
	return list[audit.ErasureReceipt](ctx, c, tenantPath(tenant, "/erasures"), url.Values{}, p)
}

// Erasure returns an erasure's receipt.
func (c *Client) Erasure(ctx context.Context, tenant, id string) (audit.ErasureReceipt, error) {
	return callFor[audit.ErasureReceipt](ctx, c, http.MethodGet, erasurePath(tenant, id), nil)
}

// SignedErasure returns an erasure as it was signed.
func (c *Client) SignedErasure(ctx context.Context, tenant, id string) (ledger.Erasure, error) {
	return callFor[ledger.Erasure](ctx, c, http.MethodGet, erasurePath(tenant, id)+"/signed", nil)
}
