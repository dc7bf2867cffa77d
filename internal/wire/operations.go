package wire

import "exhibit/internal/ledger"

// HoldRequest asks for a legal hold. Without To it also covers all later events.
type HoldRequest struct {
	From   string `json:"from"`
	To     string `json:"to,omitempty"`
	TZ     string `json:"tz,omitempty"`
	Reason string `json:"reason"`

	Protected bool `json:"protected,omitempty" doc:"Only an operator places, sees or releases a protected hold."`
}

// CheckRequest bounds a ledger check. A missing bound is open.
type CheckRequest struct {
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
	TZ   string `json:"tz,omitempty"`
}

// PendingRollback is a rollback that awaits an operator's consent.
type PendingRollback struct {
	// Finding says how the database differs from the anchors.
	Finding string `json:"finding"`
	// Consent is what the operator signs with the ledger key.
	Consent ledger.Rollback `json:"consent"`
}

// Acknowledgement accepts a PendingRollback.
type Acknowledgement struct {
	Consent ledger.Rollback `json:"consent" doc:"The pending rollback's consent, signed with the ledger key."`
	Reason  string          `json:"reason"`
}

// RequeueRequest asks to revive a dead outbox event.
type RequeueRequest struct {
	Reason string `json:"reason"`
}

// MaintenanceRequest asks for a maintenance pass.
type MaintenanceRequest struct {
	DryRun bool `json:"dry_run,omitempty" doc:"Count what would go, and change nothing."`
}

// Readiness is a process's answer on /readyz.
type Readiness struct {
	Ready  bool            `json:"ready"`
	Roles  []string        `json:"roles"`
	Checks map[string]bool `json:"checks"`
}
