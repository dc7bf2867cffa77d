package audit

// Status says how the installation is doing, by the database clock.
type Status struct {
	// Version is that of the process which answers.
	Version string `json:"version"`

	Now               Micros `json:"now"`
	ExportsQueued     int64  `json:"exports_queued"`
	ExportsProcessing int64  `json:"exports_processing"`

	// The outbox figures count only events that an export waits for.
	OutboxPending int64 `json:"outbox_pending"`
	// OutboxAgeSeconds is how long the oldest pending event has been overdue.
	OutboxAgeSeconds float64 `json:"outbox_age_seconds"`
	OutboxDead       int64   `json:"outbox_dead"`

	// The delivery figures leave out what is paused. SinkLagSeconds is that of the sink which is furthest behind without failing.
	SinksFailing     int64   `json:"sinks_failing"`
	SinkLagSeconds   float64 `json:"sink_lag_seconds"`
	NoticesDead      int64   `json:"notices_dead"`
	SchedulesFailing int64   `json:"schedules_failing"`

	Ledgers []LedgerStatus `json:"ledgers"`

	// ClockSkewSeconds is how far the database's clock is ahead of the answering process's.
	ClockSkewSeconds float64         `json:"clock_skew_seconds"`
	Problems         []StatusProblem `json:"problems"`

	// Storage is as of LastMaintenance.
	Storage *Storage `json:"storage,omitempty"`

	NextMaintenance Micros             `json:"next_maintenance"`
	LastMaintenance *MaintenanceReport `json:"last_maintenance,omitempty"`
}

// ProblemKind says what a StatusProblem is about.
type ProblemKind string

// The kinds of StatusProblem.
const (
	// ProblemMismatch lasts until a ledger check finds the same range clean.
	ProblemMismatch ProblemKind = CodeLedgerMismatch
	// Each of these four lasts until a later try at the same work succeeds.
	ProblemLedgerKey ProblemKind = "ledger_key_unavailable"
	ProblemSealing   ProblemKind = "sealing_fails"
	ProblemAnchoring ProblemKind = "anchoring_fails"
	ProblemBuilding  ProblemKind = "building_fails"
	// ProblemErasure lasts until the erasure is complete, and ProblemErasureFile until the file is repaired or removed.
	ProblemErasure     ProblemKind = "erasure_fails"
	ProblemErasureFile ProblemKind = "erasure_file_unusable"
	// ProblemDelivery means that there are sinks or schedules, and no process runs them.
	ProblemDelivery ProblemKind = "delivery_stopped"
	// These two are found by the process that is asked.
	ProblemClock   ProblemKind = "clocks_differ"
	ProblemArchive ProblemKind = "archive_unavailable"
)

// StatusProblem is something that needs an operator.
type StatusProblem struct {
	Kind    ProblemKind `json:"kind"`
	Tenant  string      `json:"tenant,omitempty"`
	Message string      `json:"message"`
	Since   Micros      `json:"since,omitempty"`
}

// LedgerStatus says how sealing stands for one tenant.
type LedgerStatus struct {
	Tenant   string `json:"tenant"`
	Sequence int64  `json:"sequence"`
	// LagSeconds is how long the oldest unsealed event has waited.
	LagSeconds     float64 `json:"lag_seconds"`
	RefusedBatches int64   `json:"refused_batches"`
	// AnchorLagSeconds is how long the head's anchor, or an hourly one, has been due.
	AnchorLagSeconds float64 `json:"anchor_lag_seconds"`
	// Halted is why the sealer signs nothing for the tenant, if so.
	Halted string `json:"halted,omitempty"`
}
