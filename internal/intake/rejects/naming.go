package rejects

import (
	"context"
	"strings"

	"github.com/tidwall/gjson"

	"exhibit/internal/audit"
)

// MayBelongTo reports whether an id is that of one of the tenant's rejects, or of a stream's.
func MayBelongTo(id, tenant string) bool {
	owner, _, owned := strings.Cut(id, ".")
	return idForm.MatchString(id) && (!owned || owner == tenant)
}

// Naming returns the ids of the rejects whose record names accepts: the tenant's, and those of streams that are not for another.
func (s Store) Naming(ctx context.Context, tenant string, names func(text string) bool) (ids []string, _ error) {
	named := func(r audit.Reject) bool {
		record, _, _ := s.Restore(r, audit.Correction{}) // what cannot be decrypted stays masked
		return names(record) || names(r.Record) || r.Record == "" && names(r.Message)
	}
	for object, err := range s.objects(ctx, tenantFolder(tenant)) {
		var r audit.Reject
		if err == nil {
			r, err = s.Get(ctx, idOf(object.Key))
		}
		if err != nil && audit.CodeOf(err) != codeNotFound {
			return nil, err
		}
		if named(r) {
			ids = append(ids, r.ID)
		}
	}
	for r, err := range s.OfStreams(ctx) {
		if err != nil {
			return nil, err
		}
		if owner := gjson.Get(r.Record, "tenant").String(); (owner == "" || owner == tenant) && named(r) {
			ids = append(ids, r.ID)
		}
	}
	return ids, nil
}
