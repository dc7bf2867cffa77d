package cli

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"exhibit/internal/cli/client"
	"exhibit/internal/wire"
)

// zoneFlag is embedded by every command that takes a range.
type zoneFlag struct {
	TZ string `name:"tz" placeholder:"ZONE" help:"The zone of dates, and of times without an offset. Default: UTC."`
}

// rangeFlag is embedded by the commands that take a named range.
type rangeFlag struct {
	Range string `env:"-" placeholder:"NAME" help:"In place of --from and --to: yesterday, last-week, last-month, last-quarter or last-year, in --tz."`
}

// shownFlags is embedded by the commands that hand out single events.
type shownFlags struct {
	IncludeDetails   bool `env:"-" help:"Add details. Not for a reader. Needs the tenant's --allow-details."`
	IncludeAddresses bool `env:"-" help:"Add source addresses. Not for a reader. Needs the tenant's --keep-addresses."`
}

// columns returns the cells that were asked for.
func (f shownFlags) columns(address, details string, others ...string) []string {
	if f.IncludeAddresses {
		others = append(others, address)
	}
	if f.IncludeDetails {
		others = append(others, details)
	}
	return others
}

func (f shownFlags) row(e wire.Event) []string {
	status, target := strings.TrimSpace(e.Status+" "+e.ErrorCode), strings.TrimSpace(e.TargetType+" "+e.TargetID)
	return f.columns(cmp.Or(e.SourceIP, e.IPFingerprint), string(e.Details), e.Time.String(), e.Actor, e.Action, status, target, e.Reason)
}

type searchCmd struct {
	From string `env:"-" placeholder:"TIME" help:"The first day or instant, such as 2026-03-01 or 2026-03-01T09:30:00Z."`
	To   string `env:"-" placeholder:"TIME" help:"The last day, or the instant before which to stop."`
	rangeFlag
	zoneFlag
	Order string `env:"-" default:"asc" enum:"asc,desc" placeholder:"asc|desc" help:"desc shows the newest first."`
	shownFlags
	CountBy string `env:"-" placeholder:"FIELD" help:"Count the events by a field, such as actor, ip or details.role, largest first."`
	listFlags
	filterFlags
	clientFlags
}

// Help is shown under the command's usage.
func (*searchCmd) Help() string {
	return `The table shows the main fields, with times in UTC; --json shows them all.

In a query, field:value is exact, field:a,b is either value, and a * makes a pattern in any letter case.
A bare word or "a phrase" is looked for in every field. details.a.b:value reads details, and subject:NAME
finds one person. A space is "and"; there are also OR, - for "not", and parentheses.

    exhibit search --order desc --limit 20
    exhibit search --from 2026-03-01 --to 2026-03-31 --actor ops@example.com --status failure
    exhibit search --range last-month -q 'action:iam:* -status:success' --count-by actor
    exhibit search --tenant _system --action export.download`
}

func (cmd *searchCmd) Run(ctx context.Context, term *terminal) error {
	search := func(p wire.Paging) wire.Search {
		return wire.Search{
			From: cmd.From, To: cmd.To, Range: cmd.Range, TZ: cmd.TZ, Filter: cmd.FilterInput, Query: string(cmd.Query),
			Order: cmd.Order, IncludeDetails: cmd.IncludeDetails, IncludeAddresses: cmd.IncludeAddresses, Paging: p,
		}
	}
	if cmd.CountBy != "" {
		return cmd.pointAt(listing[wire.Count]{
			name: "counts", header: []string{"COUNT", "VALUE"}, pageSize: wire.MaxCountsLimit,
			row: func(c wire.Count) []string { return []string{strconv.FormatInt(c.Count, 10), c.Value} },
			fetch: func(c *client.Client, p wire.Paging) (wire.Page[wire.Count], error) {
				return c.CountBy(ctx, cmd.Tenant, search(p), cmd.CountBy)
			},
		}.print(term, &cmd.clientFlags, cmd.listFlags))
	}
	return cmd.pointAt(listing[wire.Event]{
		name: "events", header: cmd.columns("ADDRESS", "DETAILS", "TIME", "ACTOR", "ACTION", "STATUS", "TARGET", "REASON"), row: cmd.row,
		fetch: func(c *client.Client, p wire.Paging) (wire.Page[wire.Event], error) {
			return c.Search(ctx, cmd.Tenant, search(p))
		},
	}.print(term, &cmd.clientFlags, cmd.listFlags))
}
