package lease_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/store/lease"
)

func TestWorkStopsWhenTheLeaseMayBelongToAnother(t *testing.T) {
	const length = 15 * time.Second
	for name, c := range map[string]struct {
		// after is what a renewal does from the tenth second on.
		after func(context.Context) error
		want  time.Duration
	}{
		"it is taken":       {func(context.Context) error { return audit.ErrLeaseLost }, 10 * time.Second},
		"renewals fail":     {func(context.Context) error { return errors.New("down") }, 9*time.Second + length},
		"renewals hang":     {func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }, 9*time.Second + length},
		"renewals are fine": {func(context.Context) error { return nil }, time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				started := time.Now()
				ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
				defer cancel()
				held, stop := lease.Keep(ctx, length, func(ctx context.Context) error {
					if time.Since(started) < 10*time.Second {
						return nil
					}
					return c.after(ctx)
				})
				defer stop()
				<-held.Done()
				if lost := errors.Is(context.Cause(held), audit.ErrLeaseLost); time.Since(started) != c.want || lost != (c.want < time.Hour) {
					t.Errorf("work stopped after %s because of %v, want after %s", time.Since(started), context.Cause(held), c.want)
				}
			})
		})
	}
}
