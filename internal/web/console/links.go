package console

import (
	"net/http"
	"net/url"

	"exhibit/internal/audit"
	"exhibit/internal/service"
	"exhibit/internal/web"
	"exhibit/internal/wire"
)

type linksPage struct {
	frame
	Minutes float64
	// New is the link that this very request made, as Asked for.
	New   *wire.Link
	Asked wire.LinkRequest
}

func (c *Console) links(v *visit) error { return c.showLinks(v, &linksPage{}) }

func (c *Console) showLinks(v *visit, p *linksPage) error {
	if err := service.Authorize(v.by, v.tenant, audit.Admin); err != nil {
		return err
	}
	if _, err := c.service.Tenant(v.ctx, v.by, v.tenant); err != nil {
		return err
	}
	p.Minutes = service.LinkLife.Minutes()
	return c.render(v, "links", "Sign-in links", p)
}

func (c *Console) createLink(v *visit) error {
	asked := wire.LinkRequest{Name: v.form.Get("name"), Role: audit.Role(v.form.Get("role"))}
	made, err := c.service.CreateLink(v.ctx, v.by, v.tenant, asked)
	if err != nil {
		return c.redisplay(v, err, c.links)
	}
	v.form = url.Values{}
	link := wire.Link{URL: web.LinkURL(web.BaseURL(v.r, c.flags.PublicURL), made.Code), ExpiresAt: made.ExpiresAt}
	return c.showLinks(v, &linksPage{New: &link, Asked: asked})
}

type openLinkPage struct {
	frame
	Code, Next string
	Person     audit.Caller
}

// openLink only offers to sign a named person in, since mail scanners and link previews fetch
// such a link before that person does. The link that the server prints signs in at once.
func (c *Console) openLink(v *visit) error {
	if v.r.Method == http.MethodHead {
		return nil // a link checker must not use the link up
	}
	code := v.form.Get("code")
	link, err := c.service.Link(v.ctx, code)
	switch {
	case err != nil:
		return c.redisplay(v, err, c.signInForm)
	case !link.Named():
		return c.signInWithLink(v)
	}
	return c.render(v, "open-link", "Sign in", &openLinkPage{Code: code, Next: localPath(v.form.Get("next")), Person: link.Caller("")})
}

func (c *Console) signInWithLink(v *visit) error {
	if v.r.Method == http.MethodPost {
		v.dropCookie(draftCookie) // it may be the form of whoever used this browser before
	}
	secret, err := c.service.SignInWithLink(v.ctx, c.signIn(v), v.form.Get("code"))
	return c.finishSignIn(v, secret, err)
}
