package audit

import (
	"errors"
	"fmt"
	"slices"
	"strings"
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
	Kind    Kind
	Code    string // stable, for programs
	Message string // names the cause
	// Hint says how to fix it, in words that are true in the API, the command and the console
	// alike: it names only flags of the server and commands that have no counterpart. To name a
	// field of the request, set Fix instead.
	Hint       string
	Fix        *Fix
	RetryAfter time.Duration
	// Position is where a query is wrong, in characters from 1.
	Position int
	// Events lists every refused event of a batch, in order.
	Events []EventError

	// format and args are what Errorf made Message from.
	format string
	args   []any
}

// Field is the name of a request's field. Given to Errorf as an argument, it can be reworded by MessageIn.
type Field string

// Wording is how a form names fields and times, where that differs from the API.
type Wording interface {
	Field(Field) string
	// Time is also given the field that the message named last, if any.
	Time(Field, Micros) string
}

// Fix names a field whose change would cure a refusal. The API, the command and
// the console each put it into their own words.
type Fix struct {
	// Field is a field of the request or, if Tenant is set, one of that tenant's settings.
	Field  string `json:"field"`
	Tenant string `json:"tenant,omitempty"`
	// Value is one that would be accepted.
	Value string `json:"value"`
	// Note is the rest of the hint.
	Note string `json:"note,omitempty"`
}

// Errorf returns a refusal.
func Errorf(kind Kind, code, format string, args ...any) *Error {
	return &Error{Kind: kind, Code: code, Message: fmt.Sprintf(format, args...), format: format, args: args}
}

// MessageIn returns the message with its fields and times as w puts them.
func (e *Error) MessageIn(w Wording) string {
	if e.Message != fmt.Sprintf(e.format, e.args...) {
		return e.Message // it was not made by Errorf, or was changed since
	}
	args := slices.Clone(e.args)
	var last Field
	for i, arg := range args {
		switch arg := arg.(type) {
		case Field:
			last, args[i] = arg, w.Field(arg)
		case Micros:
			args[i] = w.Time(last, arg)
		}
	}
	return fmt.Sprintf(e.format, args...)
}

// WithHint sets the hint and returns e.
func (e *Error) WithHint(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	return e
}

// WithFix sets the fix and returns e.
func (e *Error) WithFix(f Fix) *Error {
	e.Fix = &f
	return e
}

// HintIn returns the hint, with the fix as word puts it if there is one.
func (e *Error) HintIn(word func(Fix) string) string {
	if e.Fix == nil {
		return e.Hint
	}
	return strings.TrimSuffix(word(*e.Fix)+"; "+e.Fix.Note, "; ")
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
	return e.WithHint("none of these events was stored; correct or remove the refused events and send the request again")
}

// NoSuch is the answer for an id that names nothing the caller may see.
func NoSuch(noun, id string) *Error {
	return Errorf(NotFound, "not_found", "there is no %s %.80q", noun, id)
}

// Outage returns the refusal of a call that is worth repeating in a moment.
func Outage(code, message string) *Error {
	return &Error{Kind: Unavailable, Code: code, Message: message, Hint: "try again shortly", RetryAfter: time.Second}
}

// CodeKeyUnavailable says that AWS KMS or Vault does not sign. An export waits for that to end.
const CodeKeyUnavailable = "key_unavailable"

// The refusals with that code.
var (
	ErrPackageKeyUnavailable = Errorf(Unavailable, CodeKeyUnavailable, "the service that keeps the package key does not sign")
	ErrLedgerKeyUnavailable  = Errorf(Unavailable, CodeKeyUnavailable, "the service that keeps the ledger key does not sign")
)

// Cause returns the message, with the field if there is one.
func (e EventError) Cause() string {
	if e.Field == "" {
		return e.Message
	}
	return fmt.Sprintf("field %q: %s", e.Field, e.Message)
}
