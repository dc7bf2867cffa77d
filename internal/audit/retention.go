package audit

import "fmt"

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
	// Held lists the days before the watermark that a hold keeps.
	Held []DayCount `json:"held"`
}

// DayCount is a day and the number of its events.
type DayCount struct {
	Day    Day   `json:"day"`
	Events int64 `json:"events"`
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

	// Errors names each step that failed or ran out of time.
	Errors []string `json:"errors"`
}

// PurgedDay is one tenant's day in a MaintenanceReport.
type PurgedDay struct {
	Tenant string `json:"tenant"`
	DayCount
}

// RangePurged refuses r, of which retention has purged first, last and perhaps
// days between them. newest is the tenant's latest purged day.
func RangePurged(r Range, first, last, newest Day) *Error {
	which := first.String()
	if last != first {
		which += " to " + last.String()
	}
	e := Errorf(Invalid, "range_purged", "the range covers days that retention has purged: %s (UTC)", which)
	const keep = "to keep older events from now on, raise the tenant's retention or place a hold"
	switch {
	case last < r.LastDay():
		return e.WithFix(Fix{Field: "from", Value: (last + 1).String(), Note: "that is a UTC date; " + keep})
	case first > r.FirstDay():
		return e.WithFix(Fix{Field: "to", Value: (first - 1).String(), Note: fmt.Sprintf("or start on %s or later; those are UTC dates; %s", newest+1, keep)})
	}
	return e.WithFix(Fix{Field: "from", Value: (newest + 1).String(), Note: "that is a UTC date, and the range must end after it; " + keep})
}
