package maintenance

import (
	"context"
	"errors"
	"iter"
	"slices"

	"exhibit/internal/audit"
)

// SweepExports is a pass's sweep for some exports only. It needs no lease.
func (m *Maintenance) SweepExports(ctx context.Context, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	// By the zero time, a package that has only run out by the clock is left to a pass, which checks the clock.
	p := &pass{Maintenance: m, only: ids}
	return errors.Join(p.sweepObjects(ctx), p.sweepUploads(ctx))
}

func (p *pass) sweepObjects(ctx context.Context) error {
	return sweep(ctx, p, p.Archive.List, &p.report.ObjectsDeleted,
		func(o audit.Object) string { return o.Key },
		func(o audit.Object) error { return p.Archive.Delete(ctx, o.Key) })
}

func (p *pass) sweepUploads(ctx context.Context) error {
	return sweep(ctx, p, p.Archive.Uploads, &p.report.UploadsAborted,
		func(u audit.Upload) string { return u.Key },
		func(u audit.Upload) error { return p.Archive.Abort(ctx, u) })
}

// sweep removes and counts what belongs to attempts that will never be served.
// It lists first and asks the database afterwards: an attempt that had begun
// by then, and no longer holds its export, can never publish.
func sweep[T any](ctx context.Context, p *pass, list func(context.Context, string) iter.Seq2[T, error], count *int64,
	keyOf func(T) string, remove func(T) error,
) error {
	var found []T
	var ids []string
	for _, prefix := range []string{audit.PackagePrefix, audit.PreservedPrefix} {
		for item, err := range list(ctx, prefix) {
			if err != nil {
				return err
			}
			if l, _, ours := audit.ParseObjectKey(keyOf(item)); ours && (p.only == nil || slices.Contains(p.only, l.ExportID)) {
				found, ids = append(found, item), append(ids, l.ExportID)
			}
		}
	}
	owners, err := p.Housekeeping.Owners(ctx, p.report.StartedAt, ids)
	if err != nil {
		return err
	}
	var failure error
	for _, item := range found {
		l, preserved, _ := audit.ParseObjectKey(keyOf(item))
		owner, known := owners[l.ExportID]
		// A preserved package stays even if a restored database has forgotten it.
		if owner.Token == l.Token || preserved && !known {
			continue
		}
		if !p.report.DryRun {
			err = remove(item)
		}
		if err == nil {
			*count++
		} else if failure == nil && (p.only != nil || !owner.Preserved) { // a locked object is expected to refuse, unless it was asked for
			failure = err
		}
	}
	return errors.Join(failure, ctx.Err())
}
