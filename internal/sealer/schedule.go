package sealer

import (
	"context"
	"fmt"
	"slices"
	"time"

	"exhibit/internal/ledger/anchor"
	"exhibit/internal/retry"
)

// How many tenants a sealer takes at once. Each time it also lists the anchors, and someone who has just
// begun to wait may be behind that many.
const (
	awaitedAtOnce = 32
	routineAtOnce = 100
)

// turn is how long a tenant stays taken, unless its head is anchored sooner.
func (s *Sealer) turn() time.Duration { return min(2*time.Second, s.Lease) }

// poll is the pause between looks at the database.
func (s *Sealer) poll() time.Duration { return min(time.Second, s.Interval) }

// sealAwaited seals the tenants for whose head someone waits.
func (s *Sealer) sealAwaited(ctx context.Context) {
	wake := s.Sealing.Listen(ctx)
	for ctx.Err() == nil {
		var tenants []string
		ok := s.limited(ctx, func(limited context.Context) (err error) {
			tenants, err = s.Sealing.TakeAwaited(limited, s.turn(), awaitedAtOnce)
			return err
		})
		if ok && s.started(ctx, s.awaited, tenants) && len(tenants) == awaitedAtOnce {
			continue
		}
		select {
		case <-ctx.Done():
		case <-wake:
		case <-s.lookAgain:
		case <-time.After(s.poll()):
		}
	}
}

// sealRoutinely makes a pass over the tenants that have work, every Interval.
func (s *Sealer) sealRoutinely(ctx context.Context) {
	for ctx.Err() == nil {
		began, pause := time.Now(), s.poll()
		if s.limited(ctx, s.reopenBatches) && s.routinePass(ctx) {
			s.reportRecovery(ctx, began)
			pause = s.Interval - time.Since(began)
		}
		_ = retry.Sleep(ctx, pause)
	}
}

func (s *Sealer) routinePass(ctx context.Context) (ok bool) {
	defer s.anchorNow.send()
	defer s.routine.settle()
	for after := ""; ; {
		var tenants []string
		ok := s.limited(ctx, func(limited context.Context) (err error) {
			tenants, err = s.Sealing.TakePending(limited, s.turn(), routineAtOnce, after)
			return err
		})
		if ok = ok && s.started(ctx, s.routine, tenants); !ok || len(tenants) < routineAtOnce {
			return ok
		}
		after = tenants[len(tenants)-1]
	}
}

// reopenBatches has refused batches checked again at the start, and after a rotation of the
// intake secret: they may have been made with a secret that the sealer lacked.
func (s *Sealer) reopenBatches(ctx context.Context) error {
	s.reopening.Lock()
	defer s.reopening.Unlock()
	secrets, err := s.Keys.IntakeSecrets()
	if err != nil || len(secrets) == s.secretsSeen {
		return err
	}
	if err = s.Sealing.ReopenBatches(ctx); err == nil {
		s.secretsSeen = len(secrets)
	}
	return err
}

// refusedWith is for a round that has refused batches. If the secrets were rotated meanwhile, those are reopened too.
func (s *Sealer) refusedWith(secrets int) {
	s.reopening.Lock()
	defer s.reopening.Unlock()
	if secrets != s.secretsSeen {
		s.secretsSeen = 0
	}
}

// checkEveryTenant gives each tenant a round at the start, even one without work, so that a restored
// database is noticed at once. It tries again for those whose round failed.
func (s *Sealer) checkEveryTenant(ctx context.Context) {
	for range (retry.Backoff{First: s.turn(), Max: time.Minute}).Attempts(ctx) {
		var tenants []string
		ok := s.limited(ctx, func(limited context.Context) (err error) {
			tenants, err = s.unchecked(limited)
			return err
		})
		if ok && len(tenants) == 0 {
			return
		}
		for some := range slices.Chunk(tenants, routineAtOnce) {
			if !s.started(ctx, s.starting, some) {
				break
			}
		}
		s.starting.settle()
		s.anchorNow.send()
	}
}

// unchecked returns the tenants for which no thorough round has come to an end. A purged
// tenant is checked only when someone asks for its head.
func (s *Sealer) unchecked(ctx context.Context) (names []string, err error) {
	tenants, err := s.Tenants.List(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range tenants {
		if _, checked := s.thoroughAt[t.Name]; !checked && t.PurgedAt == 0 {
			names = append(names, t.Name)
		}
	}
	return names, err
}

// started is startRounds, with its error counted as a failure to seal.
func (s *Sealer) started(ctx context.Context, l lane, tenants []string) bool {
	err := s.startRounds(ctx, l, tenants)
	if err != nil && ctx.Err() == nil {
		s.fail(err)
	}
	return err == nil
}

// startRounds returns once a round has begun for each of the tenants.
func (s *Sealer) startRounds(ctx context.Context, l lane, tenants []string) error {
	if len(tenants) == 0 {
		return nil
	}
	listing, cancel := context.WithTimeout(ctx, s.RoundTime)
	defer cancel()
	if err := s.reopenBatches(listing); err != nil {
		return err
	}
	recent, err := s.anchors.Recent(listing)
	if err != nil {
		return err
	}
	for _, tenant := range tenants {
		leave, err := l.enter(ctx)
		if err != nil {
			return err
		}
		if !s.begin(tenant) {
			leave()
			continue
		}
		s.rounds.Go(func() {
			defer leave()
			s.sealUntilDone(ctx, tenant, recent)
		})
	}
	return nil
}

// sealUntilDone runs a tenant's round, and further ones for as long as work is left or more was asked for meanwhile.
func (s *Sealer) sealUntilDone(ctx context.Context, tenant string, recent anchor.Recent) {
	for first := true; ; first = false {
		done := false
		ok := s.limited(ctx, func(ctx context.Context) (err error) {
			if !first {
				recent, err = s.anchors.Recent(ctx)
			}
			if err == nil {
				done, err = s.seal(ctx, tenant, recent, !first)
			}
			if err != nil {
				return fmt.Errorf("seal %s: %w", tenant, err)
			}
			return nil
		})
		if (done || !ok) && s.end(tenant) {
			return
		}
	}
}

// begin reports whether the tenant was in no round. If it was in one, another follows that.
func (s *Sealer) begin(tenant string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, running := s.running[tenant]
	s.running[tenant] = running
	return !running
}

// end reports whether the tenant's rounds are over, which they are unless begin has asked for another.
func (s *Sealer) end(tenant string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running[tenant] {
		s.running[tenant] = false
		return false
	}
	delete(s.running, tenant)
	return true
}
