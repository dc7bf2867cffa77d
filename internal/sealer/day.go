package sealer

import (
	"context"
	"fmt"
	"slices"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
	"exhibit/internal/store/postgres"
)

// growth extends one day's record by a round's authentic batches. It builds on
// what was signed before, and never looks at an event row.
type growth struct {
	source   ledger.Source
	tenant   string
	record   ledger.Day
	sealedAt audit.Micros
	seal     *postgres.Seal

	// segments are the day's earlier ones, and leaves those read from them.
	segments []ledger.Segment
	leaves   map[int][]ledger.Leaf
}

func (g *growth) add(ctx context.Context, batches []postgres.Batch) (err error) {
	if g.record.PurgedAt != 0 {
		for _, b := range batches {
			g.refuse(b, "its day is purged")
		}
		return nil
	}
	if g.record.Segments > 0 {
		if g.segments, err = g.source.Segments(ctx, g.tenant, g.record.Day, g.record.Segments); err != nil {
			return err
		}
		if ledger.RootOf(g.segments) != g.record.Root {
			return damaged(fmt.Errorf("the segments of %s are not those that were signed", g.record.Day))
		}
	}
	g.leaves = map[int][]ledger.Leaf{}
	taken := map[audit.Key]bool{}
	// A batch is never split, so its first leaf tells whether it is sealed.
	var groups [][]ledger.Leaf
	for _, b := range batches {
		leaves, err := ledger.DecodeLeaves(b.Leaves)
		if err != nil || len(leaves) == 0 {
			return fmt.Errorf("batch %d is authentic but holds no whole leaves", b.ID)
		}
		replayed, err := g.isSealed(ctx, leaves[0])
		if err != nil {
			return err
		}
		if replayed || taken[leaves[0].Key] {
			g.refuse(b, "it is a copy of a sealed batch")
			continue
		}
		taken[leaves[0].Key] = true
		g.seal.Sealed = append(g.seal.Sealed, b.ID)
		if last := len(groups) - 1; last >= 0 && len(groups[last])+len(leaves) <= ledger.MaxSegmentLeaves {
			groups[last] = append(groups[last], leaves...)
		} else {
			groups = append(groups, leaves)
		}
	}
	for _, leaves := range groups {
		segment := ledger.NewSegment(leaves, g.sealedAt)
		g.seal.Segments = append(g.seal.Segments, postgres.NewSegment{Segment: segment, Day: g.record.Day, Index: g.record.Segments, Leaves: leaves})
		g.segments = append(g.segments, segment)
		g.record.Segments++
		g.record.Count += segment.Count
		g.record.LastReceived = max(g.record.LastReceived, segment.LastReceived)
	}
	g.record.Root = ledger.RootOf(g.segments)
	return nil
}

func (g *growth) refuse(b postgres.Batch, reason string) {
	b.Refused = reason
	g.seal.Refused = append(g.seal.Refused, b)
}

// isSealed reports whether an earlier segment holds the leaf. It goes by the
// digest, since a segment's root does not cover the keys stored beside it.
func (g *growth) isSealed(ctx context.Context, leaf ledger.Leaf) (bool, error) {
	if leaf.ReceivedAt > g.record.LastReceived {
		return false, nil
	}
	for i, segment := range g.segments {
		if !segment.Spans(leaf.Key) {
			continue
		}
		leaves, err := g.leavesOf(ctx, i)
		if err != nil {
			return false, err
		}
		if slices.ContainsFunc(leaves, func(l ledger.Leaf) bool { return l.Digest == leaf.Digest }) {
			return true, nil
		}
	}
	return false, nil
}

func (g *growth) leavesOf(ctx context.Context, index int) ([]ledger.Leaf, error) {
	if leaves, ok := g.leaves[index]; ok {
		return leaves, nil
	}
	segment := g.segments[index]
	read, err := g.source.Leaves(ctx, g.tenant, g.record.Day, []ledger.Span{{Segment: int64(index), Count: segment.Count}})
	if err != nil {
		return nil, err
	}
	if ledger.RootOf(read[0]) != segment.Root {
		return nil, damaged(fmt.Errorf("the leaves of segment %d of %s are not those that were signed", index, g.record.Day))
	}
	g.leaves[index] = read[0]
	return read[0], nil
}
