package intake

import (
	"context"
	"slices"
	"time"

	"exhibit/internal/audit"
)

// A commit costs about the same for one event as for dozens. So small requests
// of one tenant that arrive while a write is under way share the next write.
// None waits for company: on an idle server each is written at once.
const (
	// aloneBytes is the size from which a request is written by itself.
	aloneBytes = 128 << 10
	groupBytes = 1 << 20
	// A tenant gets a further writer, up to maxWriters, whenever crowdBytes
	// are waiting: the store is then slow enough to gain from it.
	crowdBytes = 64 << 10
	maxWriters = 4
	// groupTimeout bounds a write that belongs to no one request.
	groupTimeout = 30 * time.Second
)

// request is one caller's events, waiting to be written.
type request struct {
	ctx    context.Context
	events []audit.Event
	size   int

	done   chan struct{} // closed once stored and err are set
	stored []bool
	err    error
}

func (r *request) finish(stored []bool, err error) {
	r.stored, r.err = stored, err
	close(r.done)
}

// queue is a tenant's waiting requests, in order of arrival.
type queue struct {
	waiting []*request
	size    int
	writers int
}

// commit stores events as Store.Append does, perhaps together with others.
func (in *Intake) commit(ctx context.Context, tenant string, events []audit.Event) ([]bool, error) {
	size := sizeOf(events)
	if size >= aloneBytes {
		return in.write(ctx, tenant, events)
	}
	r := &request{ctx: ctx, events: events, size: size, done: make(chan struct{})}
	in.mu.Lock()
	q := in.queues[tenant]
	if q == nil {
		q = &queue{}
		in.queues[tenant] = q
	}
	q.waiting, q.size = append(q.waiting, r), q.size+size
	if q.writers == 0 || q.size >= crowdBytes && q.writers < maxWriters {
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

// drain writes groups until nothing waits.
func (in *Intake) drain(tenant string, q *queue) {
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

// writeGroup answers every request of the group whose caller is still there.
func (in *Intake) writeGroup(tenant string, group []*request) {
	ctx, cancel := context.WithTimeout(context.Background(), groupTimeout)
	defer cancel()
	group = slices.DeleteFunc(group, func(r *request) bool { return r.ctx.Err() != nil })
	for len(group) > 0 {
		events := make([]audit.Event, 0, len(group))
		for _, r := range group {
			events = append(events, r.events...)
		}
		stored, err := in.write(ctx, tenant, events)
		if refused := refusedEvents(err); len(refused) > 0 {
			// Nothing was stored, so the blameless can be written again.
			if rest := refuse(group, refused); len(rest) < len(group) {
				group = rest
				continue
			}
		}
		// After any other error some events may have been stored. Writing
		// them again would double those without an id.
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

// refuse tells each request of its own refused events, and returns the
// requests that have none.
func refuse(group []*request, refused []audit.EventError) (rest []*request) {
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
