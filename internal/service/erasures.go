package service

import (
	"context"
	"slices"

	"exhibit/internal/audit"
	"exhibit/internal/eraser"
	"exhibit/internal/ledger"
	"exhibit/internal/store/postgres"
	"exhibit/internal/wire"
)

// Erase begins an erasure that the ledger key has signed. From then on it cannot be stopped. One that has begun before is
// carried out again, under these signatures. A refusal goes on the trail.
func (s *Service) Erase(ctx context.Context, by audit.Caller, tenant string, e ledger.Erasure) (_ audit.ErasureReceipt, err error) {
	defer func() {
		s.recordRefusal(ctx, audit.Entry{By: by, Action: "erasure.begin", Target: e.ID, Tenant: tenant}, err)
	}()
	if _, err := s.authorizeErasure(ctx, by, tenant); err != nil {
		return audit.ErasureReceipt{}, err
	}
	keys, err := s.Keys.KeyFile()
	if err != nil {
		return audit.ErasureReceipt{}, err
	}
	if err := eraser.Check(e, keys); err != nil {
		return audit.ErasureReceipt{}, err
	}
	if e.Tenant != tenant {
		return audit.ErasureReceipt{}, invalid("the erasure is of another tenant than %s", tenant)
	}
	if err := s.DB.Erasures.Begin(ctx, by, e); err != nil {
		return audit.ErasureReceipt{}, err
	}
	s.Eraser.Wake()
	return s.Erasure(ctx, by, tenant, e.ID)
}

// Erasure returns the receipt of one of the tenant's erasures.
func (s *Service) Erasure(ctx context.Context, by audit.Caller, tenant, id string) (audit.ErasureReceipt, error) {
	if err := s.authorizeOne(ctx, by, tenant, "erasure", id); err != nil {
		return audit.ErasureReceipt{}, err
	}
	found, err := s.receipts(ctx, tenant, id, postgres.Page{Limit: 1})
	if err != nil {
		return audit.ErasureReceipt{}, err
	}
	if len(found) == 0 {
		return audit.ErasureReceipt{}, audit.NoSuch("erasure", id)
	}
	if found[0].Status != audit.ErasureComplete {
		return found[0], nil
	}
	// A list checks only each erasure's first day.
	keys, err := s.Keys.KeyFile()
	if err != nil {
		return audit.ErasureReceipt{}, err
	}
	work, err := s.DB.Erasures.Work(ctx, tenant, id)
	if err == nil && eraser.Check(work.Erasure, keys) != nil {
		found[0].Status = audit.ErasureNotSigned
	}
	return found[0], err
}

// Erasures lists the tenant's erasures, newest first.
func (s *Service) Erasures(ctx context.Context, by audit.Caller, tenant string, p wire.Paging) (wire.Page[audit.ErasureReceipt], error) {
	if _, err := s.authorizedTenant(ctx, by, tenant, audit.Admin); err != nil {
		return wire.Page[audit.ErasureReceipt]{}, err
	}
	return listByID(p, func(r audit.ErasureReceipt) string { return r.ID },
		func(p postgres.Page) ([]audit.ErasureReceipt, error) { return s.receipts(ctx, tenant, "", p) })
}

func (s *Service) receipts(ctx context.Context, tenant, id string, p postgres.Page) ([]audit.ErasureReceipt, error) {
	keys, err := s.Keys.KeyFile()
	if err != nil {
		return nil, err
	}
	receipts, firstDays, err := s.DB.Erasures.Receipts(ctx, tenant, id, p)
	for i, r := range receipts {
		if !slices.ContainsFunc(firstDays, func(e ledger.Erasure) bool { return e.ID == r.ID && eraser.Check(e, keys) == nil }) {
			receipts[i].Status = audit.ErasureNotSigned
		}
	}
	return receipts, err
}

// SignedErasure returns an erasure as the database has it, to be carried out or signed again.
func (s *Service) SignedErasure(ctx context.Context, by audit.Caller, tenant, id string) (ledger.Erasure, error) {
	if _, err := s.authorizedTenant(ctx, by, tenant, audit.Operator); err != nil {
		return ledger.Erasure{}, err
	}
	if err := checkID("erasure", id); err != nil {
		return ledger.Erasure{}, err
	}
	work, err := s.DB.Erasures.Work(ctx, tenant, id)
	return work.Erasure, err
}

// refuseIfErasedAreBack keeps a caller from reading the events that a restore has brought back.
func (sel *selection) refuseIfErasedAreBack() error {
	if sel.erased.Back {
		return audit.Outage("erasure_under_way", "erased events of this range may have come back with a backup, and are being deleted again")
	}
	return nil
}
