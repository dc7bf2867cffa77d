package cold

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
	"exhibit/internal/store/postgres"
)

// Ledger is the ledger.Source for hot and cold days alike. It needs no event store.
type Ledger struct {
	Hot     *postgres.Ledgers
	DB      *postgres.Cold
	Archive audit.Archive
}

// Segments implements ledger.Source. It opens no file while the database has them all.
func (l Ledger) Segments(ctx context.Context, tenant string, day audit.Day, count int64) ([]ledger.Segment, error) {
	segments, err := l.Hot.Segments(ctx, tenant, day, count)
	if err != nil || int64(len(segments)) == count {
		return segments, err
	}
	err = pinned(ctx, l.DB.PinLong, tenant, func(pin postgres.Pin) error {
		files, err := pin.Files(ctx, day.Range())
		if err == nil && len(files) > 0 {
			segments, err = l.segmentsWith(ctx, files, count)
		}
		return err
	})
	return segments, err
}

// segmentsWith is Segments for a day with these files.
func (l Ledger) segmentsWith(ctx context.Context, files []postgres.ColdFile, count int64) (segments []ledger.Segment, err error) {
	for _, f := range files {
		if f.First < count {
			stored, err := l.segmentsIn(ctx, f)
			if err != nil {
				return nil, err
			}
			segments = append(segments, stored[:min(int64(len(stored)), count-f.First)]...)
		}
	}
	last := files[len(files)-1]
	hot, err := l.Hot.SegmentsFrom(ctx, last.Tenant, last.Day, last.End, count)
	return append(segments, hot...), err
}

// segmentsIn returns the records of the segments from f.First up to f.End.
func (l Ledger) segmentsIn(ctx context.Context, f postgres.ColdFile) ([]ledger.Segment, error) {
	var stored []storedSegment
	for r, err := range readRows(ctx, l.Archive, []postgres.ColdFile{f}, audit.Query{Range: f.Day.Range(), Erased: true}, 1<<colSegmentRecord) {
		if err != nil {
			return nil, err
		}
		if r.segmentRecord == "" {
			continue
		}
		var s storedSegment
		if _, err := binary.Decode([]byte(r.segmentRecord), binary.BigEndian, &s); err == nil && f.First <= s.Index && s.Index < f.End {
			stored = append(stored, s)
		}
	}
	if int64(len(stored)) != f.End-f.First {
		return nil, damaged(f, "lacks segments")
	}
	segments := make([]ledger.Segment, len(stored))
	for _, s := range stored {
		segments[s.Index-f.First] = s.Segment
	}
	return segments, nil
}

// Leaves implements ledger.Source. Those of cold segments it makes from their rows, in one pass
// over the time that they span. A walk over a day has no need of that.
func (l Ledger) Leaves(ctx context.Context, tenant string, day audit.Day, spans []ledger.Span) ([][]ledger.Leaf, error) {
	leaves, err := l.Hot.Leaves(ctx, tenant, day, spans)
	if err != nil || !slices.ContainsFunc(leaves, func(l []ledger.Leaf) bool { return len(l) == 0 }) {
		return leaves, err
	}
	err = pinned(ctx, l.DB.PinLong, tenant, func(pin postgres.Pin) error {
		files, err := pin.Files(ctx, day.Range())
		for i := 0; err == nil && i < len(files); i++ {
			err = l.addLeaves(ctx, files[i], spans, leaves)
		}
		return err
	})
	return leaves, err
}

// addLeaves fills in the leaves of those spans that have none and are in the file.
func (l Ledger) addLeaves(ctx context.Context, f postgres.ColdFile, spans []ledger.Span, leaves [][]ledger.Leaf) error {
	wanted := map[int64][]int{}
	for i, span := range spans {
		if len(leaves[i]) == 0 && f.First <= span.Segment && span.Segment < f.End {
			wanted[span.Segment] = append(wanted[span.Segment], i)
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	segments, err := l.segmentsIn(ctx, f)
	if err != nil {
		return err
	}
	q := audit.Query{Range: audit.Range{From: audit.MaxTime, To: audit.MinTime}, Erased: true}
	for index := range wanted {
		s := segments[index-f.First]
		q.Range = audit.Range{From: min(q.Range.From, s.First), To: max(q.Range.To, s.Last+1)}
	}
	passed := map[int64]int64{}
	for r, err := range readRows(ctx, l.Archive, []postgres.ColdFile{f}, q, eventColumns|1<<colSegment) {
		if err != nil {
			return err
		}
		for _, i := range wanted[r.Segment] {
			if n := passed[r.Segment]; spans[i].From <= n && n < spans[i].From+spans[i].Count {
				leaves[i] = append(leaves[i], r.Leaf(f.Tenant))
			}
		}
		passed[r.Segment]++
	}
	return nil
}

// ErasedDays implements ledger.Source.
func (l Ledger) ErasedDays(ctx context.Context, tenant string, r audit.Range) ([]audit.Day, error) {
	return l.Hot.ErasedDays(ctx, tenant, r)
}

// Erasures implements ledger.Source.
func (l Ledger) Erasures(ctx context.Context, tenant string, day audit.Day) ([]ledger.Erasure, error) {
	return l.Hot.Erasures(ctx, tenant, day)
}

// Tally returns the number of the tenant's events from each of cuts, which ascend, to the next. Of
// cold days it reads only the times, and only in the row groups that a cut divides.
func (l Ledger) Tally(ctx context.Context, tenant string, cuts []audit.Micros) (counts []int64, err error) {
	err = pinned(ctx, l.DB.Pin, tenant, func(postgres.Pin) error {
		var files []postgres.ColdFile
		if counts, files, err = l.DB.Tally(ctx, tenant, cuts); err != nil {
			return err
		}
		return countBetween(ctx, l.Archive, files, audit.Query{Erased: true}, cuts, counts) // the database has taken the erased ones off
	})
	for i := range counts {
		counts[i] = max(counts[i], 0) // a restored database may never have had some of those
	}
	return counts, err
}

// pinned calls read under a pin from take, and fails if that was lost meanwhile.
func pinned(ctx context.Context, take func(context.Context, string) (postgres.Pin, error), tenant string, read func(postgres.Pin) error) error {
	pin, err := take(ctx, tenant)
	if err != nil {
		return err
	}
	if err = read(pin); audit.CodeOf(err) == audit.CodeColdFileDamaged {
		return cmp.Or(pin.Release(), err) // without the pin, the file may rightly be gone
	}
	return cmp.Or(err, pin.Release())
}

// slotOf returns the index of the last cut that is not after t, or -1.
func slotOf(cuts []audit.Micros, t audit.Micros) int {
	i, _ := slices.BinarySearch(cuts, t+1)
	return i - 1
}

// countBetween adds to counts the rows of the files that q selects, from each cut to the next. Those take the place of its range.
func countBetween(ctx context.Context, archive audit.Archive, listed []postgres.ColdFile, q audit.Query, cuts []audit.Micros, counts []int64) error {
	q.Range = audit.Range{From: cuts[0], To: cuts[len(cuts)-1]}
	for files, err := range openDays(ctx, archive, listed, q) {
		if err != nil {
			return err
		}
		for _, f := range files {
			undivided := func(g *group) bool { return slotOf(cuts, g.times().From) == slotOf(cuts, g.times().To-1) }
			pick := func(ctx context.Context, i int) (*group, error) {
				g := f.group(i)
				if undivided(g) {
					return g, g.pick(ctx, q, 0)
				}
				return g, g.pick(ctx, q, 1<<colTime)
			}
			for g, err := range ahead(ctx, f.groupsIn(q.Range), func(*group) int { return groupsAhead }, pick) {
				if err == nil && undivided(g) {
					counts[slotOf(cuts, g.times().From)] += int64(g.picked())
				} else if err == nil && g.picked() > 0 {
					_, err = g.yieldPicked(false, 1<<colTime, func(r *row) bool { counts[slotOf(cuts, r.Time)]++; return true })
				}
				if err != nil {
					return err
				}
			}
		}
	}
	return nil
}
