package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/cli/client"
	"exhibit/internal/ledger"
	"exhibit/internal/retry"
	"exhibit/internal/wire"
)

type erasuresCmd struct {
	List      erasuresListCmd      `cmd:"" help:"List erasures, newest first."`
	Show      erasuresShowCmd      `cmd:"" help:"Print an erasure's receipt."`
	Apply     erasuresApplyCmd     `cmd:"" help:"Carry an erasure out again, after the table or the archive was restored."`
	SignAgain erasuresSignAgainCmd `cmd:"" help:"Review an erasure and sign it with the present ledger key, after the earlier one leaked."`
}

// erasureWaitFlag is embedded by the commands that begin an erasure.
type erasureWaitFlag struct {
	Wait time.Duration `env:"-" default:"30m" help:"How long to wait until it is complete. It goes on afterwards, and the command exits 1. 0 does not wait."`
}

// carryOut submits an erasure, waits for it, and prints its receipt.
func (f erasureWaitFlag) carryOut(ctx context.Context, term *terminal, c *client.Client, e ledger.Erasure, asJSON bool) error {
	r, err := c.Erase(ctx, e)
	if transient(err) || audit.CodeOf(err) == "internal" {
		term.notef("It may have begun all the same. `exhibit erasures show %s` tells.", e.ID)
	}
	if err != nil {
		return err
	}
	term.notef("Erasure %s has begun, and goes on if you stop this.", r.ID)
	waiting, cancel := context.WithTimeout(ctx, f.Wait)
	defer cancel()
	for r.Status == audit.ErasureUnderWay && retry.Sleep(waiting, 250*time.Millisecond) == nil {
		// A failure to look only leaves the receipt as it stands.
		if now, err := c.Erasure(waiting, e.Tenant, e.ID); err == nil {
			if now.LastError != "" && now.LastError != r.LastError {
				term.notef("Not complete yet: %s", now.LastError)
			}
			r = now
		}
	}
	if !asJSON {
		term.showReceipt(r)
	} else if err := term.printJSON(r); err != nil {
		return err
	}
	if r.Status == audit.ErasureNotSigned || r.Events != e.Count() {
		return errors.New("the database's copy of the erasure is not the one that was signed; run `exhibit ledger check`")
	}
	if r.Status == audit.ErasureComplete || f.Wait == 0 {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return audit.Errorf(audit.Unavailable, "erasure_under_way", "the erasure is not complete after %s", f.Wait).WithHint("`exhibit erasures show %s` says when it is", r.ID)
}

func (t *terminal) showReceipt(r audit.ErasureReceipt) {
	t.fields(
		"Erasure", r.ID, "Tenant", r.Tenant, "Status", string(r.Status), "Last error", r.LastError, "Requested", formatTime(r.At)+" by "+r.RequestedBy,
		"Reason", r.Reason, "Completed", formatTime(r.CompletedAt), "Events", fmt.Sprintf("%s on %s, %s", quantity(r.Events, "event"), quantity(r.Days, "day"), r.Span),
		"Days done", strconv.FormatInt(r.DaysDone, 10), "Rejects", strconv.FormatInt(r.Rejects, 10), "Packages deleted", strings.Join(r.Deleted, " "),
	)
	t.showNotReached(r.NotReached)
}

func (t *terminal) showNotReached(sentences []string) {
	t.sayf("Out of its reach:")
	for _, s := range sentences {
		t.sayf("- %s", s)
	}
}

type erasuresListCmd struct {
	listFlags
	clientFlags
}

func (cmd *erasuresListCmd) Run(ctx context.Context, term *terminal) error {
	return listing[audit.ErasureReceipt]{
		name: "erasures", header: []string{"ID", "STATUS", "REQUESTED", "BY", "EVENTS", "DAYS", "REASON"},
		row: func(r audit.ErasureReceipt) []string {
			return []string{r.ID, string(r.Status), formatTime(r.At), r.RequestedBy, strconv.FormatInt(r.Events, 10), r.Span.String(), r.Reason}
		},
		fetch: func(c *client.Client, p wire.Paging) (wire.Page[audit.ErasureReceipt], error) {
			return c.Erasures(ctx, cmd.Tenant, p)
		},
	}.print(term, &cmd.clientFlags, cmd.listFlags)
}

// oneErasure is embedded by the commands that act on an erasure.
type oneErasure struct {
	ID string `arg:"" help:"The erasure's id."`
	clientFlags
}

func (cmd *oneErasure) signed(ctx context.Context) (c *client.Client, e ledger.Erasure, err error) {
	if c, err = cmd.connect(); err == nil {
		e, err = c.SignedErasure(ctx, cmd.Tenant, cmd.ID)
	}
	return c, e, err
}

type erasuresShowCmd struct{ oneErasure }

func (cmd *erasuresShowCmd) Run(ctx context.Context, term *terminal) error {
	return callAndPrint(term, &cmd.clientFlags, func(c *client.Client) (audit.ErasureReceipt, error) { return c.Erasure(ctx, cmd.Tenant, cmd.ID) }, term.showReceipt)
}

type erasuresApplyCmd struct {
	erasureWaitFlag
	oneErasure
}

func (cmd *erasuresApplyCmd) Run(ctx context.Context, term *terminal) error {
	c, e, err := cmd.signed(ctx)
	if err != nil {
		return err
	}
	return cmd.carryOut(ctx, term, c, e, cmd.JSON)
}

type erasuresSignAgainCmd struct {
	Yes bool `env:"-" help:"Do not ask."`
	erasureWaitFlag
	ledgerKeyFlag
	oneErasure
}

// Help is shown under the command's usage.
func (*erasuresSignAgainCmd) Help() string {
	return `Once a ledger key has left the key file, its erasures count for nothing, and their events show as removed.
Whoever had that key, or can write to the database, may have added erasures of their own. Sign only one that your own
records know of, and whose fingerprint was on the trail, in erasure.begin, before the leak.`
}

func (cmd *erasuresSignAgainCmd) Run(ctx context.Context, term *terminal) error {
	key, err := cmd.open(ctx, &cmd.clientFlags)
	if err != nil {
		return err
	}
	c, e, err := cmd.signed(ctx)
	if err != nil {
		return err
	}
	if err := e.Check(nil); err != nil {
		return fmt.Errorf("the erasure has been changed since it was signed: %w", err)
	}
	term.aside().fields(
		"Erasure", e.ID, "Tenant", e.Tenant, "Requested", formatTime(e.At)+" by "+e.RequestedBy, "Reason", e.Reason, "Events", quantity(e.Count(), "event"),
		"Days", e.Span().String(), "Fingerprint", e.Fingerprint().String(), "Signed with key", ledger.KeyID(e.PublicKey),
	)
	if err := term.confirm("Was this erasure ordered by you or yours? Signing deletes its events, if any are stored.", cmd.Yes); err != nil {
		return err
	}
	if e, err = e.Sign(key); err != nil {
		return err
	}
	return cmd.carryOut(ctx, term, c, e, cmd.JSON)
}
