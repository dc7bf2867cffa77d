package client

import (
	"context"
	"net/http"

	"exhibit/internal/audit"
)

// SendEvents stores a batch of JSON lines. If the server refuses some events it
// stores none, and the error's Events lists them all.
func (c *Client) SendEvents(ctx context.Context, tenant string, lines []byte) (audit.Receipt, error) {
	var receipt audit.Receipt
	header := http.Header{"Content-Type": {"application/x-ndjson"}}
	err := c.exchange(ctx, http.MethodPost, tenantPath(tenant, "/events"), header, lines, &receipt)
	return receipt, err
}

// Import is a sender's statement of a file that it has imported.
type Import struct {
	Name       string `json:"name"`
	SHA256     string `json:"sha256"`
	Format     string `json:"format"`
	Size       int64  `json:"size"`
	Accepted   int    `json:"accepted"`
	Duplicates int    `json:"duplicates"`
	Rejected   int    `json:"rejected"`
}

// RecordImport puts the statement on the trail.
func (c *Client) RecordImport(ctx context.Context, tenant string, statement Import) error {
	return c.call(ctx, http.MethodPost, tenantPath(tenant, "/imports"), statement, nil)
}
