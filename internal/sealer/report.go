package sealer

import (
	"context"
	"errors"
	"slices"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/retry"
)

// maxFailures is how many failures one report names. In an outage every tenant has one.
const maxFailures = 10

func (s *Sealer) fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failedAt = time.Now(); len(s.failures) < maxFailures {
		s.failures = append(s.failures, err)
	}
}

func (s *Sealer) takeFailures() []error {
	s.mu.Lock()
	defer s.mu.Unlock()
	failures := s.failures
	s.failures = nil
	return failures
}

// reportUntilDone passes on the failures of sealing, and the outcomes of exports.
func (s *Sealer) reportUntilDone(ctx context.Context) {
	for retry.Sleep(ctx, s.poll()) == nil {
		s.limited(ctx, s.Sealing.RecordOutcomes)
		failures := s.takeFailures()
		if i := slices.IndexFunc(failures, keyUnavailable); i >= 0 { // it is the same for every tenant
			s.report(ctx, audit.ProblemLedgerKey, "sealing waits for the ledger key", failures[i])
		}
		if failures = slices.DeleteFunc(failures, keyUnavailable); len(failures) > 0 {
			s.report(ctx, audit.ProblemSealing, "sealing failed", errors.Join(failures...))
		}
	}
}

func keyUnavailable(err error) bool { return audit.CodeOf(err) == audit.CodeKeyUnavailable }

// reportRecovery ends the problems of failing seals, if nothing has failed since a routine pass
// began, nor shortly before: a tenant that failed then is still taken, and was not in that pass.
func (s *Sealer) reportRecovery(ctx context.Context, passBegan time.Time) {
	s.mu.Lock()
	recovered := passBegan.Sub(s.failedAt) > 2*s.turn()
	s.mu.Unlock()
	if recovered && s.routine.idle() {
		s.report(ctx, audit.ProblemSealing, "", nil)
		s.report(ctx, audit.ProblemLedgerKey, "", nil)
	}
}

// report logs a failure, and lets the installation's status show how the work ended.
func (s *Sealer) report(ctx context.Context, kind audit.ProblemKind, message string, failure error) {
	if ctx.Err() != nil {
		return
	}
	if failure != nil {
		s.Log.Error(message, "error", failure)
	}
	ctx, cancel := context.WithTimeout(ctx, s.RoundTime)
	defer cancel()
	_ = s.Sealing.NoteWork(ctx, kind, failure) // the next round meets the same outage, and logs it
}
