package audit

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"
)

// Tenants that exist from the start.
const (
	DefaultTenant = "default"
	// TrailTenant holds Exhibit's own audit log. No client can write to it.
	TrailTenant = "_system"
)

// DefaultRetentionDays is a new tenant's retention.
const DefaultRetentionDays = 180

// Tenant is one organisation's log and its settings.
type Tenant struct {
	Name string `json:"name"`
	// RetentionDays is how long events are kept; 0 keeps them for ever.
	RetentionDays int `json:"retention_days"`
	// AllowDetails lets auditors and admins read events' details.
	AllowDetails bool `json:"allow_details"`
	// Shards is how many index keys a day has on DynamoDB. It only rises.
	Shards int `json:"shards"`
	// RateLimit caps intake, in events a second per process; 0 is no cap.
	RateLimit int    `json:"rate_limit"`
	CreatedAt Micros `json:"created_at"`

	// KeepAddresses keeps what each fingerprint stands for, and lets auditors and admins see it. AddressesSince is
	// when it was last turned on, if the tenant had events by then.
	KeepAddresses  bool   `json:"keep_addresses"`
	AddressesSince Micros `json:"addresses_since,omitempty"`
	// RecordSearches puts every search and count on the trail.
	RecordSearches bool `json:"record_searches"`

	// DeletedAt is when an operator deleted the tenant, and PurgedAt when maintenance had removed
	// the last of its days, packages and rejects.
	DeletedAt Micros `json:"deleted_at,omitempty"`
	PurgedAt  Micros `json:"purged_at,omitempty"`
}

var tenantName = regexp.MustCompile(`^[A-Za-z0-9-][A-Za-z0-9_-]{0,62}$`)

// ValidTenantName reports whether a client may create a tenant of this name. A leading "_" is reserved.
func ValidTenantName(name string) bool { return tenantName.MatchString(name) }

// TenantFolder returns what stands for a tenant in a path or an object's key. Capitals are
// percent-encoded, so "Acme" is "%41cme" and cannot meet "acme" on a disk that ignores case.
// Readers of Hive partitions, such as DuckDB, decode that. Any other name stays as it is.
func TenantFolder(name string) string {
	var folder strings.Builder
	for _, c := range []byte(name) {
		if 'A' <= c && c <= 'Z' {
			fmt.Fprintf(&folder, "%%%X", c)
		} else {
			folder.WriteByte(c)
		}
	}
	return folder.String()
}

// TenantOfFolder reverses TenantFolder. It returns a folder that is no tenant's as it is.
func TenantOfFolder(folder string) string {
	if name, err := url.PathUnescape(folder); err == nil && TenantFolder(name) == folder {
		return name
	}
	return folder
}

// CodeNoSuchTenant is the code of NoSuchTenant.
const CodeNoSuchTenant = "tenant_not_found"

// NoSuchTenant is the answer both for a tenant that does not exist and for one
// that the caller may not see.
func NoSuchTenant(name string) *Error {
	return Errorf(NotFound, CodeNoSuchTenant, "there is no tenant %.80q", name).
		WithHint("check the name, or have an operator create the tenant")
}

// Horizon returns the oldest instant that retention keeps at now. Of a deleted tenant it keeps none.
func (t Tenant) Horizon(now Micros) Micros {
	if t.Deleted() {
		return MaxTime
	}
	if t.RetentionDays == 0 {
		return MinTime
	}
	return max(now-Micros(t.RetentionDays)*microsPerDay, MinTime)
}

// Admit refuses the events that the tenant cannot keep at now: too old, on a
// purged day or too far ahead. Accepting one would mean dropping it later.
func (t Tenant) Admit(events []Event, now Micros, purged map[Day]bool) error {
	if t.Deleted() {
		return NoSuchTenant(t.Name)
	}
	var refused []EventError
	horizon, latest := t.Horizon(now), now+Micros(MaxClockLead/time.Microsecond)
	for i := range events {
		at := events[i].Time
		var code, message string
		switch {
		case purged[at.Day()]:
			code, message = CodeDayPurged, fmt.Sprintf("retention has purged %s, and a purged day takes no more events", at.Day())
		case at < horizon:
			code, message = CodeBeyondRetention, fmt.Sprintf(
				"%s is older than the tenant's retention of %d days; to keep it, set the tenant's retention_days to 0", at, t.RetentionDays)
		case at > latest:
			code, message = CodeInFuture, fmt.Sprintf("%s is more than 24 hours ahead; check the sender's clock", at)
		default:
			continue
		}
		refused = append(refused, EventError{Index: i, Field: "time", Code: code, Message: message})
	}
	if refused != nil {
		return RefuseEvents(refused)
	}
	return nil
}
