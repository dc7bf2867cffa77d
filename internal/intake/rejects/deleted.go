package rejects

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
)

// DropFolder deletes all that a tenant's senders had set aside.
func (s Store) DropFolder(ctx context.Context, tenant string) error {
	h, err := s.heldBy(ctx, tenant)
	if err != nil {
		return err
	}
	deletes, ctx := errgroup.WithContext(ctx)
	deletes.SetLimit(AtOnce)
	for _, object := range h.objects {
		deletes.Go(func() error { return s.Archive.Delete(ctx, object.Key) })
	}
	if err := deletes.Wait(); err != nil {
		return fmt.Errorf("delete the rejects of %s: %w", tenant, err)
	}
	return nil
}

// DropTenants deletes the tenants' folders, and each reject of a stream whose record is JSON that names one of them as its tenant.
func (s Store) DropTenants(ctx context.Context, tenants []string) error {
	var errs []error
	for _, tenant := range tenants {
		errs = append(errs, s.DropFolder(ctx, tenant))
	}
	for r, err := range s.OfStreams(ctx) {
		var record struct {
			Tenant string `json:"tenant"`
		}
		if err == nil && json.Unmarshal([]byte(r.Record), &record) == nil && slices.Contains(tenants, record.Tenant) {
			err = s.Drop(ctx, r)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}
