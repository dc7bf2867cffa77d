package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"exhibit/internal/audit"
	"exhibit/internal/wire"
)

// Tenants lists the tenants that the token may see.
func (c *Client) Tenants(ctx context.Context) ([]audit.Tenant, error) {
	answer, err := callFor[struct{ Tenants []audit.Tenant }](ctx, c, http.MethodGet, "/v1/tenants", nil)
	return answer.Tenants, err
}

// Tenant returns a tenant's settings.
func (c *Client) Tenant(ctx context.Context, name string) (audit.Tenant, error) {
	return callFor[audit.Tenant](ctx, c, http.MethodGet, tenantPath(name, ""), nil)
}

// SetTenant creates or changes a tenant.
func (c *Client) SetTenant(ctx context.Context, name string, settings wire.TenantSettings) (audit.Tenant, error) {
	return callFor[audit.Tenant](ctx, c, http.MethodPut, tenantPath(name, ""), settings)
}

// DeleteTenant deletes a tenant or, in a dry run, says what that would do.
func (c *Client) DeleteTenant(ctx context.Context, name, reason string, dryRun bool) (audit.TenantDeletion, error) {
	query := url.Values{"reason": {reason}, "dry_run": {strconv.FormatBool(dryRun)}}
	return callFor[audit.TenantDeletion](ctx, c, http.MethodDelete, tenantPath(name, "?"+query.Encode()), nil)
}

// Retention says what the tenant's retention does now or, if days is not nil,
// what a retention of that many days would do.
func (c *Client) Retention(ctx context.Context, tenant string, days *int) (audit.Retention, error) {
	path := tenantPath(tenant, "/retention")
	if days != nil {
		path += "?days=" + strconv.Itoa(*days)
	}
	return callFor[audit.Retention](ctx, c, http.MethodGet, path, nil)
}

// PlaceHold protects a range from being purged.
func (c *Client) PlaceHold(ctx context.Context, tenant string, h wire.HoldRequest) (audit.Hold, error) {
	return callFor[audit.Hold](ctx, c, http.MethodPost, tenantPath(tenant, "/holds"), h)
}

// Holds lists the tenant's holds, and the released ones if asked.
func (c *Client) Holds(ctx context.Context, tenant string, released bool, p wire.Paging) (wire.Page[audit.Hold], error) {
	return list[audit.Hold](ctx, c, tenantPath(tenant, "/holds"), url.Values{"released": {strconv.FormatBool(released)}}, p)
}

// PreviewRelease says what retention would do to the days of a hold, if that were released.
func (c *Client) PreviewRelease(ctx context.Context, tenant, id string) (audit.Retention, error) {
	return callFor[audit.Retention](ctx, c, http.MethodGet, tenantPath(tenant, "/holds/"+pathSegment(id)+"/retention"), nil)
}

// ReleaseHold ends a hold.
func (c *Client) ReleaseHold(ctx context.Context, tenant, id string) error {
	return c.call(ctx, http.MethodDelete, tenantPath(tenant, "/holds/"+pathSegment(id)), nil, nil)
}

// CreateToken makes a token.
func (c *Client) CreateToken(ctx context.Context, r wire.TokenRequest) (wire.NewToken, error) {
	return callFor[wire.NewToken](ctx, c, http.MethodPost, "/v1/tokens", r)
}

// Tokens lists tokens.
func (c *Client) Tokens(ctx context.Context, p wire.Paging) (wire.Page[audit.Token], error) {
	return list[audit.Token](ctx, c, "/v1/tokens", url.Values{}, p)
}

// RevokeToken ends a token.
func (c *Client) RevokeToken(ctx context.Context, id string) error {
	return c.call(ctx, http.MethodDelete, "/v1/tokens/"+pathSegment(id), nil, nil)
}

// CreateLink makes a link that signs a person in to the tenant's console.
func (c *Client) CreateLink(ctx context.Context, tenant string, r wire.LinkRequest) (wire.Link, error) {
	return callFor[wire.Link](ctx, c, http.MethodPost, tenantPath(tenant, "/links"), r)
}
