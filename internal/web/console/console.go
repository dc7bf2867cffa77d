// Package console serves the web console. Every page is rendered on the
// server over the operations of package service, which authorises the caller
// and writes the trail.
package console

import (
	"net/http"
	"net/url"
	"regexp"

	"exhibit/internal/audit"
	"exhibit/internal/service"
	"exhibit/internal/web"
)

// securityPolicy lacks the value of its last directive.
const securityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors "

// Console is the http.Handler for every path that the API does not have.
type Console struct {
	service *service.Service
	flags   Flags
	// data is the server's data folder, for the commands that pages suggest.
	data string
	// frameAncestors says who may frame the pages, as a Content-Security-Policy does.
	frameAncestors string
	// sso is nil without an issuer.
	sso     *provider
	pages   pages
	origins *http.CrossOriginProtection
	mux     *http.ServeMux
}

// New returns the console, for flags that have passed Check. It does not
// contact the identity provider.
func New(s *service.Service, flags Flags, data string) *Console {
	c := &Console{service: s, flags: flags, data: data, pages: loadPages(), origins: http.NewCrossOriginProtection(), mux: http.NewServeMux()}
	c.frameAncestors = flags.frameAncestors()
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
		"GET /sign-in":         c.signInForm,
		"POST /sign-in":        c.signInWithToken,
		"GET " + web.LinkPath:  c.openLink,
		"POST " + web.LinkPath: c.signInWithLink,
		"GET /sign-in/sso":     c.startSSO,
		"GET " + callbackPath:  c.finishSSO,
		"/":                    c.notFound,
	} {
		c.mux.Handle(pattern, c.serve(h))
	}
	const (
		event     = "/t/{tenant}/events/{key}"
		newExport = "/t/{tenant}/exports/new"
		export    = "/t/{tenant}/exports/{id}"
		retention = "/t/{tenant}/retention"
		reject    = "/t/{tenant}/rejects/{id}"
		links     = "/t/{tenant}/links"
		sinks     = "/t/{tenant}/sinks"
		sink      = sinks + "/{id}"
		schedules = "/t/{tenant}/schedules"
		schedule  = schedules + "/{id}"
		erasures  = "/t/{tenant}/erasures"
		outbox    = outboxPath + "/{id}"
		tenant    = tenantsPath + "/{name}"
	)
	pages := map[string]handler{
		"/{$}":  c.home,
		"/keys": c.keys,

		"/t/{tenant}/events":    c.events,
		"/t/{tenant}/histogram": c.histogram,
		"/t/{tenant}/counts":    c.counts,
		event:                   c.event,
		"/t/{tenant}/exports":   c.exports,
		newExport:               c.exportForm,
		export:                  c.export,
		export + "/custody":     c.custody,
		retention:               c.retention,
		"/t/{tenant}/rejects":   c.rejects,
		reject:                  c.reject,
		links:                   c.links,
		"/t/{tenant}/feed":      c.feed,
		sinks:                   c.sinks,
		sink:                    c.sink,
		schedules:               c.schedules,
		schedule:                c.schedule,
		erasures:                c.erasures,
		erasures + "/{id}":      c.erasure,

		"/operations":      c.status,
		outboxPath:         c.outbox,
		outbox:             c.requeueForm,
		tenantsPath:        c.tenants,
		tenant:             c.tenantForm,
		tenant + "/delete": c.deleteTenantForm,
		tokensPath:         c.tokens,
	}
	for path, h := range pages {
		c.mux.Handle("GET "+path, c.serve(c.signedIn(h)))
	}
	// Each form is posted to path, and stands on page.
	for path, form := range map[string]struct {
		page string
		send handler
	}{
		"/sign-out": {"/", c.signOut},

		event:                            {event, c.showDetails},
		newExport:                        {newExport, c.exportForm},
		"/t/{tenant}/exports":            {newExport, c.requestExport},
		export + "/download":             {export, c.download},
		export + "/cancel":               {export, c.cancelExport},
		export + "/retry":                {export, c.retryExport},
		retention:                        {retention, c.setRetention},
		"/t/{tenant}/holds":              {retention, c.placeHold},
		"/t/{tenant}/holds/{id}/release": {retention, c.releaseHold},
		reject:                           {reject, c.showDetails},
		reject + "/replay":               {reject, c.replayReject},
		reject + "/drop":                 {reject, c.dropReject},
		links:                            {links, c.createLink},
		sinks:                            {sinks, c.createSink},
		sink:                             {sink, c.changeSink},
		sink + "/delete":                 {sink, c.deleteSink},
		schedules:                        {schedules, c.createSchedule},
		schedule:                         {schedule, c.pauseSchedule},
		schedule + "/delete":             {schedule, c.deleteSchedule},

		outbox + "/requeue":         {outbox, c.requeue},
		tenantsPath:                 {tenantsPath, c.createTenant},
		tenant:                      {tenant, c.changeTenant},
		tenant + "/delete":          {tenant + "/delete", c.deleteTenant},
		tokensPath:                  {tokensPath, c.createToken},
		tokensPath + "/{id}/revoke": {tokensPath, c.revokeToken},
	} {
		c.mux.Handle("POST "+path, c.serve(onPage(form.page, c.signedIn(form.send))))
		if pages[path] == nil {
			// Without the script, a refused form leaves its path in the address bar.
			c.mux.Handle("GET "+path, c.serve(onPage(form.page, func(v *visit) error { return v.redirect(v.frame.FormPage, nil) })))
		}
	}
}

var wildcard = regexp.MustCompile(`\{\w+\}`)

// onPage tells a form's handler the address of its page: the pattern, with the request's wildcards and query.
func onPage(pattern string, h handler) handler {
	return func(v *visit) error {
		path := wildcard.ReplaceAllStringFunc(pattern, func(name string) string { return url.PathEscape(v.r.PathValue(name[1 : len(name)-1])) })
		v.frame.FormPage = withQuery(path, v.r.URL.Query())
		return h(v)
	}
}

func (c *Console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("Content-Security-Policy", securityPolicy+c.frameAncestors)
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
