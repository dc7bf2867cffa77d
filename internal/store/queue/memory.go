package queue

import (
	"context"
	"sync"
	"time"

	"exhibit/internal/audit"
)

// Memory is the queue of a process that runs both dispatcher and worker. Its
// tasks end with the process, and the dispatcher then delivers them again.
type Memory struct {
	mu sync.Mutex
	// waiting has every task in the queue; its value is false while it is being handled.
	waiting map[audit.Task]bool
	ready   []audit.Task
	// wake holds a value whenever a task may be ready.
	wake chan struct{}
}

var _ audit.Queue = (*Memory)(nil)

// NewMemory returns an empty queue.
func NewMemory() *Memory {
	return &Memory{waiting: map[audit.Task]bool{}, wake: make(chan struct{}, 1)}
}

// Enqueue implements audit.Queue.
func (m *Memory) Enqueue(_ context.Context, t audit.Task) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, has := m.waiting[t]; !has {
		m.waiting[t] = true
		m.push(t)
	}
	return nil
}

// Waiting implements audit.Queue.
func (m *Memory) Waiting(_ context.Context, t audit.Task) (bool, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.waiting[t], nil
}

// Consume implements audit.Queue.
func (m *Memory) Consume(ctx context.Context, concurrency int, handle audit.TaskHandler) error {
	if concurrency < 1 {
		return errConcurrency
	}
	var handlers sync.WaitGroup
	for range concurrency {
		handlers.Go(func() {
			for {
				select {
				case <-ctx.Done():
					return
				case <-m.wake:
				}
				if ctx.Err() != nil {
					m.signal() // for another consumer
					return
				}
				if t, ok := m.take(); ok {
					m.finish(t, handle(ctx, t))
				}
			}
		})
	}
	handlers.Wait()
	return nil
}

// Ping implements audit.Queue.
func (*Memory) Ping(context.Context) error { return nil }

// Close does nothing: it is there so that callers can close either kind of queue.
func (*Memory) Close() error { return nil }

func (m *Memory) push(t audit.Task) {
	m.ready = append(m.ready, t)
	m.signal()
}

func (m *Memory) signal() {
	select {
	case m.wake <- struct{}{}:
	default:
	}
}

func (m *Memory) take() (audit.Task, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.ready) == 0 {
		return audit.Task{}, false
	}
	t := m.ready[0]
	m.ready, m.waiting[t] = m.ready[1:], false
	if len(m.ready) > 0 {
		m.signal()
	}
	return t, true
}

func (m *Memory) finish(t audit.Task, again time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if again <= 0 {
		delete(m.waiting, t)
		return
	}
	m.waiting[t] = true
	time.AfterFunc(again, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.push(t)
	})
}
