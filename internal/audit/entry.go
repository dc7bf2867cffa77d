package audit

import (
	"encoding/json"
	"errors"
	"maps"
	"strings"
)

// Entry is something to put on the trail.
type Entry struct {
	By Caller
	// Action is "noun.verb", and its noun is the type of the target.
	Action string
	Target string
	// Tenant is the tenant that the action concerns, if any.
	Tenant  string
	Reason  string
	Details map[string]string
	// Failure is why the action was refused or failed.
	Failure error
}

// Submission returns the entry as an event that happened at the given time.
// Long text is shortened, so that no caller can make an entry unwritable.
func (e Entry) Submission(at Micros) (*Submission, error) {
	details := map[string]string{"role": string(e.By.Role)}
	maps.Copy(details, e.Details)
	if e.Tenant != "" {
		details["tenant"] = e.Tenant
	}
	encoded, err := json.Marshal(details)
	if err != nil {
		return nil, err
	}
	noun, _, _ := strings.Cut(e.Action, ".")
	s := &Submission{
		Time: at.UTC(), Actor: clipField(e.By.Name), Action: e.Action, Status: StatusSuccess,
		TargetType: noun, TargetID: clipField(e.Target), SessionID: clipField(e.By.ID), RequestID: clipField(e.By.RequestID),
		Reason: clipField(e.Reason), SourceIP: clipField(e.By.SourceIP), UserAgent: clipField(e.By.UserAgent), Details: encoded,
	}
	if e.Failure != nil {
		s.Status, s.ErrorCode = StatusFailure, "internal"
		if refusal, ok := errors.AsType[*Error](e.Failure); ok {
			s.ErrorCode, s.ErrorPreview = refusal.Code, clipField(refusal.Message)
		}
	}
	return s, nil
}

func clipField(s string) string { return Clip(s, MaxFieldBytes) }

// Clip shortens s to at most size bytes, and marks the cut.
func Clip(s string, size int) string {
	const mark = "…"
	if len(s) <= size {
		return s
	}
	return strings.ToValidUTF8(s[:size-len(mark)], "") + mark
}
