package service

import (
	"context"
	"math"

	"exhibit/internal/audit"
	"exhibit/internal/wire"
)

func (s *Service) resolveFilter(tenant string, f audit.FilterInput) (audit.Filter, error) {
	keyring, err := s.Keys.Keyring()
	if err != nil {
		return audit.Filter{}, err
	}
	return keyring.Filter(tenant, f)
}

// Search returns a page of events in order of time and then of arrival.
func (s *Service) Search(ctx context.Context, by audit.Caller, tenant string, search wire.Search) (wire.Page[wire.Event], error) {
	page := wire.Page[wire.Event]{Items: []wire.Event{}}
	t, err := s.authorizedTenant(ctx, by, tenant, audit.Reader)
	if err != nil {
		return page, err
	}
	q, err := s.query(tenant, search)
	if err != nil {
		return page, err
	}
	limit, err := pageSize(search.Paging)
	if err != nil {
		return page, err
	}
	if q.Details {
		limit = min(limit, wire.DefaultLimit) // each event may have a megabyte of them
		if err := s.discloseDetails(ctx, by, t, q.Range); err != nil {
			return page, err
		}
	}
	events, err := s.Events.Search(ctx, q, limit+1)
	if len(events) > limit {
		events, page.NextCursor = events[:limit], encodeCursor(cursorBinding(q), events[limit-1].Key)
	}
	for _, e := range events {
		page.Items = append(page.Items, showEvent(e))
	}
	return page, err
}

func showEvent(e audit.Event) wire.Event {
	return wire.Event{
		Time: e.Time, ID: e.ID, Actor: e.Actor, Action: e.Action, Status: e.Status, TargetType: e.TargetType, TargetID: e.TargetID,
		SessionID: e.SessionID, RequestID: e.RequestID, Reason: e.Reason, ErrorCode: e.ErrorCode, ErrorPreview: e.ErrorPreview,
		IPFingerprint: e.IPFingerprint, UserAgentFingerprint: e.UserAgentFingerprint,
		ReceivedAt: e.ReceivedAt, Position: e.Position, Details: e.Details,
	}
}

// Event returns the event with this key. Its details need what they need in a search.
func (s *Service) Event(ctx context.Context, by audit.Caller, tenant string, key audit.Key, details bool) (wire.Event, error) {
	t, err := s.authorizedTenant(ctx, by, tenant, audit.Reader)
	if err != nil {
		return wire.Event{}, err
	}
	missing := audit.Errorf(audit.NotFound, "not_found", "there is no such event").WithHint("retention may have purged its day")
	if all := audit.AllTime(); !all.Contains(key.Time) || !all.Contains(key.ReceivedAt) || key.Position >= math.MaxInt32 {
		return wire.Event{}, missing
	}
	next := key
	next.Position++
	q := audit.Query{Tenant: tenant, Range: audit.Range{From: key.Time, To: key.Time + 1}, Descending: true, After: &next, Details: details}
	if details {
		if err := s.discloseDetails(ctx, by, t, q.Range); err != nil {
			return wire.Event{}, err
		}
	}
	events, err := s.Events.Search(ctx, q, 1)
	if err != nil {
		return wire.Event{}, err
	}
	if len(events) == 0 || events[0].Key != key {
		return wire.Event{}, missing
	}
	return showEvent(events[0]), nil
}

func (s *Service) query(tenant string, search wire.Search) (q audit.Query, err error) {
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
	return s.DB.Trail.Record(ctx, audit.Entry{
		By: by, Action: "tenant.read_details", Target: t.Name, Tenant: t.Name,
		Details: map[string]string{"from": r.From.String(), "to": r.To.String()},
	})
}

// Count returns the number of matching events from each of cuts to the next. There are at
// least two, and they ascend.
func (s *Service) Count(ctx context.Context, by audit.Caller, tenant string, filter audit.FilterInput, cuts []audit.Micros) ([]int64, error) {
	if _, err := s.authorizedTenant(ctx, by, tenant, audit.Reader); err != nil {
		return nil, err
	}
	f, err := s.resolveFilter(tenant, filter)
	if err != nil {
		return nil, err
	}
	return s.count(ctx, tenant, f, cuts)
}

// count reads events only if there is a filter.
func (s *Service) count(ctx context.Context, tenant string, f audit.Filter, cuts []audit.Micros) ([]int64, error) {
	if f.Empty() {
		return s.DB.Ledgers.Tally(ctx, tenant, cuts)
	}
	ranges := make([]audit.Range, len(cuts)-1)
	for i := range ranges {
		ranges[i] = audit.Range{From: cuts[i], To: cuts[i+1]}
	}
	return s.Events.Count(ctx, tenant, f, ranges)
}
