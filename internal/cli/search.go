package cli

import (
	"context"
	"strings"

	"exhibit/internal/service"
)

// filterFlags converts to a service.Filter.
type filterFlags struct {
	Actor      string `env:"-" group:"Filters (exact values)" placeholder:"NAME" help:"Who acted."`
	Action     string `env:"-" group:"Filters (exact values)" placeholder:"NAME" help:"What they did, such as role.grant."`
	Status     string `env:"-" group:"Filters (exact values)" placeholder:"STATUS" help:"success, failure or unknown."`
	TargetType string `env:"-" group:"Filters (exact values)" placeholder:"TYPE" help:"The kind of thing acted on."`
	TargetID   string `env:"-" group:"Filters (exact values)" placeholder:"ID" help:"The thing acted on."`
	SessionID  string `env:"-" group:"Filters (exact values)" placeholder:"ID" help:"The session."`
	RequestID  string `env:"-" group:"Filters (exact values)" placeholder:"ID" help:"The request."`
	SourceIP   string `env:"-" group:"Filters (exact values)" placeholder:"ADDRESS" help:"Where it came from; matched by fingerprint."`
}

// zoneFlag is embedded by every command that takes a range.
type zoneFlag struct {
	TZ string `name:"tz" placeholder:"ZONE" help:"The zone of dates, and of times without an offset. Default: UTC."`
}

type searchCmd struct {
	From string `env:"-" placeholder:"TIME" help:"The first day or instant, such as 2026-03-01 or 2026-03-01T09:30:00Z."`
	To   string `env:"-" placeholder:"TIME" help:"The last day, or the instant before which to stop."`
	zoneFlag
	Order          string `env:"-" default:"asc" enum:"asc,desc" placeholder:"asc|desc" help:"desc shows the newest first."`
	IncludeDetails bool   `env:"-" help:"Show details too. Needs an admin, and the tenant's --allow-details."`
	listFlags
	filterFlags
	clientFlags
}

// Help is shown under the command's usage.
func (*searchCmd) Help() string {
	return `The table shows the main fields, with times in UTC; --json shows them all.

    exhibit search --order desc --limit 20
    exhibit search --from 2026-03-01 --to 2026-03-31 --actor ops@example.com --status failure
    exhibit search --tenant _system --action export.download`
}

func (cmd *searchCmd) Run(ctx context.Context, con *console) error {
	c, err := cmd.connect()
	if err != nil {
		return err
	}
	header := []string{"TIME", "ACTOR", "ACTION", "STATUS", "TARGET", "REASON", "DETAILS"}
	columns := len(header)
	if !cmd.IncludeDetails {
		columns--
	}
	return listing[service.Event]{
		name: "events", header: header[:columns],
		row: func(e service.Event) []string {
			status, target := strings.TrimSpace(e.Status+" "+e.ErrorCode), strings.TrimSpace(e.TargetType+" "+e.TargetID)
			return []string{e.Time.String(), e.Actor, e.Action, status, target, e.Reason, string(e.Details)}[:columns]
		},
		fetch: func(p service.Paging) (service.Page[service.Event], error) {
			if cmd.IncludeDetails {
				p.Limit = min(p.Limit, service.DefaultLimit) // an event may then have a megabyte
			}
			return c.Search(ctx, cmd.Tenant, service.Search{
				From: cmd.From, To: cmd.To, TZ: cmd.TZ, Order: cmd.Order, IncludeDetails: cmd.IncludeDetails,
				Filter: service.Filter(cmd.filterFlags), Paging: p,
			})
		},
	}.print(con, cmd.listFlags, cmd.JSON)
}
