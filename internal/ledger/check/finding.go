package check

import (
	"fmt"

	"exhibit/internal/audit"
)

// Kind says what is wrong.
type Kind string

// The kinds of Finding.
const (
	// Changed is a row that differs from its leaf, or whose details differ
	// from their commitment.
	Changed Kind = "changed"
	// Removed is a leaf without a row.
	Removed Kind = "removed"
	// Inserted is a row that intake never stored.
	Inserted Kind = "inserted"
	// LedgerDamaged means that the ledger's own records are not those that
	// were signed. The rows under them cannot be checked.
	LedgerDamaged Kind = "ledger_damaged"
)

// Finding is one difference between what is stored and what was sealed.
type Finding struct {
	Kind Kind `json:"kind"`
	// Day is nil only if the head itself is invalid.
	Day *audit.Day `json:"day,omitempty"`
	// Row is nil for damage to the ledger.
	Row *Row `json:"row,omitempty"`
	// Message is a whole sentence without its full stop. Text from the store
	// is quoted in it.
	Message string `json:"message"`
}

// Row names a stored event by its key.
type Row struct {
	Time       audit.Micros `json:"time"`
	ReceivedAt audit.Micros `json:"received_at"`
	Position   uint32       `json:"position"`
	// ID is the id that the row holds now. A removed row has none.
	ID string `json:"id,omitempty"`
}

// String returns the message.
func (f Finding) String() string { return f.Message }

// maxQuotedID bounds how much of a row, which may be forged, goes into a message.
const maxQuotedID = 128

func rowFinding(kind Kind, k audit.Key, id, what string) Finding {
	id = id[:min(len(id), maxQuotedID)]
	name := "the event"
	if id != "" {
		name = fmt.Sprintf("the event %q", id)
	}
	return Finding{
		Kind: kind, Day: new(k.Time.Day()),
		Row:     &Row{Time: k.Time, ReceivedAt: k.ReceivedAt, Position: k.Position, ID: id},
		Message: fmt.Sprintf("%s of %s (received %s, position %d) %s", name, k.Time, k.ReceivedAt, k.Position, what),
	}
}

func ledgerFinding(day audit.Day, format string, args ...any) Finding {
	return Finding{
		Kind: LedgerDamaged, Day: &day,
		Message: fmt.Sprintf("the ledger of %s is damaged: ", day) + fmt.Sprintf(format, args...),
	}
}
