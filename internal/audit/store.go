package audit

import (
	"context"
	"iter"
	"time"
)

// Query selects events of one tenant, in key order.
type Query struct {
	Tenant string
	Range  Range
	Filter Filter
	// Descending reverses the order.
	Descending bool
	// After, if set, skips events up to and including this key, in the
	// query's order.
	After *Key
	// Only, if set, has the ascending keys, within Range, of the events that a Scan's caller wants. The store may still yield others.
	Only []Key
	// Details also reads each event's Salt and Details.
	Details bool
	// Identities also sets each event's Identity to its IdentityDigest. Only a Scan that reads Details takes it.
	Identities bool
	// Erased also yields what cold files keep of erased events. Only the readers of those files take it.
	Erased bool
	// MaxBytes, if set, ends a search with the event that takes the sum of their sizes past it.
	// A Snapshot takes no query that sets it.
	MaxBytes int
}

// Remaining returns the part of q's range that its cursor has not passed. It is
// empty if the cursor lies beyond the range, and whole if it lies before it.
func (q Query) Remaining() Range {
	r := q.Range.Intersect(AllTime())
	switch {
	case q.After == nil:
	case !q.Descending:
		r.From = max(r.From, q.After.Time)
	case q.After.Time < r.To:
		r.To = q.After.Time + 1
	}
	return r
}

// Overflows reports whether events of this size, in all, are past MaxBytes.
func (q Query) Overflows(size int) bool { return q.MaxBytes > 0 && size > q.MaxBytes }

// Accept reports whether the filter selects an event that has been read with its details
// if it needs them. If q does not ask for those, Accept then removes them.
func (q Query) Accept(e *Event) bool {
	matches := q.Filter.Matches(e)
	if !q.Details {
		e.Salt, e.Details = [16]byte{}, nil
	}
	return matches
}

// Snapshot is a view of one tenant's events, for one reader at a time.
type Snapshot interface {
	// Count returns how many events Scan would yield for q.
	Count(ctx context.Context, q Query) (int64, error)

	// Scan yields the events of q, which is ascending, in constant memory. The
	// Event is reused between steps; its strings are not. An error ends the
	// sequence.
	Scan(ctx context.Context, q Query) iter.Seq2[*Event, error]

	// LagsUntil is the zero time for a true snapshot. A view of a store that
	// lags is not frozen: until this time, a Scan may miss events that were
	// acknowledged before the view was opened, and which a later Scan finds.
	LagsUntil() time.Time

	Close()
}

// RefusedBatch is a batch that stays unsealed, because Exhibit cannot vouch for it.
type RefusedBatch struct {
	Day        Day
	ReceivedAt Micros
	Reason     string
}
