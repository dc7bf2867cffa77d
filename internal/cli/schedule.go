package cli

import (
	"context"
	"strings"

	"exhibit/internal/audit"
	"exhibit/internal/cli/client"
	"exhibit/internal/wire"
)

type scheduleCmd struct {
	Create scheduleCreateCmd `cmd:"" help:"Request an export of every day, week, month or quarter."`
	List   scheduleListCmd   `cmd:"" help:"List schedules, newest first."`
	Show   scheduleShowCmd   `cmd:"" help:"Show a schedule, with its next period and its last error."`
	Pause  schedulePauseCmd  `cmd:"" help:"Request and deliver nothing for now."`
	Resume scheduleResumeCmd `cmd:"" help:"Go on, and catch up. A failing schedule tries at once."`
	Delete scheduleDeleteCmd `cmd:"" help:"Delete a schedule. Its exports stay."`
}

type scheduleCreateCmd struct {
	Every audit.Period `env:"-" required:"" enum:"day,week,month,quarter" placeholder:"PERIOD" help:"day, week, month or quarter. A week starts on Monday."`
	zoneFlag
	Reason       string `env:"-" required:"" placeholder:"TEXT" help:"Why the records are needed. It goes on the trail and into each package."`
	From         string `env:"-" placeholder:"DATE" help:"A date in the first period. Default: the last whole one, which is exported at once."`
	DelayMinutes *int   `env:"-" placeholder:"N" help:"How long after a period's end its export waits for late events. Default: 5."`
	DeliverTo    string `env:"-" placeholder:"URL" help:"Put each package into this s3:// prefix, or this folder of the server. The server's --deliver-to must allow it."`
	filterFlags
	contentFlags
	clientFlags
}

// Help is shown under the command's usage.
func (*scheduleCreateCmd) Help() string {
	return `Each period gets one export, also after downtime. Each package covers the days of the one before, so
that "exhibit verify" can check a whole folder of them. Without --deliver-to, download each before it expires.

    exhibit schedule create --every month --tz Europe/Berlin --reason "Monthly evidence" --deliver-to s3://evidence/acme/
    exhibit schedule create --every week -q 'action:role.grant,role.revoke' --format xlsx --reason "Access review"`
}

func (cmd *scheduleCreateCmd) Run(ctx context.Context, term *terminal) error {
	request := wire.ScheduleRequest{
		Every: cmd.Every, TZ: cmd.TZ, From: cmd.From, DelayMinutes: cmd.DelayMinutes, Reason: cmd.Reason, DeliverTo: cmd.DeliverTo,
		Filter: cmd.FilterInput, Query: string(cmd.Query), Format: cmd.Format, Columns: cmd.Column,
		IncludeDetails: cmd.IncludeDetails, IncludeAddresses: cmd.IncludeAddresses, Recipients: cmd.Recipient,
	}
	return cmd.pointAt(callAndPrint(term, &cmd.clientFlags,
		func(c *client.Client) (audit.Schedule, error) { return c.CreateSchedule(ctx, cmd.Tenant, request) }, term.showSchedule))
}

func (t *terminal) showSchedule(s audit.Schedule) {
	t.showDelivery("Schedule", s.Delivery,
		"Every", string(s.Every)+" in "+s.TZ, "Reason", s.Reason, "Query", s.Query, "Format", s.Format, "Columns", strings.Join(s.Columns, ", "),
		"Details", yesNo(s.IncludeDetails), "Addresses", yesNo(s.IncludeAddresses), "Encrypted to", strings.Join(s.Recipients, " "), "Deliver to", s.DeliverTo,
		"Next period", s.Period.String(), "Due", formatTime(s.DueAt), "Its export", s.ExportID, "Last package", s.LastExportID)
}

type scheduleListCmd struct {
	listFlags
	clientFlags
}

func (cmd *scheduleListCmd) Run(ctx context.Context, term *terminal) error {
	return listing[audit.Schedule]{
		name: "schedules", header: []string{"ID", "STATE", "EVERY", "NEXT PERIOD", "DELIVER TO", "REASON", "LAST ERROR"},
		row: func(s audit.Schedule) []string {
			return []string{s.ID, string(s.State), string(s.Every) + " in " + s.TZ, s.Period.String(), s.DeliverTo, s.Reason, s.LastError}
		},
		fetch: func(c *client.Client, p wire.Paging) (wire.Page[audit.Schedule], error) {
			return c.Schedules(ctx, cmd.Tenant, p)
		},
	}.print(term, &cmd.clientFlags, cmd.listFlags)
}

// oneSchedule is embedded by the commands that act on a schedule.
type oneSchedule struct {
	ID string `arg:"" help:"The schedule's id."`
	clientFlags
}

func (cmd *oneSchedule) pause(ctx context.Context, term *terminal, paused bool) error {
	return callAndPrint(term, &cmd.clientFlags,
		func(c *client.Client) (audit.Schedule, error) {
			return c.PauseSchedule(ctx, cmd.Tenant, cmd.ID, paused)
		}, term.showSchedule)
}

type scheduleShowCmd struct{ oneSchedule }

func (cmd *scheduleShowCmd) Run(ctx context.Context, term *terminal) error {
	return callAndPrint(term, &cmd.clientFlags, func(c *client.Client) (audit.Schedule, error) { return c.Schedule(ctx, cmd.Tenant, cmd.ID) }, term.showSchedule)
}

type schedulePauseCmd struct{ oneSchedule }

func (cmd *schedulePauseCmd) Run(ctx context.Context, term *terminal) error {
	return cmd.pause(ctx, term, true)
}

type scheduleResumeCmd struct{ oneSchedule }

func (cmd *scheduleResumeCmd) Run(ctx context.Context, term *terminal) error {
	return cmd.pause(ctx, term, false)
}

type scheduleDeleteCmd struct{ oneSchedule }

func (cmd *scheduleDeleteCmd) Run(ctx context.Context, term *terminal) error {
	return callAndPrint(term, &cmd.clientFlags,
		func(c *client.Client) (statusChange, error) {
			return statusChange{cmd.ID, "deleted"}, c.DeleteSchedule(ctx, cmd.Tenant, cmd.ID)
		},
		func(statusChange) { term.sayf("Schedule %s is deleted.", cmd.ID) })
}
