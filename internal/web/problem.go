package web

import (
	"encoding/json"
	"net/http"
	"strconv"
	"time"

	"exhibit/internal/audit"
)

// Problem is a problem document, as RFC 9457 defines it.
type Problem struct {
	Type      string             `json:"type"`
	Title     string             `json:"title"`
	Status    int                `json:"status"`
	Code      string             `json:"code" doc:"Stable, for programs."`
	Detail    string             `json:"detail" doc:"Names the cause."`
	Hint      string             `json:"hint,omitempty" doc:"Names the mend."`
	RequestID string             `json:"request_id,omitempty"`
	Errors    []audit.EventError `json:"errors,omitempty" doc:"Every refused event of a batch."`
}

// Internal returns what a caller is told of a fault of the server.
func Internal() *audit.Error {
	return (&audit.Error{Code: "internal", Message: "the server failed"}).
		WithHint("an operator finds the cause in the server's log, under this request's id")
}

// Overloaded returns the refusal of a request for which there is no room.
func Overloaded() *audit.Error {
	e := audit.Errorf(audit.Unavailable, "overloaded", "the server is too busy, and has done nothing of this request")
	e.RetryAfter = time.Second
	return e.WithHint("try again shortly")
}

// Status returns the HTTP status that answers a kind of refusal.
func Status(kind audit.Kind) int {
	switch kind {
	case audit.Invalid:
		return http.StatusUnprocessableEntity
	case audit.Malformed:
		return http.StatusBadRequest
	case audit.Unauthenticated:
		return http.StatusUnauthorized
	case audit.Forbidden:
		return http.StatusForbidden
	case audit.NotFound:
		return http.StatusNotFound
	case audit.Conflict:
		return http.StatusConflict
	case audit.Gone:
		return http.StatusGone
	case audit.TooLarge:
		return http.StatusRequestEntityTooLarge
	case audit.Unsatisfiable:
		return http.StatusRequestedRangeNotSatisfiable
	case audit.Throttled:
		return http.StatusTooManyRequests
	case audit.BadArchive:
		return http.StatusBadGateway
	case audit.Unavailable:
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}

// WriteProblem answers with a refusal.
func WriteProblem(w http.ResponseWriter, r *http.Request, e *audit.Error) {
	WriteProblemAs(w, r, Status(e.Kind), e)
}

// WriteProblemAs is WriteProblem for a status that only HTTP has a use for.
func WriteProblemAs(w http.ResponseWriter, r *http.Request, status int, e *audit.Error) {
	x := exchangeOf(r)
	x.code = e.Code
	h := w.Header()
	h.Del("Content-Length")
	h.Set("Content-Type", "application/problem+json")
	h.Set("Cache-Control", "no-store")
	if e.RetryAfter > 0 || e.Kind == audit.Throttled {
		h.Set("Retry-After", strconv.Itoa(max(int((e.RetryAfter+time.Second-1)/time.Second), 1)))
	}
	if status == http.StatusUnauthorized {
		h.Set("WWW-Authenticate", "Bearer")
	}
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(Problem{ // fails only if the client has gone
		Type: "about:blank", Title: http.StatusText(status), Status: status,
		Code: e.Code, Detail: e.Message, Hint: e.Hint, RequestID: x.id, Errors: e.Events,
	})
}
