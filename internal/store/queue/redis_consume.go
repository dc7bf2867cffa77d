package queue

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/hibiken/asynq"
	"golang.org/x/time/rate"

	"exhibit/internal/audit"
)

const (
	// pollInterval is how long a task waits for an idle worker, give or take half.
	pollInterval = 25 * time.Millisecond
	// shutdownTimeout bounds the wait for Redis to hear that a consumer has stopped.
	shutdownTimeout = 2 * time.Second
)

var errConcurrency = errors.New("consume tasks: the concurrency must be at least 1")

// postponed asks asynq for the same task again after a delay.
type postponed time.Duration

func (postponed) Error() string { return "postponed" }

func retryDelay(_ int, err error, _ *asynq.Task) time.Duration {
	delay, _ := errors.AsType[postponed](err)
	if delay == 0 {
		return 0
	}
	// asynq rounds the time down to a whole second, which would be too early.
	return time.Until(time.Now().Add(time.Duration(delay)).Truncate(time.Second).Add(time.Second))
}

// Consume implements audit.Queue.
func (q *Redis) Consume(ctx context.Context, concurrency int, handle audit.TaskHandler) error {
	if concurrency < 1 {
		return errConcurrency
	}
	client := q.connect()
	client.AddHook(pauseOnError{stop: ctx.Done()})
	server := asynq.NewServerFromRedisClient(client, asynq.Config{
		Concurrency:              concurrency,
		Queues:                   map[string]int{queueName: 1},
		TaskCheckInterval:        pollInterval,
		DelayedTaskCheckInterval: 250 * time.Millisecond,
		RetryDelayFunc:           retryDelay,
		IsFailure:                func(err error) bool { return !errors.As(err, new(postponed)) },
		Logger:                   &logger{log: q.log, sometimes: rate.Sometimes{First: 1, Interval: 10 * time.Second}},
		LogLevel:                 asynq.WarnLevel,
	})

	// When Redis has been unreachable for half a minute, asynq cancels its context for
	// a task and starts another beside it. An export needs only Postgres to go
	// on, so handlers get our context, and we count them ourselves.
	slots := make(chan struct{}, concurrency)
	err := server.Start(asynq.HandlerFunc(func(_ context.Context, task *asynq.Task) error {
		var t audit.Task
		if err := json.Unmarshal(task.Payload(), &t); err != nil {
			return fmt.Errorf("decode task: %w: %w", err, asynq.RevokeTask)
		}
		select {
		case slots <- struct{}{}:
			defer func() { <-slots }()
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return postponed(0)
		}
		if again := handle(ctx, t); again > 0 {
			return postponed(again)
		}
		return nil
	}))
	if err != nil {
		return errors.Join(fmt.Errorf("consume tasks: %w", err), client.Close())
	}

	<-ctx.Done()
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		server.Shutdown()
		_ = client.Close() // not sooner: asynq panics if its subscription closes under it
	}()
	for range concurrency {
		slots <- struct{}{}
	}
	select {
	case <-stopped:
	case <-time.After(shutdownTimeout):
	}
	return nil
}

// logger logs asynq's warnings, at a limited rate: in an outage each of its
// loops repeats the same one.
type logger struct {
	log       *slog.Logger
	sometimes rate.Sometimes
}

func (l *logger) Debug(...any)      {}
func (l *logger) Info(...any)       {}
func (l *logger) Error(args ...any) { l.Warn(args...) }
func (l *logger) Fatal(args ...any) { l.Warn(args...) }

func (l *logger) Warn(args ...any) {
	l.sometimes.Do(func() { l.log.Warn("the queue reported an error", "error", fmt.Sprint(args...)) })
}
