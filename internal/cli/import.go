package cli

import (
	"context"
	"fmt"
	"io"
)

type importCmd struct {
	clientFlags
}

// Run sends the JSON lines on standard input as one batch.
func (cmd *importCmd) Run(ctx context.Context, con *console) error {
	c, err := cmd.connect()
	if err != nil {
		return err
	}
	lines, err := io.ReadAll(con.stdin)
	if err != nil {
		return fmt.Errorf("read standard input: %w", err)
	}
	receipt, err := c.SendEvents(ctx, cmd.Tenant, lines)
	if err != nil {
		return err
	}
	return con.printJSON(receipt)
}
