// Package console serves the web console. Every page is rendered on the
// server over the operations of package service, which authorises the caller
// and writes the trail.
package console

import (
	"net/http"
	"net/url"

	"exhibit/internal/audit"
	"exhibit/internal/service"
)

const securityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; frame-ancestors 'none'; base-uri 'none'"

// Console is the http.Handler for every path that the API does not have.
type Console struct {
	service *service.Service
	flags   Flags
	// sso is nil without an issuer.
	sso     *provider
	pages   pages
	origins *http.CrossOriginProtection
	mux     *http.ServeMux
}

// New returns the console, for flags that have passed Check. It does not
// contact the identity provider.
func New(s *service.Service, flags Flags) *Console {
	c := &Console{service: s, flags: flags, pages: loadPages(), origins: http.NewCrossOriginProtection(), mux: http.NewServeMux()}
	if flags.PublicURL != "" {
		_ = c.origins.AddTrustedOrigin(flags.origin()) // Flags.Check has validated it
	}
	if flags.OIDCIssuer != "" {
		c.sso = newProvider(flags)
	}
	c.route()
	return c
}

func (c *Console) route() {
	c.mux.HandleFunc("GET /static/{name}", c.pages.serveAsset)
	c.mux.Handle("GET /favicon.ico", http.RedirectHandler("/static/mark.svg", http.StatusFound))
	for pattern, h := range map[string]handler{
		"GET /sign-in":        c.signInForm,
		"POST /sign-in":       c.signInWithToken,
		"GET " + linkPath:     c.signInWithLink,
		"GET /sign-in/sso":    c.startSSO,
		"GET " + callbackPath: c.finishSSO,
		"/":                   c.notFound,
	} {
		c.mux.Handle(pattern, c.serve(h))
	}
	for pattern, h := range map[string]handler{
		"GET /{$}":       c.home,
		"POST /sign-out": c.signOut,
		"GET /keys":      c.keys,

		"GET /t/{tenant}/events":        c.events,
		"GET /t/{tenant}/histogram":     c.histogram,
		"GET /t/{tenant}/events/{key}":  c.event,
		"POST /t/{tenant}/events/{key}": c.event,

		"GET /t/{tenant}/exports":                c.exports,
		"GET /t/{tenant}/exports/new":            c.exportForm,
		"POST /t/{tenant}/exports/new":           c.exportForm,
		"POST /t/{tenant}/exports":               c.requestExport,
		"GET /t/{tenant}/exports/{id}":           c.export,
		"GET /t/{tenant}/exports/{id}/custody":   c.custody,
		"POST /t/{tenant}/exports/{id}/download": c.download,
		"POST /t/{tenant}/exports/{id}/cancel":   c.cancelExport,
		"POST /t/{tenant}/exports/{id}/retry":    c.retryExport,

		"GET /t/{tenant}/retention":           c.retention,
		"POST /t/{tenant}/retention":          c.setRetention,
		"POST /t/{tenant}/holds":              c.placeHold,
		"POST /t/{tenant}/holds/{id}/release": c.releaseHold,

		"GET /operations":                      c.status,
		"GET /operations/outbox":               c.outbox,
		"GET /operations/outbox/{id}":          c.requeueForm,
		"POST /operations/outbox/{id}/requeue": c.requeue,
		"GET /operations/tenants":              c.tenants,
		"POST /operations/tenants":             c.createTenant,
		"POST /operations/tenants/{name}":      c.changeTenant,
		"GET /operations/tokens":               c.tokens,
		"POST /operations/tokens":              c.createToken,
		"POST /operations/tokens/{id}/revoke":  c.revokeToken,
	} {
		c.mux.Handle(pattern, c.serve(c.signedIn(h)))
	}
}

func (c *Console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("Content-Security-Policy", securityPolicy)
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Referrer-Policy", "same-origin")
	h.Set("Cross-Origin-Opener-Policy", "same-origin")
	h.Set("Cache-Control", "no-store")
	c.mux.ServeHTTP(w, r)
}

func (c *Console) home(v *visit) error { return v.redirect(v.frame.Base()+"/events", nil) }

func (c *Console) notFound(*visit) error {
	return audit.Errorf(audit.NotFound, "not_found", "there is no such page").WithHint("check the address")
}

// withQuery returns a path with a query.
func withQuery(path string, query url.Values) string {
	if len(query) == 0 {
		return path
	}
	return path + "?" + query.Encode()
}
