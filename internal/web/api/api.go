// Package api serves the service's operations over HTTP, and their OpenAPI
// document. A request is checked in this order: its token (401), its tenant
// (404), its role (403), and only then its content. The service checks the
// tenant and the access role.
package api

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"reflect"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"exhibit/internal/audit"
	"exhibit/internal/service"
	"exhibit/internal/web"
	"exhibit/internal/wire"
)

type api struct {
	svc    *service.Service
	log    *slog.Logger
	mux    *http.ServeMux
	doc    *huma.OpenAPI
	bodies *bodyBudget
	// publicURL is where browsers reach the console, or empty.
	publicURL string
}

// New returns the handler of /v1/, /services/ and /openapi.json. It belongs inside web.Wrap.
func New(svc *service.Service, publicURL string, log *slog.Logger) http.Handler {
	a := &api{svc: svc, log: cmp.Or(log, slog.New(slog.DiscardHandler)), mux: http.NewServeMux(), doc: newDocument(), bodies: newBodyBudget(), publicURL: publicURL}
	a.routeEvents()
	a.routeShippers()
	a.routeRejects()
	a.routeSearch()
	a.routeExports()
	a.routeDelivery()
	a.routeAccess()
	a.routeRetention()
	a.routeErasures()
	a.routeLedger()
	a.routeOperations()
	a.routeDocument()
	a.mux.HandleFunc("/", a.noRoute)
	return a.mux
}

// Values of route.role beside the five roles.
const (
	anyone   audit.Role = "none"
	anyToken audit.Role = "any"
)

// route describes an operation, both to the router and to the OpenAPI document.
type route struct {
	pattern, id, summary string
	// role is the lowest access role that the service allows.
	role audit.Role
	// status is the status on success. handle defaults it to 200, or to 204 if there is no body.
	status int
	// query and header list the parameters. Any other in the query is refused.
	query, header []param
	// recordsRefusals says that the service puts a refusal on the trail, and so
	// must see a caller who is not allowed even if the request is malformed.
	recordsRefusals bool
	// maxBytes, if set, takes the place of maxJSONBytes for a caller who has the role.
	maxBytes int
	// long exempts the handler from the time limit.
	long bool
	// cachedAuth looks the token up in a short-lived cache, to spare intake a query per request.
	cachedAuth bool
	// protocol is set on a route for log shippers.
	protocol *protocol
}

// none is the body of a request or an answer that has none.
type none struct{}

// call is a request whose caller is known.
type call struct {
	w      http.ResponseWriter
	r      *http.Request
	ctx    context.Context
	by     audit.Caller
	tenant string
	id     string
	query  query
}

// handle serves an operation that takes and answers JSON.
func handle[In, Out any](a *api, rt route, do func(*call, In) (Out, error)) {
	rt.status = cmp.Or(rt.status, http.StatusOK)
	if reflect.TypeFor[Out]() == reflect.TypeFor[none]() {
		rt.status = http.StatusNoContent
	}
	a.describe(rt, a.jsonContent(reflect.TypeFor[In]()), a.jsonContent(reflect.TypeFor[Out]()))
	a.serve(rt, func(c *call) error {
		var in In
		limit := maxJSONBytes
		if c.by.Role.Includes(rt.role) {
			limit = cmp.Or(rt.maxBytes, limit)
		}
		if err := a.refuseMalformed(c, rt, readJSON(c.r, &in, limit)); err != nil {
			return err
		}
		out, err := do(c, in)
		if err != nil {
			return err
		}
		return writeJSON(c.w, rt.status, out)
	})
}

// serve registers do for the route. do may return an error only before it has begun its response.
func (a *api) serve(rt route, do func(*call) error) {
	a.mux.HandleFunc(rt.pattern, func(w http.ResponseWriter, r *http.Request) {
		c := &call{w: w, r: r, ctx: r.Context(), tenant: r.PathValue("tenant"), id: r.PathValue("id")}
		w.Header().Set("Cache-Control", "no-store")
		err := a.checkRequest(c, rt)
		if err == nil {
			err = do(c)
		}
		if err != nil {
			a.fail(c, rt, err)
		}
	})
}

func (a *api) checkRequest(c *call, rt route) (err error) {
	if rt.role == anyone {
		return nil
	}
	authenticate := a.svc.Authenticate
	if rt.cachedAuth {
		authenticate = a.svc.AuthenticateSender
	}
	token := bearer
	if rt.protocol != nil && rt.protocol.token != nil {
		token = rt.protocol.token
	}
	by, err := authenticate(c.ctx, token(c.r))
	if err != nil {
		return err
	}
	c.by = web.Caller(c.r, by)
	if rt.long {
		web.AllowLong(c.r)
	}
	if rt.protocol != nil && rt.protocol.ignoresQuery {
		return nil
	}
	c.query, err = parseQuery(c.r.URL.RawQuery, rt.query)
	return a.refuseMalformed(c, rt, err)
}

// refuseMalformed returns the error for a request that cannot be parsed, and so
// never reaches the service: a wrong tenant or access role still takes precedence
// over readErr. It returns nil if the request should continue to the service.
func (a *api) refuseMalformed(c *call, rt route, readErr error) error {
	if readErr == nil {
		return nil
	}
	role := rt.role
	if role == anyToken {
		role = c.by.Role
	}
	switch denied := service.Authorize(c.by, cmp.Or(c.tenant, c.by.Tenant), role); {
	case denied != nil && rt.recordsRefusals:
		return nil
	case denied != nil || c.tenant == "" || c.r.Method == http.MethodPut: // PUT may name a new tenant
		return cmp.Or(denied, readErr)
	}
	_, err := a.svc.Tenant(c.ctx, c.by, c.tenant)
	return cmp.Or(err, readErr)
}

func bearer(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

func (a *api) fail(c *call, rt route, err error) {
	refusal := service.Explain(err)
	switch {
	case refusal == nil:
		a.log.Error("a request failed", "request_id", web.RequestID(c.r), "error", err)
		refusal = web.Internal()
	case refusal.Kind == audit.Unavailable && err.Error() != refusal.Message && c.ctx.Err() == nil:
		a.log.Warn("a request met an outage", "request_id", web.RequestID(c.r), "error", err)
	}
	status := wire.Status(refusal.Kind)
	switch refusal.Code {
	case codeBodyTimeout:
		status = http.StatusRequestTimeout
	case codeUnsupportedEncoding, codeUnsupportedType:
		status = http.StatusUnsupportedMediaType
	}
	if rt.protocol == nil {
		web.WriteProblemAs(c.w, c.r, status, refusal)
		return
	}
	// 503 is the only one of these on which every shipper sends its batch again.
	if status >= http.StatusInternalServerError || status == http.StatusRequestTimeout {
		status = http.StatusServiceUnavailable
	}
	rt.protocol.refuse(c.w, c.r, status, refusal)
}

// noRoute answers a request that matches no route.
func (a *api) noRoute(w http.ResponseWriter, r *http.Request) {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete} {
		if _, pattern := a.mux.Handler(&http.Request{Method: method, URL: r.URL, Host: r.Host}); pattern != "/" {
			allowed = append(allowed, method)
		}
	}
	if allowed == nil {
		web.WriteProblem(w, r, audit.Errorf(audit.NotFound, "no_such_route", "the API has no such path").WithHint("/openapi.json lists the routes"))
		return
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	web.WriteProblemAs(w, r, http.StatusMethodNotAllowed,
		audit.Errorf(audit.Malformed, "method_not_allowed", "this path does not take %.20s", r.Method).WithHint("use %s", strings.Join(allowed, " or ")))
}
