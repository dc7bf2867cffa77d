package intake_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"exhibit/internal/audit"
	"exhibit/internal/intake"
	"exhibit/internal/test"
)

type testMirror struct {
	name  string
	write func([]audit.Event) error
}

func (m testMirror) Write(_ string, events []audit.Event) error { return m.write(events) }
func (m testMirror) String() string                             { return m.name }

type mirrored struct {
	*intake.Intake
	log      bytes.Buffer
	registry *prometheus.Registry
}

func withMirrors(store intake.Store, mirrors ...intake.Mirror) *mirrored {
	m, cfg := &mirrored{registry: prometheus.NewRegistry()}, configFor(store)
	cfg.Mirrors, cfg.Metrics, cfg.Log = mirrors, m.registry, slog.New(slog.NewTextHandler(&m.log, nil))
	m.Intake = intake.New(cfg)
	return m
}

// expectCounts takes lines of "mirror missed written".
func (m *mirrored) expectCounts(t *testing.T, counts ...string) {
	t.Helper()
	const name = "exhibit_mirror_events_total"
	want := "# HELP " + name + " Accepted events that a mirror has written or missed.\n# TYPE " + name + " counter\n"
	for _, line := range counts {
		f := strings.Fields(line)
		want += fmt.Sprintf("%[1]s{mirror=%[2]q,outcome=\"missed\"} %[3]s\n%[1]s{mirror=%[2]q,outcome=\"written\"} %[4]s\n", name, f[0], f[1], f[2])
	}
	test.Must(t, testutil.GatherAndCompare(m.registry, strings.NewReader(want), name))
}

func TestAFailingMirrorIsReportedAndCostsTheOthersNothing(t *testing.T) {
	var copied string
	store := &recorder{before: func(_ string, events []audit.Event) error {
		if events[0].ID == "unstored" {
			return errors.New("connection lost")
		}
		return nil
	}}
	in := withMirrors(store,
		testMirror{"broken", func([]audit.Event) error { return errors.New("disk full") }},
		testMirror{"sound", func(events []audit.Event) error {
			for _, e := range events {
				copied += e.ID
			}
			return nil
		}})
	for _, id := range []string{"a", "unstored", "b", "c"} {
		line := event(`"id":"` + id + `"`)
		receipt, err := in.SubmitJSON(t.Context(), acme, []byte(line+strings.Replace(line, "user.login", "resent", 1)))
		if id != "unstored" && receipt.Accepted != 1 {
			t.Errorf("got %+v, %v", receipt, err)
		}
	}
	test.Must(t, in.Close(t.Context()))
	if copied != "abc" {
		t.Errorf("the sound mirror got %q, want each new event once and in order", copied)
	}
	if log := in.log.String(); strings.Count(log, "\n") != 1 || !strings.Contains(log, `mirror=broken error="disk full"`) {
		t.Errorf("want one complaint, got %q", log)
	}
	in.expectCounts(t, "broken 3 0", "sound 0 3")
}

func TestAStuckMirrorBlocksNothingAndHoldsBoundedMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stuck := make(chan struct{})
		in := withMirrors(inflating{}, testMirror{"stuck", func([]audit.Event) error {
			<-stuck
			return nil
		}})
		for range 70 {
			_, err := in.SubmitJSON(t.Context(), acme, []byte(eventAt(0)))
			test.Must(t, err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := in.Close(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("Close gave %v", err)
		}
		close(stuck)
		test.Must(t, in.Close(t.Context()))
		synctest.Wait()
		in.expectCounts(t, "stuck 6 64")
		if !strings.Contains(in.log.String(), "more than 64 MiB behind") {
			t.Errorf("the log has %q", in.log.String())
		}
	})
}

// inflating is a store that makes each event 1 MiB large, at no cost to the test.
type inflating struct{}

var mebibyte = make([]byte, 1<<20)

func (inflating) Append(_ context.Context, _ string, events []audit.Event) ([]bool, error) {
	events[0].Details = mebibyte
	return []bool{true}, nil
}
