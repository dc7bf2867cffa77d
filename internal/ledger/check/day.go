package check

import (
	"cmp"
	"container/heap"
	"fmt"
	"slices"
	"sort"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
)

// dayWalk merges the rows of one day against its segments.
type dayWalk struct {
	*walker
	record   ledger.Day
	segments []ledger.Segment // checked against the head; nil if the day is purged or damaged
	damaged  bool
	shown    []bool // by segment: the proof must show its record
	broken   []bool // by segment: its leaves are damaged

	// waiting holds the segments that overlap the range and are not open yet,
	// by their first time. It is empty if the store filters.
	waiting []int
	// cursors holds the segments that have leaves in memory.
	cursors map[int]*cursor
	// open is ordered by each cursor's next leaf, or by its last if the store filters.
	open  cursorHeap
	chunk int64 // how many leaves of a segment to read at once

	// byArrival orders the segments by their first arrival, and maxArrival[i] is
	// the last arrival among byArrival[:i+1].
	byArrival  []int
	maxArrival []audit.Micros

	// cold has the segments that are in files. They are in none of waiting, open and byArrival.
	cold   coldWalk
	erased ErasedSet
}

func (w *walker) enterDay() error {
	d := &dayWalk{walker: w, record: w.State.Days[w.next], cursors: map[int]*cursor{}}
	w.day = d
	w.next++
	if d.record.PurgedAt != 0 {
		return nil
	}
	d.cold.ColdDay = w.coldDays[d.record.Day]
	defer d.openCold()
	if _, ok := slices.BinarySearch(w.erasedDays, d.record.Day); ok {
		if err := d.readErased(); err != nil {
			return err
		}
	}
	segments, err := w.Ledger.Segments(w.ctx, w.Query.Tenant, d.record.Day, d.record.Segments)
	if audit.CodeOf(err) == audit.CodeColdFileDamaged {
		return d.coldFailure(err)
	}
	if err != nil {
		return fmt.Errorf("read the segments of %s: %w", d.record.Day, err)
	}
	w.tick()
	if int64(len(segments)) != d.record.Segments {
		d.damaged = true
		return w.Found(ledgerFinding(d.record.Day, "%d segment records are stored, but %d were sealed", len(segments), d.record.Segments))
	}
	if ledger.RootOf(segments) != d.record.Root {
		d.damaged = true
		return w.Found(ledgerFinding(d.record.Day, "its segment records are not those that were sealed"))
	}
	d.plan(segments)
	if w.WholeFiles && d.cold.Check != nil {
		return d.coldFailure(d.cold.Check(w.ctx))
	}
	return nil
}

func (d *dayWalk) plan(segments []ledger.Segment) {
	d.segments = segments
	d.shown, d.broken = make([]bool, len(segments)), make([]bool, len(segments))
	for i, s := range segments {
		d.shown[i] = !d.filtered
		if int64(i) >= d.cold.End && d.overlaps(s) {
			d.byArrival = append(d.byArrival, i)
		}
	}
	byTime := slices.SortedFunc(slices.Values(d.byArrival), func(a, b int) int { return cmp.Compare(segments[a].First, segments[b].First) })
	d.chunk = chunkFor(segments, byTime)
	if !d.storeFilters {
		d.waiting = byTime
	}
	slices.SortFunc(d.byArrival, func(a, b int) int { return cmp.Compare(segments[a].FirstReceived, segments[b].FirstReceived) })
	maxArrival := audit.MinTime
	for _, i := range d.byArrival {
		maxArrival = max(maxArrival, segments[i].LastReceived)
		d.maxArrival = append(d.maxArrival, maxArrival)
	}
}

func (d *dayWalk) overlaps(s ledger.Segment) bool {
	return s.Last >= d.Query.Range.From && s.First < d.Query.Range.To
}

// spanning yields the segments that could hold k. Arrivals hardly overlap
// between segments, so it looks at very few.
func (d *dayWalk) spanning(k audit.Key) func(yield func(int) bool) {
	return func(yield func(int) bool) {
		n := sort.Search(len(d.byArrival), func(i int) bool { return d.segments[d.byArrival[i]].FirstReceived > k.ReceivedAt })
		for n--; n >= 0 && d.maxArrival[n] >= k.ReceivedAt; n-- {
			if i := d.byArrival[n]; d.segments[i].Spans(k) && !yield(i) {
				return
			}
		}
	}
}

func (d *dayWalk) visit(e *audit.Event) error {
	find := d.merge
	if d.storeFilters {
		find = d.seek
	}
	c, err := find(e.Key)
	if err != nil {
		return err
	}
	// Only now is it certain that no earlier hot row is still to appear.
	switch original, err := d.passCold(e.Key); {
	case err != nil:
		return err
	case c == nil && d.erased[e.Key].Record != nil: // a cold row's copy, or a row that was not visible at its turn
		return d.stillStored(e)
	case c == nil && original != nil:
		return d.checkCopy(e, original)
	case c == nil:
		return d.leafless(e, d.underDamage(e.Key))
	}
	if err := d.match(c, e); err != nil {
		return err
	}
	if d.storeFilters {
		return nil
	}
	return d.fixHeap()
}

// underDamage reports whether the row's leaf could be in a damaged part of the ledger.
func (d *dayWalk) underDamage(k audit.Key) bool {
	for i := range d.spanning(k) {
		if d.broken[i] {
			return true
		}
	}
	return d.damaged
}

// match checks a row against the cursor's leaf, and steps past that leaf.
func (d *dayWalk) match(c *cursor, e *audit.Event) error {
	leaf := c.leaves[0]
	if err := d.take(c, e, leaf, difference(d.Query, e, leaf.Digest)); err != nil {
		return err
	}
	return d.step(c)
}

// take adds the leaf of a row of the range to its segment's tree, and passes the row on if the
// filter selects it. changed says how the two differ, if they do.
func (d *dayWalk) take(c *cursor, e *audit.Event, leaf ledger.Leaf, changed string) error {
	erased, isErased := d.erased.Covers(leaf)
	halfDeleted := isErased && changed != "" && d.lacksOnlyParts(e, leaf)
	if changed != "" && !halfDeleted {
		id := e.ID
		if isErased {
			id = "" // a finding may reach the trail, which no erasure clears
		}
		if err := d.Found(rowFinding(Changed, e.Key, id, changed)); err != nil {
			return err
		}
	}
	if isErased {
		if err := d.stillStored(e); err != nil {
			return err
		}
		if halfDeleted {
			e = nil
		}
		return d.takeErased(c, erased, e)
	}
	if !d.selects(e) {
		c.widenGap(leaf)
		return nil
	}
	d.shown[c.index] = true
	d.closeGap(c)
	if err := d.Row(e, int64(c.index), leaf.Digest); err != nil {
		return err
	}
	c.tree.Append(leaf.Hash())
	return nil
}

// difference says how a row differs from its leaf, or returns "".
func difference(q audit.Query, e *audit.Event, digest ledger.Hash) string {
	if ledger.LeafOf(q.Tenant, e).Digest != digest {
		return "was changed"
	}
	return detailsDifference(q, e)
}

func detailsDifference(q audit.Query, e *audit.Event) string {
	if q.Details && ledger.Commit(e.Salt, e.Details) != e.Commitment {
		return "has had its details changed"
	}
	return ""
}

// merge reports every leaf before k as an erased event or a removed row, and returns the cursor
// whose next leaf has the key k, if there is one. It is the first of the heap.
func (d *dayWalk) merge(k audit.Key) (*cursor, error) {
	for {
		// Opening no segment before its turn keeps few of them in memory when
		// a long run of rows is missing.
		if len(d.waiting) > 0 {
			first := d.segments[d.waiting[0]].First
			if first <= k.Time && (len(d.open) == 0 || first <= d.open[0].key.Time) {
				if err := d.openNext(); err != nil {
					return nil, err
				}
				continue
			}
		}
		if len(d.open) == 0 {
			return nil, nil
		}
		c := d.open[0]
		switch order := c.key.Compare(k); {
		case order == 0:
			return c, nil
		case order > 0:
			return nil, nil
		}
		if err := d.passRowless(c); err != nil {
			return nil, err
		}
		if err := d.fixHeap(); err != nil {
			return nil, err
		}
	}
}

// passRowless steps past a leaf that has no row.
func (d *dayWalk) passRowless(c *cursor) error {
	if erased, ok := d.erased.Covers(c.leaves[0]); ok {
		if _, err := d.passCold(c.key); err != nil {
			return err
		}
		if err := d.takeErased(c, erased, nil); err != nil {
			return err
		}
		if err := d.countRow(); err != nil {
			return err
		}
		return d.step(c)
	}
	if d.mayLag {
		return errLagging
	}
	if err := d.Found(rowFinding(Removed, c.key, "", "was removed")); err != nil {
		return err
	}
	return d.withhold(c)
}

// openNext adds the first waiting segment to the merge.
func (d *dayWalk) openNext() error {
	if d.cursors[d.waiting[0]] == nil {
		if err := d.load(d.readAhead()); err != nil {
			return err
		}
	}
	c := d.cursors[d.waiting[0]]
	d.waiting = d.waiting[1:]
	if err := d.skipToRange(c); err != nil {
		return err
	}
	if d.exhausted(c) {
		return d.close(c)
	}
	c.key = c.leaves[0].Key
	heap.Push(&d.open, c)
	return nil
}

// fixHeap restores the heap after its first cursor has stepped.
func (d *dayWalk) fixHeap() error {
	c := d.open[0]
	if d.exhausted(c) {
		heap.Pop(&d.open)
		return d.close(c)
	}
	c.key = c.leaves[0].Key
	if len(d.open) > 1 {
		heap.Fix(&d.open, 0)
	}
	return nil
}

// seek returns the cursor whose next leaf has the key k, reading only the
// segments that could hold it.
func (d *dayWalk) seek(k audit.Key) (*cursor, error) {
	if err := d.closeBefore(k.Time); err != nil {
		return nil, err
	}
	for i := range d.spanning(k) {
		if d.cursors[i] == nil {
			if err := d.load([]int{i}); err != nil {
				return nil, err
			}
			d.cursors[i].key = audit.Key{Time: d.segments[i].Last}
			heap.Push(&d.open, d.cursors[i])
		}
		c := d.cursors[i]
		for len(c.leaves) > 0 && c.leaves[0].Compare(k) < 0 {
			if err := d.withhold(c); err != nil {
				return nil, err
			}
		}
		if len(c.leaves) > 0 && c.leaves[0].Key == k {
			return c, nil
		}
	}
	return nil, nil
}

func (d *dayWalk) closeBefore(t audit.Micros) error {
	for len(d.open) > 0 && d.open[0].key.Time < t {
		c := d.open[0]
		heap.Pop(&d.open)
		if err := d.close(c); err != nil {
			return err
		}
	}
	return nil
}

// finish deals with the leaves that follow the day's last row.
func (d *dayWalk) finish() error {
	end := d.record.Day.Range().To
	var err error
	if d.storeFilters {
		err = d.closeBefore(end)
	} else {
		_, err = d.merge(audit.Key{Time: end})
	}
	if err == nil {
		err = d.finishCold()
	}
	if err == nil && d.Prover != nil && d.record.Segments > 0 {
		d.Prover.EndDay(d.record.Day, d.segments, d.shown)
	}
	return err
}
