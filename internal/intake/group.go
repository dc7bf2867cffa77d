package intake

import (
	"context"
	"slices"
	"time"

	"exhibit/internal/audit"
)

// A commit costs about the same for one event as for dozens, so small requests of one tenant that
// arrive during a write share the next write. A request is never delayed to fill a group.
const (
	// ungroupedBytes is the size from which a request is written by itself.
	ungroupedBytes = 128 << 10
	groupBytes     = 1 << 20
	// A tenant gets a second writer once extraWriterBytes are waiting, so that senders do not all wait for one commit
	// while the cores idle. Each further one takes a far larger backlog, since small groups cost more than they gain.
	extraWriterBytes = 16 << 10
	maxWriters       = 4
	// groupTimeout limits a group's write, which cannot use the context of any one request.
	groupTimeout = 30 * time.Second
)

// pendingRequest is one caller's events, waiting to be written.
type pendingRequest struct {
	ctx    context.Context
	events []audit.Event
	size   int

	done   chan struct{} // closed once stored and err are set
	stored []bool
	err    error
}

func (r *pendingRequest) finish(stored []bool, err error) {
	r.stored, r.err = stored, err
	close(r.done)
}

// writeQueue is a tenant's waiting requests, in order of arrival.
type writeQueue struct {
	waiting []*pendingRequest
	size    int
	writers int
}

// commit stores events as Store.Append does, perhaps together with others.
func (in *Intake) commit(ctx context.Context, tenant string, events []audit.Event) ([]bool, error) {
	size := sizeOf(events)
	if size >= ungroupedBytes {
		return in.write(ctx, tenant, events)
	}
	r := &pendingRequest{ctx: ctx, events: events, size: size, done: make(chan struct{})}
	in.mu.Lock()
	q := in.queues[tenant]
	if q == nil {
		q = &writeQueue{}
		in.queues[tenant] = q
	}
	q.waiting, q.size = append(q.waiting, r), q.size+size
	if q.size >= q.writers*q.writers*extraWriterBytes && q.writers < maxWriters {
		q.writers++
		go in.drain(tenant, q)
	}
	in.mu.Unlock()

	select {
	case <-r.done:
		return r.stored, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// drain writes groups until the queue is empty.
func (in *Intake) drain(tenant string, q *writeQueue) {
	for {
		in.mu.Lock()
		n, size := 0, 0
		for ; n < len(q.waiting) && size < groupBytes; n++ {
			size += q.waiting[n].size
		}
		group := q.waiting[:n:n]
		q.waiting, q.size = q.waiting[n:], q.size-size
		if n == 0 {
			if q.writers--; q.writers == 0 {
				delete(in.queues, tenant)
			}
			in.mu.Unlock()
			return
		}
		in.mu.Unlock()
		in.writeGroup(tenant, group)
	}
}

// writeGroup writes the group as one batch and answers each request. It skips cancelled requests.
func (in *Intake) writeGroup(tenant string, group []*pendingRequest) {
	ctx, cancel := context.WithTimeout(context.Background(), groupTimeout)
	defer cancel()
	group = slices.DeleteFunc(group, func(r *pendingRequest) bool { return r.ctx.Err() != nil })
	for len(group) > 0 {
		events := make([]audit.Event, 0, len(group))
		for _, r := range group {
			events = append(events, r.events...)
		}
		stored, err := in.write(ctx, tenant, events)
		if refused := refusedEvents(err); len(refused) > 0 {
			// Nothing was stored, so the requests without a refused event can be written again.
			if rest := failRefused(group, refused); len(rest) < len(group) {
				group = rest
				continue
			}
		}
		// After any other error some events may have been stored. A retry would duplicate those without an id.
		for _, r := range group {
			if err != nil {
				r.finish(nil, err)
				continue
			}
			r.finish(stored[:len(r.events)], nil)
			stored = stored[len(r.events):]
		}
		return
	}
}

// failRefused fails each request that has refused events, listing only its own, and returns the others.
func failRefused(group []*pendingRequest, refused []audit.EventError) (rest []*pendingRequest) {
	first := 0
	for _, r := range group {
		var own []audit.EventError
		for ; len(refused) > 0 && refused[0].Index < first+len(r.events); refused = refused[1:] {
			own = append(own, refused[0])
			own[len(own)-1].Index -= first
		}
		first += len(r.events)
		if own == nil {
			rest = append(rest, r)
		} else {
			r.finish(nil, audit.RefuseEvents(own))
		}
	}
	return rest
}
