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

// recoverOne settles one intent as claimIntent picks it. Its writer may
// be frozen and not dead, so each address that is still empty gets a fence,
// which that writer's put cannot pass and a resend's can. Fences are not in the
// index, hold nothing of an event but its key, and stay.
func (s *Store) recoverOne(ctx context.Context, tenant string, arrivals []audit.Micros) (found bool, err error) {
	in, found, err := s.claimIntent(ctx, tenant, arrivals)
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
	} else if errors.Is(err, audit.ErrLeaseLost) { // to another, who settles it
		err = nil
	}
	return true, err
}
