package wire

import (
	"fmt"

	"exhibit/internal/audit"
)

// ExportRequest asks for a package.
type ExportRequest struct {
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
	// Range is one of audit.RangeNames, in place of From and To.
	Range  string            `json:"range,omitempty"`
	TZ     string            `json:"tz,omitempty"`
	Reason string            `json:"reason"`
	Filter audit.FilterInput `json:"filter,omitzero"`
	Query  string            `json:"query,omitempty"`

	Format           string   `json:"format,omitempty"`
	IncludeDetails   bool     `json:"include_details,omitempty"`
	IncludeAddresses bool     `json:"include_addresses,omitempty"`
	AllowDamaged     bool     `json:"allow_damaged,omitempty"`
	Recipients       []string `json:"recipients,omitempty"`
	// Columns need the format xlsx, and IncludeDetails.
	Columns []string `json:"columns,omitempty"`
	// PreserveUntil is a time, or a date through which the package is kept.
	PreserveUntil string `json:"preserve_until,omitempty"`
	// PackageVersion is 1 or 2. If it is 0, the export gets the lowest that can hold it.
	PackageVersion int `json:"package_version,omitempty"`
	// Since describes the days of an earlier package, which this one is to cover too. SinceExport
	// names that package's export instead.
	Since       *audit.Since `json:"since,omitempty"`
	SinceExport string       `json:"since_export,omitempty"`
	// SplitRecords has a preview plan parts of at most this many records. Each is then requested with its Part.
	SplitRecords int64       `json:"split_records,omitempty"`
	Part         *audit.Part `json:"part,omitempty"`
}

// Preview is what a request would export if it were made now.
type Preview struct {
	audit.Range
	Records        int64              `json:"records"`
	Filter         audit.Filter       `json:"filter"`
	PackageVersion int                `json:"package_version"`
	Completeness   audit.Completeness `json:"completeness"`
	// Parts is set if the request has SplitRecords.
	Parts []PlannedPart `json:"parts,omitempty"`
	Notes
}

// Export is a request for a package, and what came of it. Times that have not
// come yet are zero.
type Export struct {
	ID     string             `json:"id"`
	Tenant string             `json:"tenant"`
	Status audit.ExportStatus `json:"status"`
	audit.Range
	TZ     string       `json:"tz"`
	Filter audit.Filter `json:"filter"`
	Reason string       `json:"reason"`
	audit.Options
	PackageVersion int `json:"package_version"`
	// Completeness is what the package has, or will have.
	Completeness audit.Completeness `json:"completeness"`
	// Since is the days of an earlier package that this one also covers.
	Since *audit.DaySpan `json:"since,omitempty"`

	// RequestedBy is the requester's name; RequesterID is its token or subject.
	RequestedBy string       `json:"requested_by"`
	RequesterID string       `json:"requester_id"`
	RequestedAt audit.Micros `json:"requested_at"`
	StartedAt   audit.Micros `json:"started_at,omitempty"`
	FinishedAt  audit.Micros `json:"finished_at,omitempty"`
	ExpiresAt   audit.Micros `json:"expires_at,omitempty"`

	Attempts int            `json:"attempts"`
	Progress audit.Progress `json:"progress"`
	audit.Result

	// ErrorCode is set once the export has failed. ErrorMessage also tells of
	// the last attempt while the export is retrying.
	ErrorCode    string `json:"error_code,omitempty"`
	ErrorMessage string `json:"error_message,omitempty"`

	// StalledAt is set while a queued export waits for an outbox event that is dead.
	StalledAt audit.Micros `json:"stalled_at,omitempty"`

	// History lists the export's cancellations, failures and retries, oldest first.
	History   []audit.Change   `json:"history"`
	Downloads []audit.Download `json:"downloads"`
}

// FileName returns the name under which a package is offered. It holds none of
// the requester's text.
func (x Export) FileName() string {
	name := fmt.Sprintf("exhibit-%s-%s.zip", x.Tenant, x.ID)
	if x.Part != nil {
		name = fmt.Sprintf("exhibit-%s-%s.zip", x.Tenant, partName(x.Tenant, *x.Part))
	}
	if len(x.Recipients) > 0 {
		name += ".age"
	}
	return name
}

// Confirmation is a caller's word that a download arrived whole.
type Confirmation struct {
	SHA256 string `json:"sha256" doc:"The hash of the file as it arrived."`
}
