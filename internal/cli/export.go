package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"

	"exhibit/internal/audit"
	"exhibit/internal/cli/client"
	"exhibit/internal/evidence/verifier"
	"exhibit/internal/evidence/verifycmd"
	"exhibit/internal/wire"
)

// contentFlags says what a package holds, for one export or for each of a schedule.
type contentFlags struct {
	Format           string   `env:"-" group:"Package" default:"csv" enum:"csv,jsonl,xlsx" placeholder:"csv|jsonl|xlsx" help:"jsonl is for tools. xlsx adds a workbook for people, in which every value stays text."`
	Column           []string `env:"-" group:"Package" aliases:"columns" placeholder:"details.NAME" help:"Give this member of details a column of the workbook. May be repeated. Needs --format xlsx and --include-details."`
	IncludeDetails   bool     `env:"-" group:"Package" help:"Add each event's masked details. Needs the tenant's --allow-details."`
	IncludeAddresses bool     `env:"-" group:"Package" help:"Add a file that says which address or user agent each fingerprint stands for. Needs the tenant's --keep-addresses."`
	Recipient        []string `env:"-" group:"Package" aliases:"recipients" placeholder:"age1…" help:"Encrypt the package to this age key. May be repeated."`
}

type exportCmd struct {
	From string `env:"-" placeholder:"TIME" help:"The first day or instant, such as 2026-03-01 or 2026-03-01T09:30:00Z."`
	To   string `env:"-" placeholder:"TIME" help:"The last day, or the instant before which to stop. A time in the future means now."`
	rangeFlag
	zoneFlag
	Reason         string `env:"-" placeholder:"TEXT" help:"Why the records are needed. Required; it goes on the trail and into the package."`
	DryRun         bool   `env:"-" help:"Show the range and the number of records, and request nothing."`
	NoWait         bool   `env:"-" help:"Request the export, print its id, and leave the download for later."`
	IdempotencyKey string `env:"-" placeholder:"KEY" help:"Running the same command with the same key gives the same export."`
	filterFlags

	contentFlags
	PackageVersion int    `env:"-" group:"Package" placeholder:"1|2" help:"The package's format. 2 attests that a filter left nothing out, and carries an outsider's timestamp if there is one. Default: 1, unless the export needs 2."`
	Since          string `env:"-" group:"Package" xor:"since" placeholder:"OLD.zip" help:"An earlier package or a saved head. Also cover its days, so that the recipient can check that they are unchanged."`
	SinceExport    string `env:"-" group:"Package" xor:"since" placeholder:"ID" help:"The same, for the package of an earlier export that the server still lists."`
	PreserveUntil  string `env:"-" group:"Package" placeholder:"TIME" help:"Keep the package under S3 Object Lock until then. Nobody can undo this."`
	SplitRecords   *int64 `env:"-" group:"Package" placeholder:"N" help:"Make several packages of adjacent ranges, with at most N records each, in the folder or prefix of --output."`
	AllowDamaged   bool   `env:"-" group:"Package" help:"Export the rows even if they differ from the ledger. Such a package fails verification."`

	fetchFlags
	clientFlags
}

// Help is shown under the command's usage.
func (*exportCmd) Help() string {
	return `The file gets its name only once its hash, signature and proof have been checked. The command
retries if the server restarts or the connection breaks. If you stop it the export continues, and
"exhibit exports download ID" fetches it.

    exhibit export --from 2026-03-01 --to 2026-03-31 --package-version 2 --reason "Access review" -o march.zip
    exhibit export --from 2026-04-01 --to 2026-04-30 --since march.zip --reason "Access review" -o april.zip
    exhibit export --range last-quarter -q 'action:role.grant,role.revoke' --reason "Role changes" -o roles.zip
    exhibit export --range last-year --split-records 1000000 --reason "Annual audit" -o s3://handover/2026/
    exhibit export --from 2026-03-01 --to 2026-03-31 --tz Europe/Berlin --actor ops@example.com --dry-run`
}

func (cmd *exportCmd) Run(ctx context.Context, term *terminal) error {
	return cmd.pointAt(cmd.export(ctx, term))
}

func (cmd *exportCmd) export(ctx context.Context, term *terminal) error {
	if cmd.Range == "" && (cmd.From == "" || cmd.To == "") {
		return usagef("--from and --to are required, or else --range").WithHint("see `exhibit export --help`")
	}
	if filter := cmd.describe(); filter != "" {
		term.notef("Filter: %s", filter)
	}
	request := wire.ExportRequest{
		From: cmd.From, To: cmd.To, Range: cmd.Range, TZ: cmd.TZ, Reason: cmd.Reason, Filter: cmd.FilterInput, Query: string(cmd.Query),
		Format: cmd.Format, Columns: cmd.Column, IncludeDetails: cmd.IncludeDetails, IncludeAddresses: cmd.IncludeAddresses, AllowDamaged: cmd.AllowDamaged,
		Recipients: cmd.Recipient, PreserveUntil: cmd.PreserveUntil, PackageVersion: cmd.PackageVersion, SinceExport: cmd.SinceExport,
	}
	if cmd.SplitRecords != nil {
		if request.SplitRecords = *cmd.SplitRecords; request.SplitRecords < 1 {
			return usagef("--split-records must be at least 1")
		}
	}
	earlier, err := cmd.readSince(ctx)
	if err != nil {
		return err
	}
	if earlier != nil {
		request.Since = earlier.Since()
	}
	switch {
	case cmd.DryRun:
		return callAndPrint(term, &cmd.clientFlags,
			func(c *client.Client) (wire.Preview, error) { return c.PreviewExport(ctx, cmd.Tenant, request) },
			func(p wire.Preview) {
				term.sayf("Would export %s, %s.", quantity(p.Records, "record"), formatRange(p.Range))
				term.showParts(p.Parts, request.SplitRecords)
				term.showNotes(p.Notes)
				cmd.suggestAttestation(term, p.Completeness)
			})
	case cmd.Reason == "":
		return usagef("--reason is required").WithHint("say why the records are needed; it goes on the trail and into the package")
	case cmd.NoWait && cmd.Output != "":
		return usagef("--no-wait downloads nothing, so it takes no --output")
	}
	f, err := cmd.newFetch(term, &cmd.clientFlags)
	if err != nil {
		return err
	}
	f.trust.Since = earlier
	if request.SplitRecords > 0 {
		return cmd.exportParts(ctx, f, request)
	}
	if !cmd.NoWait {
		// Check the flags and the output path first, since a request goes on the trail and counts against a quota.
		if err := cmp.Or(cmd.checkTimestampFlags(cmd.Recipient), f.checkOutput(ctx)); err != nil {
			return err
		}
		var remove func()
		if ctx, remove, err = f.stage(ctx); err != nil {
			return err
		}
		defer remove()
	}
	// Do not retry a server that has never answered: its address may be wrong.
	if _, err := f.client.Tenant(ctx, cmd.Tenant); noServerAnswered(err) {
		return err
	}
	// A preview counts every event, so ask for one only for its notes. The request reports any refusal.
	if cmd.IncludeAddresses || cmd.mayDrawNotes() {
		if p, err := f.client.PreviewExport(ctx, cmd.Tenant, request); err == nil {
			term.showNotes(p.Notes)
		}
	}
	var x wire.Export
	key := cmp.Or(cmd.IdempotencyKey, rand.Text())
	if err := f.retryWhileDown(ctx, func(ctx context.Context) (err error) {
		x, err = f.client.RequestExport(ctx, cmd.Tenant, request, key)
		return err
	}); err != nil {
		return err
	}
	cmd.suggestAttestation(term, x.Completeness)
	switch {
	case cmd.NoWait && cmd.JSON:
		return term.printJSON(x)
	case cmd.NoWait:
		term.sayf("%s", x.ID)
		return nil
	case !cmd.JSON:
		term.notef("Requested export %s: %s.", x.ID, formatRange(x.Range))
	}
	return f.run(ctx, x)
}

// readSince returns what --since names, if anything. Without --key, its key is checked only with the new package.
func (cmd *exportCmd) readSince(ctx context.Context) (*verifier.Baseline, error) {
	if cmd.Since == "" {
		return nil, nil
	}
	trust, err := cmd.readTrust()
	if err != nil {
		return nil, err
	}
	earlier, err := verifycmd.ReadBaseline(ctx, cmd.Since, trust)
	if refusal, ok := errors.AsType[*verifier.Refusal](err); ok {
		return nil, audit.Errorf(audit.Invalid, string(refusal.Cause), "%v", refusal).WithHint("%s", refusal.Hint)
	}
	if err != nil {
		return nil, usagef("%v", err)
	}
	if earlier.Tenant() != cmd.Tenant {
		return nil, usagef("--since %s is of tenant %.70q, and the export is of %q", cmd.Since, earlier.Tenant(), cmd.Tenant)
	}
	return earlier, nil
}

func (cmd *exportCmd) suggestAttestation(term *terminal, c audit.Completeness) {
	if c == audit.NotShown {
		term.notef("Note: add --package-version 2 for a package which attests that no matching event is missing.")
	}
}
