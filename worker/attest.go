package worker

import (
	"context"
	"errors"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/evidence/writer"
	"exhibit/internal/ledger"
	"exhibit/internal/retry"
	"exhibit/internal/store/postgres"
)

// maxClaims ends an attempt whose attestation may be what kills the sealers.
const maxClaims = 3

// attest has the sealer attest the export, and moves spec on to the head that it used.
func (a *attempt) attest(ctx context.Context, spec *writer.Spec) error {
	answer, err := a.awaitAnswer(ctx)
	switch {
	case err != nil:
		return err
	case answer.Code == audit.CodeKeyUnavailable:
		return audit.ErrLedgerKeyUnavailable
	case answer.Code != "" && a.export.AllowDamaged:
		spec.Damage = []string{answer.Failure}
		return nil
	case answer.Code != "":
		return &audit.Error{Kind: audit.Conflict, Code: answer.Code, Message: answer.Failure, Hint: answer.Hint}
	case answer.Failure != "":
		return describeAs(answer.Failure, errors.New("no attestation"))
	}
	head, signed := answer.State.Head, answer.Attestation
	keys, err := a.ledgerKeys(head.PublicKey, signed.PublicKey)
	if err != nil {
		return err
	}
	if answer.State.Check() != nil || !signed.Signed() || !listed(keys, head.PublicKey) || !listed(keys, signed.PublicKey) ||
		!spec.State.Head.CouldPrecede(head) || signed.Question != ledger.QuestionOf(a.export, head) {
		return describeAs("the attestation is not one that recipients would accept", errors.New("it is not the ledger key's, or is about something else"))
	}
	spec.State, spec.Attestation = answer.State, signed
	return nil
}

// awaitAnswer shows the sealer's progress as the export's own. It waits for as long as some
// sealer is at work, which ends an attestation of its own that has stalled.
func (a *attempt) awaitAnswer(ctx context.Context) (postgres.Answer, error) {
	const failed = "asking the sealer for an attestation failed"
	if err := a.retryWrite(ctx, func(ctx context.Context) error { return a.Store.AskToAttest(ctx, a.lease) }); err != nil {
		return postgres.Answer{}, describeAs(failed, err)
	}
	a.attesting.Store(true)
	defer func() {
		a.total.Store(0)
		a.progress(0)
		a.attesting.Store(false)
	}()
	lastBusy := time.Now()
	for range (retry.Backoff{First: 2 * time.Millisecond, Max: 100 * time.Millisecond}).Attempts(ctx) {
		state, err := a.Store.Attesting(ctx, a.lease)
		switch {
		case err == nil && state.Answer != nil:
			return *state.Answer, nil
		case err == nil && state.Claims > maxClaims:
			return postgres.Answer{}, audit.Errorf(audit.Unavailable, "no_sealer", "the sealer stopped %d times while it attested the export", maxClaims)
		case err == nil && state.SealerBusy:
			lastBusy = time.Now()
			a.total.Store(state.Total)
			a.progress(state.Done)
		case time.Since(lastBusy) < sealWait: // one failed read must not throw away a long attestation
		case err != nil:
			return postgres.Answer{}, describeAs(failed, err)
		default:
			return postgres.Answer{}, audit.Errorf(audit.Unavailable, "no_sealer", "no sealer has attested the export; check that one runs")
		}
	}
	return postgres.Answer{}, context.Cause(ctx)
}
