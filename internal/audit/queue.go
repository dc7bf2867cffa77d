package audit

import (
	"context"
	"fmt"
	"time"
)

// Task tells a worker to look at an export. It holds ids only.
type Task struct {
	ExportID string `json:"export_id"`
	JobID    string `json:"job_id"`
	// Generation counts the job's deliveries, so that a queue which
	// remembers an old task's id still takes the next one.
	Generation int `json:"generation"`
}

// ID is the task's deterministic id in the queue.
func (t Task) ID() string { return fmt.Sprintf("%s:%d", t.JobID, t.Generation) }

// TaskHandler works on a task. A positive result asks for the same task again
// after that delay; anything else ends the task, since Postgres decides what
// is delivered again.
type TaskHandler func(ctx context.Context, t Task) (again time.Duration)

// Queue wakes workers for what dispatchers deliver. It may lose tasks.
type Queue interface {
	// Enqueue adds t. A task whose id the queue already has is not an error.
	Enqueue(ctx context.Context, t Task) error

	// Waiting reports whether t is in the queue and yet to be handed out.
	Waiting(ctx context.Context, t Task) (bool, error)

	// Consume runs handle on up to concurrency tasks at once, with no time
	// limit, and keeps trying through outages. When ctx ends it cancels the handlers'
	// contexts, waits for them and returns nil.
	Consume(ctx context.Context, concurrency int, handle TaskHandler) error

	// Ping reports whether the queue answers.
	Ping(ctx context.Context) error
}
