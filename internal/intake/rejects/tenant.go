package rejects

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"

	"exhibit/internal/audit"
	"exhibit/internal/wire"
)

// AtOnce is how many requests for rejects the archive gets at a time.
const AtOnce = 8

// held is what a tenant has set aside.
type held struct {
	objects []audit.Object
	bytes   int64
}

func (h held) full() bool {
	return len(h.objects) >= audit.MaxRejects || h.bytes >= audit.MaxRejectBytes
}

func (s Store) heldBy(ctx context.Context, tenant string) (h held, err error) {
	for object, err := range s.objects(ctx, tenantFolder(tenant)) {
		if err != nil {
			return h, err
		}
		h.objects, h.bytes = append(h.objects, object), h.bytes+object.Size
	}
	return h, nil
}

// PutBatch sets aside the bad records of one of a tenant's batches, and counts those for which there
// is no room. A batch that is sent again adds nothing. Calls for one tenant that overlap can each
// fill the room that is left.
func (s Store) PutBatch(ctx context.Context, tenant string, records []Refused) (discarded int, err error) {
	keyring, err := s.Keyring()
	if err != nil {
		return 0, err
	}
	h, err := s.heldBy(ctx, tenant)
	if err != nil {
		return 0, err
	}
	has, copies := map[string]bool{}, map[string]int{}
	for _, object := range h.objects {
		has[object.Key] = true
	}
	puts, ctx := errgroup.WithContext(ctx)
	puts.SetLimit(AtOnce)
	for _, r := range records {
		copies[r.Record]++
		// The hash is keyed, so it can cover what masking takes out.
		id := tenant + "." + hex.EncodeToString(keyring.Identity(tenant, "reject", r.Record, strconv.Itoa(copies[r.Record]))[:12])
		if has[keyOf(id)] {
			continue
		}
		if h.full() {
			discarded++
			continue
		}
		r.Tenant, r.For = tenant, tenant
		_, body, err := s.encode(r, func(string) string { return id })
		if err != nil {
			return 0, cmp.Or(puts.Wait(), err)
		}
		h.objects, h.bytes = append(h.objects, audit.Object{}), h.bytes+int64(len(body))
		puts.Go(func() error { return s.write(ctx, id, body) })
	}
	return discarded, puts.Wait()
}

// List returns a tenant's rejects, newest first: those of one cause, unless that is empty, and after a cursor.
func (s Store) List(ctx context.Context, tenant, cause, after string, limit int) (wire.RejectPage, error) {
	h, err := s.heldBy(ctx, tenant)
	if err != nil {
		return wire.RejectPage{}, err
	}
	page := wire.RejectPage{Total: int64(len(h.objects)), Full: h.full()}
	place := func(o audit.Object) string { return fmt.Sprintf("%016x-%s", o.Modified.UnixMicro(), idOf(o.Key)) }
	rest := slices.DeleteFunc(h.objects, func(o audit.Object) bool { return after != "" && place(o) >= after })
	slices.SortFunc(rest, func(a, b audit.Object) int { return cmp.Compare(place(b), place(a)) })
	for len(rest) > 0 && len(page.Rejects) < limit {
		some := rest[:min(len(rest), limit-len(page.Rejects))]
		read, err := s.getEach(ctx, some)
		if err != nil {
			return wire.RejectPage{}, err
		}
		page.Rejects = append(page.Rejects, slices.DeleteFunc(read, func(r audit.Reject) bool { return r.ID == "" || cause != "" && r.Cause != cause })...)
		if rest, page.NextCursor = rest[len(some):], ""; len(rest) > 0 {
			page.NextCursor = place(some[len(some)-1])
		}
	}
	return page, nil
}

// getEach leaves out the records. A reject that has gone meanwhile is left zero.
func (s Store) getEach(ctx context.Context, objects []audit.Object) ([]audit.Reject, error) {
	read := make([]audit.Reject, len(objects))
	gets, ctx := errgroup.WithContext(ctx)
	gets.SetLimit(AtOnce)
	for i, object := range objects {
		gets.Go(func() (err error) {
			read[i], err = s.Get(ctx, idOf(object.Key))
			if read[i].Record, read[i].Encrypted = "", nil; audit.CodeOf(err) == codeNotFound {
				return nil
			}
			return err
		})
	}
	return read, gets.Wait()
}
