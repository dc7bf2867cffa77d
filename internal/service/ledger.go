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

// LedgerHead returns a signed, anchored head that covers every event that
// was acknowledged before the call.
func (s *Service) LedgerHead(ctx context.Context, by audit.Caller, tenant string) (ledger.Checkpoint, error) {
	if _, err := s.authorizedTenant(ctx, by, tenant, audit.Admin); err != nil {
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

// anchoredLedger is a tenant's ledger with the newest anchor and the keys that it is checked against.
type anchoredLedger struct {
	postgres.Ledger
	anchor *ledger.Head
	keys   ledger.KeyFile
}

func (s *Service) readLedger(ctx context.Context, tenant string) (l anchoredLedger, err error) {
	if l.anchor, err = s.anchors.Newest(ctx, tenant); err != nil {
		return l, fmt.Errorf("%w: %w", archiveDown(), err)
	}
	if l.Ledger, err = s.DB.Ledgers.Get(ctx, tenant); err != nil {
		return l, err
	}
	l.keys, err = s.Keys.KeyFile()
	return l, err
}

// Rollback returns what there is to acknowledge for a tenant whose database
// does not descend from its anchors.
func (s *Service) Rollback(ctx context.Context, by audit.Caller, tenant string) (wire.PendingRollback, error) {
	l, finding, err := s.findRollback(ctx, by, tenant)
	if err != nil {
		return wire.PendingRollback{}, err
	}
	return wire.PendingRollback{Finding: finding, Consent: anchor.NewConsent(tenant, l.Head, *l.anchor)}, nil
}

// AcknowledgeRollback lets sealing continue from a restored database. Every
// later head, and so every later package, says that this happened.
func (s *Service) AcknowledgeRollback(ctx context.Context, by audit.Caller, tenant string, consent ledger.Rollback, reason string) error {
	l, _, err := s.findRollback(ctx, by, tenant)
	if err != nil {
		return err
	}
	if reason, err = requiredText("reason", reason, audit.MaxFieldBytes); err != nil {
		return err
	}
	if !anchor.ValidConsent(&consent, tenant, l.Head, *l.anchor, l.keys) {
		return invalid("consent is not for this rollback, or is not signed with this installation's ledger key").
			WithHint("run `exhibit ledger acknowledge` where the ledger key is")
	}
	// Exports go on after this, and must not have what was erased since the backup.
	if err := s.Eraser.Recall(ctx); err != nil {
		return fmt.Errorf("%w: %w", archiveDown(), err)
	}
	return s.DB.Ledgers.AcknowledgeRollback(ctx, by, consent, reason)
}

func (s *Service) findRollback(ctx context.Context, by audit.Caller, tenant string) (l anchoredLedger, finding string, err error) {
	if _, err := s.authorizedTenant(ctx, by, tenant, audit.Operator); err != nil {
		return l, "", err
	}
	if l, err = s.readLedger(ctx, tenant); err != nil {
		return l, "", err
	}
	if err := anchor.CheckState(tenant, l.State, l.keys); err != nil {
		return l, "", audit.Errorf(audit.Conflict, audit.CodeLedgerHalted, "the ledger is damaged, which an acknowledgement cannot repair: %v", err).
			WithHint("restore the database from a backup")
	}
	if err := anchor.CheckAgainstAnchor(tenant, l.Head, l.anchor, l.keys); err != nil {
		return l, err.Error(), nil
	}
	return l, "", audit.Errorf(audit.Conflict, "no_rollback", "the ledger of %s descends from its anchors; there is nothing to acknowledge", tenant)
}
