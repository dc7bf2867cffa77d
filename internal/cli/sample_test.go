package cli_test

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"exhibit/internal/cli"
	"exhibit/internal/intake"
)

func TestSamplePrintsEventsOfThePastDays(t *testing.T) {
	var stdout, stderr bytes.Buffer
	start := time.Now()
	if status := cli.Main(t.Context(), strings.Fields("sample --count 30 --days 3"), nil, &stdout, &stderr); status != 0 {
		t.Fatalf("exit status %d: %s", status, &stderr)
	}
	days := map[string]int{}
	for line := range bytes.Lines(stdout.Bytes()) {
		s, err := intake.Decode(line)
		if err != nil || s.Time.After(time.Now()) || s.Time.Before(start.AddDate(0, 0, -4)) {
			t.Fatalf("%s: %v", line, err)
		}
		days[s.Time.Format(time.DateOnly)]++
	}
	if len(days) != 3 || bytes.Count(stdout.Bytes(), []byte("\n")) != 30 {
		t.Errorf("events by day: %v", days)
	}
}

func TestSampleRefusesImpossibleNumbers(t *testing.T) {
	for _, flag := range []string{"--count=-1", "--days=0", "--days=999999999"} {
		var stdout, stderr bytes.Buffer
		if status := cli.Main(t.Context(), []string{"sample", flag}, nil, &stdout, &stderr); status != 2 || stdout.Len() > 0 {
			t.Errorf("%s: exit status %d, %s", flag, status, &stderr)
		}
	}
}
