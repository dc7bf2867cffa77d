package service

import (
	"context"
	"encoding/json"

	"exhibit/internal/audit"
	"exhibit/internal/intake"
)

// Filter selects events by exact values, as a caller gives them.
type Filter struct {
	Actor      string `json:"actor,omitempty"`
	Action     string `json:"action,omitempty"`
	Status     string `json:"status,omitempty"`
	TargetType string `json:"target_type,omitempty"`
	TargetID   string `json:"target_id,omitempty"`
	SessionID  string `json:"session_id,omitempty"`
	RequestID  string `json:"request_id,omitempty"`
	// SourceIP is turned into its fingerprints, and is not kept.
	SourceIP string `json:"source_ip,omitempty"`
}

func (s *Service) resolveFilter(tenant string, f Filter) (audit.Filter, error) {
	keyring, err := s.Keys.Keyring()
	if err != nil {
		return audit.Filter{}, err
	}
	return intake.Filter(keyring, tenant, audit.Filter{
		Actor: f.Actor, Action: f.Action, Status: f.Status, TargetType: f.TargetType,
		TargetID: f.TargetID, SessionID: f.SessionID, RequestID: f.RequestID,
	}, f.SourceIP)
}

// Search asks for a page of events. A missing bound is open.
type Search struct {
	From, To, TZ string
	Filter       Filter
	// Order is "asc", the default, or "desc".
	Order string
	// IncludeDetails needs an admin and the tenant's allow_details.
	IncludeDetails bool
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
	ReceivedAt           audit.Micros    `json:"received_at"`
	Position             uint32          `json:"position"`
	Details              json.RawMessage `json:"details,omitempty"`
}

// Search returns a page of events in order of time and then of arrival.
func (s *Service) Search(ctx context.Context, by audit.Caller, tenant string, search Search) (Page[Event], error) {
	page := Page[Event]{Items: []Event{}}
	t, err := s.open(ctx, by, tenant, audit.Reader)
	if err != nil {
		return page, err
	}
	q, err := s.query(tenant, search)
	if err != nil {
		return page, err
	}
	limit, err := search.limit()
	if err != nil {
		return page, err
	}
	if q.Details {
		if err := s.discloseDetails(ctx, by, t, q.Range); err != nil {
			return page, err
		}
	}
	events, err := s.eventsOf(tenant).Search(ctx, q, limit+1)
	if len(events) > limit {
		events, page.NextCursor = events[:limit], encodeCursor(cursorBinding(q), events[limit-1].Key)
	}
	for _, e := range events {
		page.Items = append(page.Items, Event{
			Time: e.Time, ID: e.ID, Actor: e.Actor, Action: e.Action, Status: e.Status, TargetType: e.TargetType, TargetID: e.TargetID,
			SessionID: e.SessionID, RequestID: e.RequestID, Reason: e.Reason, ErrorCode: e.ErrorCode, ErrorPreview: e.ErrorPreview,
			IPFingerprint: e.IPFingerprint, UserAgentFingerprint: e.UserAgentFingerprint,
			ReceivedAt: e.ReceivedAt, Position: e.Position, Details: e.Details,
		})
	}
	return page, err
}

func (s *Service) query(tenant string, search Search) (q audit.Query, err error) {
	q = audit.Query{Tenant: tenant, Descending: search.Order == "desc", Details: search.IncludeDetails}
	if search.Order != "" && search.Order != "asc" && !q.Descending {
		return q, invalid("order is %.20q, and must be asc or desc", search.Order)
	}
	if q.Range, err = audit.ParseRange(search.From, search.To, search.TZ); err != nil {
		return q, err
	}
	if q.Filter, err = s.resolveFilter(tenant, search.Filter); err != nil || search.Cursor == "" {
		return q, err
	}
	q.After, err = decodeCursor(cursorBinding(q), search.Cursor)
	return q, err
}

// discloseDetails lets the caller read details, once that is on the trail.
func (s *Service) discloseDetails(ctx context.Context, by audit.Caller, t audit.Tenant, r audit.Range) error {
	if err := Authorize(by, t.Name, audit.Admin); err != nil {
		return err
	}
	if !t.AllowDetails {
		return audit.DetailsNotAllowed(t.Name)
	}
	return s.Store.Record(ctx, audit.Entry{
		By: by, Action: "tenant.read_details", Target: t.Name, Tenant: t.Name,
		Details: map[string]string{"from": r.From.String(), "to": r.To.String()},
	})
}

// Count returns how many events match the filter in each of the ranges.
func (s *Service) Count(ctx context.Context, by audit.Caller, tenant string, filter Filter, ranges []audit.Range) ([]int64, error) {
	if _, err := s.open(ctx, by, tenant, audit.Reader); err != nil {
		return nil, err
	}
	f, err := s.resolveFilter(tenant, filter)
	if err != nil {
		return nil, err
	}
	return s.count(ctx, tenant, f, ranges)
}

// count reads no event of a whole day that the ledger has counted.
func (s *Service) count(ctx context.Context, tenant string, f audit.Filter, ranges []audit.Range) (counts []int64, err error) {
	counts = make([]int64, len(ranges))
	var parts []audit.Range
	var partOf []int
	for i, r := range ranges {
		rest := []audit.Range{r}
		if f.Empty() {
			var whole audit.Range
			if whole, rest = r.SplitDays(); !whole.Empty() {
				if counts[i], err = s.Store.CountDays(ctx, tenant, whole); err != nil {
					return nil, err
				}
			}
		}
		for _, part := range rest {
			parts, partOf = append(parts, part), append(partOf, i)
		}
	}
	read, err := s.eventsOf(tenant).Count(ctx, tenant, f, parts)
	for i, n := range read {
		counts[partOf[i]] += n
	}
	return counts, err
}
