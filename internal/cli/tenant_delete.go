package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/cli/client"
	"exhibit/internal/retry"
)

type tenantDeleteCmd struct {
	Name   string        `arg:"" help:"The tenant. Its name can never be used again."`
	Reason string        `env:"-" placeholder:"TEXT" help:"Why. It goes on the trail."`
	Yes    bool          `env:"-" help:"Do not ask."`
	DryRun bool          `env:"-" help:"Show what would go, and change nothing."`
	Wait   time.Duration `env:"-" default:"2m" help:"How long to wait for maintenance to purge it; 0 does not wait."`
	clientFlags
}

func (cmd *tenantDeleteCmd) Run(ctx context.Context, term *terminal) error {
	if cmd.Wait < 0 {
		return usagef("--wait is %s, and cannot be negative", cmd.Wait)
	}
	return callAndPrint(term, &cmd.clientFlags,
		func(c *client.Client) (audit.TenantDeletion, error) { return cmd.delete(ctx, term, c) }, term.showDeletion)
}

func (cmd *tenantDeleteCmd) delete(ctx context.Context, term *terminal, c *client.Client) (audit.TenantDeletion, error) {
	d, err := c.DeleteTenant(ctx, cmd.Name, cmd.Reason, true)
	if err != nil || cmd.DryRun {
		return d, err
	}
	if d.DeletedAt == 0 {
		term.aside().showDeletion(d)
		if err := term.confirm(fmt.Sprintf("Delete tenant %s? This cannot be undone.", cmd.Name), cmd.Yes); err != nil {
			return d, err
		}
	}
	if d, err = c.DeleteTenant(ctx, cmd.Name, cmd.Reason, false); err != nil || d.PurgedAt != 0 || cmd.Wait == 0 {
		return d, err
	}
	term.notef("Its access has ended. Waiting up to %s for maintenance, which goes on if you stop this.", cmd.Wait)
	waiting, cancel := context.WithTimeout(ctx, cmd.Wait)
	defer cancel()
	for d.PurgedAt == 0 && retry.Sleep(waiting, 500*time.Millisecond) == nil {
		// The tenant is deleted, so a failure to look only leaves the report as it stands.
		if now, err := c.DeleteTenant(waiting, cmd.Name, "", true); err == nil {
			d.Days, d.PurgedAt = now.Days, now.PurgedAt
		}
	}
	return d, nil
}

func (t *terminal) showDeletion(d audit.TenantDeletion) {
	switch {
	case d.DeletedAt == 0:
		t.fields(
			"Tenant", d.Tenant, "Would purge", cmp.Or(describeDays(d.Days), "no events"),
			"Would revoke", quantity(d.Tokens, "token"), "Would end", quantity(d.Sessions, "session")+", counting unused links",
			"Would delete", fmt.Sprintf("%s, %s, %s, and its rejects", quantity(d.Sinks, "sink"), quantity(d.Schedules, "schedule"), quantity(d.Packages, "package")),
			"Would keep", "its name, its ledger and anchors, and the trail",
		)
	case d.PurgedAt != 0:
		t.sayf("Tenant %s is deleted, and its events are purged.", d.Tenant)
	default:
		t.sayf("Tenant %s is deleted, but not yet purged.", d.Tenant)
		t.sayf("Maintenance has still to remove %s.", cmp.Or(describeDays(d.Days), "its packages and rejects"))
		t.sayf("`exhibit maintenance run` does that now, or says what is in the way.")
	}
	for _, p := range d.LockedPackages {
		t.sayf("Object Lock keeps the package of export %s until %s.", p.ExportID, formatTime(p.Until))
	}
}
