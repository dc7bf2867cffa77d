package service

import (
	"cmp"
	"context"
	"crypto/hmac"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/delivery/feed"
	"exhibit/internal/wire"
)

// feedScanTime is how long a page of the feed may look for events that match.
const feedScanTime = time.Second

// Feed returns the events that were sealed after a cursor, in the order of sealing.
func (s *Service) Feed(ctx context.Context, by audit.Caller, tenant string, r wire.FeedRequest) (page wire.FeedPage, err error) {
	read, sel, err := s.beginFeed(ctx, by, tenant, wire.Search{Query: r.Query, IncludeDetails: r.IncludeDetails, IncludeAddresses: r.IncludeAddresses})
	if err != nil {
		return page, err
	}
	if read.Limit, err = pageSize(r.Paging, wire.MaxLimit); err != nil {
		return page, err
	}
	if sel.Details || sel.addresses {
		read.Limit = min(read.Limit, wire.DefaultLimit) // the trail names each of them
	}
	if read.From, err = s.feedStart(tenant, r, read.End); err != nil {
		return page, err
	}
	found, err := s.FeedReader.Read(ctx, read)
	if overtaken, ok := errors.AsType[*feed.Overtaken](err); ok {
		next, err := s.feedCursor(tenant, overtaken.Next)
		if err != nil {
			return page, err
		}
		return page, audit.Errorf(audit.Gone, "cursor_overtaken", "retention has purged %d events that this cursor had not reached", overtaken.Events).
			WithFix(audit.Fix{Field: "cursor", Value: next, Note: "that goes on without them"})
	}
	if err != nil {
		return page, err
	}
	// A reader that only waits for the next event does not fill the trail.
	if found.Next.Position > read.From.Position {
		if err := s.recordShown(ctx, sel, eventsOf(found.Entries)); err != nil {
			return page, err
		}
	}
	if page.Events, err = s.presentFeed(ctx, sel, found.Entries); err != nil {
		return page, err
	}
	page.More, page.Erased, page.Damaged = found.More, found.Erased, found.Damaged
	page.NextCursor, err = s.feedCursor(tenant, found.Next)
	return page, err
}

// beginFeed authorises a reading of the feed up to its present end.
func (s *Service) beginFeed(ctx context.Context, by audit.Caller, tenant string, search wire.Search) (r feed.Request, sel *selection, err error) {
	if err = cmp.Or(Authorize(by, tenant, audit.Reader), refuseNetworks(search.Query)); err == nil {
		sel, err = s.resolveSearch(ctx, by, tenant, search)
	}
	if err == nil {
		r.End, err = s.FeedReader.DB.End(ctx, tenant)
	}
	if err != nil {
		return r, nil, err
	}
	r.Query, r.ScanTime = sel.Query, feedScanTime
	r.MaxBytes = wire.MaxPageBytes
	return r, sel, nil
}

// refuseNetworks refuses the terms that each page would have to look up among all the addresses that the tenant has ever kept.
func refuseNetworks(query string) error {
	parsed, _ := audit.ParseQuery(query) // its error comes with the others of a search
	for _, term := range parsed.Terms() {
		isNetwork := term.Field == audit.FieldIP && slices.ContainsFunc(term.Exact(), func(v string) bool { return strings.Contains(v, "/") })
		if isNetwork || term.Fingerprinted() && len(term.Patterns()) > 0 {
			return audit.InvalidQuery(term.Position, "the feed and sinks take no network or pattern in %s", term.Field).
				WithHint("list whole values, or include addresses and let the receiver choose")
		}
	}
	return nil
}

func eventsOf(entries []feed.Entry) []audit.Event {
	events := make([]audit.Event, len(entries))
	for i := range entries {
		events[i] = entries[i].Event
	}
	return events
}

func (s *Service) presentFeed(ctx context.Context, sel *selection, entries []feed.Entry) ([]wire.FeedEvent, error) {
	shown, err := s.present(ctx, sel, eventsOf(entries))
	events := make([]wire.FeedEvent, len(shown))
	for i := range shown {
		events[i] = wire.FeedEvent{UID: entries[i].UID(), Tenant: sel.Tenant, Event: shown[i]}
	}
	return events, err
}

func (s *Service) feedStart(tenant string, r wire.FeedRequest, end audit.FeedPlace) (audit.FeedPlace, error) {
	switch {
	case r.Cursor != "" && r.Last != nil:
		return end, invalid("cursor and last both say where to start").WithHint("give last only for the first page")
	case r.Cursor != "":
		return s.feedPlace(tenant, r.Cursor)
	case r.Last == nil:
		end.Position = 0
	case *r.Last < 0:
		return end, invalid("last is %d, and must be 0 or more", *r.Last)
	default:
		end.Position = max(end.Position-int64(*r.Last), 0)
	}
	return end, nil
}

// A feed's cursor is a version, a place, and a keyed hash that ties those to the installation and the tenant.
const (
	feedCursorVersion = 2
	feedCursorCheck   = 8
)

func (s *Service) feedCursor(tenant string, at audit.FeedPlace) (string, error) {
	keyring, err := s.Keys.Keyring()
	if err != nil {
		return "", err
	}
	b, err := binary.Append([]byte{feedCursorVersion}, binary.BigEndian, at)
	return base64.RawURLEncoding.EncodeToString(append(b, keyring.Identity(tenant, "feed", string(b))[:feedCursorCheck]...)), err
}

func (s *Service) feedPlace(tenant, cursor string) (at audit.FeedPlace, err error) {
	if b, err := base64.RawURLEncoding.DecodeString(cursor); err == nil && len(b) > 0 {
		_, _ = binary.Decode(b[1:], binary.BigEndian, &at) // one that is too short fails the comparison
	}
	want, err := s.feedCursor(tenant, at)
	if err == nil && !hmac.Equal([]byte(cursor), []byte(want)) {
		err = audit.Errorf(audit.Invalid, "invalid_cursor", "cursor is not one that the feed of tenant %s gave", tenant).
			WithHint("a cursor works only unchanged, and with the installation and the tenant that gave it")
	}
	return at, err
}
