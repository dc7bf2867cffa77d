package console

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"exhibit/internal/audit"
	"exhibit/internal/web"
)

const (
	sessionCookie = "exhibit_session"
	// tenantCookie remembers the last tenant, for the navigation of pages that have none.
	tenantCookie = "exhibit_tenant"
	maxFormBytes = 256 << 10
)

// visit is one request.
type visit struct {
	w   http.ResponseWriter
	r   *http.Request
	ctx context.Context
	// form is the query of a GET, or the body of a POST.
	form    url.Values
	by      audit.Caller
	tenant  string
	frame   frame
	cookies cookieKind
}

// handler answers a visit, or returns the error to answer it with.
type handler func(*visit) error

func (c *Console) serve(h handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v := &visit{w: w, r: r, ctx: r.Context(), by: web.Caller(r, audit.Caller{}), tenant: r.PathValue("tenant"), cookies: c.cookieKind(r)}
		if r.Header.Get("Sec-Fetch-Dest") == "empty" {
			web.Quiet(r) // a background refresh by console.js
		}
		err := c.readForm(v)
		if err == nil && len(v.form["q"]) > 1 {
			err = audit.Errorf(audit.Invalid, "invalid_request", "the query is given %d times", len(v.form["q"])).WithHint("join them in one, with a space or with OR")
		}
		if err == nil {
			err = h(v)
		}
		if err == nil {
			return
		}
		c.setProblem(v, err)
		if err := c.render(v, "problem", http.StatusText(v.frame.status), &struct{ frame }{}); err != nil {
			c.service.Log.Error("a console page failed", "request_id", v.by.RequestID, "error", err)
			http.Error(w, "The server failed.", http.StatusInternalServerError)
		}
	}
}

func (c *Console) readForm(v *visit) error {
	if v.r.Method != http.MethodPost {
		v.form = v.r.URL.Query()
		v.frame.Notice = notices[v.form.Get("done")]
		return nil
	}
	if c.origins.Check(v.r) != nil {
		return audit.Errorf(audit.Forbidden, "cross_origin", "this form was sent from another site, so nothing was done").
			WithHint("if a proxy changes the host name, an operator sets --public-url")
	}
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, maxFormBytes)
	if v.r.ParseForm() != nil {
		return audit.Errorf(audit.Malformed, "malformed", "the form is too large or cannot be read").WithHint("go back and shorten what you entered")
	}
	v.form = v.r.PostForm
	return nil
}

// signedIn requires a valid session and, for a POST, that session's CSRF token.
func (c *Console) signedIn(h handler) handler {
	return func(v *visit) error {
		secret := v.cookie(sessionCookie)
		session, err := c.service.Session(v.ctx, secret)
		if audit.CodeOf(err) == "unauthenticated" {
			return v.toSignIn(secret != "")
		}
		if err != nil {
			return err
		}
		v.by = web.Caller(v.r, session.Caller(v.tenant))
		v.frame.CSRF = sign(secret, "exhibit console form")
		if err := c.selectTenant(v, session); err != nil {
			return err
		}
		switch {
		case v.r.Method != http.MethodPost:
			v.restoreDraft()
		case !hmac.Equal([]byte(v.form.Get("csrf")), []byte(v.frame.CSRF)):
			v.keepDraft()
			return audit.Errorf(audit.Forbidden, "stale_form", "this form belongs to another session, so nothing was done").
				WithHint("go back to the form, check it and send it again")
		case v.cookie(draftCookie) != "":
			v.dropCookie(draftCookie) // this may be the same form sent again, or a sign-out
		}
		return h(v)
	}
}

func (v *visit) toSignIn(ended bool) error {
	query := url.Values{}
	if v.r.Method == http.MethodPost {
		v.keepDraft()
		query.Set("next", v.frame.FormPage)
	} else if v.r.URL.Path != "/" {
		query.Set("next", v.r.URL.RequestURI())
	}
	if ended {
		query.Set("done", "ended")
		v.dropCookie(sessionCookie)
	}
	return v.redirect("/sign-in", query)
}

// sign derives a token for one purpose from a session's secret.
func sign(secret, purpose string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(purpose))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// selectTenant chooses the tenant that the navigation leads into.
func (c *Console) selectTenant(v *visit, session audit.Session) error {
	f := &v.frame
	if v.by.Role == audit.Operator {
		tenants, err := c.service.Tenants(v.ctx, v.by)
		if err != nil {
			return err
		}
		for _, t := range tenants {
			if !t.Deleted() || t.Name == v.tenant { // or that page's links and forms would lead into another tenant
				f.Tenants = append(f.Tenants, t.Name)
			}
		}
	} else {
		for _, g := range session.Grants {
			f.Tenants = append(f.Tenants, g.Tenant)
		}
		slices.Sort(f.Tenants)
		f.Tenants = slices.Compact(f.Tenants)
	}
	last := v.cookie(tenantCookie)
	firstOf := func(names ...string) string {
		names = append(names, last, audit.DefaultTenant, f.Tenants[0])
		return names[slices.IndexFunc(names, func(name string) bool { return slices.Contains(f.Tenants, name) })]
	}
	f.Tenant = firstOf(v.tenant)
	if f.Home = f.Tenant; f.Trail() && v.by.Role == audit.Operator {
		f.Home = firstOf()
	}
	if f.Tenant == v.tenant && f.Tenant != last && f.Tenant != audit.TrailTenant {
		v.setCookie(tenantCookie, f.Tenant, 0)
	}
	f.By = session.Caller(f.Tenant)
	return nil
}

func (v *visit) redirect(path string, query url.Values) error {
	http.Redirect(v.w, v.r, withQuery(path, query), http.StatusSeeOther)
	return nil
}

// done redirects to a page that shows one of the notices.
func (v *visit) done(path, notice string) error {
	return v.redirect(path, url.Values{"done": {notice}})
}

// with returns a copy of query with the pairs of name and value set. An empty
// value removes its name.
func with(query url.Values, pairs ...string) url.Values {
	changed := url.Values{}
	maps.Copy(changed, query)
	for pair := range slices.Chunk(pairs, 2) {
		if changed.Del(pair[0]); pair[1] != "" {
			changed.Set(pair[0], pair[1])
		}
	}
	return changed
}

// only returns the named fields of form, with all their values that are not empty.
func only(form url.Values, names ...string) url.Values {
	kept := url.Values{}
	for _, name := range names {
		if values := audit.ValuesOf(form[name]...); values != nil {
			kept[name] = values
		}
	}
	return kept
}
