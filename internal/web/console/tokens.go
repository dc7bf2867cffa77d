package console

import (
	"net/url"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/service"
	"exhibit/internal/wire"
)

const tokensPath = "/operations/tokens"

type tokensPage struct {
	frame
	Tokens []audit.Token
	Roles  []audit.Role
	Now    audit.Micros
	// New is the token that this very request made.
	New   *wire.NewToken
	Pager pager
}

func (c *Console) tokens(v *visit) error { return c.showTokens(v, nil) }

func (c *Console) showTokens(v *visit, made *wire.NewToken) error {
	found, err := c.service.Tokens(v.ctx, v.by, v.paging())
	if err != nil && made == nil {
		return err
	}
	if err != nil {
		c.setProblem(v, err) // still render the page: the secret can be shown only now
	}
	return c.render(v, "tokens", "Tokens", &tokensPage{
		Tokens: found.Items, Roles: []audit.Role{audit.Reader, audit.Writer, audit.Auditor, audit.Admin, audit.Operator},
		Now: audit.MicrosOf(time.Now()), New: made, Pager: v.pager(tokensPath, nil, found.NextCursor),
	})
}

func (c *Console) createToken(v *visit) error {
	if err := checkMasking(v.form, "name"); err != nil {
		return c.redisplay(v, err, c.tokens)
	}
	made, err := c.service.CreateToken(v.ctx, v.by, wire.TokenRequest{
		Name: v.form.Get("name"), Role: audit.Role(v.form.Get("role")), Tenant: v.form.Get("tenant"), ExpiresAt: v.form.Get("expires_at"),
	})
	if err != nil {
		return c.redisplay(v, err, c.tokens)
	}
	v.form = url.Values{}
	return c.showTokens(v, &made)
}

func (c *Console) revokeToken(v *visit) error {
	if err := service.AuthorizeOperator(v.by); err != nil {
		return err
	}
	id := v.r.PathValue("id")
	if !v.form.Has("agreed") {
		lines := v.form["about"]
		lines = append(lines, "Whatever uses this token stops working, and whoever signed in with it, or by a link that it asked for, is signed out.")
		if id == v.by.ID {
			lines = append(lines, "You are signed in with it yourself. Make sure that you have another operator's token.")
		}
		return c.confirm(v, "Revoke this token?", question{Lines: lines, Fields: url.Values{"agreed": {"yes"}}, Button: "Revoke token", Back: tokensPath})
	}
	if err := c.service.RevokeToken(v.ctx, v.by, id); err != nil {
		return c.redisplay(v, err, c.tokens)
	}
	return v.done(tokensPath, "revoked")
}
