package cli

import (
	"cmp"
	"context"
	"crypto"
	"errors"
	"fmt"
	"slices"
	"strings"

	"exhibit/internal/audit"
	"exhibit/internal/cli/client"
	"exhibit/internal/ledger"
	"exhibit/internal/wire"
)

type eraseCmd struct {
	Query  queryText `env:"-" short:"q" required:"" placeholder:"QUERY" help:"Which events, such as 'subject:ana@example.com'. It is recorded nowhere."`
	Reason string    `env:"-" placeholder:"TEXT" help:"Why, without naming the subject. It goes on the trail and into packages."`
	From   string    `env:"-" placeholder:"TIME" help:"The first day or instant. Default: the first event."`
	To     string    `env:"-" placeholder:"TIME" help:"The last day, or the instant before which to stop. Default: the last event."`
	zoneFlag
	DryRun bool `env:"-" help:"Show what would go, and change nothing."`
	Yes    bool `env:"-" help:"Do not ask."`
	erasureWaitFlag
	ledgerKeyFlag
	clientFlags
}

// Help is shown under the command's usage.
func (*eraseCmd) Help() string {
	return `It shows how many events match, with a sample, and asks. Then it signs for exactly those events with
the ledger key, so neither a token nor access to the database is enough. It cannot be undone. Packages that
may hold the events are deleted, and later ones say that events were erased.

A bare word or "a phrase" is looked for in every field and in details, which is how to find a leaked secret.

    exhibit erase -q 'subject:ana@example.com' --dry-run
    exhibit erase -q 'subject:ana@example.com' --reason "Request 2026-114"`
}

func (cmd *eraseCmd) Run(ctx context.Context, term *terminal) error {
	request := wire.ErasureRequest{Query: string(cmd.Query), From: cmd.From, To: cmd.To, TZ: cmd.TZ, Reason: cmd.Reason}
	plan := func(c *client.Client) (wire.ErasurePlan, error) {
		p, err := c.PlanErasure(ctx, cmd.Tenant, request)
		return p, filterFlags{Query: cmd.Query}.pointAt(err)
	}
	if cmd.DryRun {
		return callAndPrint(term, &cmd.clientFlags, func(c *client.Client) (wire.ErasurePlan, error) {
			p, err := plan(c)
			p.Erasure, p.Events = nil, nil
			return p, err
		}, term.showErasurePlan)
	}
	if strings.TrimSpace(cmd.Reason) == "" {
		return usagef("--reason is required").WithHint("give a reference that names nobody, or look first with --dry-run")
	}
	key, err := cmd.open(ctx, &cmd.clientFlags)
	if err != nil {
		return err
	}
	c, err := cmd.connect()
	if err != nil {
		return err
	}
	p, err := plan(c)
	if err != nil {
		return err
	}
	e, err := cmd.sign(term, p, key)
	if err != nil {
		return err
	}
	return cmd.carryOut(ctx, term, c, e, cmd.JSON)
}

// sign shows a plan, and signs its erasure if the user agrees.
func (cmd *eraseCmd) sign(term *terminal, p wire.ErasurePlan, key crypto.Signer) (e ledger.Erasure, err error) {
	term.aside().showErasurePlan(p)
	switch {
	case p.Erasure == nil && len(p.Rejects) > 0:
		return e, audit.Errorf(audit.NotFound, "nothing_to_erase", "no event matches, so nothing was done").WithHint("remove the rejects with `exhibit rejects drop` or `exhibit stream rejects drop`")
	case p.Erasure == nil:
		return e, audit.Errorf(audit.NotFound, "nothing_to_erase", "no event matches, so nothing was done")
	case len(p.Obstacles) > 0:
		return e, audit.RefuseErasure(p.Obstacles)
	}
	if err := cmd.checkPlan(p); err != nil {
		return e, fmt.Errorf("nothing was signed, since the server's answer does not hold: %w", err)
	}
	if err := term.confirm(fmt.Sprintf("Erase %s of tenant %s? This cannot be undone.", quantity(p.Count, "event"), cmd.Tenant), cmd.Yes); err != nil {
		return e, err
	}
	return p.Erasure.Sign(key)
}

// checkPlan makes sure that each digest to be signed is that of an event which the user has asked for.
func (cmd *eraseCmd) checkPlan(p wire.ErasurePlan) error {
	span, err := audit.ParseRange(cmd.From, cmd.To, cmd.TZ)
	if err != nil {
		return err
	}
	query, err := audit.ParseQuery(string(cmd.Query))
	if query = query.WithWordsInDetails(); slices.ContainsFunc(query.Terms(), (*audit.Expr).Fingerprinted) {
		query, err = audit.ParseQuery(p.Query) // only the server has the key of fingerprints, and its query is shown
	}
	if err != nil {
		return err
	}
	var signed ledger.ErasedEvents
	for _, d := range p.Erasure.Days {
		signed = append(signed, d.Events...)
	}
	if p.Erasure.Tenant != cmd.Tenant || len(signed) != len(p.Events) || p.Count != int64(len(signed)) {
		return errors.New("it is about another tenant, or another number of events")
	}
	readsDetails := audit.Filter{Query: query}.ReadsDetails()
	for i, planned := range p.Events {
		e := planned.Stored()
		if ledger.LeafOf(cmd.Tenant, e) != signed[i].Leaf || readsDetails && ledger.Commit(e.Salt, e.Details) != e.Commitment {
			return fmt.Errorf("the event of %s does not have the digest to be signed", e.Time)
		}
		if !span.Contains(e.Time) || !query.Matches(e) {
			return fmt.Errorf("the event of %s does not match", e.Time)
		}
	}
	return nil
}

func (t *terminal) showErasurePlan(p wire.ErasurePlan) {
	var columns shownFlags
	rows := [][]string{{"TIME", "ACTOR", "ACTION", "STATUS", "TARGET", "REASON"}}
	for _, e := range p.Sample {
		rows = append(rows, columns.row(e))
	}
	if more := p.Count - int64(len(p.Sample)); p.Count > 0 {
		if t.table(rows); more > 0 {
			t.sayf("... and %s", quantity(more, "other"))
		}
		t.sayf("")
	}
	t.fields(
		"Query", p.Query, "Would erase", quantity(p.Count, "event"), "Rejects to drop", strings.Join(p.Rejects, " "),
		"Packages to delete", strings.Join(p.Deleted, " "), "In the way", cmp.Or(strings.Join(p.Obstacles, "; "), "nothing"),
	)
	if p.Unsealed > 0 {
		t.sayf("Not sealed yet, and so left: %s. Erase again afterwards.", quantity(p.Unsealed, "matching event"))
	}
	if p.Count > 0 {
		t.showNotReached(p.Beyond())
	}
}
