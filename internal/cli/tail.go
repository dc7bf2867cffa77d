package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/install/atomicfile"
	"exhibit/internal/retry"
	"exhibit/internal/wire"
)

type tailCmd struct {
	Last       int    `env:"-" short:"n" default:"10" placeholder:"N" help:"Start N events before the end, matching or not (default ${default})."`
	All        bool   `env:"-" help:"Start with the oldest event."`
	Cursor     string `env:"-" help:"Start where this cursor of the feed stands, whatever --cursor-file has."`
	CursorFile string `env:"-" placeholder:"FILE" help:"Keep the place in this file. If it exists, start from there."`
	NoFollow   bool   `env:"-" help:"Stop at the end of the feed."`
	shownFlags
	filterFlags
	clientFlags
}

// Help is shown under the command's usage.
func (*tailCmd) Help() string {
	return `Events come in the order of sealing, so one that arrives late is not missed. --json prints one
on each line. The command waits through an outage of the server. It saves its place after it has printed,
so after a kill some events may come again, with the same uid.

    exhibit tail -q 'status:failure'
    exhibit tail --all --json --cursor-file audit.cursor >> audit.jsonl`
}

// tailPause is the time between looks at a feed that has nothing new.
const tailPause = time.Second

func (cmd *tailCmd) Run(ctx context.Context, term *terminal) error {
	c, err := cmd.connect()
	if err != nil {
		return err
	}
	request, err := cmd.start()
	if err != nil {
		return err
	}
	// An outage is waited through only once the server has answered, so that a wrong address fails at once.
	for answered, waiting := false, false; ; {
		asking, cancel := context.WithTimeout(ctx, time.Minute)
		page, err := c.Feed(asking, cmd.Tenant, request)
		cancel()
		switch outage := transient(err) || errors.Is(err, context.DeadlineExceeded); {
		case err == nil:
			if err := cmd.take(term, page, request.Cursor); err != nil || cmd.NoFollow && !page.More {
				return err
			}
			request.Cursor, request.Last, answered, waiting = page.NextCursor, nil, true, false
		case !answered || !outage:
			return cmd.pointAt(err)
		case !waiting:
			waiting = true
			term.notef("Waiting for the server: %v", err)
		}
		if page.More {
			continue
		}
		if err := retry.Sleep(ctx, tailPause); err != nil {
			return err
		}
	}
}

// start returns the request for the first page.
func (cmd *tailCmd) start() (wire.FeedRequest, error) {
	query, err := cmd.asQuery()
	r := wire.FeedRequest{
		Query: query, IncludeDetails: cmd.IncludeDetails, IncludeAddresses: cmd.IncludeAddresses, Paging: wire.Paging{Limit: wire.MaxLimit, Cursor: cmd.Cursor},
	}
	if r.Cursor == "" && cmd.CursorFile != "" {
		saved, err := os.ReadFile(cmd.CursorFile)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return r, fmt.Errorf("--cursor-file: %w", err)
		}
		if r.Cursor = strings.Trim(string(saved), "\ufeff \t\r\n"); err == nil && r.Cursor == "" && !cmd.All {
			return r, usagef("--cursor-file is empty, so events could be missed").WithHint("add --all to start with the oldest event, or delete the file to start at the end")
		}
	}
	if r.Cursor == "" && !cmd.All {
		r.Last = &cmd.Last
	}
	return r, err
}

// take prints a page, and then saves the place after it.
func (cmd *tailCmd) take(term *terminal, page wire.FeedPage, cursor string) error {
	var lines strings.Builder
	var rows [][]string
	for _, e := range page.Events {
		if !cmd.JSON {
			rows = append(rows, cmd.row(e.Event))
			continue
		}
		line, err := encodeJSON(e)
		if err != nil {
			return err
		}
		lines.WriteString(line + "\n")
	}
	if err := term.print(lines.String() + alignColumns(rows)); err != nil {
		return err
	}
	if page.Erased > 0 {
		term.notef("Left out %s.", quantity(page.Erased, "erased event"))
	}
	if page.Damaged > 0 {
		term.notef("Left out %s whose rows are missing or changed. Run `exhibit ledger check`.", quantity(page.Damaged, "event"))
	}
	if cmd.CursorFile == "" || page.NextCursor == cursor {
		return nil
	}
	if err := atomicfile.Write(cmd.CursorFile, []byte(page.NextCursor+"\n")); err != nil {
		return audit.Errorf(audit.Unavailable, "cursor_not_saved", "--cursor-file: %v", err).WithHint("to go on from here, use --cursor %s", page.NextCursor)
	}
	return nil
}
