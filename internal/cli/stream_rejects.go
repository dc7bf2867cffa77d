package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"

	"exhibit/internal/audit"
	"exhibit/internal/install"
	"exhibit/internal/store/archive"
	"exhibit/internal/stream"
)

type streamRejectsCmd struct {
	Core  coreFlags `embed:""`
	Cause string    `env:"-" placeholder:"CAUSE" help:"Only the rejects with this cause, such as unknown_tenant."`
	JSON  bool      `help:"Print JSON."`

	List   rejectsListCmd   `cmd:"" default:"1" help:"List the rejects, oldest first."`
	Show   rejectsShowCmd   `cmd:"" help:"Print a reject's record, to read or to correct."`
	Replay rejectsReplayCmd `cmd:"" help:"Send rejects through again, and delete those that succeed."`
	Drop   rejectsDropCmd   `cmd:"" help:"Delete rejects permanently."`
}

// withRejects calls use with the rejects of these ids, or with all. One that cannot be
// read fails the command, but only after the others are processed.
func (c *streamRejectsCmd) withRejects(ctx context.Context, from stream.Rejects, ids []string, use func([]stream.Reject) error) error {
	rejects := []stream.Reject{}
	var unread error
	keep := func(r stream.Reject, err error) bool {
		if unread = cmp.Or(unread, err); err == nil && (c.Cause == "" || c.Cause == r.Cause) {
			rejects = append(rejects, r)
		}
		return ctx.Err() == nil
	}
	if len(ids) == 0 {
		from.All(ctx)(keep)
	}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		keep(from.Get(ctx, id))
	}
	if unread != nil && len(rejects) == 0 {
		return unread
	}
	slices.SortFunc(rejects, func(a, b stream.Reject) int {
		return cmp.Or(a.Arrived.Compare(b.Arrived), cmp.Compare(a.Sequence, b.Sequence))
	})
	err := use(rejects)
	return cmp.Or(unread, err)
}

// change opens all the storage, and calls use with the selected rejects.
func (c *streamRejectsCmd) change(ctx context.Context, term *terminal, ids []string, use func(*stream.Core, *install.Backend, []stream.Reject) error) error {
	options := install.Options{Stdout: term.stdout, Log: newLogger(term.stderr, "warn", "auto")}
	return c.Core.withCore(ctx, options, func(core *stream.Core, b *install.Backend) error {
		return c.withRejects(ctx, rejectsOf(b), ids, func(rejects []stream.Reject) error { return use(core, b, rejects) })
	})
}

// read calls use with the selected rejects, for a command that changes nothing.
// Given the archive's URL it needs neither the database nor a key.
func (c *streamRejectsCmd) read(ctx context.Context, term *terminal, ids []string, use func([]stream.Reject) error) error {
	if c.Core.Storage.ArchiveURL == "" {
		return c.change(ctx, term, ids, func(_ *stream.Core, _ *install.Backend, rejects []stream.Reject) error { return use(rejects) })
	}
	archive, err := archive.Open(ctx, c.Core.Storage.ArchiveURL)
	if err != nil {
		return err
	}
	return c.withRejects(ctx, stream.Rejects{Archive: archive}, ids, use)
}

type rejectsListCmd struct{}

func (rejectsListCmd) Run(ctx context.Context, term *terminal, c *streamRejectsCmd) error {
	return c.read(ctx, term, nil, func(rejects []stream.Reject) error {
		if c.JSON {
			return term.printJSON(map[string][]stream.Reject{"rejects": rejects})
		}
		if len(rejects) == 0 {
			term.sayf("No rejects.")
			return nil
		}
		rows := [][]string{{"ID", "ARRIVED", "CAUSE", "MESSAGE"}}
		for _, r := range rejects {
			rows = append(rows, []string{r.ID, formatTime(audit.MicrosOf(r.Arrived)), r.Cause, r.Message})
		}
		term.table(rows)
		return nil
	})
}

type rejectsShowCmd struct {
	ID string `arg:"" help:"The reject."`
}

func (cmd *rejectsShowCmd) Run(ctx context.Context, term *terminal, c *streamRejectsCmd) error {
	return c.read(ctx, term, []string{cmd.ID}, func(rejects []stream.Reject) error {
		for _, r := range rejects {
			if c.JSON {
				return term.printJSON(r)
			}
			term.notef("%s: %s", r.Cause, r.Message)
			term.sayf("%s", r.Record)
		}
		return nil
	})
}

// rejectChoice names the rejects that a command changes.
type rejectChoice struct {
	IDs []string `arg:"" optional:"" name:"id" help:"The rejects."`
	All bool     `env:"-" help:"Every reject."`
}

func (r rejectChoice) check(cause string) error {
	if (len(r.IDs) > 0) == (r.All || cause != "") {
		return usagef("name rejects by their ids, or else give --all or --cause")
	}
	return nil
}

// recordChange puts a change on the trail before it is made.
func recordChange(ctx context.Context, b *install.Backend, action, reason string, r stream.Reject, details map[string]string) error {
	details["cause"], details["place"] = r.Cause, r.Stream+"/"+r.Shard+"/"+r.Sequence
	return b.DB.Trail.Record(ctx, audit.Entry{By: audit.System("stream"), Action: action, Target: r.ID, Reason: reason, Details: details})
}

type rejectsReplayCmd struct {
	Choice   rejectChoice `embed:""`
	ToTenant string       `env:"-" placeholder:"NAME" help:"Store the events in this tenant, and not in the one they name."`
	With     string       `env:"-" placeholder:"FILE" help:"Replay this corrected record, or - for standard input, in place of one reject's own."`
}

func (cmd *rejectsReplayCmd) correction(term *terminal) (stream.Correction, error) {
	correction := stream.Correction{Tenant: cmd.ToTenant}
	if cmd.With == "" {
		return correction, nil
	}
	if len(cmd.Choice.IDs) != 1 {
		return correction, usagef("--with replaces the record of one reject; name it by its id")
	}
	read := func() ([]byte, error) { return os.ReadFile(cmd.With) }
	if cmd.With == "-" {
		read = func() ([]byte, error) { return io.ReadAll(term.stdin) }
	}
	text, err := read()
	if err != nil {
		return correction, fmt.Errorf("--with: %w", err)
	}
	if correction.Record = string(text); correction.Record == "" {
		return correction, usagef("--with names an empty record")
	}
	return correction, nil
}

func (cmd *rejectsReplayCmd) Run(ctx context.Context, term *terminal, c *streamRejectsCmd) error {
	if err := cmd.Choice.check(c.Cause); err != nil {
		return err
	}
	correction, err := cmd.correction(term)
	if err != nil {
		return err
	}
	return c.change(ctx, term, cmd.Choice.IDs, func(core *stream.Core, b *install.Backend, rejects []stream.Reject) error {
		var total stream.Result
		for _, r := range rejects {
			details := map[string]string{"mended": strconv.FormatBool(correction.Record != ""), "to_tenant": correction.Tenant}
			if err := recordChange(ctx, b, "reject.replay", "", r, details); err != nil {
				return err
			}
			result, err := core.Replay(ctx, r, correction)
			if total.Add(result); result.Rejected > 0 {
				term.report(err)
			} else if err != nil {
				return err
			}
		}
		var err error
		if c.JSON {
			err = term.printJSON(total)
		} else {
			term.sayf("Replayed %s and %s; %s, %d refused again.", quantity(int64(total.Events), "event"), quantity(int64(total.Points), "point"),
				quantity(int64(total.Duplicates), "duplicate"), total.Rejected)
		}
		if total.Rejected > 0 {
			return cmp.Or(err, error(exitStatus(exitFailure)))
		}
		return err
	})
}

type rejectsDropCmd struct {
	Choice rejectChoice `embed:""`
	Reason string       `required:"" env:"-" placeholder:"TEXT" help:"Why they are not needed. It goes on the trail."`
}

func (cmd *rejectsDropCmd) Run(ctx context.Context, term *terminal, c *streamRejectsCmd) error {
	if err := cmd.Choice.check(c.Cause); err != nil {
		return err
	}
	return c.change(ctx, term, cmd.Choice.IDs, func(_ *stream.Core, b *install.Backend, rejects []stream.Reject) error {
		for _, r := range rejects {
			if err := recordChange(ctx, b, "reject.drop", cmd.Reason, r, map[string]string{}); err != nil {
				return err
			}
			if err := rejectsOf(b).Drop(ctx, r); err != nil {
				return err
			}
		}
		if c.JSON {
			return term.printJSON(map[string]int{"dropped": len(rejects)})
		}
		term.sayf("Dropped %s.", quantity(int64(len(rejects)), "reject"))
		return nil
	})
}
