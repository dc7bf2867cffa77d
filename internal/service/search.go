package service

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/wire"
)

// Search returns a page of events in order of time and then of arrival. Large events
// end it before its limit, and so does a query that has scanned for Config.ScanTime.
func (s *Service) Search(ctx context.Context, by audit.Caller, tenant string, search wire.Search) (page wire.Page[wire.Event], err error) {
	sel, err := s.selectEvents(ctx, by, tenant, search)
	if err != nil {
		return page, err
	}
	sel.Descending, sel.MaxBytes = search.Order == "desc", wire.MaxPageBytes
	if search.Order != "" && search.Order != "asc" && !sel.Descending {
		return page, invalid("order is %.20q, and must be asc or desc", search.Order)
	}
	binding, err := s.cursorBinding(sel, search, "")
	if err == nil && search.Cursor != "" {
		sel.After, err = decodeCursor(binding, search.Cursor)
	}
	if err != nil {
		return page, err
	}
	limit, err := pageSize(search.Paging, wire.MaxLimit)
	if err != nil {
		return page, err
	}
	if sel.Details || sel.addresses {
		limit = min(limit, wire.DefaultLimit) // the trail names each of them
	}
	found, err := s.find(ctx, sel.Query, limit)
	if err != nil {
		return page, err
	}
	if page.Items, err = s.show(ctx, sel, found.events); err != nil {
		return wire.Page[wire.Event]{}, err
	}
	if found.next != nil {
		page.NextCursor = encodeCursor(binding, *found.next)
	}
	page.Notes = sel.notes(search.Filter, search.Query, len(page.Items) == 0 && found.next == nil && search.Cursor == "")
	page.SearchedTo = found.searchedTo
	return page, nil
}

// finding is one page's events, and where the next page starts if there may be one.
type finding struct {
	events []audit.Event
	next   *audit.Key
	// searchedTo is set if the time to scan ran out.
	searchedTo audit.Micros
}

func (s *Service) find(ctx context.Context, q audit.Query, limit int) (f finding, err error) {
	if q.Filter.Query == nil {
		f.events, err = s.Events.Search(ctx, q, limit+1)
		f.endIfFull(q, limit)
		return f, err
	}
	started, whole := time.Now(), q.Range
	err = s.scan(ctx, q, firstOfSearch, func(ctx context.Context, slice audit.Range) (bool, error) {
		q.Range = slice
		events, err := s.Events.Search(ctx, q, limit+1-len(f.events))
		if err != nil {
			return false, err
		}
		if f.events = append(f.events, events...); f.endIfFull(q, limit) {
			return true, nil
		}
		reached, next := slice.To, audit.Key{Time: slice.To - 1, ReceivedAt: audit.MaxTime - 1}
		if q.Descending {
			reached, next = slice.From, audit.Key{Time: slice.From, ReceivedAt: audit.MinTime}
		}
		// A page that has its limit does not wait for the rest of a scan to tell whether it is the last.
		if full := len(f.events) == limit; whole.From < reached && reached < whole.To && (full || time.Since(started) >= s.ScanTime) {
			if f.next = &next; !full {
				f.searchedTo = reached
			}
		}
		return f.next != nil, nil
	})
	return f, err
}

// endIfFull reports whether there are more events than a page takes. If so, it leaves those for the next.
func (f *finding) endIfFull(q audit.Query, limit int) bool {
	size := 0
	for i := range f.events {
		if size += f.events[i].Size(); i == limit || q.Overflows(size) {
			f.events = f.events[:max(i, 1)]
			f.next = &f.events[len(f.events)-1].Key
			return true
		}
	}
	return false
}

// Event returns the event with this key. Its details and addresses need what they need in a search.
func (s *Service) Event(ctx context.Context, by audit.Caller, tenant string, key audit.Key, details, addresses bool) (wire.Event, error) {
	sel, err := s.selectEvents(ctx, by, tenant, wire.Search{IncludeDetails: details, IncludeAddresses: addresses})
	if err != nil {
		return wire.Event{}, err
	}
	missing := audit.Errorf(audit.NotFound, "not_found", "there is no such event").WithHint("it may have been erased, or retention may have purged its day")
	if all := audit.AllTime(); !all.Contains(key.Time) || !all.Contains(key.ReceivedAt) || key.Position >= math.MaxInt32 {
		return wire.Event{}, missing
	}
	next := key
	next.Position++
	sel.Range, sel.Descending, sel.After = audit.Range{From: key.Time, To: key.Time + 1}, true, &next
	events, err := s.Events.Search(ctx, sel.Query, 1)
	if err != nil {
		return wire.Event{}, err
	}
	if len(events) == 0 || events[0].Key != key {
		return wire.Event{}, missing
	}
	shown, err := s.show(ctx, sel, events)
	if err != nil {
		return wire.Event{}, err
	}
	return shown[0], nil
}

// show returns the events as the caller sees them, once the trail has the reading if it must.
func (s *Service) show(ctx context.Context, sel *selection, events []audit.Event) ([]wire.Event, error) {
	shown, err := s.present(ctx, sel, events)
	if err == nil {
		err = s.recordShown(ctx, sel, events)
	}
	if err != nil {
		return nil, err
	}
	return shown, nil
}

func (s *Service) recordShown(ctx context.Context, sel *selection, events []audit.Event) error {
	var keys []string
	for _, e := range events {
		keys = append(keys, fmt.Sprintf("%s/%s/%d", e.Time, e.ReceivedAt, e.Position))
	}
	reason, named := "no event matched", ""
	if n := len(keys); n == 1 {
		reason = "event " + keys[0]
	} else if n > 1 {
		reason = fmt.Sprintf("%d events, the first %s and the last %s", n, keys[0], keys[n-1])
	}
	if sel.Details || sel.addresses {
		named = strings.Join(keys, " ")
	}
	return s.record(ctx, sel, reason, named)
}

func (s *Service) present(ctx context.Context, sel *selection, events []audit.Event) ([]wire.Event, error) {
	var fingerprints []string
	for _, e := range events {
		fingerprints = append(fingerprints, e.IPFingerprint, e.UserAgentFingerprint)
	}
	kept, err := s.lookUp(ctx, sel, fingerprints)
	if err != nil {
		return nil, err
	}
	shown := make([]wire.Event, len(events))
	for i := range events {
		shown[i] = presented(&events[i], kept)
	}
	return shown, nil
}

// presented returns an event with what kept has for its fingerprints.
func presented(e *audit.Event, kept map[string]string) wire.Event {
	return wire.Event{
		Time: e.Time, ID: e.ID, Actor: e.Actor, Action: e.Action, Status: e.Status, TargetType: e.TargetType, TargetID: e.TargetID,
		SessionID: e.SessionID, RequestID: e.RequestID, Reason: e.Reason, ErrorCode: e.ErrorCode, ErrorPreview: e.ErrorPreview,
		IPFingerprint: e.IPFingerprint, UserAgentFingerprint: e.UserAgentFingerprint,
		SourceIP: kept[e.IPFingerprint], UserAgent: kept[e.UserAgentFingerprint],
		ReceivedAt: e.ReceivedAt, Position: e.Position, Details: e.Details,
	}
}
