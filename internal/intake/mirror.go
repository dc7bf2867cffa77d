package intake

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"

	"exhibit/internal/audit"
)

// Mirror takes a copy of accepted events.
type Mirror interface {
	// Write is called by one goroutine at a time, and must not change events.
	Write(tenant string, events []audit.Event) error
	// String names the mirror in logs and metrics.
	String() string
}

// maxBacklog bounds the bytes of events that wait for one mirror.
const maxBacklog = 64 << 20

// mirrorQueue passes events to one mirror in the background. A mirror that fails or falls too far
// behind misses events; it never delays a write to the store.
type mirrorQueue struct {
	mirror          Mirror
	log             *slog.Logger
	written, missed prometheus.Counter
	logLimit        rate.Sometimes

	mu      sync.Mutex
	waiting []mirrorWrite
	backlog int
	idle    chan struct{} // nil unless drain is running; closed when it ends
}

type mirrorWrite struct {
	tenant string
	events []audit.Event
	size   int
}

func newMirrorQueues(cfg Config) []*mirrorQueue {
	events := promauto.With(cfg.Metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "exhibit_mirror_events_total", Help: "Accepted events that a mirror has written or missed.",
	}, []string{"mirror", "outcome"})
	var mirrors []*mirrorQueue
	for _, m := range cfg.Mirrors {
		mirrors = append(mirrors, &mirrorQueue{
			mirror: m, log: cfg.Log, logLimit: rate.Sometimes{Interval: 10 * time.Second},
			written: events.WithLabelValues(m.String(), "written"), missed: events.WithLabelValues(m.String(), "missed"),
		})
	}
	return mirrors
}

func (q *mirrorQueue) enqueue(tenant string, events []audit.Event) {
	d := mirrorWrite{tenant, events, sizeOf(events)}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.backlog >= maxBacklog {
		// Log in the background: the log may go to the same blocked pipe as the mirror.
		q.missed.Add(float64(len(events)))
		q.logLimit.Do(func() { go q.logMissed(fmt.Errorf("it is more than %d MiB behind", maxBacklog>>20)) })
		return
	}
	q.waiting, q.backlog = append(q.waiting, d), q.backlog+d.size
	if q.idle == nil {
		q.idle = make(chan struct{})
		go q.drain()
	}
}

func (q *mirrorQueue) drain() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.waiting) > 0 {
		d := q.waiting[0]
		q.waiting[0], q.waiting = mirrorWrite{}, q.waiting[1:]
		q.mu.Unlock()
		q.deliver(d)
		q.mu.Lock()
		q.backlog -= d.size
	}
	close(q.idle)
	q.idle = nil
}

func (q *mirrorQueue) deliver(d mirrorWrite) {
	err := q.mirror.Write(d.tenant, d.events)
	if err == nil {
		q.written.Add(float64(len(d.events)))
		return
	}
	q.missed.Add(float64(len(d.events)))
	due := false // log outside Do, whose lock enqueue needs too
	q.logLimit.Do(func() { due = true })
	if due {
		q.logMissed(err)
	}
}

func (q *mirrorQueue) logMissed(err error) {
	q.log.Error("a mirror is missing events; the store has them all", "mirror", q.mirror.String(), "error", err)
}

// wait returns once nothing is left to write.
func (q *mirrorQueue) wait(ctx context.Context) error {
	q.mu.Lock()
	idle := q.idle
	q.mu.Unlock()
	if idle == nil {
		return nil
	}
	select {
	case <-idle:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("mirror %s has not caught up: %w", q.mirror, ctx.Err())
	}
}
