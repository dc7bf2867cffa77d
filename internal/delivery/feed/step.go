package feed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
	"exhibit/internal/ledger/check"
	"exhibit/internal/store"
	"exhibit/internal/store/postgres"
)

// errPurged means that retention took the day while it was being read.
var errPurged = errors.New("the day has been purged")

// step reads consecutive events of one day, all hot or all cold. A store gives them in
// order of time, so each is put into its slot first.
type step struct {
	*reading
	day   audit.Day
	spans []ledger.Span
	// slots ends early once the events that match are too large for one page.
	slots []slot
	// open counts the slots whose row has not been seen, and size adds up their entries.
	open, size int
	erased     check.ErasedSet
}

type slot struct {
	seen, changed, erased bool
	// entry is nil if the filter does not select the event.
	entry *Entry
}

// inDoubt reports whether the row is missing or changed, unless it was moved or deleted under the reader.
func (s slot) inDoubt() bool { return !s.seen || s.changed }

// step adds to the page some of the events of the runs, the first of which has the next event.
func (x *reading) step(ctx context.Context, runs []postgres.Run) (err error) {
	s := &step{reading: x, day: runs[0].Day}
	if err = s.read(ctx, runs); err != nil || slices.ContainsFunc(s.slots, slot.inDoubt) {
		if now, err := x.DB.Runs(ctx, x.Tenant, x.page.Next.Position, 1); err != nil {
			return err
		} else if len(now) > 0 && now[0].PurgedIn > 0 {
			return errPurged
		}
		err = cmp.Or(check.StillPinned(ctx, x.view), err)
	}
	if err != nil {
		return err
	}
	damaged, next := x.page.Damaged, &x.page.Next.Position
	for i := 0; i < len(s.slots) && len(x.page.Entries) < x.Limit && err == nil; i++ {
		for runs[0].End <= *next {
			runs = runs[1:]
		}
		switch slot := s.slots[i]; {
		case !slot.seen && !runs[0].Settled && !x.view.LagsUntil().IsZero():
			err = errWait
			continue
		case slot.erased:
			x.page.Erased++
		case slot.inDoubt():
			x.page.Damaged++
		case slot.entry != nil:
			slot.entry.Number, slot.entry.Damaged = *next, x.page.Damaged
			x.page.Entries, x.bytes = append(x.page.Entries, *slot.entry), x.bytes+slot.entry.Size()
		}
		*next++
	}
	if n := x.page.Damaged - damaged; n > 0 {
		finding := fmt.Sprintf("the feed left out %d events of %s whose rows are missing or changed", n, s.day)
		if err := x.Ledgers.NoteMismatch(ctx, x.Tenant, s.day.Range(), finding); err != nil {
			return err
		}
	}
	return err
}

func (s *step) read(ctx context.Context, runs []postgres.Run) (err error) {
	if s.view == nil {
		if err := s.openView(ctx); err != nil {
			return err
		}
	}
	if err := s.readErased(ctx); err != nil {
		return err
	}
	hot, cold := s.view, check.ColdDay{}
	if tiered, ok := s.view.(check.Tiered); ok {
		days, err := tiered.Cold(ctx, s.day.Range())
		if err != nil {
			return err
		}
		hot, cold = tiered.Hot(), days[s.day]
	}
	var segments []ledger.Segment
	if runs[0].FirstSegment < cold.End {
		if segments, err = s.coldSegments(ctx, cold.End); err != nil {
			return err
		}
	}
	if s.plan(runs, segments); len(s.spans) == 0 {
		return fmt.Errorf("the feed of tenant %s does not agree with the segments of %s; run `exhibit ledger check`", s.Tenant, s.day)
	}
	q := audit.Query{Tenant: s.Tenant, Details: s.readsDetails()}
	if segments != nil {
		return s.readCold(ctx, cold, segments, q)
	}
	s.hotStep = min(8*s.hotStep, maxStep)
	return s.readHot(ctx, hot, q)
}

// readErased comes after the view is opened, since an erasure waits for the readers that do not know of it.
func (s *step) readErased(ctx context.Context) error {
	signatures, err := s.Ledgers.ErasureSignatures(ctx, s.Tenant, s.day)
	if err != nil || signatures == "" {
		return err
	}
	keys, err := s.KeyFile()
	if err != nil {
		return err
	}
	key := erasedDay{tenant: s.Tenant, day: s.day, signatures: signatures, keys: fmt.Sprint(keys)}
	s.erased, err = s.erasures.get(key, cachedErasedDays, func() (check.ErasedSet, error) {
		set, _, err := check.ReadErased(ctx, s.Sealed, keys, s.Tenant, s.day) // the events of a false one count as damaged
		return set, err
	})
	return err
}

// erasedDay has all on which it depends which of a day's events count as erased.
type erasedDay struct {
	tenant, signatures, keys string
	day                      audit.Day
}

// passErased reports whether a slot's event has been erased, and if so closes the slot.
func (s *step) passErased(i int, leaf ledger.Leaf) bool {
	_, erased := s.erased.Covers(leaf)
	if erased && i < len(s.slots) && !s.slots[i].seen {
		s.slots[i], s.open = slot{seen: true, erased: true}, s.open-1
	}
	return erased
}

// plan chooses the spans: of the cold segments if it is given their records, and otherwise of hot ones.
func (s *step) plan(runs []postgres.Run, cold []ledger.Segment) {
	size := int64(maxStep)
	if s.Filter.Empty() {
		size = min(size, int64(s.Limit-len(s.page.Entries)))
	}
	if cold == nil {
		size = min(size, s.hotStep)
	}
	from := s.page.Next.Position
	reached, end := from, min(from+size, s.End.Position)
	add := func(segment, first, count int64) {
		if n := min(first+count, end) - reached; first <= reached && n > 0 {
			s.spans, reached = append(s.spans, ledger.Span{Segment: segment, From: reached - first, Count: n}), reached+n
		}
	}
	for _, r := range runs {
		if r.Day != s.day || r.First > reached {
			break
		}
		if cold == nil && r.EndSegment == r.FirstSegment+1 {
			add(r.FirstSegment, r.First, r.End-r.First)
		}
		for i, first := r.FirstSegment, r.First; 0 <= i && i < min(r.EndSegment, int64(len(cold))); i++ {
			add(i, first, cold[i].Count)
			first += cold[i].Count
		}
	}
	s.open = int(reached - from)
	s.slots = make([]slot, s.open)
}

func (s *step) readHot(ctx context.Context, view audit.Snapshot, q audit.Query) error {
	bySpan, err := s.Ledgers.Leaves(ctx, s.Tenant, s.day, s.spans)
	if err != nil {
		return err
	}
	type place struct {
		slot   int
		digest ledger.Hash
	}
	keys, places, first := make([]audit.Key, 0, len(s.slots)), make(map[audit.Key]place, len(s.slots)), 0
	for n, leaves := range bySpan {
		for i, leaf := range leaves {
			if !s.passErased(first+i, leaf) {
				keys, places[leaf.Key] = append(keys, leaf.Key), place{first + i, leaf.Digest}
			}
		}
		first += int(s.spans[n].Count)
	}
	for e, err := range store.Pick(ctx, view, q, keys) {
		if err != nil {
			return err
		}
		p := places[e.Key]
		if !s.fill(p.slot, e, &p.digest) {
			break
		}
	}
	return nil
}

// readCold needs no leaves: a file's bytes are checked as they are read, and a row's place is its count within its segment.
func (s *step) readCold(ctx context.Context, day check.ColdDay, segments []ledger.Segment, q audit.Query) error {
	type progress struct{ first, next, end int }
	bySegment, first := map[int64]*progress{}, 0
	q.Range = audit.Range{From: audit.MaxTime, To: audit.MinTime}
	for _, span := range s.spans {
		bySegment[span.Segment] = &progress{first: first, next: first - int(span.From), end: first + int(span.Count)}
		first += int(span.Count)
		q.Range = audit.Range{From: min(q.Range.From, segments[span.Segment].First), To: max(q.Range.To, segments[span.Segment].Last+1)}
	}
	for row, err := range day.Rows(ctx, q) {
		if err != nil {
			return err
		}
		if p := bySegment[row.Segment]; p != nil {
			wanted := p.first <= p.next && p.next < p.end
			if wanted && (len(s.erased) == 0 || !s.passErased(p.next, row.Leaf(s.Tenant))) && row.Erased == (ledger.Hash{}) {
				s.fill(p.next, &row.Event, nil)
			}
			if p.next++; s.open == 0 {
				break
			}
		}
	}
	return context.Cause(ctx)
}

// fill puts a row into a slot, and reports whether others are still open. sealed is its leaf's digest, if it has a leaf.
func (s *step) fill(i int, e *audit.Event, sealed *ledger.Hash) bool {
	if i >= len(s.slots) || s.slots[i].seen {
		return true
	}
	s.slots[i].seen = true
	s.open--
	digest := ledger.LeafOf(s.Tenant, e).Digest
	if sealed != nil && *sealed != digest || s.readsDetails() && ledger.Commit(e.Salt, e.Details) != e.Commitment {
		s.slots[i].changed = true
	} else if entry := (Entry{Event: *e, digest: digest}); s.Accept(&entry.Event) {
		entry.Details = slices.Clone(entry.Details)
		if sealed == nil {
			for _, text := range entry.Texts() {
				*text = strings.Clone(*text) // it is part of a whole page of its column
			}
		}
		s.slots[i].entry, s.size = new(entry), s.size+entry.Size()
		s.dropOverflow()
	}
	return s.open > 0
}

// dropOverflow gives up the last slots, for as long as the page is too large without them.
func (s *step) dropOverflow() {
	for len(s.slots) > 1 {
		last, size := s.slots[len(s.slots)-1], 0
		if last.entry != nil {
			size = last.entry.Size()
		}
		if !s.Overflows(s.bytes + s.size - size) {
			return
		}
		if !last.seen {
			s.open--
		}
		s.slots[len(s.slots)-1] = slot{}
		s.slots, s.size = s.slots[:len(s.slots)-1], s.size-size
	}
}

type coldSegments struct {
	tenant           string
	day              audit.Day
	count, rollbacks int64
}

func (s *step) coldSegments(ctx context.Context, count int64) ([]ledger.Segment, error) {
	return s.segments.get(coldSegments{s.Tenant, s.day, count, s.End.Rollbacks}, cachedColdDays, func() ([]ledger.Segment, error) {
		segments, err := s.Sealed.Segments(ctx, s.Tenant, s.day, count)
		if err == nil && int64(len(segments)) != count {
			err = fmt.Errorf("the ledger of tenant %s lacks segments of %s; run `exhibit ledger check`", s.Tenant, s.day)
		}
		return segments, err
	})
}
