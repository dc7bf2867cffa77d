package verifier

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/evidence"
	"exhibit/internal/evidence/workbook"
	"exhibit/internal/ledger"
)

// maxOpenSegments bounds the segments of a day that overlap at one instant.
const maxOpenSegments = 1 << 16

// rowChecker checks that the rows and leaves.bin give the root of each segment.
type rowChecker struct {
	*verifier
	name   string
	rows   *rowReader
	leaves *proofReader
	// workbook is nil if the package has none.
	workbook *workbook.Checker

	erasures erasureReader

	event         audit.Event
	count, erased int64

	day      ledger.Day
	earlier  int64 // how many of the day's segments the baseline has, or -1
	stamped  int64 // how many of them the witnessed head has
	segments []shownSegment
	done     []bool
	open     map[int64]*openSegment
	current  *openSegment // most rows are in the segment of the row before
	records  []openRecord
}

type openSegment struct {
	shownSegment
	partialTree
	slot              int // its index in rowChecker.segments
	firstRow, lastRow int64
}

func (v *verifier) checkRecords(ctx context.Context) error {
	name := v.report.Manifest.RecordsName()
	var files [3]io.Reader
	for i, name := range []string{name, evidence.SegmentsName, evidence.LeavesName} {
		r, err := v.files.open(name, v.limit(name))
		if err != nil {
			return err
		}
		defer r.Close()
		files[i] = r
	}
	c := &rowChecker{verifier: v, name: name, leaves: &proofReader{r: bufio.NewReader(files[2])}}
	c.rows = startRows(ctx, files[0], evidence.CodecFor(v.report.Manifest.Options))
	defer c.rows.close()
	segments := &proofReader{r: bufio.NewReader(files[1])}
	err := c.withWorkbook(func() error {
		return c.withErasures(func() error { return c.run(segments) })
	})
	return cmp.Or(context.Cause(ctx), err)
}

func (c *rowChecker) run(segments *proofReader) (err error) {
	if !c.rows.skip(c.rows.format.Header()) {
		return refuse(FileChanged, c.name, "it does not start with the column names as they were written").
			withHint("saving it from a spreadsheet does that; check the file that you were sent")
	}
	for _, c.day = range c.report.days {
		if c.report.Completeness == audit.Attested && segments.skip(evidence.StepWithheld) {
			continue
		}
		if c.segments, err = c.readSegments(segments, c.day); err != nil {
			return err
		}
		if err := c.checkDay(); err != nil {
			return err
		}
	}
	switch _, err := c.rows.next(); {
	case err == nil || errors.Is(err, errLongRow):
		return refuse(BadRow, c.name, "the proof does not cover it: it was added").atRow(c.count + 1)
	case !errors.Is(err, io.EOF):
		return unreadable(c.name, err)
	case !segments.atEnd():
		return refuse(BadProof, evidence.SegmentsName, "it goes on after the last day")
	case !c.leaves.atEnd():
		return refuse(BadProof, evidence.LeavesName, "it goes on after the last day")
	case c.count != c.report.Manifest.RecordCount:
		return refuse(BadManifest, evidence.ManifestName, "it counts %d events, but there are %d", c.report.Manifest.RecordCount, c.count)
	}
	return c.checkHash(c.rows.tally.File(c.name))
}

func (c *rowChecker) checkDay() error {
	c.done, c.open, c.current, c.earlier = make([]bool, len(c.segments)), map[int64]*openSegment{}, nil, -1
	if earlier, known := c.Since.day(c.day.Day); known {
		c.earlier = earlier.Segments
	}
	c.stamped = ledger.FindDay(c.witnessed, c.day.Day).Segments
	if err := c.openRecords(); err != nil {
		return err
	}
	for {
		var err error
		switch step := c.leaves.byte(); step {
		case evidence.StepRows:
			err = c.checkRows(c.leaves.number())
		case evidence.StepGap, evidence.StepNeighbour:
			err = c.checkWithheld(step)
		case evidence.StepErased, evidence.StepErasureGap:
			err = c.checkErasureStep(step)
		case evidence.StepEndDay:
			return cmp.Or(c.endDay(), c.closeRecords())
		default:
			err = refuse(BadProof, evidence.LeavesName, "%s: %v", c.day.Day, errStep)
		}
		if c.leaves.err != nil {
			return refuse(BadProof, evidence.LeavesName, "it ends before the last event of %s", c.day.Day)
		}
		if err != nil {
			return err
		}
	}
}

func (c *rowChecker) endDay() error {
	i := slices.Index(c.done, false)
	if i < 0 {
		return nil
	}
	missing := uint64(c.segments[i].count)
	if s := c.open[c.segments[i].index]; s != nil {
		missing = s.left()
	}
	return refuse(Incomplete, c.name, "events of %s are missing: segment %d was sealed with %d more", c.day.Day, c.segments[i].index, missing)
}

// segment returns a segment that still has room for a leaf, or nil.
func (c *rowChecker) segment(index int64) *openSegment {
	if c.current != nil && c.current.index == index {
		return c.current
	}
	if c.current = c.open[index]; c.current != nil {
		return c.current
	}
	slot, ok := slices.BinarySearchFunc(c.segments, index, func(s shownSegment, index int64) int { return cmp.Compare(s.index, index) })
	if !ok || c.done[slot] {
		return nil
	}
	c.current = &openSegment{shownSegment: c.segments[slot], partialTree: newPartialTree(c.segments[slot].count, c.proven()), slot: slot}
	c.open[index] = c.current
	return c.current
}

// closeIfFull checks the root of a segment once it has all its leaves.
func (c *rowChecker) closeIfFull(s *openSegment) error {
	if s.left() > 0 {
		if len(c.open) > maxOpenSegments {
			return refuse(BadProof, evidence.LeavesName, "more than %d segments of %s overlap, which is too many to check", maxOpenSegments, c.day.Day)
		}
		return nil
	}
	delete(c.open, s.index)
	c.current, c.done[s.slot] = nil, true
	switch {
	case s.tree.Root() == s.root:
		return nil
	case s.firstRow == 0:
		return refuse(BadProof, evidence.LeavesName, "segment %d of %s is not as it was sealed", s.index, c.day.Day)
	}
	return refuse(BadRow, c.name, "among rows %d to %d, those of segment %d are not as they were sealed", s.firstRow, s.lastRow, s.index)
}

// checkWithheld reads a gap or a neighbour: leaves whose rows are not in the package.
func (c *rowChecker) checkWithheld(step byte) (err error) {
	s := c.segment(int64(c.leaves.number()))
	switch m := &c.report.Manifest; {
	case s == nil:
		return refuse(BadProof, evidence.LeavesName, "%s: %v", c.day.Day, errTooManyLeaves)
	case step == evidence.StepGap:
		err = c.leaves.gap(&s.partialTree)
	default:
		leaf := c.leaves.leaf()
		err = s.neighbour(leaf.Hash(), leaf.Time < m.From, leaf.Time >= m.To)
	}
	if err != nil {
		return refuse(causeOf(err), evidence.LeavesName, "segment %d of %s: %v", s.index, c.day.Day, err)
	}
	return c.closeIfFull(s)
}

func (c *rowChecker) checkRows(n uint64) error {
	if n == 0 || n > evidence.MaxRowsPerStep {
		return refuse(BadProof, evidence.LeavesName, "%s: a step has %d rows", c.day.Day, n)
	}
	for range n {
		row, err := c.rows.next()
		c.count++
		switch {
		case err == nil:
			err = c.checkRow(row, c.leaves.byte())
		case errors.Is(err, io.EOF):
			err = refuse(Incomplete, c.name, "the file ends before this row: events are missing").atRow(c.count)
		case errors.Is(err, errLongRow):
			err = c.badRow("%v", err)
		default:
			err = unreadable(c.name, err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *rowChecker) badRow(format string, args ...any) error {
	return refuse(BadRow, c.name, format, args...).atRow(c.count)
}

// checkRow takes the first byte of the row's digest from the proof. That byte
// proves nothing, but locates a changed row, while a root locates only its segment.
func (c *rowChecker) checkRow(row string, firstByte byte) error {
	m, e, previous := &c.report.Manifest, &c.event, c.event.Key
	index, err := c.rows.format.Parse(row, e)
	if err != nil {
		return c.badRow("%v", err)
	}
	leaf := ledger.LeafOf(m.Tenant, e)
	switch order := e.Compare(previous); {
	case c.count > 1 && order == 0:
		return c.badRow("it repeats the row before it")
	case c.count > 1 && order < 0:
		return c.badRow("it is out of order")
	case !m.Contains(e.Time):
		return c.badRow("its time, %s, is outside the range", e.Time)
	case leaf.Digest[0] != firstByte:
		return c.badRow("it is not the event that was sealed at this place: it was changed, or rows were added, removed or moved")
	case m.Options.IncludeDetails && !m.Filter.Matches(e), !m.Options.IncludeDetails && !m.Filter.MayMatch(e):
		return c.badRow("it does not match the filter")
	case m.Options.IncludeDetails && ledger.Commit(e.Salt, e.Details) != e.Commitment:
		return c.badRow("its details are not those that were sealed")
	}
	s := c.segment(index)
	if s == nil {
		return c.badRow("segment %d of %s has no place for it", index, c.day.Day)
	}
	if err := s.show(leaf.Hash()); err != nil {
		return refuse(causeOf(err), c.name, "%v", err).atRow(c.count)
	}
	s.firstRow, s.lastRow = cmp.Or(s.firstRow, c.count), c.count
	c.report.LongestWait = max(c.report.LongestWait, time.Duration(s.sealedAt-e.ReceivedAt)*time.Microsecond)
	c.tally(e, s.shownSegment, leaf.Digest)
	return c.closeIfFull(s)
}

// noteHeldBack tests a segment of the sample against the filtered package's cut-off.
func (c *rowChecker) noteHeldBack(segment shownSegment) {
	if segment.index >= c.earlier && segment.sealedAt <= c.Since.head.AsOf {
		c.sampling.heldBack = true
	}
}

// tally gives a row to the checks that end after the last one.
func (c *rowChecker) tally(e *audit.Event, segment shownSegment, digest ledger.Hash) {
	if c.OnRow != nil {
		c.OnRow(e)
	}
	if c.earlier >= 0 && c.Since.covers.Contains(e.Time) {
		if late := segment.index >= c.earlier; c.sampling != nil {
			c.noteHeldBack(segment)
			c.sampling.compare(e, c.report.Manifest.Options.IncludeDetails, late)
		} else if late {
			c.report.Since.LateArrivals++
		}
	}
	if c.workbook != nil {
		c.workbook.Row(e)
	}
	if segment.index < c.stamped {
		c.report.Witness.Records++
	}
	if c.matches != nil {
		c.matches.Add(digest)
		if c.Against != "" {
			c.keys = append(c.keys, e.Key)
		}
	}
}
