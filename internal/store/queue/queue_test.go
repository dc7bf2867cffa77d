package queue

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/test"
	"exhibit/internal/test/env"
)

func TestMain(m *testing.M) { env.Main(m) }

// eachQueue runs a test on both kinds of queue.
func eachQueue(t *testing.T, run func(*testing.T, audit.Queue)) {
	t.Parallel()
	t.Run("memory", func(t *testing.T) { run(t, NewMemory()) })
	t.Run("redis", func(t *testing.T) { run(t, open(t, env.Redis(t))) })
}

func open(t testing.TB, url string) *Redis {
	t.Helper()
	q, err := Open(url, slog.New(slog.DiscardHandler))
	test.Must(t, err)
	t.Cleanup(func() { test.Must(t, q.Close()) })
	return q
}

func task(n int) audit.Task {
	return audit.Task{ExportID: fmt.Sprint("export-", n), JobID: fmt.Sprint("job-", n), Generation: 1}
}

// consume runs a consumer until stop is called or the test ends.
func consume(t testing.TB, q audit.Queue, concurrency int, handle audit.TaskHandler) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- q.Consume(ctx, concurrency, handle) }()
	stop = sync.OnceFunc(func() {
		cancel()
		test.Must(t, <-done)
	})
	t.Cleanup(stop)
	return stop
}

// collect starts a consumer that passes on each task, one at a time.
func collect(t testing.TB, q audit.Queue) <-chan audit.Task {
	tasks := make(chan audit.Task, 100)
	consume(t, q, 1, func(_ context.Context, task audit.Task) time.Duration {
		tasks <- task
		return 0
	})
	return tasks
}

func expect(t testing.TB, tasks <-chan audit.Task, want audit.Task) {
	t.Helper()
	select {
	case got := <-tasks:
		if got != want {
			t.Fatalf("got %v, want %v", got, want)
		}
	case <-time.After(time.Minute):
		t.Fatalf("%v never came", want)
	}
}

func waiting(t *testing.T, q audit.Queue, task audit.Task) bool {
	t.Helper()
	is, err := q.Waiting(t.Context(), task)
	test.Must(t, err)
	return is
}

func TestTasksComeInOrderOncePerGeneration(t *testing.T) {
	eachQueue(t, func(t *testing.T, q audit.Queue) {
		test.Must(t, q.Ping(t.Context()))
		next := task(1)
		next.Generation++
		for _, task := range []audit.Task{task(1), task(1), next, task(2)} {
			test.Must(t, q.Enqueue(t.Context(), task))
		}
		tasks := collect(t, q)
		for _, want := range []audit.Task{task(1), next, task(2)} {
			expect(t, tasks, want)
		}
	})
}

func TestTaskWaitsUntilItIsHandedOut(t *testing.T) {
	eachQueue(t, func(t *testing.T, q audit.Queue) {
		before := waiting(t, q, task(1))
		test.Must(t, q.Enqueue(t.Context(), task(1)))
		queued := waiting(t, q, task(1))
		running := make(chan audit.Task, 1)
		stop := consume(t, q, 1, func(ctx context.Context, task audit.Task) time.Duration {
			running <- task
			<-ctx.Done()
			return 0
		})
		expect(t, running, task(1))
		during := waiting(t, q, task(1))
		stop()
		if after := waiting(t, q, task(1)); before || !queued || during || after {
			t.Errorf("waiting: before %v, queued %v, running %v, done %v", before, queued, during, after)
		}
	})
}

func TestPostponedTaskComesAgainAndNeverEarly(t *testing.T) {
	eachQueue(t, func(t *testing.T, q audit.Queue) {
		const delay, rounds = 100 * time.Millisecond, 3 // more than asynq's retries
		var times []time.Time
		done := make(chan audit.Task, 1)
		consume(t, q, 1, func(_ context.Context, task audit.Task) time.Duration {
			if times = append(times, time.Now()); len(times) < rounds {
				return delay
			}
			done <- task
			return 0
		})
		test.Must(t, q.Enqueue(t.Context(), task(1)))
		expect(t, done, task(1))
		for i := 1; i < rounds; i++ {
			if gap := times[i].Sub(times[i-1]); gap < delay {
				t.Errorf("came again after %v", gap)
			}
		}
	})
}

func TestPostponedTaskWaitsWithoutHoldingUpOthers(t *testing.T) {
	eachQueue(t, func(t *testing.T, q audit.Queue) {
		tasks := make(chan audit.Task, 2)
		consume(t, q, 1, func(_ context.Context, task audit.Task) time.Duration {
			tasks <- task
			return time.Hour
		})
		for n := range 2 {
			test.Must(t, q.Enqueue(t.Context(), task(n)))
			expect(t, tasks, task(n))
		}
		if !waiting(t, q, task(0)) {
			t.Error("it does not count as waiting")
		}
	})
}

func TestStopWaitsForHandlersAndLeavesTheRestToOthers(t *testing.T) {
	eachQueue(t, func(t *testing.T, q audit.Queue) {
		for n := range 4 {
			test.Must(t, q.Enqueue(t.Context(), task(n)))
		}
		var started, ended atomic.Int32
		stop := consume(t, q, 3, func(ctx context.Context, _ audit.Task) time.Duration {
			started.Add(1)
			<-ctx.Done()
			time.Sleep(50 * time.Millisecond) // hands its work back
			ended.Add(1)
			return 0
		})
		env.Eventually(t, "three handlers run", func() bool { return started.Load() >= 3 })
		stop()
		if started.Load() != 3 || ended.Load() != 3 {
			t.Fatalf("%d started and %d ended", started.Load(), ended.Load())
		}
		expect(t, collect(t, q), task(3))
	})
}

func TestConcurrencyBelowOneIsRefused(t *testing.T) {
	eachQueue(t, func(t *testing.T, q audit.Queue) {
		if err := q.Consume(t.Context(), 0, nil); err == nil {
			t.Error("got no error")
		}
	})
}

// BenchmarkIdleLatency is the time from Enqueue to an idle worker's handler.
func BenchmarkIdleLatency(b *testing.B) {
	q := open(b, env.Redis(b))
	tasks := collect(b, q)
	for n := 0; b.Loop(); n++ {
		b.StopTimer()
		time.Sleep(2*pollInterval + rand.N(pollInterval)) // falls idle
		b.StartTimer()
		test.Must(b, q.Enqueue(b.Context(), task(n)))
		expect(b, tasks, task(n))
	}
}
