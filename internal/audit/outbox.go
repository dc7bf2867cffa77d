package audit

import "time"

// OutboxStatus is where a delivery stands.
type OutboxStatus string

// An outbox event moves pending ⇄ processing → delivered, or ends dead. It is skipped if no
// export waits for it when its turn comes.
const (
	OutboxPending    OutboxStatus = "pending"
	OutboxProcessing OutboxStatus = "processing"
	OutboxDelivered  OutboxStatus = "delivered"
	OutboxSkipped    OutboxStatus = "skipped"
	OutboxDead       OutboxStatus = "dead"
)

// RequeueWindow is how long an operator has to revive a dead outbox event.
const RequeueWindow = 24 * time.Hour

// OutboxEvent is a delivery that was stored with the change of an export that needs it: a task
// for the queue, or a notice for a sink of how the export ended.
type OutboxEvent struct {
	ID string `json:"id"`
	Task
	// SinkID and Outcome are set for a notice.
	SinkID      string       `json:"sink_id,omitempty"`
	Outcome     Outcome      `json:"-"`
	Tenant      string       `json:"tenant"`
	Status      OutboxStatus `json:"status"`
	Attempts    int          `json:"attempts"`
	LastError   string       `json:"last_error,omitempty"`
	CreatedAt   Micros       `json:"created_at"`
	DeliveredAt Micros       `json:"delivered_at,omitempty"`
	DeadAt      Micros       `json:"dead_at,omitempty"`
	// Wanted reports whether the export, or the sink, still waits for this delivery.
	Wanted bool `json:"wanted"`
}
