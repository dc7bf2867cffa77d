package maintenance

import (
	"context"
	"errors"

	"exhibit/internal/intake/rejects"
)

// sweepAndNoteDeleted is sweepObjects. It notes the tenants that were deleted before it began, whose packages are then gone.
func (p *pass) sweepAndNoteDeleted(ctx context.Context) error {
	deleted, listErr := p.Retention.UnpurgedTenants(ctx)
	err := p.sweepObjects(ctx)
	if err == nil {
		p.deleted = deleted
	}
	return errors.Join(listErr, err)
}

// finishDeletions removes the deleted tenants' rejects and stray cold files, and marks as purged those whose days are gone too.
func (p *pass) finishDeletions(ctx context.Context) error {
	if len(p.deleted) > 0 {
		if err := (rejects.Store{Archive: p.Archive}).DropTenants(ctx, p.deleted); err != nil {
			return err
		}
	}
	for _, tenant := range p.deleted {
		err := p.Cold.DropUnlisted(ctx, tenant)
		if err == nil {
			err = p.Retention.FinishDeletion(ctx, p.by, tenant)
		}
		if err != nil {
			return err
		}
	}
	return p.Retention.RetireLedgers(ctx)
}
