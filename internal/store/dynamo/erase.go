package dynamo

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"path"
	"slices"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
	"exhibit/internal/store"
)

// ErasedParts implements store.HotStore. It goes by an object's owner, whatever the content, since a resend may have
// been masked in another way. An object of release 1 names no owner, and goes once no item points to it.
func (s *Store) ErasedParts(ctx context.Context, tenant string, day audit.Day, erased ledger.ErasedEvents, alive func()) ([]string, error) {
	const doing = "find the objects of erased events"
	owners, parts, within := map[string]bool{}, map[string]bool{}, erased.Range()
	for _, e := range erased {
		owners[string(objectOwner(e.Time, e.Identity[:]))] = true
	}
	for o, err := range s.Archive.List(ctx, objectPrefix(tenant, day)) {
		if err != nil {
			return nil, failure(doing, err)
		}
		alive()
		switch name, err := hex.DecodeString(path.Base(o.Key)); {
		case err != nil || len(name) < sha256.Size: // not Exhibit's
		case len(name) == sha256.Size:
			parts[o.Key], within = true, day.Range()
		case owners[string(name[sha256.Size:])]:
			parts[o.Key] = true
		}
	}
	if len(parts) == 0 {
		return nil, failure(doing, ctx.Err())
	}
	for r, err := range s.indexRows(ctx, audit.Query{Tenant: tenant, Range: within}, 0) {
		if err != nil {
			return nil, failure(doing, err)
		}
		if _, shows := erased.Find(r.Key); shows {
			return nil, store.ErrStillVisible
		}
		alive()
		delete(parts, objectKey(tenant, day, r.item.blob(attrDetailsObject)))
		delete(parts, objectKey(tenant, day, r.item.blob(attrTextsObject)))
	}
	return slices.Collect(maps.Keys(parts)), failure(doing, ctx.Err())
}
