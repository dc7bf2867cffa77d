package cli

import (
	"context"

	"exhibit/internal/audit"
	"exhibit/internal/cli/client"
	"exhibit/internal/wire"
)

type holdCmd struct {
	Place   holdPlaceCmd   `cmd:"" help:"Place a legal hold: retention purges no day that its range touches."`
	List    holdListCmd    `cmd:"" help:"List holds, newest first."`
	Release holdReleaseCmd `cmd:"" help:"Release a hold. The next maintenance pass may purge its days."`
}

type holdPlaceCmd struct {
	From string `env:"-" required:"" placeholder:"TIME" help:"The first day or instant to keep."`
	To   string `env:"-" placeholder:"TIME" help:"The last day, or the instant before which to stop. Default: no end."`
	zoneFlag
	Reason string `env:"-" required:"" placeholder:"TEXT" help:"Why. It goes on the trail."`
	clientFlags
}

func (cmd *holdPlaceCmd) Run(ctx context.Context, term *terminal) error {
	request := wire.HoldRequest{From: cmd.From, To: cmd.To, TZ: cmd.TZ, Reason: cmd.Reason}
	return callAndPrint(term, &cmd.clientFlags,
		func(c *client.Client) (audit.Hold, error) { return c.PlaceHold(ctx, cmd.Tenant, request) },
		func(h audit.Hold) { term.sayf("Placed hold %s: %s.", h.ID, formatRange(h.Range)) })
}

type holdListCmd struct {
	Released bool `env:"-" help:"List released holds too."`
	listFlags
	clientFlags
}

func (cmd *holdListCmd) Run(ctx context.Context, term *terminal) error {
	return listing[audit.Hold]{
		name: "holds", header: []string{"ID", "RANGE", "PLACED", "BY", "RELEASED", "REASON"},
		row: func(h audit.Hold) []string {
			return []string{h.ID, formatRange(h.Range), formatTime(h.PlacedAt), h.PlacedBy, formatTime(h.ReleasedAt), h.Reason}
		},
		fetch: func(c *client.Client, p wire.Paging) (wire.Page[audit.Hold], error) {
			return c.Holds(ctx, cmd.Tenant, cmd.Released, p)
		},
	}.print(term, &cmd.clientFlags, cmd.listFlags)
}

type holdReleaseCmd struct {
	ID string `arg:"" help:"The hold's id."`
	clientFlags
}

func (cmd *holdReleaseCmd) Run(ctx context.Context, term *terminal) error {
	return callAndPrint(term, &cmd.clientFlags,
		func(c *client.Client) (statusChange, error) {
			return statusChange{cmd.ID, "released"}, c.ReleaseHold(ctx, cmd.Tenant, cmd.ID)
		},
		func(statusChange) { term.sayf("Hold %s is released.", cmd.ID) })
}
