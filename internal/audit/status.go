package audit

// Status says how the installation is doing, by the database clock.
type Status struct {
	Now               Micros `json:"now"`
	ExportsQueued     int64  `json:"exports_queued"`
	ExportsProcessing int64  `json:"exports_processing"`

	// The outbox figures count only events that an export waits for.
	OutboxPending int64 `json:"outbox_pending"`
	// OutboxAgeSeconds is how long the oldest pending event has been overdue.
	OutboxAgeSeconds float64 `json:"outbox_age_seconds"`
	OutboxDead       int64   `json:"outbox_dead"`

	Ledgers []LedgerStatus `json:"ledgers"`

	NextMaintenance Micros             `json:"next_maintenance"`
	LastMaintenance *MaintenanceReport `json:"last_maintenance,omitempty"`
}

// LedgerStatus says how sealing stands for one tenant.
type LedgerStatus struct {
	Tenant   string `json:"tenant"`
	Sequence int64  `json:"sequence"`
	// LagSeconds is how long the oldest unsealed event has waited.
	LagSeconds     float64 `json:"lag_seconds"`
	RefusedBatches int64   `json:"refused_batches"`
	// Halted is why the sealer signs nothing for the tenant, if so.
	Halted string `json:"halted,omitempty"`
}
