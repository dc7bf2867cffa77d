package cli

import (
	"context"

	"exhibit/internal/audit"
	"exhibit/internal/cli/client"
	"exhibit/internal/wire"
)

type linkCmd struct {
	Name string     `env:"-" required:"" placeholder:"NAME" help:"Whom it signs in. The trail and packages show this name."`
	Role audit.Role `env:"-" required:"" enum:"reader,auditor" placeholder:"ROLE" help:"reader or auditor."`
	clientFlags
}

// Help is shown under the command's usage.
func (*linkCmd) Help() string {
	return `A reader searches. An auditor also exports, and finds the same exports after a later link to the
same name. Revoking the token that asks ends the link and its session. Only the link goes to
standard output.

    exhibit link --tenant acme --name analyst@example.com --role auditor`
}

func (cmd *linkCmd) Run(ctx context.Context, term *terminal) error {
	return callAndPrint(term, &cmd.clientFlags,
		func(c *client.Client) (wire.Link, error) {
			return c.CreateLink(ctx, cmd.Tenant, wire.LinkRequest{Name: cmd.Name, Role: cmd.Role})
		},
		func(l wire.Link) {
			term.notef("This link works once, until %s.", formatTime(l.ExpiresAt))
			term.sayf("%s", l.URL)
		})
}
