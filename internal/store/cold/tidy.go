package cold

import (
	"context"
	"slices"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/retry"
	"exhibit/internal/store/postgres"
)

const (
	// removeChunk is how many rows are deleted at once.
	removeChunk = 5_000
	// readerTries is how often, 20 ms apart, Tidy looks for a moment without a reader.
	readerTries = 10
)

// Tidy deletes what moves have left of a day: the rows and leaves that live files have taken the place of, and the
// files that are not live. While a reader that may need them is at work, it leaves that for a later call and reports false.
func (s Store) Tidy(ctx context.Context, d postgres.TenantDay, alive func()) (done bool, err error) {
	// Both lists first: only a reader that began before them can need what they say is to go.
	dead, err := s.Ledger.DB.Abandon(ctx, d, false)
	if err != nil {
		return false, err
	}
	files, err := s.Ledger.DB.Files(ctx, d.Tenant, d.Day.Range())
	if err != nil {
		return false, err
	}
	if done, err = s.awaitUnwatched(ctx, d); err != nil || !done {
		return false, err
	}
	for _, f := range files {
		if f.Doubled {
			err = s.undouble(ctx, f, alive)
		} else if len(dead) > 0 {
			// After a restore, a file that the database has as unfinished may be all that is left of this one.
			_, err = openFile(ctx, s.Ledger.Archive, f)
		}
		if err != nil {
			return false, err
		}
	}
	if err := s.deleteFiles(ctx, dead); err != nil || len(files) == 0 || files[0].Emptied {
		return true, err
	}
	// A row that is in no segment stays where `ledger check` finds it.
	left, err := s.Events.Search(ctx, audit.Query{Tenant: d.Tenant, Range: d.Day.Range()}, 1)
	if err != nil || len(left) > 0 {
		return true, err
	}
	// A reader that began meanwhile may have seen a row, and have yet to read its parts.
	if done, err = s.awaitUnwatched(ctx, d); err != nil || !done {
		return false, err
	}
	return true, s.Events.Vacate(ctx, d.Tenant, d.Day)
}

// awaitUnwatched looks a few times for a moment without a reader or a writer of the day, and reports whether it found one.
func (s Store) awaitUnwatched(ctx context.Context, d postgres.TenantDay) (bool, error) {
	for try := 0; ; try++ {
		if free, err := s.Ledger.DB.Unwatched(ctx, d); err != nil || free || try == readerTries {
			return free, err
		}
		_ = retry.Sleep(ctx, 20*time.Millisecond) // the next try reports that ctx has ended
	}
}

// undouble deletes the hot rows that have the keys of a file's rows, if the file is still whole.
func (s Store) undouble(ctx context.Context, listed postgres.ColdFile, alive func()) error {
	f, err := openWhole(ctx, s.Ledger.Archive, listed)
	if err != nil {
		return err
	}
	var keys []audit.Key
	remove := func() error {
		started := time.Now()
		if err := s.Events.Remove(ctx, f.Tenant, keys); err != nil {
			return err
		}
		keys = keys[:0]
		alive()
		return retry.Sleep(ctx, time.Since(started)) // leaves the store half its time
	}
	for r, err := range f.rows(ctx, audit.Query{Range: f.Day.Range(), Erased: true}, keyColumns) {
		if err == nil && len(keys) == removeChunk {
			err = remove()
		}
		if err != nil {
			return err
		}
		keys = append(keys, r.Key)
	}
	if len(keys) > 0 {
		if err := s.Events.Remove(ctx, f.Tenant, keys); err != nil {
			return err
		}
	}
	return s.Ledger.DB.Undoubled(ctx, listed)
}

// deleteFiles deletes and unlists files of one day that are dead.
func (s Store) deleteFiles(ctx context.Context, dead []postgres.ColdFile) error {
	archive := s.Ledger.Archive
	if i := slices.IndexFunc(dead, func(f postgres.ColdFile) bool { return f.Size == 0 }); i >= 0 { // it was never published
		for upload, err := range archive.Uploads(ctx, dayFolder(dead[i].TenantDay)) {
			if err == nil && slices.ContainsFunc(dead, func(f postgres.ColdFile) bool { return keyOf(f) == upload.Key }) {
				err = archive.Abort(ctx, upload)
			}
			if err != nil {
				return err
			}
		}
	}
	for _, f := range dead {
		if err := archive.Delete(ctx, keyOf(f)); err != nil {
			return err
		}
		if err := s.Ledger.DB.Forget(ctx, f); err != nil {
			return err
		}
	}
	return nil
}
