package audit

import "slices"

// Exact holds the fields that a filter compares with an event's own, as whole
// values. An empty one matches any.
type Exact struct {
	Actor      string `json:"actor,omitempty"`
	Action     string `json:"action,omitempty"`
	Status     string `json:"status,omitempty"`
	TargetType string `json:"target_type,omitempty"`
	TargetID   string `json:"target_id,omitempty"`
	SessionID  string `json:"session_id,omitempty"`
	RequestID  string `json:"request_id,omitempty"`
}

// FilterInput is a filter as a caller gives it: unmasked, and with a raw
// address. It is never stored or logged.
type FilterInput struct {
	Exact
	SourceIP string `json:"source_ip,omitempty"`
}

// Filter is a FilterInput with its values as events store them. Its zero value
// selects all.
type Filter struct {
	Exact
	// IPFingerprints holds one address's fingerprint under each key of the
	// keyring; any of them matches.
	IPFingerprints []string `json:"ip_fingerprints,omitempty"`
}

// FilterField is one field of a filter, and where its value is. The API's
// parameters, the command's flags and the console's inputs are made from these.
type FilterField struct {
	Name, Label, Help string
	Value             *string
}

// Fields lists the exact fields. Each has the name of the column that it matches.
func (x *Exact) Fields() []FilterField {
	return []FilterField{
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
func (f *FilterInput) Fields() []FilterField {
	return append(f.Exact.Fields(), FilterField{"source_ip", "Source address", "Where it came from; matched by fingerprint.", &f.SourceIP})
}

// FilterFields lists the fields of an empty FilterInput.
func FilterFields() []FilterField { return new(FilterInput).Fields() }

// ReadFilter returns the filter whose values get gives for the fields' names.
func ReadFilter(get func(name string) string) (f FilterInput) {
	for _, field := range f.Fields() {
		*field.Value = get(field.Name)
	}
	return f
}

// Condition says that a column equals one of Values.
type Condition struct {
	Column string
	Values []string
}

// Conditions lists what the filter asks, by the names of TextColumns.
func (f Filter) Conditions() []Condition {
	var out []Condition
	for _, field := range f.Fields() {
		if *field.Value != "" {
			out = append(out, Condition{Column: field.Name, Values: []string{*field.Value}})
		}
	}
	if len(f.IPFingerprints) > 0 {
		out = append(out, Condition{Column: "ip_fingerprint", Values: f.IPFingerprints})
	}
	return out
}

// Empty reports whether the filter selects every event.
func (f Filter) Empty() bool { return f.Exact == Exact{} && len(f.IPFingerprints) == 0 }

// Matches reports whether the filter selects e.
func (f Filter) Matches(e *Event) bool {
	is := func(want, got string) bool { return want == "" || want == got }
	return is(f.Actor, e.Actor) && is(f.Action, e.Action) && is(f.Status, e.Status) &&
		is(f.TargetType, e.TargetType) && is(f.TargetID, e.TargetID) &&
		is(f.SessionID, e.SessionID) && is(f.RequestID, e.RequestID) &&
		(len(f.IPFingerprints) == 0 || slices.Contains(f.IPFingerprints, e.IPFingerprint))
}
