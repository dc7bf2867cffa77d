package cold

import (
	"context"
	"iter"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/ledger/check"
	"exhibit/internal/store/postgres"
)

// view is a snapshot of the hot store with the cold files. Its pin is older than the snapshot, so
// an event that is in none of the files of any later list is in the snapshot.
type view struct {
	store Store
	pin   postgres.Pin
	hot   audit.Snapshot
}

var _, _ check.Tiered = view{}, moveView{}

// Snapshot implements store.EventStore.
func (s Store) Snapshot(ctx context.Context, tenant string) (audit.Snapshot, error) {
	return s.view(ctx, tenant)
}

func (s Store) view(ctx context.Context, tenant string) (v view, err error) {
	if v.pin, err = s.Ledger.DB.PinLong(ctx, tenant); err != nil {
		return v, err
	}
	if v.hot, err = s.Events.Snapshot(ctx, tenant); err != nil {
		_ = v.pin.Release() // nothing was read
	}
	v.store = s
	return v, err
}

// Count merges all cold days with the snapshot, which may be older than their Emptied.
func (v view) Count(ctx context.Context, q audit.Query) (total int64, err error) {
	files, err := v.pin.Files(ctx, q.Remaining())
	if err != nil {
		return 0, err
	}
	if len(files) == 0 {
		return v.hot.Count(ctx, q)
	}
	q.Details = false
	before, among, after := q, q, q
	among.Range = q.Range.Intersect(audit.Range{From: files[0].Day.Start(), To: files[len(files)-1].Day.Range().To})
	before.Range.To, after.Range.From = among.Range.From, among.Range.To
	for _, part := range []audit.Query{before, after} {
		if !part.Range.Empty() {
			n, err := v.hot.Count(ctx, part)
			if total += n; err != nil {
				return 0, err
			}
		}
	}
	for _, err := range merge(q, keyOfEvent, v.store.events(ctx, files, among, keyColumns), v.hot.Scan(ctx, among)) {
		if total++; err != nil {
			return 0, err
		}
	}
	return total, nil
}

func (v view) Scan(ctx context.Context, q audit.Query) iter.Seq2[*audit.Event, error] {
	return func(yield func(*audit.Event, error) bool) {
		switch files, err := v.pin.Files(ctx, q.Remaining()); {
		case err != nil:
			yield(nil, err)
		case len(files) == 0:
			v.hot.Scan(ctx, q)(yield)
		default:
			merge(q, keyOfEvent, v.store.events(ctx, files, q, columnsOf(q)), v.hot.Scan(ctx, q))(yield)
		}
	}
}

func (v view) LagsUntil() time.Time { return v.hot.LagsUntil() }

func (v view) Close() {
	v.hot.Close()
	_ = v.pin.Release() // a reader that depends on the pin has checked it
}

// Hot implements check.Tiered.
func (v view) Hot() audit.Snapshot { return v.hot }

// Cold implements check.Tiered.
func (v view) Cold(ctx context.Context, r audit.Range) (map[audit.Day]check.ColdDay, error) {
	files, err := v.pin.Files(ctx, r)
	return v.store.coldDays(files), err
}

// CheckPin implements check.Tiered.
func (v view) CheckPin(ctx context.Context) error { return v.pin.Check(ctx) }

func (s Store) coldDays(listed []postgres.ColdFile) map[audit.Day]check.ColdDay {
	days := map[audit.Day]check.ColdDay{}
	for _, files := range byDay(listed) {
		days[files[0].Day] = check.ColdDay{
			End: files[len(files)-1].End,
			Rows: func(ctx context.Context, q audit.Query) iter.Seq2[*check.ColdRow, error] {
				q.Erased = true
				return func(yield func(*check.ColdRow, error) bool) {
					for r, err := range readRows(ctx, s.Ledger.Archive, files, q, columnsOf(q)|1<<colSegment) {
						if err != nil {
							yield(nil, err)
						} else if !yield(&r.ColdRow, nil) {
							return
						}
					}
				}
			},
			Check: func(ctx context.Context) (err error) {
				for i := 0; err == nil && i < len(files); i++ {
					_, err = openWhole(ctx, s.Ledger.Archive, files[i])
				}
				return err
			},
		}
	}
	return days
}
