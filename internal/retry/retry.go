// Package retry paces repeated attempts. Every wait ends with its context.
package retry

import (
	"context"
	"iter"
	"math/rand/v2"
	"time"
)

// Sleep waits for d. It returns ctx's error if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// Backoff is a pause that starts at First and doubles up to Max.
type Backoff struct{ First, Max time.Duration }

// Delay returns the pause after attempt n, which counts from 0.
func (b Backoff) Delay(n int) time.Duration {
	if b.First > b.Max>>n {
		return b.Max
	}
	return b.First << n
}

// Jittered returns a random pause from half of Delay to all of it, so that
// processes which failed together do not all try again together.
func (b Backoff) Jittered(n int) time.Duration {
	d := b.Delay(n)
	return d - rand.N(d/2+1)
}

// Attempts yields 0 at once, and each further number after a jittered pause,
// until the caller leaves the loop or ctx ends.
func (b Backoff) Attempts(ctx context.Context) iter.Seq[int] {
	return func(yield func(int) bool) {
		for n := 0; yield(n) && Sleep(ctx, b.Jittered(n)) == nil; {
			n++
		}
	}
}
