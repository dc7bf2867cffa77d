package wire

import (
	"exhibit/internal/audit"
	"exhibit/internal/ledger"
)

// MaxErasureBytes bounds a signed erasure as JSON, and MaxPlanBytes the text and details of the events in a plan.
const (
	MaxErasureBytes = 16 << 20
	MaxPlanBytes    = 64 << 20
)

// ErasureRequest asks what an erasure would take. A missing bound is open.
type ErasureRequest struct {
	Query  string `json:"query" doc:"Its values are not masked, and a bare word is also looked for in details."`
	From   string `json:"from,omitempty"`
	To     string `json:"to,omitempty"`
	TZ     string `json:"tz,omitempty"`
	Reason string `json:"reason,omitempty" doc:"It goes on the trail and into packages, so it must not name the subject. With one, the answer has what is to be signed."`
}

// ErasurePlan is what an erasure would take now.
type ErasurePlan struct {
	// Query is as the events were tested against it.
	Query  string  `json:"query"`
	Count  int64   `json:"count"`
	Sample []Event `json:"sample"`
	// Unsealed counts the rows that match and have no leaf yet. They are not taken.
	Unsealed int64    `json:"unsealed"`
	Rejects  []string `json:"rejects"`
	audit.Reach
	// Obstacles names each hold and active export that would have it refused.
	Obstacles []string `json:"obstacles"`

	// Erasure is yet to be signed. Events has each of its events, in order, for the signer to check.
	Erasure *ledger.Erasure `json:"erasure,omitempty"`
	Events  []PlannedEvent  `json:"events,omitempty"`
}

// PlannedEvent has all that an event's digest covers. It has Salt and Details only if the query reads those.
type PlannedEvent struct {
	Event
	Commitment ledger.Hash `json:"commitment"`
	Salt       []byte      `json:"salt,omitempty"`
	// Details is text, so that no encoder changes a byte of it.
	Details string `json:"details,omitempty"`
}

// Stored returns the event as it is stored.
func (p PlannedEvent) Stored() *audit.Event {
	e := &audit.Event{
		Key: audit.Key{Time: p.Time, ReceivedAt: p.ReceivedAt, Position: p.Position},
		ID:  p.ID, Actor: p.Actor, Action: p.Action, Status: p.Status, TargetType: p.TargetType, TargetID: p.TargetID,
		SessionID: p.SessionID, RequestID: p.RequestID, Reason: p.Reason, ErrorCode: p.ErrorCode, ErrorPreview: p.ErrorPreview,
		IPFingerprint: p.IPFingerprint, UserAgentFingerprint: p.UserAgentFingerprint, Commitment: p.Commitment, Details: []byte(p.Details),
	}
	copy(e.Salt[:], p.Salt)
	return e
}
