package cli

import (
	"context"

	"exhibit/internal/evidence/verifycmd"
)

type verifyCmd struct {
	verifycmd.Cmd
}

// Run does what exhibit-verify does.
func (cmd *verifyCmd) Run(ctx context.Context, term *terminal) error {
	status := cmd.ExecuteContext(ctx, term.stdout, term.stderr)
	if status == verifycmd.ExitVerified {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return exitStatus(status)
}
