package cli

import (
	"context"
	"fmt"
	"time"

	"exhibit/internal/importer/teleport"
	"exhibit/internal/store/dynamo"
)

type dynamoCmd struct {
	Migrate dynamoMigrateCmd `cmd:"" help:"Give an old Teleport audit table the date index that importing needs."`
}

type dynamoMigrateCmd struct {
	Table        string `arg:"" help:"dynamodb://table?region=…&endpoint=…"`
	FIPS         *bool  `name:"fips" help:"Use AWS's FIPS endpoints."`
	DryRun       bool   `env:"-" help:"Count what would change, and change nothing."`
	DropOldIndex bool   `env:"-" help:"Drop the index timesearch once every item has its date."`
	JSON         bool   `help:"Print JSON."`
}

// Help is shown under the command's usage.
func (*dynamoMigrateCmd) Help() string {
	return `Adds the index timesearchV2, gives each item its UTC date, and checks that none is missing.
If it is stopped, run it again. It needs no server.

    exhibit dynamo migrate 'dynamodb://teleport-events?region=eu-west-1' --dry-run`
}

// connectTable returns a client for the table of a URL on the command line.
func connectTable(ctx context.Context, url string, fips *bool) (*dynamo.Client, error) {
	l, err := dynamo.ParseURL(url, fips)
	if err != nil {
		return nil, asUsageError(err)
	}
	table, err := dynamo.Connect(ctx, l, nil)
	return table, asUsageError(err)
}

// Run migrates the table. Without a TTY it prints its progress every ten seconds.
func (c *dynamoMigrateCmd) Run(ctx context.Context, term *terminal) error {
	table, err := connectTable(ctx, c.Table, c.FIPS)
	if err != nil {
		return err
	}
	var bar progress
	var read int64
	var lastPrinted time.Time
	report, err := teleport.Migration{
		Client: table, DryRun: c.DryRun, DropOldIndex: c.DropOldIndex,
		Step: func(what string, items int64) {
			bar.finish()
			fmt.Fprintln(term.stderr, what)
			// DynamoDB's item count may be hours old, and a bar cannot pass its total, so this one has none.
			bar, read, lastPrinted = term.startProgress(fmt.Sprintf("of about %d", items), 0, inEvents), 0, time.Now()
		},
		Progress: func(items int64) {
			bar.add(items)
			if read += items; bar.bar == nil && time.Since(lastPrinted) > 10*time.Second {
				fmt.Fprintf(term.stderr, "%d items read\n", read)
				lastPrinted = time.Now()
			}
		},
	}.Run(ctx)
	bar.finish()
	if err != nil {
		return err
	}
	if c.JSON {
		return term.printJSON(report)
	}
	choose := func(done, planned string) string {
		if c.DryRun {
			return planned
		}
		return done
	}
	if report.IndexAdded {
		term.sayf("%s the index %s", choose("added", "would add"), dynamo.DateIndex)
	}
	term.sayf("%s %d of %d items", choose("dated", "would date"), report.Dated, report.Items)
	if report.OldIndexDropped {
		term.sayf("%s the index %s", choose("dropped", "would drop"), teleport.OldIndex)
	} else if report.OldIndexRemains {
		term.sayf("the index %s stays; --drop-old-index drops it", teleport.OldIndex)
	}
	term.sayf("%s", choose("Every item has its date: the table can be imported.", "Dry run: nothing was changed."))
	return nil
}
