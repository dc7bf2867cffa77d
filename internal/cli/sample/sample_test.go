package sample_test

import (
	"bytes"
	"reflect"
	"slices"
	"testing"

	"exhibit/internal/audit"
	"exhibit/internal/cli/sample"
	"exhibit/internal/intake"
	"exhibit/internal/intake/redact"
)

var tenDays = audit.Range{From: audit.Day(20_000).Start(), To: audit.Day(20_010).Start()}

func TestASeedDecidesTheEvents(t *testing.T) {
	events := sample.Events(1, 50, tenDays)
	first, again, other := slices.Collect(events), slices.Collect(events), slices.Collect(sample.Events(2, 50, tenDays))
	if !reflect.DeepEqual(first, again) || first[0].ID == other[0].ID {
		t.Error("one seed gives different events, or two give the same")
	}
}

func TestEventsAreVariedAndFillTheRangeInOrder(t *testing.T) {
	const n = 10_000
	ids, actors, sessions, targets := map[string]bool{}, map[string]bool{}, map[string]bool{}, map[string]bool{}
	days, failures, last := map[audit.Day]int{}, 0, tenDays.From
	for s := range sample.Events(1, n, tenDays) {
		at := audit.MicrosOf(s.Time)
		if at < last || !tenDays.Contains(at) {
			t.Fatalf("%s is out of place after %s", at, last)
		}
		last, ids[s.ID], actors[s.Actor], sessions[s.SessionID], targets[s.TargetID] = at, true, true, true, true
		days[at.Day()]++
		if s.Status == audit.StatusFailure {
			failures++
		}
	}
	if len(ids) != n || len(actors) < 2000 || len(sessions) < 2000 || len(sessions) == n || len(targets) < 2000 || failures == 0 {
		t.Errorf("%d ids, %d actors, %d sessions, %d targets, %d failures", len(ids), len(actors), len(sessions), len(targets), failures)
	}
	for day, count := range days {
		if count != n/10 {
			t.Errorf("%s has %d events", day, count)
		}
	}
}

func TestIntakeTakesEveryLineAndMasksNothing(t *testing.T) {
	var out bytes.Buffer
	if err := sample.Write(&out, sample.Events(1, 1000, tenDays)); err != nil {
		t.Fatal(err)
	}
	lines := 0
	for line := range bytes.Lines(out.Bytes()) {
		lines++
		if _, err := intake.Decode(line); err != nil {
			t.Fatalf("%s: %v", line, err)
		}
		if masked, err := redact.JSON(line); err != nil || bytes.Contains(masked, []byte(redact.Mask)) {
			t.Fatalf("%s: %v", masked, err)
		}
	}
	if lines != 1000 {
		t.Errorf("%d lines, want 1000", lines)
	}
}
