package store

import (
	"context"
	"iter"
	"slices"
	"time"

	"exhibit/internal/audit"
)

// maxScans limits the queries of one Pick.
const maxScans = 64

// Pick yields, as Scan does, those of q's events that have one of the keys. It sorts the keys, and takes no range from q.
func Pick(ctx context.Context, view audit.Snapshot, q audit.Query, keys []audit.Key) iter.Seq2[*audit.Event, error] {
	slices.SortFunc(keys, audit.Key.Compare)
	return func(yield func(*audit.Event, error) bool) {
		for _, q.Only = range clusters(keys) {
			q.Range = audit.Range{From: q.Only[0].Time, To: q.Only[len(q.Only)-1].Time + 1}
			for e, err := range view.Scan(ctx, q) {
				if err != nil {
					yield(nil, err)
					return
				}
				if _, wanted := slices.BinarySearchFunc(q.Only, e.Key, audit.Key.Compare); wanted && !yield(e, nil) {
					return
				}
			}
		}
		if ctx.Err() != nil { // a store that stopped early has not lost events
			yield(nil, context.Cause(ctx))
		}
	}
}

// clusters cuts sorted keys into at most maxScans parts, at the widest gaps in time, so
// that two late events do not cause a read of their whole day.
func clusters(keys []audit.Key) (parts [][]audit.Key) {
	for gap := audit.Micros(time.Second / time.Microsecond); ; gap *= 2 {
		parts = parts[:0]
		for first, i := 0, 1; i <= len(keys); i++ {
			if i == len(keys) || keys[i].Time-keys[i-1].Time > gap {
				parts, first = append(parts, keys[first:i]), i
			}
		}
		if len(parts) <= maxScans {
			return parts
		}
	}
}
