// Package audit is Exhibit's domain: events, ranges, filters, exports, errors, and the
// interfaces of the archive and the queue. It imports only the standard library and a JSON reader.
package audit

import (
	"cmp"
	"time"
)

// Limits on what intake accepts.
const (
	MaxRequestBytes  = 16 << 20
	MaxRequestEvents = 10_000
	MaxEventBytes    = 1 << 20
	MaxFieldBytes    = 4 << 10
	MaxDetailsDepth  = 64
	MaxClockLead     = 24 * time.Hour
)

// The values of an event's status.
const (
	StatusSuccess = "success"
	StatusFailure = "failure"
	StatusUnknown = "unknown"
)

// Key orders a tenant's events fully: by event time, then by arrival. A batch
// is named by the microsecond at which it was received.
type Key struct {
	Time       Micros
	ReceivedAt Micros
	Position   uint32 // in the batch; duplicates and other days leave gaps
}

// Compare returns -1, 0 or 1 as k sorts before, with or after o.
func (k Key) Compare(o Key) int {
	if k.Time != o.Time {
		return cmp.Compare(k.Time, o.Time)
	}
	if k.ReceivedAt != o.ReceivedAt {
		return cmp.Compare(k.ReceivedAt, o.ReceivedAt)
	}
	return cmp.Compare(k.Position, o.Position)
}

// Event is an event as it is stored: masked, fingerprinted, and valid UTF-8
// without control characters.
type Event struct {
	Key

	ID                   string
	Actor                string
	Action               string
	Status               string
	TargetType           string
	TargetID             string
	SessionID            string
	RequestID            string
	Reason               string
	ErrorCode            string
	ErrorPreview         string
	IPFingerprint        string
	UserAgentFingerprint string

	// SourceIP and UserAgent are as they were sent. They go only as far as the store, which
	// encrypts them for a tenant that keeps addresses. They are not read back.
	SourceIP, UserAgent string

	// Commitment binds Salt and Details without revealing them.
	Commitment [32]byte
	// Salt and Details are read only on request. Details is compact JSON, kept
	// byte for byte, or empty.
	Salt    [16]byte
	Details []byte

	// Identity is a keyed hash of the id or dedupe key and the whole content,
	// time included. Two events with one Identity are one event. It is nil for
	// events that are always kept. Only its IdentityDigest is read back, on request.
	Identity []byte

	// TextsLost says that the store kept the long texts apart from the row, and has not found them.
	TextsLost bool
}

// TextColumns names the values of Event.Texts, in order.
func TextColumns() [13]string {
	return [13]string{
		"id", "actor", "action", "status", "target_type", "target_id", "session_id", "request_id",
		"reason", "error_code", "error_preview", "ip_fingerprint", "user_agent_fingerprint",
	}
}

// Texts returns the event's text fields in the order of TextColumns.
func (e *Event) Texts() [13]*string {
	return [13]*string{
		&e.ID, &e.Actor, &e.Action, &e.Status, &e.TargetType, &e.TargetID, &e.SessionID, &e.RequestID,
		&e.Reason, &e.ErrorCode, &e.ErrorPreview, &e.IPFingerprint, &e.UserAgentFingerprint,
	}
}

// Receipt counts what became of acknowledged events.
type Receipt struct {
	Accepted   int `json:"accepted"`
	Duplicates int `json:"duplicates"`
}

// Size returns the bytes of the event's text and details.
func (e *Event) Size() int {
	size := len(e.Details)
	for _, text := range e.Texts() {
		size += len(*text)
	}
	return size
}
