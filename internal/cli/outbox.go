package cli

import (
	"context"
	"strconv"

	"exhibit/internal/audit"
	"exhibit/internal/cli/client"
	"exhibit/internal/wire"
)

type outboxCmd struct {
	List    outboxListCmd    `cmd:"" help:"List outbox events, newest first."`
	Show    outboxShowCmd    `cmd:"" help:"Show an outbox event."`
	Requeue outboxRequeueCmd `cmd:"" help:"Requeue an outbox event that has been dead for less than 24 hours."`
}

type outboxListCmd struct {
	Status string `env:"-" placeholder:"STATUS" help:"Only those that are pending, processing, delivered, skipped or dead."`
	listFlags
	clientFlags
}

func (cmd *outboxListCmd) Run(ctx context.Context, term *terminal) error {
	return listing[audit.OutboxEvent]{
		name: "events", header: []string{"ID", "STATUS", "TENANT", "EXPORT", "ATTEMPTS", "CREATED", "LAST ERROR"},
		row: func(o audit.OutboxEvent) []string {
			return []string{o.ID, string(o.Status), o.Tenant, o.ExportID, strconv.Itoa(o.Attempts), formatTime(o.CreatedAt), o.LastError}
		},
		fetch: func(c *client.Client, p wire.Paging) (wire.Page[audit.OutboxEvent], error) {
			return c.Outbox(ctx, cmd.Status, p)
		},
	}.print(term, &cmd.clientFlags, cmd.listFlags)
}

type outboxShowCmd struct {
	ID string `arg:"" help:"The outbox event's id."`
	clientFlags
}

func (cmd *outboxShowCmd) Run(ctx context.Context, term *terminal) error {
	return callAndPrint(term, &cmd.clientFlags,
		func(c *client.Client) (audit.OutboxEvent, error) { return c.OutboxEvent(ctx, cmd.ID) },
		func(o audit.OutboxEvent) {
			deadline := ""
			if o.Status == audit.OutboxDead && o.Wanted {
				deadline = formatTime(audit.MicrosOf(o.DeadAt.UTC().Add(audit.RequeueWindow)))
			}
			term.fields(
				"Event", o.ID, "Status", string(o.Status), "Tenant", o.Tenant, "Export", o.ExportID, "Notice for sink", o.SinkID, "Still wanted", yesNo(o.Wanted),
				"Attempts", strconv.Itoa(o.Attempts), "Last error", o.LastError,
				"Created", formatTime(o.CreatedAt), "Delivered", formatTime(o.DeliveredAt), "Dead since", formatTime(o.DeadAt), "Requeue before", deadline,
			)
		})
}

type outboxRequeueCmd struct {
	ID     string `arg:"" help:"The outbox event's id."`
	Reason string `env:"-" required:"" placeholder:"TEXT" help:"Why. It goes on the trail."`
	clientFlags
}

func (cmd *outboxRequeueCmd) Run(ctx context.Context, term *terminal) error {
	return callAndPrint(term, &cmd.clientFlags,
		func(c *client.Client) (audit.OutboxEvent, error) { return c.Requeue(ctx, cmd.ID, cmd.Reason) },
		func(o audit.OutboxEvent) { term.sayf("Outbox event %s is %s.", o.ID, o.Status) })
}
