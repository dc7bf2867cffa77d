package client

import (
	"context"
	"io"
	"net/http"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
	"exhibit/internal/ledger/check"
	"exhibit/internal/wire"
)

// KeyFile returns the server's public keys.
func (c *Client) KeyFile(ctx context.Context) (ledger.KeyFile, error) {
	resp, err := c.do(ctx, http.MethodGet, "/v1/keys", nil, nil)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(io.LimitReader(resp.Body, 1<<20))
	if err != nil {
		return nil, c.unreachable(ctx, err)
	}
	keys, err := ledger.ParseKeyFile(text)
	if err != nil {
		return nil, c.unexpected(audit.Malformed, resp)
	}
	return keys, nil
}

// LedgerHead returns a signed head over every event acknowledged so far.
func (c *Client) LedgerHead(ctx context.Context, tenant string) (ledger.Checkpoint, error) {
	return callFor[ledger.Checkpoint](ctx, c, http.MethodGet, tenantPath(tenant, "/ledger/head"), nil)
}

// CheckLedger compares the stored events with the ledger. A missing bound is open.
func (c *Client) CheckLedger(ctx context.Context, tenant, from, to, tz string) (check.Report, error) {
	return callFor[check.Report](ctx, c, http.MethodPost, tenantPath(tenant, "/ledger/check"), wire.CheckRequest{From: from, To: to, TZ: tz})
}

// Rollback returns the rollback that awaits an operator's consent.
func (c *Client) Rollback(ctx context.Context, tenant string) (wire.PendingRollback, error) {
	return callFor[wire.PendingRollback](ctx, c, http.MethodGet, tenantPath(tenant, "/ledger/rollback"), nil)
}

// AcknowledgeRollback submits the signed consent.
func (c *Client) AcknowledgeRollback(ctx context.Context, tenant string, consent ledger.Rollback, reason string) error {
	return c.call(ctx, http.MethodPost, tenantPath(tenant, "/ledger/rollback"), wire.Acknowledgement{Consent: consent, Reason: reason}, nil)
}
