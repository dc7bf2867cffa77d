package check

import (
	"fmt"
	"slices"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
)

const (
	// leavesInMemory is shared by the segments that are open at once: 14 MB.
	leavesInMemory = 1 << 18
	minChunk       = 8
	// One round trip opens segments until it has this many leaves or spans.
	leavesPerTrip = ledger.MaxSegmentLeaves
	spansPerTrip  = 512
)

// cursor reads one segment's leaves in order, and rebuilds its root.
type cursor struct {
	index int
	key   audit.Key // its place in the heap
	// leaves starts at the current leaf. It is empty once the segment has
	// ended or has proved to be broken.
	leaves []ledger.Leaf
	read   int64
	newest audit.Key // of the last leaf read

	// tree covers the leaves before the current one, except a final run of
	// withheld ones, which gap covers.
	tree     ledger.Tree
	gap      ledger.Tree
	withheld int64
}

// chunkFor returns how many leaves of a segment to read at once, given the
// most segments that overlap at one instant.
func chunkFor(segments []ledger.Segment, byTime []int) int64 {
	ends := make([]audit.Micros, len(byTime))
	for n, i := range byTime {
		ends[n] = segments[i].Last
	}
	slices.Sort(ends)
	most, ended := 1, 0
	for n, i := range byTime {
		for ended < n && ends[ended] < segments[i].First {
			ended++
		}
		most = max(most, n+1-ended)
	}
	return int64(min(max(leavesInMemory/most, minChunk), ledger.MaxSegmentLeaves))
}

// readAhead returns as many waiting segments as one round trip should load.
func (d *dayWalk) readAhead() []int {
	n, leaves := 0, int64(0)
	for ; n < min(len(d.waiting), spansPerTrip) && leaves < leavesPerTrip; n++ {
		leaves += min(d.segments[d.waiting[n]].Count, d.chunk)
	}
	return d.waiting[:n]
}

// load reads the next chunk of each of the segments.
func (d *dayWalk) load(indexes []int) error {
	spans := make([]ledger.Span, len(indexes))
	for n, i := range indexes {
		c := d.cursors[i]
		if c == nil {
			c = &cursor{index: i, tree: ledger.NewTree(0)}
			d.cursors[i] = c
		}
		spans[n] = ledger.Span{Segment: int64(i), From: c.read, Count: min(d.chunk, d.segments[i].Count-c.read)}
	}
	chunks, err := d.Ledger.Leaves(d.ctx, d.Query.Tenant, d.record.Day, spans)
	if err != nil {
		return fmt.Errorf("read the leaves of %s: %w", d.record.Day, err)
	}
	d.tick()
	for n, i := range indexes {
		c := d.cursors[i]
		switch {
		case n >= len(chunks) || int64(len(chunks[n])) != spans[n].Count:
			err = d.markBroken(c, "are missing")
		case !c.accept(d.segments[i], chunks[n]):
			err = d.markBroken(c, "are out of order")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// accept takes the next chunk if the merge can rely on its order.
func (c *cursor) accept(s ledger.Segment, chunk []ledger.Leaf) bool {
	for i := range chunk {
		k := chunk[i].Key
		if !s.Spans(k) || c.read > 0 && k.Compare(c.newest) <= 0 {
			return false
		}
		c.newest = k
		c.read++
	}
	c.leaves = chunk
	return true
}

func (d *dayWalk) markBroken(c *cursor, how string) error {
	d.broken[c.index] = true
	s := d.segments[c.index]
	return d.Found(ledgerFinding(d.record.Day, "leaves of segment %d (%d events from %s to %s) %s", c.index, s.Count, s.First, s.Last, how))
}

// step moves to the next leaf.
func (d *dayWalk) step(c *cursor) error {
	if c.leaves = c.leaves[1:]; len(c.leaves) > 0 {
		return nil
	}
	c.leaves = nil
	if c.read == d.segments[c.index].Count {
		return nil
	}
	return d.load([]int{c.index})
}

// withhold steps past a leaf that the package will not show.
func (d *dayWalk) withhold(c *cursor) error {
	c.widenGap(c.leaves[0])
	return d.step(c)
}

func (c *cursor) widenGap(leaf ledger.Leaf) {
	if c.withheld == 0 {
		c.gap = ledger.NewTree(c.tree.End())
	}
	c.gap.Append(leaf.Hash())
	c.withheld++
}

func (d *dayWalk) closeGap(c *cursor) {
	if c.withheld == 0 {
		return
	}
	if d.Prover != nil && d.shown[c.index] {
		d.Prover.Gap(int64(c.index), c.withheld, c.gap.Nodes())
	}
	c.tree.Join(c.gap)
	c.gap, c.withheld = ledger.Tree{}, 0
}

// neighbour adds a leaf just outside the range. An unfiltered proof shows it, to
// prove that no leaf of the range is left out; a filtered one withholds it.
func (d *dayWalk) neighbour(c *cursor, leaf ledger.Leaf) {
	if d.filtered {
		c.widenGap(leaf)
		return
	}
	d.closeGap(c)
	if d.Prover != nil {
		d.Prover.Neighbour(int64(c.index), leaf)
	}
	c.tree.Append(leaf.Hash())
}

// skipToRange steps past the leaves before the range.
func (d *dayWalk) skipToRange(c *cursor) error {
	before := func() bool { return len(c.leaves) > 0 && c.leaves[0].Time < d.Query.Range.From }
	for before() {
		leaf := c.leaves[0]
		if err := d.step(c); err != nil {
			return err
		}
		if before() {
			c.widenGap(leaf)
		} else {
			d.neighbour(c, leaf)
		}
	}
	return nil
}

// exhausted reports whether the cursor has no leaf left in the range.
func (d *dayWalk) exhausted(c *cursor) bool {
	return len(c.leaves) == 0 || c.leaves[0].Time >= d.Query.Range.To
}

// close steps past the leaves that remain, and checks the segment's root.
func (d *dayWalk) close(c *cursor) error {
	defer delete(d.cursors, c.index)
	if len(c.leaves) > 0 {
		d.neighbour(c, c.leaves[0])
		if err := d.step(c); err != nil {
			return err
		}
	}
	for len(c.leaves) > 0 {
		if err := d.withhold(c); err != nil {
			return err
		}
	}
	d.closeGap(c)
	if !d.broken[c.index] && c.tree.Root() != d.segments[c.index].Root {
		return d.markBroken(c, "were changed")
	}
	return nil
}

// cursorHeap implements heap.Interface, by key.
type cursorHeap []*cursor

func (h cursorHeap) Len() int           { return len(h) }
func (h cursorHeap) Less(i, j int) bool { return h[i].key.Compare(h[j].key) < 0 }
func (h cursorHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *cursorHeap) Push(c any)        { *h = append(*h, c.(*cursor)) }

func (h *cursorHeap) Pop() any {
	last := len(*h) - 1
	c := (*h)[last]
	(*h)[last] = nil
	*h = (*h)[:last]
	return c
}
