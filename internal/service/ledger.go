package service

import (
	"context"
	"fmt"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
	"exhibit/internal/ledger/anchor"
	"exhibit/internal/store/postgres"
	"exhibit/internal/wire"
)

// headWait is how long a caller waits for a sealer.
const headWait = 20 * time.Second

// LedgerHead returns a signed, anchored head under which lies every event that
// was acknowledged before the call.
func (s *Service) LedgerHead(ctx context.Context, by audit.Caller, tenant string) (ledger.Checkpoint, error) {
	if _, err := s.open(ctx, by, tenant, audit.Admin); err != nil {
		return ledger.Checkpoint{}, err
	}
	asked, err := s.DB.Ledgers.AskForSeal(ctx, tenant)
	if err != nil {
		return ledger.Checkpoint{}, err
	}
	l, err := s.DB.Ledgers.AwaitSeal(ctx, tenant, asked, headWait)
	if err != nil {
		return ledger.Checkpoint{}, err
	}
	if l.Halted != "" {
		return ledger.Checkpoint{}, audit.LedgerHalted(l.Halted)
	}
	return l.Checkpoint(), nil
}

// standing is a tenant's ledger with what it is judged against.
type standing struct {
	postgres.Ledger
	anchor *ledger.Head
	keys   ledger.KeyFile
}

func (s *Service) standing(ctx context.Context, tenant string) (st standing, err error) {
	if st.anchor, err = (anchor.Store{Archive: s.Archive}).Newest(ctx, tenant); err != nil {
		return st, fmt.Errorf("%w: %w", archiveDown(), err)
	}
	if st.Ledger, err = s.DB.Ledgers.Get(ctx, tenant); err != nil {
		return st, err
	}
	st.keys, err = s.Keys.KeyFile()
	return st, err
}

// Rollback returns what there is to acknowledge for a tenant whose database
// does not descend from its anchors.
func (s *Service) Rollback(ctx context.Context, by audit.Caller, tenant string) (wire.PendingRollback, error) {
	st, finding, err := s.rolledBack(ctx, by, tenant)
	if err != nil {
		return wire.PendingRollback{}, err
	}
	return wire.PendingRollback{Finding: finding, Consent: anchor.NewConsent(tenant, st.Head, *st.anchor)}, nil
}

// AcknowledgeRollback lets sealing carry on from a restored database. Every
// later head, and so every later package, says that this happened.
func (s *Service) AcknowledgeRollback(ctx context.Context, by audit.Caller, tenant string, consent ledger.Rollback, reason string) error {
	st, _, err := s.rolledBack(ctx, by, tenant)
	if err != nil {
		return err
	}
	if reason, err = required("reason", reason, audit.MaxFieldBytes); err != nil {
		return err
	}
	if !anchor.ValidConsent(&consent, tenant, st.Head, *st.anchor, st.keys) {
		return invalid("consent is not for this rollback, or is not signed with this installation's ledger key").
			WithHint("run `exhibit ledger acknowledge` where the ledger key is")
	}
	return s.DB.Ledgers.AcknowledgeRollback(ctx, by, consent, reason)
}

func (s *Service) rolledBack(ctx context.Context, by audit.Caller, tenant string) (st standing, finding string, err error) {
	if _, err := s.open(ctx, by, tenant, audit.Operator); err != nil {
		return st, "", err
	}
	if st, err = s.standing(ctx, tenant); err != nil {
		return st, "", err
	}
	if err := anchor.CheckState(tenant, st.State, st.keys); err != nil {
		return st, "", audit.Errorf(audit.Conflict, audit.CodeLedgerHalted, "the ledger is damaged, which no consent mends: %v", err).
			WithHint("restore the database from a backup")
	}
	if err := anchor.CheckAgainstAnchor(tenant, st.Head, st.anchor, st.keys); err != nil {
		return st, err.Error(), nil
	}
	return st, "", audit.Errorf(audit.Conflict, "no_rollback", "the ledger of %s descends from its anchors; there is nothing to acknowledge", tenant)
}
