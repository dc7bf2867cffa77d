package sealer

import (
	"context"
	"fmt"
	"slices"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
	"exhibit/internal/store/postgres"
)

// dayBuilder extends one day's record by a round's authentic batches. It builds on
// what was signed before, and never looks at an event row.
type dayBuilder struct {
	source   ledger.Source
	tenant   string
	record   ledger.Day
	sealedAt audit.Micros
	seal     *postgres.Seal

	// segments are the day's earlier ones, and leaves those read from them.
	segments []ledger.Segment
	leaves   map[int][]ledger.Leaf
}

func (d *dayBuilder) add(ctx context.Context, batches []postgres.Batch) (err error) {
	if d.record.PurgedAt != 0 {
		for _, b := range batches {
			d.refuse(b, "its day is purged")
		}
		return nil
	}
	if d.record.Segments > 0 {
		if d.segments, err = d.source.Segments(ctx, d.tenant, d.record.Day, d.record.Segments); err != nil {
			return err
		}
		if ledger.RootOf(d.segments) != d.record.Root {
			return damaged(fmt.Errorf("the segments of %s are not those that were signed", d.record.Day))
		}
	}
	d.leaves = map[int][]ledger.Leaf{}
	taken := map[audit.Key]bool{}
	// A batch is never split, so its first leaf tells whether it is sealed.
	var groups [][]ledger.Leaf
	for _, b := range batches {
		leaves, err := ledger.DecodeLeaves(b.Leaves)
		if err != nil || len(leaves) == 0 {
			return fmt.Errorf("batch %d is authentic but holds no whole leaves", b.ID)
		}
		replayed, err := d.isSealed(ctx, leaves[0])
		if err != nil {
			return err
		}
		if replayed || taken[leaves[0].Key] {
			d.refuse(b, "it is a copy of a sealed batch")
			continue
		}
		taken[leaves[0].Key] = true
		d.seal.Sealed = append(d.seal.Sealed, b.ID)
		if last := len(groups) - 1; last >= 0 && len(groups[last])+len(leaves) <= ledger.MaxSegmentLeaves {
			groups[last] = append(groups[last], leaves...)
		} else {
			groups = append(groups, leaves)
		}
	}
	for _, leaves := range groups {
		segment := ledger.NewSegment(leaves, d.sealedAt)
		d.seal.Segments = append(d.seal.Segments, postgres.NewSegment{Segment: segment, Day: d.record.Day, Index: d.record.Segments, Leaves: leaves})
		d.segments = append(d.segments, segment)
		d.record.Segments++
		d.record.Count += segment.Count
		d.record.LastReceived = max(d.record.LastReceived, segment.LastReceived)
	}
	d.record.Root = ledger.RootOf(d.segments)
	return nil
}

func (d *dayBuilder) refuse(b postgres.Batch, reason string) {
	b.Refused = reason
	d.seal.Refused = append(d.seal.Refused, b)
}

// isSealed reports whether an earlier segment holds the leaf. It goes by the
// digest, since a segment's root does not cover the keys stored beside it.
func (d *dayBuilder) isSealed(ctx context.Context, leaf ledger.Leaf) (bool, error) {
	if leaf.ReceivedAt > d.record.LastReceived {
		return false, nil
	}
	for i, segment := range d.segments {
		if !segment.Spans(leaf.Key) {
			continue
		}
		leaves, err := d.leavesOf(ctx, i)
		if err != nil {
			return false, err
		}
		if slices.ContainsFunc(leaves, func(l ledger.Leaf) bool { return l.Digest == leaf.Digest }) {
			return true, nil
		}
	}
	return false, nil
}

func (d *dayBuilder) leavesOf(ctx context.Context, index int) ([]ledger.Leaf, error) {
	if leaves, ok := d.leaves[index]; ok {
		return leaves, nil
	}
	segment := d.segments[index]
	read, err := d.source.Leaves(ctx, d.tenant, d.record.Day, []ledger.Span{{Segment: int64(index), Count: segment.Count}})
	if err != nil {
		return nil, err
	}
	if ledger.RootOf(read[0]) != segment.Root {
		return nil, damaged(fmt.Errorf("the leaves of segment %d of %s are not those that were signed", index, d.record.Day))
	}
	d.leaves[index] = read[0]
	return read[0], nil
}
