package check

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"maps"
	"slices"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
)

// Tiered is a Snapshot that has some days' first segments in cold files. Those hold no leaves: a
// walk makes each from its row, so it needs every row of a segment to get that segment's root.
type Tiered interface {
	// Hot returns the view without the files. It may have copies of their rows.
	Hot() audit.Snapshot
	// Cold returns the days that r touches and that have files.
	Cold(ctx context.Context, r audit.Range) (map[audit.Day]ColdDay, error)
	// CheckPin fails if the view has lost the pin that keeps the events where it has found them.
	CheckPin(ctx context.Context) error
}

// StillPinned fails if the view has lost its pin. What it has missed may then have been moved, and is no damage.
func StillPinned(ctx context.Context, view audit.Snapshot) error {
	if tiered, ok := view.(Tiered); ok {
		return tiered.CheckPin(ctx)
	}
	return nil
}

// ColdDay is a day whose segments before End are cold.
type ColdDay struct {
	End int64
	// Rows yields as Snapshot.Scan does, and the rows of erased events too.
	Rows func(ctx context.Context, q audit.Query) iter.Seq2[*ColdRow, error]
	// Check reads every byte of the files, also those that only searches and resends need.
	Check func(ctx context.Context) error
}

// ColdRow is an event with the segment that its file puts it in.
type ColdRow struct {
	audit.Event
	Segment int64
	// Erased is the digest of an event of which the file has nothing else but its key and identity. Otherwise it is zero.
	Erased ledger.Hash
}

// Leaf returns the row's leaf.
func (r *ColdRow) Leaf(tenant string) ledger.Leaf {
	if r.Erased != (ledger.Hash{}) {
		return ledger.Leaf{Key: r.Key, Digest: r.Erased}
	}
	return ledger.LeafOf(tenant, &r.Event)
}

// coldWalk is the part of a dayWalk that reads the day's files.
type coldWalk struct {
	ColdDay
	// left has, by segment, how many rows are still to come. It has only those that overlap the range.
	left map[int]int64
	// before holds each segment's latest leaf from before the range, until its successor shows whether it is the last.
	before map[int]ledger.Leaf
	// past marks the segments that have had a leaf from after the range.
	past map[int]bool

	next func() (*ColdRow, error, bool)
	stop func()
	// row has been read and waits for its turn. passed is the key of the one before.
	row    *ColdRow
	passed *audit.Key
}

// openCold starts to read the cold rows of the range, and the others of the segments that overlap it.
func (d *dayWalk) openCold() {
	c, q := &d.cold, d.Query
	c.left, c.before, c.past = map[int]int64{}, map[int]ledger.Leaf{}, map[int]bool{}
	q.Filter, q.Range = audit.Filter{}, q.Range.Intersect(d.record.Day.Range())
	for i := range min(int(c.End), len(d.segments)) {
		if s := d.segments[i]; d.overlaps(s) {
			c.left[i], q.Range = s.Count, audit.Range{From: min(q.Range.From, s.First), To: max(q.Range.To, s.Last+1)}
		}
	}
	if c.Rows != nil {
		c.next, c.stop = iter.Pull2(c.Rows(d.ctx, q))
	}
}

func (c *coldWalk) close() {
	if c.next != nil {
		c.stop()
		c.next, c.row = nil, nil
	}
}

// passCold deals with the cold rows up to and including k, and returns the one that has that key, if any.
func (d *dayWalk) passCold(k audit.Key) (*ColdRow, error) {
	c := &d.cold
	for c.next != nil {
		if c.row == nil {
			row, err, ok := c.next()
			if !ok || err != nil {
				c.close()
				return nil, d.coldFailure(err)
			}
			c.row = row
		}
		if c.row.Compare(k) > 0 {
			break
		}
		if c.passed == nil {
			c.passed = new(audit.Key)
		} else if c.row.Compare(*c.passed) <= 0 {
			c.close()
			d.damaged = true
			return nil, d.Found(ledgerFinding(d.record.Day, "the rows of its cold files are out of order"))
		}
		row := c.row
		*c.passed, c.row = row.Key, nil
		if err := d.visitCold(row); err != nil {
			return nil, err
		}
		if err := d.countRow(); err != nil {
			return nil, err
		}
		if row.Key == k {
			return row, nil
		}
	}
	return nil, nil
}

// checkCopy reports a hot row that has the key of a cold one and is not its copy. A search could show it.
func (d *dayWalk) checkCopy(hot *audit.Event, cold *ColdRow) error {
	if difference(d.Query, hot, cold.Leaf(d.Query.Tenant).Digest) == "" {
		return nil
	}
	return d.Found(rowFinding(Inserted, hot.Key, hot.ID, "has the key of a row in a cold file, and differs from it"))
}

// withColdDays returns days with an empty record for each cold day that they lack, so that its rows are seen too.
func withColdDays(days []ledger.Day, cold map[audit.Day]ColdDay) []ledger.Day {
	var lacking []ledger.Day
	for day := range cold {
		if ledger.FindDay(days, day).Segments == 0 {
			lacking = append(lacking, ledger.Day{Day: day, Root: ledger.NewTree(0).Root()})
		}
	}
	if lacking == nil {
		return days
	}
	return slices.SortedFunc(slices.Values(append(lacking, days...)), func(a, b ledger.Day) int { return cmp.Compare(a.Day, b.Day) })
}

// coldFailure makes a finding of a file that is missing or changed. Any other error ends the walk.
func (d *dayWalk) coldFailure(err error) error {
	damage, ok := errors.AsType[*audit.Error](err)
	if !ok || damage.Code != audit.CodeColdFileDamaged {
		return err
	}
	if d.damaged {
		return nil
	}
	d.damaged = true
	return d.Found(ledgerFinding(d.record.Day, "%s", damage.Message))
}

func (d *dayWalk) visitCold(row *ColdRow) error {
	i, e := int(row.Segment), &row.Event
	if d.cold.left[i] == 0 {
		if !d.Query.Range.Contains(e.Time) {
			return nil
		}
		return d.leafless(e, d.damaged)
	}
	c := d.cursors[i]
	if c == nil {
		c = &cursor{index: i, tree: ledger.NewTree(0)}
		d.cursors[i] = c
	}
	leaf := row.Leaf(d.Query.Tenant)
	if len(d.cold.before) > 0 {
		d.placeBefore(c, e.Time >= d.Query.Range.From)
	}
	switch {
	case e.Time < d.Query.Range.From:
		d.cold.before[i] = leaf
	case e.Time >= d.Query.Range.To && !d.cold.past[i]:
		d.cold.past[i] = true
		d.neighbour(c, leaf)
	case e.Time >= d.Query.Range.To:
		c.widenGap(leaf)
	default:
		if err := d.takeCold(c, row, leaf); err != nil {
			return err
		}
	}
	if d.cold.left[i]--; d.cold.left[i] > 0 {
		return nil
	}
	delete(d.cold.left, i)
	delete(d.cursors, i)
	d.placeBefore(c, true)
	if d.closeGap(c); c.tree.Root() != d.segments[i].Root {
		return d.markCold(i, "were changed")
	}
	return nil
}

func (d *dayWalk) takeCold(c *cursor, row *ColdRow, leaf ledger.Leaf) error {
	if row.Erased == (ledger.Hash{}) {
		return d.take(c, &row.Event, leaf, detailsDifference(d.Query, &row.Event))
	}
	if erased, ok := d.erased.Covers(leaf); ok {
		return d.takeErased(c, erased, nil)
	}
	c.widenGap(leaf)
	return d.Found(rowFinding(Removed, row.Key, "", "was removed"))
}

// placeBefore adds the leaf that was held back, if there is one.
func (d *dayWalk) placeBefore(c *cursor, isLast bool) {
	switch leaf, held := d.cold.before[c.index]; {
	case held && isLast:
		d.neighbour(c, leaf)
	case held:
		c.widenGap(leaf)
	}
	delete(d.cold.before, c.index)
}

func (d *dayWalk) markCold(index int, how string) error {
	s := d.segments[index]
	return d.Found(ledgerFinding(d.record.Day, "rows of segment %d (%d events from %s to %s) in its cold files %s", index, s.Count, s.First, s.Last, how))
}

// finishCold deals with the rows that are left, and reports the segments that lack some.
func (d *dayWalk) finishCold() error {
	if _, err := d.passCold(audit.Key{Time: audit.MaxTime}); err != nil || d.damaged {
		return err
	}
	for _, i := range slices.Sorted(maps.Keys(d.cold.left)) {
		if err := d.markCold(i, "are missing"); err != nil {
			return err
		}
	}
	return nil
}

// coldMatches reports whether a day's files may hold a row that the filter selects.
func (w *walker) coldMatches(day audit.Day) bool {
	if cold, ok := w.coldDays[day]; ok {
		q := w.Query
		q.Details = false
		w.tick()
		for range cold.Rows(w.ctx, q) {
			return true // an error comes again when the day is read
		}
	}
	return false
}
