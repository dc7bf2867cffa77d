package cold

import (
	"context"
	"errors"
	"slices"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
	"exhibit/internal/store"
	"exhibit/internal/store/postgres"
)

// The reasons for which Erase has to be called again in a moment.
var (
	errWatched    = audit.Outage("unavailable", "it waits for the tenant's exports, searches and intake to pause for a moment")
	errDayChanged = audit.Outage("unavailable", "a day changed while its cold file was being written again")
)

// Erase deletes every copy of one day's erased events: their rows, their parts in the archive, and their values in
// cold files. Their erasure has committed. state is the tenant's, and both are signed under keys. It may be called again after any error.
func (s Store) Erase(ctx context.Context, state ledger.State, keys ledger.KeyFile, day ledger.ErasedDay, alive func()) error {
	x := erasing{Store: s, TenantDay: postgres.TenantDay{Tenant: state.Head.Tenant, Day: day.Day}, erased: day.Events}
	// After this no batch can store one of them again, and every reader knows of the erasure.
	if err := s.Ledger.DB.AwaitIntake(ctx, x.TenantDay); err != nil {
		return err
	}
	if alone, err := s.awaitUnwatched(ctx, x.TenantDay); err != nil || !alone {
		return orElse(err, errWatched)
	}
	files, err := x.filesToRewrite(ctx)
	if audit.CodeOf(err) == audit.CodeColdFileDamaged {
		// A restored database lists the file that this erasure has replaced. If that is not why, the error comes again.
		_, _ = s.Recover(ctx, state, alive)
		files, err = x.filesToRewrite(ctx)
	}
	if err == nil {
		err = x.deleteRows(ctx, alive)
	}
	if err == nil && len(files) > 0 {
		m := &move{Store: s, state: state, record: ledger.FindDay(state.Days, day.Day), alive: alive, erasing: day.Events, keys: keys, onlyCold: true}
		err = m.run(ctx, func() error {
			if m.coldEnd > m.record.Segments || !slices.ContainsFunc(m.listed, func(f postgres.ColdFile) bool { return f.Name == files[0].Name }) {
				return postgres.ErrDayChanged
			}
			m.first, m.end, m.sources = files[0].First, m.coldEnd, m.listed
			return nil
		})
	}
	if errors.Is(err, postgres.ErrDayChanged) {
		return errDayChanged
	}
	if err == nil {
		err = x.wantNoRow(ctx)
	}
	if err != nil {
		return err
	}
	// This also gives up the file of a move that read the rows while they still showed, and waits for that move.
	if done, err := s.Tidy(ctx, x.TenantDay, alive); err != nil || !done {
		return orElse(err, errWatched)
	}
	if err := x.deleteParts(ctx, alive); err != nil {
		return err
	}
	return x.leaveNothing(ctx)
}

func orElse(err error, otherwise *audit.Error) error {
	if err != nil {
		return err
	}
	return otherwise
}

// erasing is one call of Erase.
type erasing struct {
	Store
	postgres.TenantDay
	erased ledger.ErasedEvents
}

// query selects the time that the erased events span.
func (x erasing) query() audit.Query {
	return audit.Query{Tenant: x.Tenant, Range: x.erased.Range()}
}

func (x erasing) has(k audit.Key) bool {
	_, found := x.erased.Find(k)
	return found
}

func (x erasing) keys() []audit.Key {
	keys := make([]audit.Key, len(x.erased))
	for i, e := range x.erased {
		keys[i] = e.Key
	}
	return keys
}

// holds reports whether a file has the values of one of the events.
func (x erasing) holds(ctx context.Context, f postgres.ColdFile) (bool, error) {
	for e, err := range x.events(ctx, []postgres.ColdFile{f}, x.query(), keyColumns) {
		if err != nil || x.has(e.Key) {
			return err == nil, err
		}
	}
	return false, ctx.Err()
}

// filesToRewrite returns the day's live files, from the first that holds one of the events on.
func (x erasing) filesToRewrite(ctx context.Context) ([]postgres.ColdFile, error) {
	files, err := x.Ledger.DB.Files(ctx, x.Tenant, x.Day.Range())
	for i := 0; err == nil && i < len(files); i++ {
		var holds bool
		if holds, err = x.holds(ctx, files[i]); holds {
			return files[i:], nil
		}
	}
	return nil, err
}

func (x erasing) deleteRows(ctx context.Context, alive func()) error {
	for keys := range slices.Chunk(x.keys(), removeChunk) {
		alive()
		if err := x.Events.Remove(ctx, x.Tenant, keys); err != nil {
			return err
		}
	}
	return nil
}

// deleteParts comes once the rows no longer show, and waits for the readers that may have seen them.
func (x erasing) deleteParts(ctx context.Context, alive func()) error {
	parts, err := x.Events.ErasedParts(ctx, x.Tenant, x.Day, x.erased, alive)
	if err != nil || len(parts) == 0 {
		return err
	}
	if alone, err := x.awaitUnwatched(ctx, x.TenantDay); err != nil || !alone {
		return orElse(err, errWatched)
	}
	for _, key := range parts {
		alive()
		if err := x.Ledger.Archive.Delete(ctx, key); err != nil {
			return err
		}
	}
	return nil
}

// leaveNothing looks again at every file, and deletes those with the events that a restored database does not list.
func (x erasing) leaveNothing(ctx context.Context) error {
	live, err := x.Ledger.DB.Files(ctx, x.Tenant, x.Day.Range())
	if err != nil {
		return err
	}
	if again, err := x.filesToRewrite(ctx); err != nil || len(again) > 0 {
		return orElse(err, errDayChanged)
	}
	for o, err := range x.Ledger.Archive.List(ctx, dayFolder(x.TenantDay)) {
		if err != nil {
			return err
		}
		f, ours := fileOf(x.TenantDay, o)
		if !ours || slices.ContainsFunc(live, func(l postgres.ColdFile) bool { return l.Name == f.Name }) {
			continue
		}
		holds := false
		if err = findTail(ctx, x.Ledger.Archive, &f); err == nil {
			holds, err = x.holds(ctx, f)
		}
		if holds || audit.CodeOf(err) == audit.CodeColdFileDamaged {
			err = x.Ledger.Archive.Delete(ctx, o.Key)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// wantNoRow fails while the hot store still shows one of the events, as a lagging index does.
func (x erasing) wantNoRow(ctx context.Context) error {
	hot, err := x.Events.Snapshot(ctx, x.Tenant)
	if err != nil {
		return err
	}
	defer hot.Close()
	for _, err := range store.Pick(ctx, hot, x.query(), x.keys()) {
		return orElse(err, store.ErrStillVisible)
	}
	return nil
}
