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
	Reason    string `env:"-" required:"" placeholder:"TEXT" help:"Why. It goes on the trail."`
	Protected bool   `env:"-" help:"Let only operators see or release it."`
	clientFlags
}

func (cmd *holdPlaceCmd) Run(ctx context.Context, term *terminal) error {
	request := wire.HoldRequest{From: cmd.From, To: cmd.To, TZ: cmd.TZ, Reason: cmd.Reason, Protected: cmd.Protected}
	return callAndPrint(term, &cmd.clientFlags,
		func(c *client.Client) (audit.Hold, error) { return c.PlaceHold(ctx, cmd.Tenant, request) },
		func(h audit.Hold) {
			term.sayf("Placed hold %s: %s.", h.ID, formatRange(h.Range))
			if h.Protected {
				term.sayf("It is protected: only operators see it.")
			}
			if len(h.Purged) > 0 {
				term.sayf("It covers the other days. Retention had already purged %s (UTC).", h.Purged)
			}
		})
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
			placedBy := h.PlacedBy
			if h.Protected {
				placedBy += " (protected)"
			}
			return []string{h.ID, formatRange(h.Range), formatTime(h.PlacedAt), placedBy, formatTime(h.ReleasedAt), h.Reason}
		},
		fetch: func(c *client.Client, p wire.Paging) (wire.Page[audit.Hold], error) {
			return c.Holds(ctx, cmd.Tenant, cmd.Released, p)
		},
	}.print(term, &cmd.clientFlags, cmd.listFlags)
}

type holdReleaseCmd struct {
	ID     string `arg:"" help:"The hold's id."`
	DryRun bool   `env:"-" help:"Show what retention would then purge, and change nothing."`
	clientFlags
}

func (cmd *holdReleaseCmd) Run(ctx context.Context, term *terminal) error {
	preview := func(c *client.Client) (audit.Retention, error) { return c.PreviewRelease(ctx, cmd.Tenant, cmd.ID) }
	if cmd.DryRun {
		return callAndPrint(term, &cmd.clientFlags, preview, term.showWouldPurge)
	}
	type released struct {
		statusChange
		Retention audit.Retention `json:"retention"`
	}
	return callAndPrint(term, &cmd.clientFlags, func(c *client.Client) (released, error) {
		r, err := preview(c)
		if err == nil {
			err = c.ReleaseHold(ctx, cmd.Tenant, cmd.ID)
		}
		return released{statusChange{cmd.ID, "released"}, r}, err
	}, func(r released) {
		term.sayf("Hold %s is released.", cmd.ID)
		term.fields(purgeFields("Will purge", r.Retention)...)
	})
}
