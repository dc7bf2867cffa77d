package cold

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
	"exhibit/internal/store/postgres"
)

// Recover is for a database that was restored beside a newer archive, and so lists files that have since been
// replaced. It writes such a day's segments again, from the file that took their place, which it leaves alone. That is
// trusted no more than any row: what it gives is checked against state. It returns how many days it has recovered.
func (s Store) Recover(ctx context.Context, state ledger.State, alive func()) (recovered int, err error) {
	tenant := state.Head.Tenant
	listed, err := s.Ledger.DB.Files(ctx, tenant, audit.AllTime())
	if err != nil {
		return 0, err
	}
	stored := map[string][]audit.Object{}
	for o, err := range s.Ledger.Archive.List(ctx, tenantFolder(tenant)) {
		if err != nil {
			return 0, err
		}
		folder, _ := path.Split(o.Key)
		stored[folder] = append(stored[folder], o)
	}
	var errs []error
	for _, files := range byDay(listed) {
		objects := stored[dayFolder(files[0].TenantDay)]
		missing := slices.IndexFunc(files, func(f postgres.ColdFile) bool {
			return !slices.ContainsFunc(objects, func(o audit.Object) bool { return o.Key == keyOf(f) })
		})
		if missing < 0 {
			continue
		}
		var failure error
		for _, o := range objects {
			// A file always takes in all from some file on.
			successor, ok := fileOf(files[0].TenantDay, o)
			from := slices.IndexFunc(files, func(f postgres.ColdFile) bool { return f.First == successor.First })
			if !ok || from < 0 || from > missing || successor.End < files[len(files)-1].End {
				continue
			}
			successor.End = files[len(files)-1].End
			if failure = s.rewrite(ctx, state, files, from, successor, alive); failure == nil {
				recovered++
				break
			}
		}
		errs = append(errs, failure)
	}
	return recovered, errors.Join(errs...)
}

// fileOf returns what an object's name and size say of it.
func fileOf(d postgres.TenantDay, o audit.Object) (f postgres.ColdFile, ok bool) {
	f = postgres.ColdFile{TenantDay: d, Name: path.Base(o.Key), Size: o.Size}
	var rest string
	_, err := fmt.Sscanf(f.Name, nameFormat, &f.First, &f.End, &rest)
	return f, err == nil
}

// rewrite replaces a day's files from one on by a copy of their segments in successor.
func (s Store) rewrite(ctx context.Context, state ledger.State, files []postgres.ColdFile, from int, successor postgres.ColdFile, alive func()) error {
	if err := findTail(ctx, s.Ledger.Archive, &successor); err != nil {
		return err
	}
	m := &move{Store: s, state: state, record: ledger.FindDay(state.Days, successor.Day), alive: alive, onlyCold: true}
	return m.run(ctx, func() error {
		if m.coldEnd != successor.End || m.coldEnd > m.record.Segments || len(m.listed) != len(files) {
			return postgres.ErrDayChanged
		}
		m.first, m.end, m.sources = successor.First, successor.End, slices.Concat(files[:from], []postgres.ColdFile{successor})
		return nil
	})
}
