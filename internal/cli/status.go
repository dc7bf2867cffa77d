package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"exhibit/internal/audit"
	"exhibit/internal/cli/client"
)

type statusCmd struct{ clientFlags }

func (cmd *statusCmd) Run(ctx context.Context, term *terminal) error {
	return callAndPrint(term, &cmd.clientFlags, func(c *client.Client) (audit.Status, error) { return c.Status(ctx) }, term.showStatus)
}

func (t *terminal) showStatus(s audit.Status) {
	outbox := fmt.Sprintf("%d pending, %d dead", s.OutboxPending, s.OutboxDead)
	if s.OutboxAgeSeconds >= 1 {
		outbox += "; the oldest is overdue by " + formatSeconds(s.OutboxAgeSeconds)
	}
	var delivery string
	if s.SinksFailing+s.SchedulesFailing+s.NoticesDead > 0 || s.SinkLagSeconds >= 1 {
		delivery = fmt.Sprintf("%s and %s failing; %s; the other sinks lag by up to %s", quantity(s.SinksFailing, "sink"),
			quantity(s.SchedulesFailing, "schedule"), quantity(s.NoticesDead, "dead notice"), formatSeconds(s.SinkLagSeconds))
	}
	last, failed := "never", ""
	if m := s.LastMaintenance; m != nil && m.FinishedAt > 0 {
		last, failed = formatTime(m.FinishedAt), strings.Join(m.Errors, "; ")
	}
	var hot, cold string
	if st := s.Storage; st != nil {
		part := func(days, events, bytes int64, where string) string {
			return fmt.Sprintf("%s of %s; %s in %s", quantity(events, "event"), quantity(days, "day"), humanize.IBytes(uint64(bytes)), where)
		}
		hot, cold = part(st.HotDays, st.HotEvents, st.HotBytes, "Postgres"), part(st.ColdDays, st.ColdEvents, st.ColdBytes, quantity(st.ColdFiles, "file"))
	}
	t.fields(
		"Server version", s.Version,
		"Database time", formatTime(s.Now), "Exports", fmt.Sprintf("%d queued, %d processing", s.ExportsQueued, s.ExportsProcessing),
		"Outbox", outbox, "Delivery", delivery, "Last maintenance", last, "Failed steps", failed, "Next maintenance", formatTime(s.NextMaintenance),
		"Hot", hot, "Cold", cold,
	)
	for _, p := range s.Problems {
		t.sayf("")
		t.fields("PROBLEM", string(p.Kind), "Tenant", p.Tenant, "Since", formatTime(p.Since), "Cause", p.Message)
	}
	rows := [][]string{{"TENANT", "HEAD", "SEAL LAG", "ANCHOR LAG", "REFUSED BATCHES", "HALTED"}}
	for _, l := range s.Ledgers {
		rows = append(rows, []string{
			l.Tenant, strconv.FormatInt(l.Sequence, 10), formatSeconds(l.LagSeconds), formatSeconds(l.AnchorLagSeconds), strconv.FormatInt(l.RefusedBatches, 10), l.Halted,
		})
	}
	t.sayf("")
	t.table(rows)
}

type healthCmd struct {
	URL     string        `placeholder:"URL" help:"The process to ask. Default: that of --listen, or else the local server."`
	Listen  string        `placeholder:"HOST:PORT" help:"The address that the process was told to listen on."`
	Data    string        `placeholder:"DIR" help:"The local server's data folder."`
	Timeout time.Duration `env:"-" default:"8s" help:"How long to wait for the answer."`
	JSON    bool          `help:"Print JSON."`
}

func (cmd *healthCmd) Run(ctx context.Context, term *terminal) error {
	url, err := cmd.address()
	if err != nil {
		return err
	}
	c, err := client.New(url, "")
	if err != nil {
		return usagef("%v", err)
	}
	ctx, cancel := context.WithTimeout(ctx, cmd.Timeout)
	defer cancel()
	r, err := c.Readiness(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%s did not answer within %s", url, cmd.Timeout)
	}
	if err != nil {
		return err
	}
	switch {
	case cmd.JSON:
		err = term.printJSON(r)
	case r.Ready:
		term.sayf("ready: %s", strings.Join(r.Roles, ", "))
	default:
		maps.DeleteFunc(r.Checks, func(_ string, ok bool) bool { return ok })
		term.sayf("not ready: cannot use the %s", strings.Join(slices.Sorted(maps.Keys(r.Checks)), " and the "))
	}
	if err == nil && !r.Ready {
		return exitStatus(exitFailure)
	}
	return err
}

// address prefers --listen to the data folder's server.url, which is the API's
// address even if the process to check runs another server role.
func (cmd *healthCmd) address() (string, error) {
	if cmd.URL != "" {
		return cmd.URL, nil
	}
	announced, err := readLocal(cmd.Data, "server.url")
	if host, port, splitErr := net.SplitHostPort(cmd.Listen); splitErr == nil && port != "0" {
		if host == "" || net.ParseIP(host).IsUnspecified() {
			host = "127.0.0.1"
		}
		if address := "://" + net.JoinHostPort(host, port); !strings.HasSuffix(announced, address) {
			return "http" + address, nil
		}
	}
	if err == nil && announced == "" {
		err = noLocalServer()
	}
	return announced, err
}
