package wire

import (
	"encoding/json"

	"exhibit/internal/audit"
)

// MaxPageBytes bounds the text and details on a page of events. A larger event has a page to itself.
const MaxPageBytes = 4 << 20

// Search asks for a page of events. A missing bound is open.
type Search struct {
	From, To, TZ string
	// Range is one of audit.RangeNames, in place of From and To.
	Range string
	// An event must match both Filter and Query.
	Filter audit.FilterInput
	Query  string
	// Order is "asc", the default, or "desc".
	Order string
	// IncludeDetails needs an auditor or an admin, and the tenant's allow_details.
	IncludeDetails bool
	// IncludeAddresses needs an auditor or an admin, and the tenant's keep_addresses.
	IncludeAddresses bool
	Paging
}

// Event is an event as a search shows it.
type Event struct {
	Time                 audit.Micros    `json:"time"`
	ID                   string          `json:"id"`
	Actor                string          `json:"actor"`
	Action               string          `json:"action"`
	Status               string          `json:"status"`
	TargetType           string          `json:"target_type"`
	TargetID             string          `json:"target_id"`
	SessionID            string          `json:"session_id"`
	RequestID            string          `json:"request_id"`
	Reason               string          `json:"reason"`
	ErrorCode            string          `json:"error_code"`
	ErrorPreview         string          `json:"error_preview"`
	IPFingerprint        string          `json:"ip_fingerprint"`
	UserAgentFingerprint string          `json:"user_agent_fingerprint"`
	SourceIP             string          `json:"source_ip,omitempty" doc:"Only with include_addresses, and if it is kept."`
	UserAgent            string          `json:"user_agent,omitempty" doc:"Only with include_addresses, and if it is kept."`
	ReceivedAt           audit.Micros    `json:"received_at"`
	Position             uint32          `json:"position"`
	Details              json.RawMessage `json:"details,omitempty"`
}

// Count is how many events have one value.
type Count struct {
	Value string `json:"value"`
	Count int64  `json:"count"`
}

// Import is a sender's statement of a file that it has imported. The server
// has not seen the file.
type Import struct {
	Name       string `json:"name"`
	SHA256     string `json:"sha256,omitempty"`
	Format     string `json:"format,omitempty"`
	Size       int64  `json:"size,omitempty"`
	Accepted   int    `json:"accepted,omitempty"`
	Duplicates int    `json:"duplicates,omitempty"`
	Rejected   int    `json:"rejected,omitempty"`
}

// DropRequest asks to delete a reject.
type DropRequest struct {
	Reason string `json:"reason"`
}

// RejectPage is some of a tenant's rejects, without their records.
type RejectPage struct {
	Rejects    []audit.Reject `json:"rejects"`
	NextCursor string         `json:"next_cursor"`
	Total      int64          `json:"total" doc:"How many rejects the tenant has, of any cause."`
	Full       bool           `json:"full" doc:"Whether further bad records are discarded."`
	Hint       string         `json:"hint,omitempty" doc:"What to do if they are full."`
}
