package dynamo

import (
	"context"
	"errors"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/retry"
)

// Run settles the batches of writers that have failed, died or frozen, until ctx ends.
func (s *Store) Run(ctx context.Context) error {
	for {
		if err := s.Recover(ctx); err != nil && ctx.Err() == nil {
			s.Log.Error("settling an unfinished batch failed", "error", err)
		}
		if retry.Sleep(ctx, min(s.Lease/3, time.Second)) != nil {
			return nil
		}
	}
}

// Recover settles every intent whose lease has ended.
func (s *Store) Recover(ctx context.Context) error {
	for {
		if found, err := s.recoverOne(ctx, "", nil); err != nil || !found {
			return failure("settle an unfinished batch", err)
		}
	}
}

// recoverOne settles the intent that claimIntent picks. Its writer may be paused and not dead, so each
// address that is still empty gets a fence: an item that blocks that writer's put but not a later
// resend's. A fence holds only the event's key, is not in the index, and is never cleaned up.
func (s *Store) recoverOne(ctx context.Context, tenant string, receivedAt []audit.Micros) (found bool, err error) {
	in, found, err := s.claimIntent(ctx, tenant, receivedAt)
	if errors.Is(err, errForgedIntent) {
		s.Log.Error("an intent is refused and stays unsealed", "tenant", in.Tenant, "received_at", in.ReceivedAt, "error", err)
		return true, nil
	}
	if err != nil || !found {
		return false, err
	}
	_, err = s.settle(ctx, in, func(ctx context.Context, w write) (audit.Key, error) {
		fence := tableKey(in.Tenant, w)
		fence[attrFence] = number(int64(in.ReceivedAt))
		holder, _, err := s.put(ctx, fence, in.ReceivedAt)
		return holder, err
	}, false)
	if err == nil {
		s.Log.Info("an unfinished batch is settled", "tenant", in.Tenant, "received_at", in.ReceivedAt)
	} else if errors.Is(err, audit.ErrLeaseLost) { // another process has settled it
		err = nil
	}
	return true, err
}
