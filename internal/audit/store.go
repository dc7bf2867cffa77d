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
	// Details also reads each event's Salt and Details.
	Details bool
}

// EventStore keeps events. Postgres and DynamoDB implement it, and one
// conformance suite holds them to the same behaviour.
type EventStore interface {
	// Append stores events as one batch and sets their ReceivedAt and
	// Position. stored[i] is false if events[i] was a duplicate. When Append
	// returns nil every event is durable and will be sealed. Events that
	// Tenant.Admit refuses give its error, and nothing is stored. After any
	// other error, any of the events may have been stored.
	Append(ctx context.Context, tenant string, events []Event) (stored []bool, err error)

	// Search returns the first limit events of q.
	Search(ctx context.Context, q Query, limit int) ([]Event, error)

	// Count returns how many events match f in each of the ranges.
	Count(ctx context.Context, tenant string, f Filter, ranges []Range) ([]int64, error)

	// Snapshot opens a view for a long read. The caller closes it.
	Snapshot(ctx context.Context) (Snapshot, error)

	// Purge deletes a bounded part of a day that has been tombstoned, and
	// reports whether nothing of it is left.
	Purge(ctx context.Context, tenant string, day Day) (done bool, err error)
}

// Snapshot is a view of an EventStore for one reader at a time.
type Snapshot interface {
	// Count returns how many events Scan would yield for q.
	Count(ctx context.Context, q Query) (int64, error)

	// Scan yields the events of q, which is ascending, in flat memory. The
	// Event is reused between steps; its strings are not. An error ends the
	// sequence.
	Scan(ctx context.Context, q Query) iter.Seq2[*Event, error]

	// LagsUntil is the zero time for a true snapshot. A view of a store that
	// lags is not frozen: until this time, a Scan may miss events that were
	// acknowledged before the view was opened, and which a later Scan finds.
	LagsUntil() time.Time

	Close()
}
