package audit

import "slices"

// Hold keeps retention from purging any day that its range touches.
type Hold struct {
	ID     string `json:"id"`
	Tenant string `json:"tenant"`
	Range
	Reason     string `json:"reason"`
	PlacedBy   string `json:"placed_by"`
	PlacedAt   Micros `json:"placed_at"`
	ReleasedBy string `json:"released_by,omitempty"`
	ReleasedAt Micros `json:"released_at,omitempty"`
	// Protected hides the hold from everyone but operators.
	Protected bool `json:"protected,omitempty"`
	// Purged holds the days of the range that were gone before the hold was placed.
	Purged DaySpans `json:"purged,omitempty"`
}

// Retention says what a retention setting does to a tenant's events now.
type Retention struct {
	Tenant        string `json:"tenant"`
	RetentionDays int    `json:"retention_days"`
	// Watermark is zero if events are kept for ever. Whole days before it are
	// purged, unless they are held.
	Watermark Micros `json:"watermark,omitempty"`
	// PinnedBy is the active export that holds the watermark back, if any.
	PinnedBy string `json:"pinned_by,omitempty"`
	// Due lists the days that the next maintenance pass would purge.
	Due []DayCount `json:"due"`
	// Pinned lists the days that are past retention, and will go once the active exports end.
	Pinned []DayCount `json:"pinned"`
	// Held lists the days past retention that a hold keeps.
	Held []DayCount `json:"held"`
}

// ToPurge lists every day that will go, now or once the active exports end.
func (r Retention) ToPurge() []DayCount { return slices.Concat(r.Due, r.Pinned) }

// DayCount is a day and the number of its events.
type DayCount struct {
	Day    Day   `json:"day"`
	Events int64 `json:"events"`
}

// EventsOf adds up the events of the days.
func EventsOf(days []DayCount) (n int64) {
	for _, d := range days {
		n += d.Events
	}
	return n
}

// MaintenanceReport counts what one maintenance pass did or, in a dry run,
// would do.
type MaintenanceReport struct {
	DryRun     bool   `json:"dry_run"`
	StartedAt  Micros `json:"started_at"`
	FinishedAt Micros `json:"finished_at"`

	PackagesExpired int64 `json:"packages_expired"`
	ExportsFailed   int64 `json:"exports_failed"`
	ObjectsDeleted  int64 `json:"objects_deleted"`
	UploadsAborted  int64 `json:"uploads_aborted"`
	RowsPruned      int64 `json:"rows_pruned"`
	DaysPurged      int64 `json:"days_purged"`
	EventsPurged    int64 `json:"events_purged"`
	// Purged lists the days behind DaysPurged.
	Purged []PurgedDay `json:"purged"`

	// DaysMoved counts the days whose events went to cold files, and DaysToMove those that still wait for that.
	DaysMoved  int64 `json:"days_moved"`
	DaysToMove int64 `json:"days_to_move"`
	// Storage is measured at the end of the pass.
	Storage *Storage `json:"storage,omitempty"`

	// Errors names each step that failed or ran out of time.
	Errors []string `json:"errors"`
}

// PurgedDay is one tenant's day in a MaintenanceReport.
type PurgedDay struct {
	Tenant string `json:"tenant"`
	DayCount
}
