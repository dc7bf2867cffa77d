//go:build peers

package e2e

import (
	"encoding/json"
	"net/url"
	"os/exec"
	"strings"
	"testing"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/test"
	"exhibit/internal/test/env"
	"exhibit/internal/wire"
)

func TestPeerVictoriaLogsTakesBothProtocolsAcrossAnOutage(t *testing.T) {
	t.Parallel()
	store := env.StartProgram(t, "victoria-logs", func(addr, dir string) *exec.Cmd {
		return exec.Command(env.Tool(t, "victoria-logs"), "-httpListenAddr="+addr, "-storageDataPath="+dir)
	})
	r := start(t, quickDelivery...)
	sinks := []string{
		r.createSink(wire.SinkRequest{Kind: audit.SinkSplunk, URL: store.URL + "?_msg_field=event.action", Secret: "unchecked"}),
		r.createSink(wire.SinkRequest{Kind: audit.SinkOTLP, URL: store.URL + "/insert/opentelemetry/v1/logs"}),
	}
	await := func(wait func(id string)) {
		for _, id := range sinks {
			wait(id)
		}
	}
	r.sealed(1500, noon(1)+42)
	await(func(id string) { r.caughtUp(id) })
	store.Stop()
	r.sealed(1500, noon(2)+42)
	await(func(id string) { r.failing(id, "could not be reached") })
	store.Start()
	await(func(id string) { r.caughtUp(id) })

	want := map[string]wire.FeedEvent{}
	for _, e := range r.follow(&wire.FeedRequest{Paging: wire.Paging{Limit: wire.MaxLimit}}) {
		want[e.UID] = e
	}
	for _, query := range []string{
		`source:exhibit | rename event.uid as uid, event.actor as actor`,
		`service.name:exhibit | rename log.record.uid as uid, user.name as actor`,
	} {
		var lines []string
		r.eventually("VictoriaLogs shows every event", func() bool {
			lines = strings.Split(strings.TrimSpace(fetch(t, store.URL+"/select/logsql/query?query="+url.QueryEscape(query))), "\n")
			return len(lines) >= len(want)
		})
		seen := map[string]bool{}
		for _, line := range lines {
			var got struct {
				Time       time.Time `json:"_time"`
				UID, Actor string
			}
			test.Must(t, json.Unmarshal([]byte(line), &got))
			if e := want[got.UID]; got.Time.Sub(e.Time.UTC()).Abs() >= time.Microsecond || got.Actor != e.Actor {
				t.Fatalf("VictoriaLogs has %s for %+v", line, e)
			}
			seen[got.UID] = true
		}
		if len(seen) != 3000 {
			t.Errorf("%s finds %d events, want 3000", query, len(seen))
		}
	}
}
