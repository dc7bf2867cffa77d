package audit

import (
	"encoding/json"
	"errors"
	"slices"
)

// ByField holds a T for each field that a filter compares with an event's own, as a whole value.
type ByField[T string | Values] struct {
	Actor      T `json:"actor,omitempty"`
	Action     T `json:"action,omitempty"`
	Status     T `json:"status,omitempty"`
	TargetType T `json:"target_type,omitempty"`
	TargetID   T `json:"target_id,omitempty"`
	SessionID  T `json:"session_id,omitempty"`
	RequestID  T `json:"request_id,omitempty"`
}

// Exact holds one value for each field. An empty one matches any.
type Exact = ByField[string]

// Values are the values given for one field, any of which matches. In JSON they are a list, or one string.
type Values []string

// ValuesOf returns the texts that are not empty, each once.
func ValuesOf(texts ...string) (values Values) {
	seen := map[string]bool{"": true}
	for _, text := range texts {
		if !seen[text] {
			values, seen[text] = append(values, text), true
		}
	}
	return values
}

// MarshalJSON implements json.Marshaler.
func (v Values) MarshalJSON() ([]byte, error) {
	if len(v) == 1 {
		return json.Marshal(v[0])
	}
	return json.Marshal([]string(v))
}

// UnmarshalJSON implements json.Unmarshaler. An empty string is no value. An empty list is
// refused, since whoever built it hardly meant every event.
func (v *Values) UnmarshalJSON(text []byte) error {
	var one string
	if json.Unmarshal(text, &one) == nil {
		*v = ValuesOf(one)
		return nil
	}
	var list []string
	if json.Unmarshal(text, &list) != nil || len(list) == 0 || slices.Contains(list, "") {
		return errors.New("not a string, nor a list of strings that are not empty")
	}
	*v = list
	return nil
}

// FilterInput is a filter as a caller gives it: unmasked, and with raw
// addresses. It is never stored or logged.
type FilterInput struct {
	ByField[Values]
	SourceIP Values `json:"source_ip,omitempty"`
}

// Filter selects events by their values as they are stored. All of its parts must match, and its
// zero value selects all.
type Filter struct {
	Exact
	// IPFingerprints holds one address's fingerprint under each key of the
	// keyring; any of them matches.
	IPFingerprints []string `json:"ip_fingerprints,omitempty"`
	// Query holds what the other parts cannot say, such as a field with several values.
	Query *Expr `json:"query,omitempty"`
}

// FilterField is one field of a filter, and where its value is. The API's
// parameters, the command's flags and the console's inputs are made from these.
type FilterField[T string | Values] struct {
	Name, Label, Help string
	Value             *T
}

// Fields lists the fields. Each has the name of the column that it matches.
func (x *ByField[T]) Fields() []FilterField[T] {
	return []FilterField[T]{
		{"actor", "Actor", "Who acted.", &x.Actor},
		{"action", "Action", "What they did, such as role.grant.", &x.Action},
		{"status", "Status", "success, failure or unknown.", &x.Status},
		{"target_type", "Target type", "The kind of thing acted on.", &x.TargetType},
		{"target_id", "Target id", "The thing acted on.", &x.TargetID},
		{"session_id", "Session id", "The session.", &x.SessionID},
		{"request_id", "Request id", "The request.", &x.RequestID},
	}
}

// Fields lists every field that a caller may give.
func (f *FilterInput) Fields() []FilterField[Values] {
	return append(f.ByField.Fields(), FilterField[Values]{"source_ip", "Source address", "Where it came from; matched by fingerprint.", &f.SourceIP})
}

// FilterFields lists the fields of an empty FilterInput.
func FilterFields() []FilterField[Values] { return new(FilterInput).Fields() }

// ReadFilter returns the filter that has the values given under the fields' names.
func ReadFilter(given map[string][]string) (f FilterInput) {
	for _, field := range f.Fields() {
		*field.Value = ValuesOf(given[field.Name]...)
	}
	return f
}

// Expr returns the query that selects the same events, or nil if the filter is empty.
func (f FilterInput) Expr() *Expr {
	var terms []*Expr
	for _, field := range f.ByField.Fields() {
		if len(*field.Value) > 0 {
			terms = append(terms, Is(field.Name, *field.Value...))
		}
	}
	if len(f.SourceIP) > 0 {
		terms = append(terms, Is(FieldIP, f.SourceIP...))
	}
	return And(terms...)
}

// Expr returns the query that selects the same events, or nil if the filter is empty.
func (f Filter) Expr() *Expr {
	var terms []*Expr
	for _, field := range f.Fields() {
		if *field.Value != "" {
			terms = append(terms, Is(field.Name, *field.Value))
		}
	}
	if len(f.IPFingerprints) > 0 {
		terms = append(terms, Is(ColumnIP, f.IPFingerprints...))
	}
	return And(append(terms, f.Query)...)
}

// ForTrail returns the filter as a query, without the values of its subject terms, and cut short if a network has made it very long.
func (f Filter) ForTrail() string { return Clip(f.Expr().withoutSubjects().String(), 4*MaxQueryBytes) }

// Condition says that a column equals one of Values.
type Condition struct {
	Column string
	Values []string
}

// Conditions lists what every selected event satisfies, by the names of TextColumns. They are all
// that the filter asks only if it has no Query.
func (f Filter) Conditions() (conditions []Condition) {
	x := f.Expr()
	parts := []*Expr{x}
	if x != nil && x.Op == OpAnd {
		parts = x.Of
	}
	for _, part := range parts {
		if part != nil && part.Op == OpTerm && IsColumn(part.Field) && len(part.Patterns()) == 0 {
			conditions = append(conditions, Condition{Column: part.Field, Values: part.Exact()})
		}
	}
	return conditions
}

// Columns lists the columns that the filter's Query reads, of TextColumns and FieldDetails, each once.
func (f Filter) Columns() (columns []string) {
	for _, term := range f.Query.Terms() {
		columns = append(columns, ColumnsOf(term.Field)...)
	}
	slices.Sort(columns)
	return slices.Compact(columns)
}

// ReadsDetails reports whether events' details are needed to tell which the filter selects.
func (f Filter) ReadsDetails() bool { return slices.Contains(f.Columns(), FieldDetails) }

// Empty reports whether the filter selects every event.
func (f Filter) Empty() bool {
	return f.Exact == Exact{} && len(f.IPFingerprints) == 0 && f.Query == nil
}

// Matches reports whether the filter selects e, whose details must have been read if it ReadsDetails.
func (f Filter) Matches(e *Event) bool { return f.matchesFields(e) && f.Query.Matches(e) }

// MayMatch is Matches for an event whose details are withheld. See Expr.MayMatch.
func (f Filter) MayMatch(e *Event) bool { return f.matchesFields(e) && f.Query.MayMatch(e) }

func (f Filter) matchesFields(e *Event) bool {
	is := func(want, got string) bool { return want == "" || want == got }
	return is(f.Actor, e.Actor) && is(f.Action, e.Action) && is(f.Status, e.Status) &&
		is(f.TargetType, e.TargetType) && is(f.TargetID, e.TargetID) &&
		is(f.SessionID, e.SessionID) && is(f.RequestID, e.RequestID) &&
		(len(f.IPFingerprints) == 0 || slices.Contains(f.IPFingerprints, e.IPFingerprint))
}
