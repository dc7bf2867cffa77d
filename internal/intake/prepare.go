package intake

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"exhibit/internal/audit"
	"exhibit/internal/intake/redact"
	"exhibit/internal/ledger"
)

// textFields names the values of textsOf, in order.
var textFields = [...]string{
	"id", "dedupe_key", "actor", "action", "status", "target_type", "target_id", "session_id", "request_id",
	"reason", "error_code", "error_preview", "source_ip", "user_agent",
}

func textsOf(s *audit.Submission) [len(textFields)]*string {
	return [...]*string{
		&s.ID, &s.DedupeKey, &s.Actor, &s.Action, &s.Status, &s.TargetType, &s.TargetID, &s.SessionID, &s.RequestID,
		&s.Reason, &s.ErrorCode, &s.ErrorPreview, &s.SourceIP, &s.UserAgent,
	}
}

// invalid returns why an event is refused. No message quotes a value, which
// may be a secret.
func invalid(field, format string, args ...any) *audit.EventError {
	return &audit.EventError{Field: field, Code: audit.CodeInvalidEvent, Message: fmt.Sprintf(format, args...)}
}

func tooLarge(size int) *audit.EventError {
	return invalid("", "the event has %d bytes, and the limit is 1 MiB; shorten its details", size)
}

// Prepare turns a submission into the event that is stored: checked,
// normalised, masked and fingerprinted. Its error is that of audit.RefuseEvents.
func Prepare(keyring *redact.Keyring, tenant string, s *audit.Submission) (audit.Event, error) {
	var e audit.Event
	rand.Read(e.Salt[:])
	if refusal := prepare(keyring, tenant, s, &e); refusal != nil {
		return audit.Event{}, audit.RefuseEvents([]audit.EventError{*refusal})
	}
	return e, nil
}

// prepare fills in e, which has its Salt.
func prepare(keyring *redact.Keyring, tenant string, s *audit.Submission, e *audit.Event) *audit.EventError {
	if refusal := check(s); refusal != nil {
		return refusal
	}
	if len(s.Details) > 0 {
		details, err := redact.JSON(s.Details)
		if err != nil {
			return invalid("details", "%v", err)
		}
		if string(details) != "null" {
			e.Details = details
		}
	}
	e.Time, e.Status = audit.MicrosOf(s.Time), s.Status
	if e.Status == "" {
		e.Status = audit.StatusUnknown
	}
	e.ID, e.Actor, e.Action = redact.Text(s.ID), redact.Text(s.Actor), redact.Text(s.Action)
	e.TargetType, e.TargetID = redact.Text(s.TargetType), redact.Text(s.TargetID)
	e.SessionID, e.RequestID = redact.Text(s.SessionID), redact.Text(s.RequestID)
	e.Reason, e.ErrorCode, e.ErrorPreview = redact.Text(s.Reason), redact.Text(s.ErrorCode), redact.Text(s.ErrorPreview)
	e.IPFingerprint, e.UserAgentFingerprint = keyring.Address(tenant, s.SourceIP), keyring.UserAgent(tenant, s.UserAgent)
	e.Commitment = ledger.Commit(e.Salt, e.Details)
	if e.Identity = s.Identity; e.Identity == nil && (s.ID != "" || s.DedupeKey != "") {
		e.Identity = identity(keyring, tenant, s, e)
	}
	return nil
}

func check(s *audit.Submission) *audit.EventError {
	switch {
	case s.Time.IsZero():
		return invalid("time", "is required; %s", timeHint)
	case s.Time.Before(audit.MinTime.UTC()) || !s.Time.Before(audit.MaxTime.UTC()):
		return invalid("time", "must lie in the years 1 to 9999")
	case strings.TrimSpace(s.Action) == "":
		return invalid("action", "is required; name what was done, such as user.login")
	case !validStatus(s.Status):
		return invalid("status", "must be success, failure or unknown; put any other outcome in error_code")
	}
	size := len(s.Details)
	for i, text := range textsOf(s) {
		if len(*text) > audit.MaxFieldBytes {
			return invalid(textFields[i], "has %d bytes, and the limit is 4 KiB; put long text in details", len(*text))
		}
		size += len(*text)
	}
	if size > audit.MaxEventBytes {
		return tooLarge(size)
	}
	return nil
}

func validStatus(s string) bool {
	return s == "" || s == audit.StatusSuccess || s == audit.StatusFailure || s == audit.StatusUnknown
}

// identity hashes what was sent and not what is stored. So events that differ
// only in a secret are both kept, and neither a new masking rule nor a new
// fingerprint key makes a resend look new.
func identity(keyring *redact.Keyring, tenant string, s *audit.Submission, e *audit.Event) []byte {
	details := e.Details
	if details != nil && !bytes.Equal(details, s.Details) {
		details, _ = jsontext.AppendFormat(nil, s.Details, lenient...) // redact.JSON has found it valid
	}
	return keyring.Identity(tenant, strconv.FormatInt(int64(e.Time), 10), s.ID, s.DedupeKey, s.Actor, s.Action, e.Status,
		s.TargetType, s.TargetID, s.SessionID, s.RequestID, s.Reason, s.ErrorCode, s.ErrorPreview,
		redact.CanonicalAddress(s.SourceIP), s.UserAgent, string(details))
}

// Filter returns f with its values as they would be stored, and with the
// fingerprints of sourceIP if that is given. The keyring is used only then.
func Filter(keyring *redact.Keyring, tenant string, f audit.Filter, sourceIP string) (audit.Filter, error) {
	refuse := func(format string, args ...any) (audit.Filter, error) {
		return audit.Filter{}, audit.Errorf(audit.Invalid, "invalid_filter", format, args...).
			WithHint("filters match a field's whole value exactly")
	}
	if !validStatus(f.Status) {
		return refuse("the filter status must be success, failure or unknown")
	}
	for _, c := range f.Conditions() {
		// A stored value may be longer than it was sent: a symbol has three bytes.
		if len(c.Values[0]) > 3*audit.MaxFieldBytes {
			return refuse("the filter %s is longer than any stored value", c.Column)
		}
	}
	for _, value := range []*string{&f.Actor, &f.Action, &f.TargetType, &f.TargetID, &f.SessionID, &f.RequestID} {
		*value = redact.Text(*value)
	}
	if sourceIP != "" {
		if f.IPFingerprints = keyring.Addresses(tenant, sourceIP); f.IPFingerprints == nil {
			return refuse("the filter source_ip is blank")
		}
	}
	return f, nil
}
