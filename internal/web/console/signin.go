package console

import (
	"strings"
	"unicode"

	"exhibit/internal/service"
	"exhibit/internal/web"
)

type signInPage struct {
	frame
	Next string
	SSO  bool
	// SignedIn names whose session the browser has, as after Back or in a tab that was opened earlier.
	SignedIn string
	// ByLink leaves out the other ways, which are not for someone whom an application has sent.
	ByLink bool
}

func (c *Console) signInForm(v *visit) error {
	p := &signInPage{Next: localPath(v.form.Get("next")), SSO: c.sso != nil, ByLink: v.r.URL.Path == web.LinkPath}
	if session, err := c.service.Session(v.ctx, v.cookie(sessionCookie)); err == nil {
		p.SignedIn, v.frame.Notice = session.Name, "" // the address may still say that the session is over
	}
	return c.render(v, "sign-in", "Sign in", p)
}

// localPath returns next if it stays on this site, and otherwise the start page.
func localPath(next string) string {
	// Browsers read a backslash as a slash, and skip tabs and line ends.
	misread := func(r rune) bool { return r == '\\' || unicode.IsControl(r) }
	if !strings.HasPrefix(next, "/") || strings.HasPrefix(next, "//") || strings.ContainsFunc(next, misread) {
		return "/"
	}
	return next
}

func (c *Console) signIn(v *visit) service.SignIn {
	return service.SignIn{From: v.by, Life: c.flags.SessionLife}
}

func (c *Console) signInWithToken(v *visit) error {
	v.frame.FormPage = withQuery("/sign-in", only(v.form, "next"))
	secret, err := c.service.SignInWithToken(v.ctx, c.signIn(v), strings.TrimSpace(v.form.Get("token")))
	return c.finishSignIn(v, secret, err)
}

// finishSignIn is the last step of every sign-in method: it sets the cookie, or shows err.
func (c *Console) finishSignIn(v *visit, secret string, err error) error {
	if err != nil {
		return c.redisplay(v, err, c.signInForm)
	}
	v.setCookie(sessionCookie, secret, 0)
	return v.redirect(localPath(v.form.Get("next")), nil)
}

func (c *Console) signOut(v *visit) error {
	if err := c.service.SignOut(v.ctx, v.by, v.cookie(sessionCookie)); err != nil {
		return err
	}
	v.dropCookie(sessionCookie)
	v.dropCookie(tenantCookie)
	return v.done("/sign-in", "signed-out")
}
