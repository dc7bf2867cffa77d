package cold

import (
	"context"
	"iter"
	"slices"
	"strings"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
	"exhibit/internal/store"
	"exhibit/internal/store/postgres"
)

// Store is the store.EventStore over a hot store and the cold files. It decides day by day where to look.
type Store struct {
	Events store.HotStore
	Ledger Ledger
}

// reading calls read with the files of a range, and keeps the events where they are until it returns.
func (s Store) reading(ctx context.Context, tenant string, r audit.Range, read func([]postgres.ColdFile) error) error {
	return pinned(ctx, s.Ledger.DB.Pin, tenant, func(pin postgres.Pin) error {
		files, err := pin.Files(ctx, r)
		if err != nil {
			return err
		}
		if err = read(files); s.wentMeanwhile(ctx, files, err) {
			return audit.PurgedMeanwhile()
		}
		return err
	})
}

// wentMeanwhile reports whether err may come from one of a tenant's files having been unlisted, and so rightly deleted.
func (s Store) wentMeanwhile(ctx context.Context, files []postgres.ColdFile, err error) bool {
	if audit.CodeOf(err) != audit.CodeColdFileDamaged {
		return false
	}
	now, err := s.Ledger.DB.Files(ctx, files[0].Tenant, audit.Range{From: files[0].Day.Start(), To: files[len(files)-1].Day.Range().To})
	live := map[string]bool{}
	for _, f := range now {
		live[f.Name] = true
	}
	return err == nil && slices.ContainsFunc(files, func(f postgres.ColdFile) bool { return !live[f.Name] })
}

func (s Store) events(ctx context.Context, files []postgres.ColdFile, q audit.Query, wanted columns) iter.Seq2[*audit.Event, error] {
	return func(yield func(*audit.Event, error) bool) {
		for r, err := range readRows(ctx, s.Ledger.Archive, files, q, wanted) {
			if err != nil {
				yield(nil, err)
			} else if !yield(&r.Event, nil) {
				return
			}
		}
	}
}

func keyOfEvent(e *audit.Event) audit.Key { return e.Key }

// Search implements store.EventStore.
func (s Store) Search(ctx context.Context, q audit.Query, limit int) (found []audit.Event, err error) {
	err = s.reading(ctx, q.Tenant, q.Remaining(), func(files []postgres.ColdFile) error {
		hot, err := s.Events.Search(ctx, q, limit)
		if err != nil || len(files) == 0 || limit <= 0 {
			found = hot
			return err
		}
		size := 0
		for i := range hot {
			size += hot[i].Size()
		}
		// Beyond the end of a full page, no file need be opened.
		if full := len(hot) == limit || q.Overflows(size); full && q.Descending {
			q.Range.From = hot[len(hot)-1].Time
		} else if full {
			q.Range.To = hot[len(hot)-1].Time + 1
		}
		hotEvents := func(yield func(*audit.Event, error) bool) {
			for i := 0; i < len(hot) && yield(&hot[i], nil); {
				i++
			}
		}
		size = 0
		for e, err := range merge(q, keyOfEvent, s.events(ctx, files, q, columnsOf(q)), hotEvents) {
			if err != nil {
				return err
			}
			found, size = append(found, *e), size+e.Size()
			for _, text := range found[len(found)-1].Texts() {
				*text = strings.Clone(*text) // it is part of a whole page of its column
			}
			if len(found) == limit || q.Overflows(size) {
				break
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return found, nil
}

// split divides r for a reader that cannot tell a row from its copy: into the cold days that may also have hot
// rows, which are to be merged row by row, the files of the other cold days, and the parts that are only hot.
func split(r audit.Range, files []postgres.ColdFile) (mixed [][]postgres.ColdFile, cold []postgres.ColdFile, hot []audit.Range) {
	for _, day := range byDay(files) {
		if day[0].Emptied {
			cold = append(cold, day...)
		} else {
			mixed = append(mixed, day)
		}
		hot = append(hot, audit.Range{From: r.From, To: day[0].Day.Start()})
		r.From = max(r.From, day[0].Day.Range().To)
	}
	return mixed, cold, slices.DeleteFunc(append(hot, r), audit.Range.Empty)
}

// eachMixed calls add with each of q's events on the days, once, and with at least the wanted columns.
func (s Store) eachMixed(ctx context.Context, days [][]postgres.ColdFile, q audit.Query, wanted columns, add func(*audit.Event) error) error {
	if len(days) == 0 {
		return nil
	}
	hot, err := s.Events.Snapshot(ctx, q.Tenant)
	if err != nil {
		return err
	}
	defer hot.Close()
	for _, files := range days {
		part := q
		part.Range, part.Descending, part.Details = q.Range.Intersect(files[0].Day.Range()), false, wanted.has(colDetails)
		for e, err := range merge(part, keyOfEvent, s.events(ctx, files, part, wanted|keyColumns), hot.Scan(ctx, part)) {
			if err == nil {
				err = add(e)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// Count implements store.EventStore.
func (s Store) Count(ctx context.Context, tenant string, f audit.Filter, ranges []audit.Range) (counts []int64, err error) {
	if len(ranges) == 0 {
		return []int64{}, nil
	}
	var cuts []audit.Micros
	for _, r := range ranges {
		cuts = append(cuts, r.From, r.To)
	}
	slices.Sort(cuts)
	cuts = slices.Compact(cuts)
	q := audit.Query{Tenant: tenant, Range: audit.Range{From: cuts[0], To: cuts[len(cuts)-1]}, Filter: f}
	err = s.reading(ctx, tenant, q.Range, func(files []postgres.ColdFile) error {
		mixed, cold, between := split(q.Range, files)
		var parts []audit.Range
		var partOf []int
		for i, r := range ranges {
			for _, b := range between {
				if part := r.Intersect(b); !part.Empty() {
					parts, partOf = append(parts, part), append(partOf, i)
				}
			}
		}
		hot, err := s.Events.Count(ctx, tenant, f, parts)
		if err != nil {
			return err
		}
		counts = make([]int64, len(ranges))
		for i, n := range hot {
			counts[partOf[i]] += n
		}
		slots := make([]int64, len(cuts))
		if err := countBetween(ctx, s.Ledger.Archive, cold, q, cuts, slots); err != nil {
			return err
		}
		err = s.eachMixed(ctx, mixed, q, 0, func(e *audit.Event) error { slots[slotOf(cuts, e.Time)]++; return nil })
		for i, r := range ranges {
			for slot := slotOf(cuts, r.From); cuts[slot] < r.To; slot++ {
				counts[i] += slots[slot]
			}
		}
		return err
	})
	return counts, err
}

// Group implements store.EventStore. Each cold event comes by itself.
func (s Store) Group(ctx context.Context, q audit.Query, names []string, add func(*audit.Event, int64) error) error {
	return s.reading(ctx, q.Tenant, q.Remaining(), func(files []postgres.ColdFile) error {
		mixed, cold, between := split(q.Range, files)
		for _, r := range between {
			part := q
			part.Range = r
			if err := s.Events.Group(ctx, part, names, add); err != nil {
				return err
			}
		}
		wanted := columnsNamed(names)
		addOne := func(e *audit.Event) error {
			own := *e
			for i, text := range own.Texts() {
				if wanted.has(colTexts + i) {
					*text = strings.Clone(*text) // the caller may keep it, and would keep its whole page
				}
			}
			return add(&own, 1)
		}
		for e, err := range s.events(ctx, cold, q, wanted) {
			if err == nil {
				err = addOne(e)
			}
			if err != nil {
				return err
			}
		}
		return s.eachMixed(ctx, mixed, q, wanted, addOne)
	})
}

// Purge implements store.EventStore. It deletes all that is in the day's folder, also what a restored database does not list.
func (s Store) Purge(ctx context.Context, tenant string, day audit.Day) (done bool, err error) {
	if done, err = s.Events.Purge(ctx, tenant, day); err != nil || !done {
		return false, err
	}
	d := postgres.TenantDay{Tenant: tenant, Day: day}
	dead, err := s.Ledger.DB.Abandon(ctx, d, true)
	if err != nil {
		return false, err
	}
	for o, err := range s.Ledger.Archive.List(ctx, dayFolder(d)) {
		if err == nil {
			err = s.Ledger.Archive.Delete(ctx, o.Key)
		}
		if err != nil {
			return false, err
		}
	}
	err = s.deleteFiles(ctx, dead)
	return err == nil, err
}

// DropUnlisted deletes those of a deleted tenant's files that a restored database does not list.
func (s Store) DropUnlisted(ctx context.Context, tenant string) error {
	files, err := s.Ledger.DB.Files(ctx, tenant, audit.AllTime())
	if err != nil {
		return err
	}
	listed := map[string]bool{}
	for _, f := range files {
		listed[keyOf(f)] = true
	}
	for o, err := range s.Ledger.Archive.List(ctx, tenantFolder(tenant)) {
		if err == nil && !listed[o.Key] {
			err = s.Ledger.Archive.Delete(ctx, o.Key)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Unsealed implements store.EventStore.
func (s Store) Unsealed(ctx context.Context, tenant string, day audit.Day) ([]ledger.Leaf, error) {
	return s.Events.Unsealed(ctx, tenant, day)
}

// Refused implements store.EventStore.
func (s Store) Refused(ctx context.Context, tenant string, r audit.Range, limit int) ([]audit.RefusedBatch, error) {
	return s.Events.Refused(ctx, tenant, r, limit)
}

// Upkeep implements store.EventStore.
func (s Store) Upkeep(ctx context.Context) error { return s.Events.Upkeep(ctx) }
