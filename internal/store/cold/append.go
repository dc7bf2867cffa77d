package cold

import (
	"context"
	"errors"
	"slices"

	"exhibit/internal/audit"
	"exhibit/internal/store/postgres"
)

// Append implements store.EventStore. A late event on a cold day is stored hot, unless a file has it, and so is any on a day with
// erased events, unless it is one. The hot store says when a batch touches such a day, so no other batch pays for that.
func (s Store) Append(ctx context.Context, tenant string, events []audit.Event) ([]bool, error) {
	stored, err := s.Events.Append(ctx, tenant, events)
	for tries := 0; errors.Is(err, audit.ErrNotCompared); tries++ {
		if tries == 5 {
			return nil, audit.Outage("unavailable", "the days of the batch keep going cold while it is being stored")
		}
		stored, err = s.appendLate(ctx, tenant, events)
	}
	return stored, err
}

func (s Store) appendLate(ctx context.Context, tenant string, events []audit.Event) ([]bool, error) {
	compared, duplicate, err := s.findDuplicates(ctx, tenant, events)
	if err != nil {
		return nil, err
	}
	var fresh []audit.Event
	var places []int
	for i := range events {
		if !duplicate[i] {
			fresh, places = append(fresh, events[i]), append(places, i)
		}
	}
	stored := make([]bool, len(events))
	if len(fresh) == 0 {
		return stored, nil
	}
	storedFresh, err := s.Events.AppendCompared(ctx, tenant, fresh, compared)
	if refusal, ok := errors.AsType[*audit.Error](err); ok && len(refusal.Events) > 0 {
		for i := range refusal.Events {
			refusal.Events[i].Index = places[refusal.Events[i].Index]
		}
		err = audit.RefuseEvents(refusal.Events)
	}
	if err != nil {
		return nil, err
	}
	for i, place := range places {
		events[place], stored[place] = fresh[i], storedFresh[i]
	}
	return stored, nil
}

// identity tells events apart as the hot stores do.
type identity struct {
	time   audit.Micros
	digest string
}

// findDuplicates says which events are in the files of their days or have been erased, and what it has looked at.
func (s Store) findDuplicates(ctx context.Context, tenant string, events []audit.Event) (audit.Compared, []bool, error) {
	sought, times := map[identity][]int{}, map[audit.Day][]audit.Micros{}
	span := audit.Range{From: audit.MaxTime, To: audit.MinTime}
	for i := range events {
		e := &events[i]
		day := e.Time.Day()
		if span = (audit.Range{From: min(span.From, e.Time), To: max(span.To, e.Time+1)}); e.Identity != nil {
			id := identity{e.Time, string(audit.IdentityDigest(e.Identity))}
			sought[id], times[day] = append(sought[id], i), append(times[day], e.Time)
		}
	}
	compared, duplicate := audit.Compared{}, make([]bool, len(events))
	// Without a pin, so that intake holds no connection while it waits for the archive.
	listed, err := s.Ledger.DB.Files(ctx, tenant, span)
	if err != nil {
		return nil, nil, err
	}
	listed = slices.DeleteFunc(listed, func(f postgres.ColdFile) bool {
		compared[f.Day] = audit.Elsewhere{ColdSegments: f.End}
		return len(times[f.Day]) == 0
	})
	found := func(id identity) {
		for _, place := range sought[id] {
			duplicate[place] = true
		}
	}
	if err := s.Ledger.DB.ErasedAt(ctx, tenant, events, compared, func(at audit.Micros, digest []byte) { found(identity{at, string(digest)}) }); err != nil {
		return nil, nil, err
	}
	for files, err := range openDays(ctx, s.Ledger.Archive, listed, audit.Query{Range: audit.AllTime()}) {
		for i := 0; err == nil && i < len(files); i++ {
			err = files[i].identitiesAt(ctx, times[files[i].Day], found)
		}
		if s.wentMeanwhile(ctx, listed, err) {
			err = audit.ErrNotCompared
		}
		if err != nil {
			return nil, nil, err
		}
	}
	return compared, duplicate, nil
}

// identitiesAt calls found with the identities in each row group that spans one of the times.
func (f *file) identitiesAt(ctx context.Context, times []audit.Micros, found func(identity)) error {
	const wanted = 1<<colTime | 1<<colIdentity
	for _, index := range f.groupsIn(f.Day.Range()) {
		g := f.group(index)
		if !slices.ContainsFunc(times, g.times().Contains) {
			continue
		}
		if err := g.pick(ctx, audit.Query{Range: f.Day.Range(), Erased: true}, wanted); err != nil {
			return err
		}
		if _, err := g.yieldPicked(false, wanted, func(r *row) bool { found(identity{r.Time, string(r.Identity)}); return true }); err != nil {
			return err
		}
	}
	return nil
}
