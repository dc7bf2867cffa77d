package dynamo

import (
	"context"
	"crypto/sha256"
	"iter"

	"exhibit/internal/audit"
)

// DropParts implements store.HotStore. Events that release 1 stored may share an object, which stays
// for as long as one of them is not erased.
func (s *Store) DropParts(ctx context.Context, tenant string, day audit.Day, erased func(audit.Key) bool, cold iter.Seq2[*audit.Event, error]) error {
	return failure("delete the objects of erased events", s.dropParts(ctx, tenant, day, erased, cold))
}

func (s *Store) dropParts(ctx context.Context, tenant string, day audit.Day, erased func(audit.Key) bool, cold iter.Seq2[*audit.Event, error]) error {
	// needed has the day's objects that an event is known to have, and whether one that stays does.
	stored, needed := map[string]bool{}, map[string]bool{}
	for o, err := range s.Archive.List(ctx, objectPrefix(tenant, day)) {
		if err != nil {
			return err
		}
		stored[o.Key] = true
	}
	if len(stored) == 0 {
		return nil
	}
	note := func(name []byte, stays bool) {
		if key := objectKey(tenant, day, name); stored[key] {
			needed[key] = needed[key] || stays
		}
	}
	// The objects of a cold event outlast its item until the day is vacated.
	for e, err := range cold {
		if err != nil {
			return err
		}
		if erased(e.Key) {
			for _, content := range [][]byte{e.Details, textsObject(e)} {
				name := objectName(content, e.Time, e.Identity)
				note(name, false)
				note(name[:sha256.Size], false)
			}
		}
	}
	for r, err := range s.indexRows(ctx, audit.Query{Tenant: tenant, Range: day.Range()}, 0) {
		if err != nil {
			return err
		}
		note(r.item.blob(attrDetailsObject), !erased(r.Key))
		note(r.item.blob(attrTextsObject), !erased(r.Key))
	}
	for key, stays := range needed {
		if stays {
			continue
		}
		if err := s.Archive.Delete(ctx, key); err != nil {
			return err
		}
	}
	return ctx.Err()
}
