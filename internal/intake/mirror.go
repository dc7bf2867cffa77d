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

// feed passes events to one mirror in the background. A mirror that fails or
// falls too far behind misses events; it never holds up the store.
type feed struct {
	mirror          Mirror
	log             *slog.Logger
	written, missed prometheus.Counter
	complaints      rate.Sometimes

	mu      sync.Mutex
	waiting []delivery
	backlog int
	idle    chan struct{} // nil while nothing is being written; closed when that is so again
}

type delivery struct {
	tenant string
	events []audit.Event
	size   int
}

func newFeeds(cfg Config) []*feed {
	events := promauto.With(cfg.Metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "exhibit_mirror_events_total", Help: "Accepted events that a mirror has written or missed.",
	}, []string{"mirror", "outcome"})
	var feeds []*feed
	for _, m := range cfg.Mirrors {
		feeds = append(feeds, &feed{
			mirror: m, log: cfg.Log, complaints: rate.Sometimes{Interval: 10 * time.Second},
			written: events.WithLabelValues(m.String(), "written"), missed: events.WithLabelValues(m.String(), "missed"),
		})
	}
	return feeds
}

func (f *feed) offer(tenant string, events []audit.Event) {
	d := delivery{tenant, events, sizeOf(events)}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.backlog >= maxBacklog {
		// The log may be the very pipe that is stuck.
		f.missed.Add(float64(len(events)))
		f.complaints.Do(func() { go f.complain(fmt.Errorf("it is more than %d MiB behind", maxBacklog>>20)) })
		return
	}
	f.waiting, f.backlog = append(f.waiting, d), f.backlog+d.size
	if f.idle == nil {
		f.idle = make(chan struct{})
		go f.drain()
	}
}

func (f *feed) drain() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for len(f.waiting) > 0 {
		d := f.waiting[0]
		f.waiting[0], f.waiting = delivery{}, f.waiting[1:]
		f.mu.Unlock()
		f.deliver(d)
		f.mu.Lock()
		f.backlog -= d.size
	}
	close(f.idle)
	f.idle = nil
}

func (f *feed) deliver(d delivery) {
	err := f.mirror.Write(d.tenant, d.events)
	if err == nil {
		f.written.Add(float64(len(d.events)))
		return
	}
	f.missed.Add(float64(len(d.events)))
	due := false
	f.complaints.Do(func() { due = true })
	if due {
		f.complain(err)
	}
}

func (f *feed) complain(err error) {
	f.log.Error("a mirror is missing events; the store has them all", "mirror", f.mirror.String(), "error", err)
}

// wait returns once nothing is left to write.
func (f *feed) wait(ctx context.Context) error {
	f.mu.Lock()
	idle := f.idle
	f.mu.Unlock()
	if idle == nil {
		return nil
	}
	select {
	case <-idle:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("mirror %s has not caught up: %w", f.mirror, ctx.Err())
	}
}
