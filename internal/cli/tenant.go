package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"exhibit/internal/audit"
	"exhibit/internal/cli/client"
	"exhibit/internal/wire"
)

type tenantCmd struct {
	Set    tenantSetCmd    `cmd:"" help:"Create a tenant, or change the settings that are given."`
	List   tenantListCmd   `cmd:"" help:"List tenants."`
	Show   tenantShowCmd   `cmd:"" help:"Show a tenant's settings, and what retention is about to purge."`
	Delete tenantDeleteCmd `cmd:"" help:"Delete a tenant for good, with all its events. Shows what will go, and asks."`
}

type tenantSetCmd struct {
	Name           string `arg:"" help:"1 to 63 of a-z, A-Z, 0-9, - and _, not starting with _."`
	RetentionDays  *int   `env:"-" placeholder:"N" help:"How long events are kept; 0 is for ever. A new tenant has 180."`
	AllowDetails   *bool  `env:"-" negatable:"" help:"Let auditors and admins read and export events' details."`
	KeepAddresses  *bool  `env:"-" negatable:"" help:"Keep, encrypted, which address or user agent each fingerprint stands for. Turning it off deletes what was kept."`
	RecordSearches *bool  `env:"-" negatable:"" help:"Put every search and count on the trail."`
	Shards         *int   `env:"-" placeholder:"N" help:"Index shards per day on DynamoDB. Can only be raised."`
	RateLimit      *int   `env:"-" placeholder:"N" help:"Events per second that each server process accepts; 0 is no limit."`
	DryRun         bool   `env:"-" help:"Show what --retention-days would purge, and change nothing."`
	clientFlags
}

func (cmd *tenantSetCmd) Run(ctx context.Context, term *terminal) error {
	if cmd.DryRun {
		return callAndPrint(term, &cmd.clientFlags,
			func(c *client.Client) (audit.Retention, error) { return c.Retention(ctx, cmd.Name, cmd.RetentionDays) },
			term.showWouldPurge)
	}
	c, err := cmd.connect()
	if err != nil {
		return err
	}
	t, err := c.SetTenant(ctx, cmd.Name, wire.TenantSettings{
		RetentionDays: cmd.RetentionDays, AllowDetails: cmd.AllowDetails, Shards: cmd.Shards, RateLimit: cmd.RateLimit,
		KeepAddresses: cmd.KeepAddresses, RecordSearches: cmd.RecordSearches,
	})
	if err != nil {
		return err
	}
	return term.showTenant(ctx, c, t, cmd.JSON)
}

type tenantShowCmd struct {
	Name string `arg:"" optional:"" help:"Default: that of --tenant."`
	clientFlags
}

func (cmd *tenantShowCmd) Run(ctx context.Context, term *terminal) error {
	c, err := cmd.connect()
	if err != nil {
		return err
	}
	t, err := c.Tenant(ctx, cmp.Or(cmd.Name, cmd.Tenant))
	if err != nil {
		return err
	}
	return term.showTenant(ctx, c, t, cmd.JSON)
}

func (t *terminal) showTenant(ctx context.Context, server *client.Client, tenant audit.Tenant, asJSON bool) error {
	if asJSON {
		return t.printJSON(tenant)
	}
	if tenant.Deleted() {
		t.fields("Tenant", tenant.Name, "Created", formatTime(tenant.CreatedAt), "Deleted", formatTime(tenant.DeletedAt), "Purged", describePurged(tenant))
		return nil
	}
	r, err := server.Retention(ctx, tenant.Name, nil)
	if err != nil && audit.CodeOf(err) != "forbidden" { // only admins see this
		t.notef("What retention is about to purge is not known: %v", err)
	}
	t.fields(
		"Tenant", tenant.Name, "Retention", describeRetention(tenant.RetentionDays), "Next purge", describeDays(r.Due),
		"Once exports end", describeDays(r.Pinned), "On hold", describeDays(r.Held),
		"Details allowed", yesNo(tenant.AllowDetails), "Addresses kept", yesNo(tenant.KeepAddresses), "Searches recorded", yesNo(tenant.RecordSearches),
		"Rate limit", describeRate(tenant.RateLimit), "Shards", strconv.Itoa(tenant.Shards), "Created", formatTime(tenant.CreatedAt),
	)
	return nil
}

type tenantListCmd struct{ clientFlags }

func (cmd *tenantListCmd) Run(ctx context.Context, term *terminal) error {
	type list struct {
		Tenants []audit.Tenant `json:"tenants"`
	}
	return callAndPrint(term, &cmd.clientFlags, func(c *client.Client) (list, error) {
		tenants, err := c.Tenants(ctx)
		return list{tenants}, err
	}, func(l list) {
		rows := [][]string{{"NAME", "RETENTION", "DETAILS", "RATE LIMIT", "SHARDS"}}
		for _, t := range l.Tenants {
			retention := describeRetention(t.RetentionDays)
			if t.Deleted() {
				retention = "deleted on " + t.DeletedAt.Day().String()
			}
			rows = append(rows, []string{t.Name, retention, yesNo(t.AllowDetails), describeRate(t.RateLimit), strconv.Itoa(t.Shards)})
		}
		term.table(rows)
	})
}

func describePurged(t audit.Tenant) string {
	if t.PurgedAt == 0 {
		return "not yet"
	}
	return formatTime(t.PurgedAt)
}

func describeRetention(days int) string {
	if days == 0 {
		return "for ever"
	}
	return quantity(int64(days), "day")
}

func describeRate(limit int) string {
	if limit == 0 {
		return "none"
	}
	return quantity(int64(limit), "event") + " a second"
}

func describeDays(days []audit.DayCount) string {
	if len(days) == 0 {
		return ""
	}
	return fmt.Sprintf("%s on %s, %s", quantity(audit.EventsOf(days), "event"), quantity(int64(len(days)), "day"), audit.SpansOf(days))
}

// purgeFields says, for terminal.fields, what retention deletes and keeps. label is for all that it deletes.
func purgeFields(label string, r audit.Retention) []string {
	return []string{
		"Retention", describeRetention(r.RetentionDays), label, cmp.Or(describeDays(r.ToPurge()), "nothing"),
		"Waiting for exports", describeDays(r.Pinned), "On hold", describeDays(r.Held),
	}
}

func (t *terminal) showWouldPurge(r audit.Retention) { t.fields(purgeFields("Would purge", r)...) }
