package audit

import (
	"cmp"
	"strings"
	"time"
)

// Causes of a Reject, in addition to the codes of EventError and those that only a stream has.
const (
	CauseBadJSON       = "bad_json"
	CauseInvalidRecord = "invalid_record"
)

// A tenant keeps no more rejects than this, nor more bytes of them.
const (
	MaxRejects     = 1000
	MaxRejectBytes = 64 << 20
)

// Reject is a record that was set aside, because it could not be stored as it is.
type Reject struct {
	// ID is the same each time the record is delivered.
	ID string `json:"id"`
	// Stream, Shard and Sequence are set for a record of a stream.
	Stream   string `json:"stream,omitempty"`
	Shard    string `json:"shard,omitempty"`
	Sequence string `json:"sequence,omitempty"`
	// Tenant and Reading are set for a record that a sender posted.
	Tenant string `json:"tenant,omitempty"`
	Reading
	Arrived time.Time `json:"arrived_at"`
	Cause   string    `json:"cause"`
	Message string    `json:"message"`
	// Record has its secrets masked irreversibly, and placeholders for its IP addresses and user agents.
	Record string `json:"record" doc:"Empty in a list."`

	// Encrypted has what the placeholders stand for. It is empty if there was no keyring.
	Encrypted []byte `json:"-"`
}

// Values of Reading.Format beside the importer's formats.
const (
	FormatAuto = "auto"
	FormatHEC  = "hec"
	FormatOTLP = "otlp"
)

// Reading says how the records of a log are read, whether a sender posts them or `exhibit import` reads them. Each field is optional.
type Reading struct {
	Format string `json:"format,omitempty"`
	// Map holds "field=Column" pairs.
	Map []string `json:"map,omitempty"`
	// TZ is the time zone of times that name none.
	TZ           string `json:"tz,omitempty"`
	DateOrder    string `json:"date_order,omitempty"`
	RepeatedHour string `json:"repeated_hour,omitempty"`
}

// Correction changes a reject when it is replayed. What is empty stays as it was.
type Correction struct {
	// Record replaces Reject.Record, and may keep its placeholders.
	Record string `json:"record,omitempty"`
	Reading
}

// Changes reports whether the correction says anything.
func (c Correction) Changes() bool {
	return len(c.Map) > 0 || c.Record+c.Format+c.TZ+c.DateOrder+c.RepeatedHour != ""
}

// BatchReceipt says what became of a sender's records. Accepted, Duplicates and Rejected add up to all.
type BatchReceipt struct {
	Receipt
	Rejected int `json:"rejected"`
	// Discarded counts the rejected records for which the tenant's rejects had no room.
	Discarded int `json:"discarded"`
	// Errors has the causes of the first hundred that were rejected.
	Errors []EventError `json:"errors,omitempty"`
}

// Over returns earlier, with what r says in place of its settings.
func (r Reading) Over(earlier Reading) Reading {
	if len(r.Map) == 0 {
		r.Map = earlier.Map
	}
	r.Format, r.TZ = cmp.Or(r.Format, earlier.Format), cmp.Or(r.TZ, earlier.TZ)
	r.DateOrder, r.RepeatedHour = cmp.Or(r.DateOrder, earlier.DateOrder), cmp.Or(r.RepeatedHour, earlier.RepeatedHour)
	return r
}

// Entry starts the trail's entry for something that is done to the reject.
func (r Reject) Entry(by Caller, action string) Entry {
	e := Entry{By: by, Action: action, Target: r.ID, Tenant: r.Tenant, Details: map[string]string{"cause": r.Cause}}
	if r.Tenant == "" {
		e.Details["place"] = r.Stream + "/" + r.Shard + "/" + r.Sequence
	}
	return e
}

// SplitMap returns the FIELD=PATH pairs of lists that have commas between them.
func SplitMap(lists ...string) (pairs []string) {
	for pair := range strings.SplitSeq(strings.Join(lists, ","), ",") {
		if pair = strings.TrimSpace(pair); pair != "" {
			pairs = append(pairs, pair)
		}
	}
	return pairs
}
