//go:build bench

package bench

import (
	"context"
	"io"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"exhibit/internal/audit"
	"exhibit/internal/test"
)

const betweenEvents = 2 * time.Millisecond

// waitsDuring sends 500 single events a second while work runs, and returns how long each took from when it was due.
func (s *site) waitsDuring(work func()) (waits []time.Duration) {
	const clients = 16
	name, bodies := s.newTenant(), singles(3, 100_000)
	test.Must(s.t, s.newSender(name).send(bodies[0])) // makes the partition
	ctx, stop := context.WithCancel(s.t.Context())
	var senders errgroup.Group
	var mu sync.Mutex
	started := time.Now()
	for first := range clients {
		c := s.newSender(name)
		senders.Go(func() error {
			for i := first + 1; i < len(bodies) && ctx.Err() == nil; i += clients {
				due := started.Add(time.Duration(i) * betweenEvents)
				time.Sleep(time.Until(due))
				if err := c.send(bodies[i]); err != nil {
					return err
				}
				mu.Lock()
				waits = append(waits, time.Since(due))
				mu.Unlock()
			}
			return nil
		})
	}
	work()
	stop()
	test.Must(s.t, senders.Wait())
	return waits
}

// measureLatency compares intake during the large export with intake beside other loads. The purge
// is that of another tenant, whose rows share the export's partitions and so go by DELETE.
func (s *site) measureLatency(events int) {
	busy := func(script string) func() []time.Duration {
		return func() []time.Duration { return s.waitsDuring(func() { shell(s.t, s.dir, script) }) }
	}
	const oneCore = `timeout 10 sha256sum /dev/zero`
	loads := []struct {
		name string
		run  func() []time.Duration
	}{
		{"quiet", busy(`sleep 10`)},
		{"with one core busy", busy(oneCore + ` & wait`)},
		{"with two cores busy", busy(oneCore + ` & ` + oneCore + ` & wait`)},
		{"during the export", func() []time.Duration { return s.waitsDuring(func() { s.export(tenDays, false, events) }) }},
		{"during the export and a purge", func() []time.Duration {
			doomed := s.newTenant()
			s.load(doomed, batches(4, events/50, tenDays), 2)
			s.sql(`CHECKPOINT`)
			call[audit.Tenant](s, http.MethodPut, "tenants/"+doomed, `{"retention_days":1}`)
			defer s.settle()
			defer s.wantRows(`events WHERE tenant = '`+doomed+`'`, 0)
			return s.waitsDuring(func() {
				var purge errgroup.Group
				purge.Go(func() error { return s.try(http.MethodPost, "maintenance/run", nil, io.Discard) })
				s.export(tenDays, false, events)
				test.Must(s.t, purge.Wait())
			})
		}},
	}
	results := make([]struct{ median, p99, length []time.Duration }, len(loads))
	for range *rounds {
		for i, load := range loads {
			waits, r := load.run(), &results[i]
			r.median, r.p99 = append(r.median, percentile(waits, 50)), append(r.p99, percentile(waits, 99))
			r.length = append(r.length, time.Duration(len(waits))*betweenEvents)
		}
	}
	for i, r := range results {
		p99 := percentile(r.p99, 50)
		report("intake %s, for %.0f s: median %s, 99th percentile %s (%.1fx quiet) of %v", loads[i].name, percentile(r.length, 50).Seconds(),
			percentile(r.median, 50), p99, float64(p99)/float64(percentile(results[0].p99, 50)), r.p99)
	}
}
