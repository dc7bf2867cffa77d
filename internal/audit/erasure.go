package audit

import (
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"
)

// ErasureStatus is where an erasure stands.
type ErasureStatus string

// The values of ErasureStatus.
const (
	ErasureUnderWay ErasureStatus = "under_way"
	ErasureComplete ErasureStatus = "complete"
	// ErasureNotSigned is that of one which no ledger key of the key file has signed. It counts for nothing.
	ErasureNotSigned ErasureStatus = "not_signed"
)

// ErasureReceipt says what an erasure has done. It names no subject.
type ErasureReceipt struct {
	ID          string        `json:"id"`
	Tenant      string        `json:"tenant"`
	Status      ErasureStatus `json:"status" doc:"under_way, complete, or not_signed if no ledger key of the key file has signed it."`
	At          Micros        `json:"at"`
	RequestedBy string        `json:"requested_by"`
	Reason      string        `json:"reason"`
	CompletedAt Micros        `json:"completed_at,omitempty"`
	LastError   string        `json:"last_error,omitempty" doc:"Why it is not complete yet. It keeps trying."`

	Events   int64   `json:"events"`
	Days     int64   `json:"days"`
	DaysDone int64   `json:"days_done"`
	Span     DaySpan `json:"span" doc:"The first and the last UTC day of its events."`
	Rejects  int64   `json:"rejects"`
	Reach
	NotReached []string `json:"not_reached" doc:"What may still hold the events, in sentences."`
}

// Reach lists, by id, the exports and sinks that may have had an erasure's events.
type Reach struct {
	Deleted      []string `json:"packages_deleted"`
	Locked       []string `json:"packages_locked" doc:"Under Object Lock. They stay, and can still be downloaded."`
	Downloaded   []string `json:"packages_downloaded"`
	OfPurgedDays []string `json:"packages_of_purged_days" doc:"They have events that retention has purged, which could not be searched. They stay."`
	Sinks        []string `json:"sinks"`
}

// Beyond says what an erasure with this reach leaves.
func (r Reach) Beyond() (sentences []string) {
	for _, part := range []struct {
		what string
		ids  []string
	}{
		{"Packages under Object Lock, of exports", r.Locked}, {"Packages that were downloaded or delivered, of exports", r.Downloaded},
		{"Packages with days that have since been purged, which nothing searches, of exports", r.OfPurgedDays}, {"The receivers of sinks", r.Sinks},
	} {
		if len(part.ids) > 0 {
			sentences = append(sentences, part.what+" "+strings.Join(part.ids, ", ")+".")
		}
	}
	return append(sentences,
		"Backups and replicas of the database, the table and the archive, and Postgres's own files until it reuses their space.",
		"Mirrors, streams, the sources that the events came from, and whatever was searched, followed or downloaded earlier.",
		"The trail, which has what people typed into reasons and queries, except for subject terms.")
}

// RefuseErasure is the refusal for the holds and exports that are in an erasure's way.
func RefuseErasure(obstacles []string) error {
	return Errorf(Conflict, "erasure_blocked", "nothing is erased: %s", strings.Join(obstacles, "; ")).
		WithHint("release the hold, wait for the export or cancel it, or leave those days out of the range")
}

// WithWordsInDetails returns the query with each bare word or phrase also looked for in details.
func (x *Expr) WithWordsInDetails() *Expr {
	x, _ = x.Rewrite(func(term *Expr) (*Expr, error) { // this never fails
		if term.Field != FieldWord {
			return term, nil
		}
		return Or(term, Term(FieldDetails, slices.Concat(Value{""}, term.Values[0], Value{""}))), nil
	})
	return x
}

// Withheld stands for a value that is not kept.
const Withheld = "[withheld]"

// WithheldFilter takes the place of an export's filter that named an erasure's subject.
func WithheldFilter() Filter { return Filter{Query: Is(FieldSubject, Withheld)} }

// withoutSubjects returns the query with Withheld for the value of each subject term.
func (x *Expr) withoutSubjects() *Expr {
	x, _ = x.Rewrite(func(term *Expr) (*Expr, error) { // this never fails
		if term.Field == FieldSubject {
			return Is(FieldSubject, Withheld), nil
		}
		return term, nil
	})
	return x
}

// minNameLength keeps a value such as "1" from being found in every text.
const minNameLength = 3

// Naming returns the part of an erasure's query that says whom or what it is about: an exact value as a whole word, any other anywhere. It
// leaves out what is excluded, and the fields that only sort events into kinds. It may be nil.
func (x *Expr) Naming() *Expr {
	if x == nil || x.Op == OpNot || slices.Contains([]string{"action", "status", "target_type", "error_code"}, x.Field) {
		return nil
	}
	var parts []*Expr
	for _, part := range x.Of {
		parts = append(parts, part.Naming())
	}
	for _, value := range x.Values {
		var pieces []*Expr
		for _, piece := range value {
			switch anywhere := (Value{"", piece, ""}); {
			case utf8.RuneCountInString(piece) < minNameLength:
			case x.Field == FieldWord || len(value) > 1:
				pieces = append(pieces, Or(Term("reason", anywhere), Term(FieldDetails, anywhere)))
			default:
				pieces = append(pieces, Is(FieldSubject, piece))
			}
		}
		parts = append(parts, And(pieces...))
	}
	if parts = slices.DeleteFunc(parts, func(part *Expr) bool { return part == nil }); x.Op == OpAnd {
		return And(parts...)
	}
	return Or(parts...)
}

// NamedIn reports whether a text matches a query that Naming has returned. JSON is read as details are, so that a
// part of a word is not found in a member's name.
func (x *Expr) NamedIn(text string) bool {
	if json.Valid([]byte(text)) {
		return x != nil && x.Matches(&Event{Details: []byte(text)})
	}
	return x != nil && x.Matches(&Event{Reason: text})
}

// ValuesText returns the values of a query's terms, one to a line.
func (x *Expr) ValuesText() string {
	var lines []string
	for _, term := range x.Terms() {
		for _, value := range term.Values {
			lines = append(lines, value...)
		}
	}
	return strings.Join(lines, "\n")
}
