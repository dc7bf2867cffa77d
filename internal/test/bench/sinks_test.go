//go:build bench

package bench

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/test"
	"exhibit/internal/test/env"
)

// countingReceiver takes every protocol, and counts the events that it is sent.
func countingReceiver(t *testing.T) (url string, events *atomic.Int64) {
	events = new(atomic.Int64)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		events.Add(int64(bytes.Count(body, []byte(`{"uid":"`))))
	}))
	t.Cleanup(server.Close)
	return server.URL, events
}

func (s *site) newSink(tenant string, kind audit.SinkKind, url string) {
	secret := map[audit.SinkKind]string{audit.SinkSplunk: "token"}[kind]
	call[audit.Sink](s, http.MethodPost, "tenants/"+tenant+"/sinks", fmt.Sprintf(`{"kind":%q,"url":%q,"secret":%q}`, kind, url, secret))
}

func awaitCount(t *testing.T, events *atomic.Int64, want int) {
	for last := int64(-1); events.Load() < int64(want); last = events.Load() {
		env.Eventually(t, "the receiver gets more", func() bool { return events.Load() > max(last, 0) })
	}
}

func TestSinkKeepsUp(t *testing.T) {
	s := newSite(t)
	delivery := s.serve("delivery")
	bodies := slices.Collect(batches(1, *million, tenDays))
	alone := timed(func() { s.load(s.newTenant(), slices.Values(bodies), 2) })
	s.settle()

	url, events := countingReceiver(t)
	s.newSink(tenant, audit.SinkWebhook, url)
	beside := timed(func() { s.load(tenant, slices.Values(bodies), 2) })
	after := timed(func() { awaitCount(t, events, *million) })
	n := float64(*million)
	report("intake until sealed: %.0f events/s alone, %.0f beside a sink, which has the last event %.1f s later", n/alone, n/beside, after)
	s.settle()

	catchUp := func(from string, kind audit.SinkKind) {
		url, events := countingReceiver(t)
		seconds := timed(func() {
			s.newSink(tenant, kind, url)
			awaitCount(t, events, *million)
		})
		report("a new %s sink, from %s days: %.0f events/s", kind, from, n/seconds)
	}
	for _, kind := range []audit.SinkKind{audit.SinkWebhook, audit.SinkSplunk, audit.SinkOTLP} {
		catchUp("hot", kind)
	}
	mover := s.serve("api", "--hot-days=1")
	shell(t, s.dir, `until "$1" maintenance run --url "$2" --token "$3"; do sleep 1; done`, s.program, mover.URL, s.token)
	s.wantRows("events", 0)
	catchUp("cold", audit.SinkWebhook)
	report("the delivery process peaks at %.0f MB", s.peakMB(delivery))
}

// cpuSeconds returns the processor time that a process and its present children have used.
func cpuSeconds(t *testing.T, process *env.Server) (seconds float64) {
	pid := strconv.Itoa(process.PID())
	for _, id := range append(strings.Fields(shell(t, ".", `pgrep -P "$1" || true`, pid)), pid) {
		stat, err := os.ReadFile("/proc/" + id + "/stat")
		if err != nil {
			continue // it has ended
		}
		for _, field := range strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))[11:15] {
			ticks, err := strconv.Atoi(field)
			test.Must(t, err)
			seconds += float64(ticks) / 100
		}
	}
	return seconds
}

func TestIdleSinks(t *testing.T) {
	const sinks, watch = 1000, 60
	s := newSite(t)
	delivery := s.serve("delivery")
	var names []string
	for range sinks {
		names = append(names, s.newTenant())
		test.Must(t, s.try(http.MethodPost, "tenants/"+names[len(names)-1]+"/events", singles(1, 1)[0], io.Discard))
	}
	idle := func(what string) {
		env.Eventually(t, "all is sealed and sent", func() bool {
			return s.sql(`SELECT NOT EXISTS (SELECT FROM batches) AND NOT EXISTS (SELECT FROM heads WHERE sequence > kept_sequence AND kept_at IS NULL)
				AND NOT EXISTS (SELECT FROM sinks WHERE caught_up < 0)`)[0][0] == "t"
		})
		s.settle()
		own, database := cpuSeconds(t, delivery), cpuSeconds(t, s.postgres)
		time.Sleep(watch * time.Second) // the length of the measurement
		report("%s: the delivery process uses %.2f%% of a core and peaks at %.0f MB; Postgres uses %.2f%%", what,
			100*(cpuSeconds(t, delivery)-own)/watch, s.peakMB(delivery), 100*(cpuSeconds(t, s.postgres)-database)/watch)
	}
	idle("no sink")
	url, events := countingReceiver(t)
	for _, name := range names {
		s.newSink(name, audit.SinkWebhook, url)
	}
	awaitCount(t, events, sinks)
	idle("1,000 idle sinks")
}
