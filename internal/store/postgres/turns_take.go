package postgres

import (
	"context"
	"errors"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/retry"
	"exhibit/internal/store/lease"
)

// Taking says how a turn is taken.
type Taking struct {
	// Work returns how long to wait for the next turn, at least. It calls alive as it gets on.
	Work func(ctx context.Context, alive func()) (wait time.Duration, _ error)
	// Lease is that of the claim. Work fails with Stalled once it has made no progress for Stall.
	Lease, Stall time.Duration
	Stalled      error
	// Pause follows a failure.
	Pause retry.Backoff
	// Explain returns what the row keeps of a failure.
	Explain func(error) string
	// Warn is told of the failures in a row ever more rarely, since they may go on for weeks.
	Warn func(error)
}

// Take does a claimed turn's work under its lease, and ends the turn. It returns an error only if it cannot end it.
func (s *Turns) Take(ctx context.Context, t Turn, how Taking) error {
	held, release := lease.Keep(ctx, how.Lease, func(ctx context.Context) error { return s.renew(ctx, t, how.Lease) })
	watched, alive, stop := lease.Watch(held, how.Stall, how.Stalled)
	wait, failure := how.Work(watched, alive)
	if failure != nil && watched.Err() != nil {
		failure = context.Cause(watched)
	}
	stop()
	release()

	ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	switch {
	case failure == nil:
		return s.end(ending, t, wait, "")
	case ctx.Err() != nil || errors.Is(failure, audit.ErrLeaseLost):
		return s.handBack(ending, t)
	}
	if t.Failures&(t.Failures+1) == 0 {
		how.Warn(failure)
	}
	return s.end(ending, t, max(wait, how.Pause.Jittered(t.Failures)), how.Explain(failure))
}
