package client

import (
	"context"
	"net/http"

	"exhibit/internal/audit"
	"exhibit/internal/wire"
)

// SendEvents stores events given as JSON lines. If the server refuses some events it
// stores none, and the error's Events lists them all.
func (c *Client) SendEvents(ctx context.Context, tenant string, lines []byte) (audit.Receipt, error) {
	var receipt audit.Receipt
	header := http.Header{"Content-Type": {"application/x-ndjson"}}
	err := c.doJSON(ctx, http.MethodPost, tenantPath(tenant, "/events"), header, lines, &receipt)
	return receipt, err
}

// RecordImport records on the trail what the client says it imported.
func (c *Client) RecordImport(ctx context.Context, tenant string, statement wire.Import) error {
	return c.call(ctx, http.MethodPost, tenantPath(tenant, "/imports"), statement, nil)
}
