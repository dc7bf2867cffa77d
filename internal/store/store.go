// Package store says what an event store does, and picks the one that holds a
// tenant's events. The packages below it are the adapters, one for each outside system.
package store

import (
	"context"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
)

// EventStore keeps events. Postgres and DynamoDB implement it, and one
// conformance suite holds them to the same behaviour.
type EventStore interface {
	// Append stores events as one batch and sets their ReceivedAt and
	// Position. stored[i] is false if events[i] was a duplicate. When Append
	// returns nil every event is durable and will be sealed. Events that
	// Tenant.Admit refuses give its error, and nothing is stored. After any
	// other error, any of the events may have been stored.
	Append(ctx context.Context, tenant string, events []audit.Event) (stored []bool, err error)

	// Search returns the first limit events of q, or fewer if they overflow q.MaxBytes.
	Search(ctx context.Context, q audit.Query, limit int) ([]audit.Event, error)

	// Count returns how many events match f in each of the ranges.
	Count(ctx context.Context, tenant string, f audit.Filter, ranges []audit.Range) ([]int64, error)

	// Group calls add for groups of q's events that agree in the columns, which are of audit.TextColumns,
	// audit.ColumnTime and audit.FieldDetails. add gets an event with at least those set, and the group's size. The same
	// values may come more than once. An error from add ends the call.
	Group(ctx context.Context, q audit.Query, columns []string, add func(e *audit.Event, n int64) error) error

	// Snapshot opens a view of the tenant's events for a long read. The caller closes it.
	Snapshot(ctx context.Context, tenant string) (audit.Snapshot, error)

	// Purge deletes a bounded part of a day that has been tombstoned, and
	// reports whether nothing of it is left.
	Purge(ctx context.Context, tenant string, day audit.Day) (done bool, err error)
	// Unsealed returns the leaves of a day that intake has made and that the
	// sealer has yet to take.
	Unsealed(ctx context.Context, tenant string, day audit.Day) ([]ledger.Leaf, error)
	// Refused returns up to limit of the refused batches in r.
	Refused(ctx context.Context, tenant string, r audit.Range, limit int) ([]audit.RefusedBatch, error)
	// Upkeep is the store's own step in a maintenance pass. It may stop anywhere.
	Upkeep(ctx context.Context) error
}

// ErrStillVisible means that a deleted row still shows, as it does in a lagging index.
var ErrStillVisible = audit.Outage("unavailable", "it waits for the event store's index to catch up")

// HotStore is an EventStore from which sealed events can move to cold files. Its own methods know nothing of
// those that have, and its Append refuses their days.
type HotStore interface {
	EventStore
	// AppendCompared is Append for events from which the duplicates of cold and erased ones have been taken out.
	// It gives audit.ErrNotCompared unless compared has all that their days have of those.
	AppendCompared(ctx context.Context, tenant string, events []audit.Event, compared audit.Compared) (stored []bool, err error)
	// Remove deletes the events with these keys, which ascend within one day. There is at least one.
	Remove(ctx context.Context, tenant string, keys []audit.Key) error
	// ErasedParts returns the keys of the archive's objects in which the store may have kept parts of a day's erased events,
	// and to which no row points. It gives ErrStillVisible if it meets one of their rows, and calls alive as it goes.
	ErasedParts(ctx context.Context, tenant string, day audit.Day, erased ledger.ErasedEvents, alive func()) ([]string, error)
	// Vacate frees what a day without rows still takes, and stops looking there, unless it has
	// gained an event. It may leave that for a later call.
	Vacate(ctx context.Context, tenant string, day audit.Day) error
}
