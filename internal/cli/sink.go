package cli

import (
	"context"
	"os"
	"strconv"

	"github.com/dustin/go-humanize"

	"exhibit/internal/audit"
	"exhibit/internal/cli/client"
	"exhibit/internal/wire"
)

type sinkCmd struct {
	Create sinkCreateCmd `cmd:"" help:"Push a tenant's events to a webhook, Splunk or an OTLP receiver, or tell a webhook of exports."`
	List   sinkListCmd   `cmd:"" help:"List sinks, newest first."`
	Show   sinkShowCmd   `cmd:"" help:"Show a sink, with its lag and its last error."`
	Set    sinkSetCmd    `cmd:"" help:"Change a sink's address, secret or query. It keeps its place."`
	Pause  sinkPauseCmd  `cmd:"" help:"Stop sending for now."`
	Resume sinkResumeCmd `cmd:"" help:"Send again, and catch up. A failing sink tries at once."`
	Delete sinkDeleteCmd `cmd:"" help:"Delete a sink."`
}

type sinkCreateCmd struct {
	Kind   audit.SinkKind `env:"-" required:"" enum:"webhook,splunk,otlp" placeholder:"KIND" help:"webhook, splunk or otlp."`
	To     string         `env:"-" required:"" placeholder:"URL" help:"The receiver. Without a path, Splunk's and OTLP's usual one is used."`
	Secret string         `env:"EXHIBIT_SINK_SECRET" help:"Splunk's token, OTLP's bearer token, or a webhook's whsec_ secret. For a webhook, one is made by default."`
	Topic  audit.Topic    `env:"-" default:"events" enum:"events,exports" placeholder:"events|exports" help:"exports tells a webhook of each export that is ready or has failed."`
	Start  string         `env:"-" default:"oldest" enum:"oldest,now" placeholder:"oldest|now" help:"now leaves out the events that are stored already."`
	shownFlags
	filterFlags
	clientFlags
}

// Help is shown under the command's usage.
func (*sinkCreateCmd) Help() string {
	return `Every event is delivered at least once, with a uid that stays the same. A sink whose receiver is down
falls behind and catches up. A private address needs the server's --sink-networks.

    EXHIBIT_SINK_SECRET=$HEC_TOKEN exhibit sink create --kind splunk --to https://splunk.example.com:8088
    exhibit sink create --kind webhook --to https://hooks.example.com/audit --start now -q status:failure
    exhibit sink create --kind webhook --to https://hooks.example.com/exports --topic exports`
}

func (cmd *sinkCreateCmd) Run(ctx context.Context, term *terminal) error {
	query, err := cmd.asQuery()
	if err != nil {
		return err
	}
	request := wire.SinkRequest{
		Kind: cmd.Kind, URL: cmd.To, Secret: cmd.Secret, Topic: cmd.Topic, Start: cmd.Start, Query: query,
		IncludeDetails: cmd.IncludeDetails, IncludeAddresses: cmd.IncludeAddresses,
	}
	return cmd.pointAt(callAndPrint(term, &cmd.clientFlags,
		func(c *client.Client) (wire.NewSink, error) { return c.CreateSink(ctx, cmd.Tenant, request) }, term.showNewSink))
}

func (t *terminal) showNewSink(k wire.NewSink) {
	if t.showSink(k.Sink); k.Secret != "" {
		t.sayf("")
		t.sayf("Its signing secret is shown only now: %s", k.Secret)
	}
}

func (t *terminal) showSink(k audit.Sink) {
	t.showDelivery("Sink", k.Delivery,
		"Sends", string(k.Topic)+" by "+string(k.Kind), "To", k.URL, "Query", k.Query, "Details", yesNo(k.IncludeDetails), "Addresses", yesNo(k.IncludeAddresses),
		"Behind", humanize.Comma(k.Behind), "Lag", formatSeconds(k.LagSeconds), "Dead notices", unlessZero(k.Dead))
}

// showDelivery shows a sink or a schedule, with its own names and values in the middle.
func (t *terminal) showDelivery(noun string, d audit.Delivery, own ...string) {
	t.fields(append(append([]string{noun, d.ID, "State", string(d.State)}, own...),
		"Delivered", humanize.Comma(d.Delivered), "Last delivery", formatTime(d.DeliveredAt), "Missed", unlessZero(d.Missed),
		"Failing since", formatTime(d.FailingSince), "Last error", d.LastError, "Last error at", formatTime(d.LastErrorAt),
		"Created", formatTime(d.CreatedAt)+" by "+d.CreatedBy)...)
	if d.State == audit.DeliveryStopped {
		t.notef("Note: %s.", audit.NoDeliveryRole)
	}
}

func unlessZero(n int64) string {
	if n == 0 {
		return ""
	}
	return humanize.Comma(n)
}

type sinkListCmd struct {
	listFlags
	clientFlags
}

func (cmd *sinkListCmd) Run(ctx context.Context, term *terminal) error {
	return listing[audit.Sink]{
		name: "sinks", header: []string{"ID", "STATE", "SENDS", "TO", "BEHIND", "LAG", "LAST ERROR"},
		row: func(k audit.Sink) []string {
			return []string{k.ID, string(k.State), string(k.Topic) + " by " + string(k.Kind), k.URL, strconv.FormatInt(k.Behind, 10), formatSeconds(k.LagSeconds), k.LastError}
		},
		fetch: func(c *client.Client, p wire.Paging) (wire.Page[audit.Sink], error) {
			return c.Sinks(ctx, cmd.Tenant, p)
		},
	}.print(term, &cmd.clientFlags, cmd.listFlags)
}

// oneSink is embedded by the commands that act on a sink.
type oneSink struct {
	ID string `arg:"" help:"The sink's id."`
	clientFlags
}

func (cmd *oneSink) change(ctx context.Context, term *terminal, change wire.SinkChange) error {
	return callAndPrint(term, &cmd.clientFlags,
		func(c *client.Client) (wire.NewSink, error) { return c.ChangeSink(ctx, cmd.Tenant, cmd.ID, change) }, term.showNewSink)
}

type sinkShowCmd struct{ oneSink }

func (cmd *sinkShowCmd) Run(ctx context.Context, term *terminal) error {
	return callAndPrint(term, &cmd.clientFlags, func(c *client.Client) (audit.Sink, error) { return c.Sink(ctx, cmd.Tenant, cmd.ID) }, term.showSink)
}

type sinkSetCmd struct {
	oneSink
	To      *string   `env:"-" placeholder:"URL" help:"Another receiver. It needs --secret too."`
	Secret  *string   `env:"-" help:"Another secret, which may be in $$EXHIBIT_SINK_SECRET unless only the query changes. For a webhook, an empty one has a new one made."`
	Query   queryText `env:"-" xor:"query" short:"q" placeholder:"QUERY" help:"Another query, for the events that it has yet to look at."`
	NoQuery bool      `env:"-" xor:"query" help:"Send every event from now on."`
}

func (cmd *sinkSetCmd) Run(ctx context.Context, term *terminal) error {
	change := wire.SinkChange{URL: cmd.To, Secret: cmd.Secret}
	if cmd.Query != "" || cmd.NoQuery {
		change.Query = new(string(cmd.Query))
	}
	// The variable may be left over from another sink.
	if secret, set := os.LookupEnv("EXHIBIT_SINK_SECRET"); set && change.Secret == nil && (change.URL != nil || change.Query == nil) {
		change.Secret = &secret
	}
	if change == (wire.SinkChange{}) {
		return usagef("nothing is to be changed").WithHint("give --to, --secret, --query or --no-query")
	}
	return cmd.change(ctx, term, change)
}

type sinkPauseCmd struct{ oneSink }

func (cmd *sinkPauseCmd) Run(ctx context.Context, term *terminal) error {
	return cmd.change(ctx, term, wire.SinkChange{Paused: new(true)})
}

type sinkResumeCmd struct{ oneSink }

func (cmd *sinkResumeCmd) Run(ctx context.Context, term *terminal) error {
	return cmd.change(ctx, term, wire.SinkChange{Paused: new(false)})
}

type sinkDeleteCmd struct{ oneSink }

func (cmd *sinkDeleteCmd) Run(ctx context.Context, term *terminal) error {
	return callAndPrint(term, &cmd.clientFlags,
		func(c *client.Client) (statusChange, error) {
			return statusChange{cmd.ID, "deleted"}, c.DeleteSink(ctx, cmd.Tenant, cmd.ID)
		},
		func(statusChange) { term.sayf("Sink %s is deleted.", cmd.ID) })
}
