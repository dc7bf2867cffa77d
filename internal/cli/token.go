package cli

import (
	"cmp"
	"context"
	"strings"

	"exhibit/internal/audit"
	"exhibit/internal/cli/client"
	"exhibit/internal/wire"
)

type tokenCmd struct {
	Create tokenCreateCmd `cmd:"" help:"Make a token, and print its secret this once."`
	List   tokenListCmd   `cmd:"" help:"List tokens, newest first."`
	Revoke tokenRevokeCmd `cmd:"" help:"Revoke a token."`
}

type tokenCreateCmd struct {
	Name      string     `env:"-" required:"" placeholder:"NAME" help:"Who or what will use it. The trail and packages show this name."`
	Role      audit.Role `env:"-" required:"" enum:"writer,reader,auditor,admin,operator" placeholder:"ROLE" help:"writer, reader, auditor, admin or operator."`
	ExpiresAt string     `env:"-" placeholder:"TIME" help:"The last day on which it works, or the instant at which it stops."`
	clientFlags
}

// Help is shown under the command's usage.
func (*tokenCreateCmd) Help() string {
	return `A writer sends events and a reader searches. An auditor searches and makes exports, and sees only
its own. An admin does all that, and handles everyone's exports, holds and links. Those four act on
the tenant of --tenant; an operator does everything for all tenants. Only the secret goes to
standard output.

    EXHIBIT_TOKEN=$(exhibit token create --name billing-app --role writer --tenant acme)`
}

func (cmd *tokenCreateCmd) Run(ctx context.Context, term *terminal) error {
	request := wire.TokenRequest{Name: cmd.Name, Role: cmd.Role, Tenant: cmd.Tenant, ExpiresAt: cmd.ExpiresAt}
	// An operator has no tenant. Drop only the default of --tenant, so that the server refuses one that the user named.
	if cmd.Role == audit.Operator && cmd.Tenant == audit.DefaultTenant {
		request.Tenant = ""
	}
	return callAndPrint(term, &cmd.clientFlags,
		func(c *client.Client) (wire.NewToken, error) { return c.CreateToken(ctx, request) },
		func(t wire.NewToken) {
			term.notef("Made token %s: %s of %s. Its secret is shown only now.", t.ID, t.Role, cmp.Or(t.Tenant, "all tenants"))
			term.sayf("%s", t.Secret)
		})
}

type tokenListCmd struct {
	listFlags
	clientFlags
}

func (cmd *tokenListCmd) Run(ctx context.Context, term *terminal) error {
	return listing[audit.Token]{
		name: "tokens", header: []string{"ID", "NAME", "ROLE", "TENANT", "CREATED", "EXPIRES", "REVOKED"},
		row: func(t audit.Token) []string {
			return []string{t.ID, t.Name, string(t.Role), t.Tenant, formatTime(t.CreatedAt), formatTime(t.ExpiresAt), formatTime(t.RevokedAt)}
		},
		fetch: func(c *client.Client, p wire.Paging) (wire.Page[audit.Token], error) { return c.Tokens(ctx, p) },
	}.print(term, &cmd.clientFlags, cmd.listFlags)
}

type tokenRevokeCmd struct {
	ID string `arg:"" help:"The token's id, as the list shows it."`
	clientFlags
}

// statusChange is what --json prints of something that is revoked or released.
type statusChange struct {
	ID     string `json:"id"`
	Status string `json:"status"`
}

func (cmd *tokenRevokeCmd) Run(ctx context.Context, term *terminal) error {
	if strings.HasPrefix(cmd.ID, audit.TokenPrefix) {
		return usagef("that is a token's secret, and this command takes its id").WithHint("`exhibit token list` shows the ids")
	}
	return callAndPrint(term, &cmd.clientFlags,
		func(c *client.Client) (statusChange, error) {
			return statusChange{cmd.ID, "revoked"}, c.RevokeToken(ctx, cmd.ID)
		},
		func(statusChange) { term.sayf("Token %s is revoked.", cmd.ID) })
}
