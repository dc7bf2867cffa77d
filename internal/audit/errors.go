package audit

import (
	"errors"
	"fmt"
	"time"
)

// Kind says whose problem an error is, and so which HTTP status answers it.
type Kind int

// The kinds of Error.
const (
	Invalid         Kind = iota + 1 // 422
	Malformed                       // 400
	Unauthenticated                 // 401
	Forbidden                       // 403
	NotFound                        // 404
	Conflict                        // 409
	Gone                            // 410
	TooLarge                        // 413
	Unsatisfiable                   // 416
	Throttled                       // 429
	BadArchive                      // 502
	Unavailable                     // 503
)

// Error is a refusal that is safe to show to the caller. Any other error is
// internal: it is logged, and the caller sees none of its text.
type Error struct {
	Kind       Kind
	Code       string // stable, for programs
	Message    string // names the cause
	Hint       string // names the mend
	RetryAfter time.Duration
	// Events lists every refused event of a batch, in order.
	Events []EventError
}

// Errorf returns a refusal.
func Errorf(kind Kind, code, format string, args ...any) *Error {
	return &Error{Kind: kind, Code: code, Message: fmt.Sprintf(format, args...)}
}

// WithHint sets the hint and returns e.
func (e *Error) WithHint(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	return e
}

func (e *Error) Error() string { return e.Message }

// CodeOf returns the code of the refusal in err's chain, or "".
func CodeOf(err error) string {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return ""
}

// Codes of an EventError.
const (
	CodeInvalidEvent    = "invalid_event"
	CodeBeyondRetention = "beyond_retention"
	CodeDayPurged       = "day_purged"
	CodeInFuture        = "time_in_future"
)

// EventError says why one event of a batch was refused.
type EventError struct {
	// Index counts the batch's events from 0.
	Index int `json:"index"`
	// Line is the line of the request body on which the event starts, from 1.
	Line    int    `json:"line,omitempty"`
	Field   string `json:"field,omitempty"`
	Code    string `json:"code"`
	Message string `json:"message"`
}

// RefuseEvents returns the error that refuses a batch for the given events,
// of which there is at least one.
func RefuseEvents(events []EventError) *Error {
	first := events[0]
	where := fmt.Sprintf("event %d", first.Index+1)
	if first.Line > 0 {
		where = fmt.Sprintf("line %d", first.Line)
	}
	if first.Field != "" {
		where += fmt.Sprintf(", field %q", first.Field)
	}
	e := Errorf(Invalid, first.Code, "%s: %s", where, first.Message)
	if len(events) > 1 {
		e.Message += fmt.Sprintf(" (and %d more refused)", len(events)-1)
	}
	e.Events = events
	return e.WithHint("nothing of this batch was stored; mend or remove the refused events and send it again")
}

// NoSuch is the answer for an id that names nothing the caller may see.
func NoSuch(noun, id string) *Error {
	return Errorf(NotFound, "not_found", "there is no %s %.80q", noun, id)
}
