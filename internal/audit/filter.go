package audit

import "slices"

// Filter selects events by exact values. Its zero value selects all.
type Filter struct {
	Actor      string `json:"actor,omitempty"`
	Action     string `json:"action,omitempty"`
	Status     string `json:"status,omitempty"`
	TargetType string `json:"target_type,omitempty"`
	TargetID   string `json:"target_id,omitempty"`
	SessionID  string `json:"session_id,omitempty"`
	RequestID  string `json:"request_id,omitempty"`
	// IPFingerprints holds one address's fingerprint under each key of the
	// keyring; any of them matches.
	IPFingerprints []string `json:"ip_fingerprints,omitempty"`
}

// Condition says that a column equals one of Values.
type Condition struct {
	Column string
	Values []string
}

// Conditions lists what the filter asks, by the names of TextColumns.
func (f Filter) Conditions() []Condition {
	var out []Condition
	for _, c := range [...][2]string{
		{"actor", f.Actor}, {"action", f.Action}, {"status", f.Status}, {"target_type", f.TargetType},
		{"target_id", f.TargetID}, {"session_id", f.SessionID}, {"request_id", f.RequestID},
	} {
		if c[1] != "" {
			out = append(out, Condition{Column: c[0], Values: []string{c[1]}})
		}
	}
	if len(f.IPFingerprints) > 0 {
		out = append(out, Condition{Column: "ip_fingerprint", Values: f.IPFingerprints})
	}
	return out
}

// Empty reports whether the filter selects every event.
func (f Filter) Empty() bool { return len(f.Conditions()) == 0 }

// Matches reports whether the filter selects e.
func (f Filter) Matches(e *Event) bool {
	is := func(want, got string) bool { return want == "" || want == got }
	return is(f.Actor, e.Actor) && is(f.Action, e.Action) && is(f.Status, e.Status) &&
		is(f.TargetType, e.TargetType) && is(f.TargetID, e.TargetID) &&
		is(f.SessionID, e.SessionID) && is(f.RequestID, e.RequestID) &&
		(len(f.IPFingerprints) == 0 || slices.Contains(f.IPFingerprints, e.IPFingerprint))
}
