package retry_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"exhibit/internal/retry"
)

var backoff = retry.Backoff{First: time.Second, Max: 5 * time.Second}

func TestPauseDoublesUpToItsMaximumAndNeverOverflows(t *testing.T) {
	for n, want := range map[int]time.Duration{0: time.Second, 1: 2 * time.Second, 2: 4 * time.Second, 3: 5 * time.Second, 40: 5 * time.Second, 1000: 5 * time.Second} {
		if got := backoff.Delay(n); got != want {
			t.Errorf("the pause after attempt %d is %s, want %s", n, got, want)
		}
		if got := backoff.Jittered(n); got < want/2 || got > want {
			t.Errorf("the jittered pause after attempt %d is %s, want %s to %s", n, got, want/2, want)
		}
	}
}

func TestAttemptsArePacedAndEndWithTheContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		started := time.Now()
		last, count := started, 0
		for n := range backoff.Attempts(ctx) {
			if paused := time.Since(last); n != count || n == 0 && paused > 0 || n > 0 && paused < backoff.Delay(n-1)/2 {
				t.Errorf("attempt %d is numbered %d, and came after %s", count, n, paused)
			}
			last, count = time.Now(), count+1
		}
		if took := time.Since(started); took != time.Minute || count < 12 {
			t.Errorf("made %d attempts in %s, want 12 or more in a minute", count, took)
		}
		if err := retry.Sleep(ctx, time.Hour); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("sleeping after the deadline gave %v", err)
		}
	})
}
