package cli

import (
	"context"
	"fmt"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/cli/sample"
)

type sampleCmd struct {
	Count int    `default:"1000" env:"-" placeholder:"N" help:"How many events to print (default ${default})."`
	Days  int    `default:"7" env:"-" placeholder:"D" help:"Spread them over this many whole UTC days, ending with yesterday (default ${default})."`
	Seed  uint64 `default:"1" env:"-" placeholder:"S" help:"The same seed gives the same events all day (default ${default})."`
}

// Run prints generated events as JSON lines.
func (cmd *sampleCmd) Run(ctx context.Context, term *terminal) error {
	const maxDays = 36_500
	if cmd.Count < 0 {
		return usagef("--count must not be negative")
	}
	if cmd.Days < 1 || cmd.Days > maxDays {
		return usagef("--days must be from 1 to %d", maxDays)
	}
	today := audit.MicrosOf(time.Now()).Day()
	events := sample.Events(cmd.Seed, cmd.Count, audit.Range{From: (today - audit.Day(cmd.Days)).Start(), To: today.Start()})
	err := sample.Write(term.stdout, func(yield func(audit.Submission) bool) {
		events(func(s audit.Submission) bool { return ctx.Err() == nil && yield(s) })
	})
	if err != nil {
		return fmt.Errorf("print events: %w", err)
	}
	return ctx.Err()
}
