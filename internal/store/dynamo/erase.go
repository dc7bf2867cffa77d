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
	// An event that release 1 stored has an object of each name if it was sent again since.
	noteErased := func(sum []byte, at audit.Micros, identity []byte) {
		note(sum, false)
		note(objectName(sum, at, identity), false)
	}
	// The objects of a cold event outlast its item until the day is vacated.
	for e, err := range cold {
		if err != nil {
			return err
		}
		if erased(e.Key) {
			for _, content := range [][]byte{e.Details, textsObject(e)} {
				sum := sha256.Sum256(content)
				noteErased(sum[:], e.Time, e.Identity)
			}
		}
	}
	for r, err := range s.indexRows(ctx, audit.Query{Tenant: tenant, Range: day.Range()}, 0) {
		if err != nil {
			return err
		}
		for _, name := range [][]byte{r.item.blob(attrDetailsObject), r.item.blob(attrTextsObject)} {
			if !erased(r.Key) {
				note(name, true)
			} else if len(name) >= sha256.Size {
				noteErased(name[:sha256.Size], r.Time, identityIn(r.item))
			}
		}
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
