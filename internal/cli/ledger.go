package cli

import (
	"cmp"
	"context"
	"crypto"
	"fmt"
	"strings"

	"exhibit/internal/audit"
	"exhibit/internal/cli/client"
	"exhibit/internal/install/keys"
	"exhibit/internal/install/keys/keyservice"
	"exhibit/internal/ledger/check"
)

type ledgerCmd struct {
	Check       ledgerCheckCmd       `cmd:"" help:"Name every stored event that was changed, removed or inserted. Exits 1 if there is one."`
	Head        ledgerHeadCmd        `cmd:"" help:"Print a signed head, as JSON, for an auditor to keep."`
	Acknowledge ledgerAcknowledgeCmd `cmd:"" help:"Resume sealing after the database was restored to an earlier state."`
}

type ledgerCheckCmd struct {
	From string `env:"-" placeholder:"TIME" help:"The first day or instant to check. Default: the first event."`
	To   string `env:"-" placeholder:"TIME" help:"The last day, or the instant before which to stop. Default: the last event."`
	zoneFlag
	clientFlags
}

func (cmd *ledgerCheckCmd) Run(ctx context.Context, term *terminal) error {
	var report check.Report
	err := callAndPrint(term, &cmd.clientFlags, func(c *client.Client) (_ check.Report, err error) {
		report, err = c.CheckLedger(ctx, cmd.Tenant, cmd.From, cmd.To, cmd.TZ)
		return report, err
	}, term.showCheck)
	if err == nil && !report.OK {
		return exitStatus(exitFailure)
	}
	return err
}

func (t *terminal) showCheck(r check.Report) {
	for _, f := range r.Findings {
		t.sayf("%s: %s", f.Kind, f.Message)
	}
	if r.Omitted > 0 {
		t.sayf("... and %d more; narrow the range with --from and --to to see them", r.Omitted)
	}
	against := "an empty ledger"
	if r.Sequence > 0 {
		against = fmt.Sprintf("head %d of %s", r.Sequence, formatTime(r.AsOf))
	}
	t.sayf("Checked %s of tenant %s against %s.", quantity(r.Rows, "event"), r.Tenant, against)
	if r.Erased > 0 {
		t.sayf("Erased on purpose, each under a record that the ledger key has signed: %d.", r.Erased)
	}
	if r.Pending > 0 {
		t.sayf("Not sealed yet, but unchanged since they were stored: %d.", r.Pending)
	}
	if r.Unchecked > 0 {
		t.sayf("Not checked, because their part of the ledger is damaged: %d.", r.Unchecked)
	}
	if r.OK {
		t.sayf("OK: nothing was changed, removed or inserted.")
		return
	}
	t.sayf("FAILED: %d changed, %d removed, %d inserted, %s in the ledger itself.", r.Changed, r.Removed, r.Inserted, quantity(r.LedgerDamaged, "fault"))
}

type ledgerHeadCmd struct{ clientFlags }

// Help is shown under the command's usage.
func (*ledgerHeadCmd) Help() string {
	return `The head covers every event acknowledged so far. Whoever keeps it can check a later package against it.

    exhibit ledger head > head.json
    exhibit verify later.zip --key keys.pem --since head.json`
}

func (cmd *ledgerHeadCmd) Run(ctx context.Context, term *terminal) error {
	c, err := cmd.connect()
	if err != nil {
		return err
	}
	head, err := c.LedgerHead(ctx, cmd.Tenant)
	if err != nil {
		return err
	}
	return term.printJSON(head)
}

// ledgerKeyFlag is embedded by the commands that sign with the ledger key.
type ledgerKeyFlag struct {
	LedgerKey string `placeholder:"FILE|URL" help:"The ledger key, if it is not in the data folder: a file, awskms://… or vault://…."`
}

func (f ledgerKeyFlag) open(ctx context.Context, server *clientFlags) (crypto.Signer, error) {
	if keyservice.IsURL(f.LedgerKey) {
		c, err := server.connect()
		if err != nil {
			return nil, err
		}
		trusted, err := c.KeyFile(ctx) // it only says which version of the key is in use
		if err != nil {
			return nil, err
		}
		return keys.LedgerKeyInService(f.LedgerKey, trusted)
	}
	dir, err := dataDir(server.Data)
	if err != nil && f.LedgerKey == "" {
		return nil, err
	}
	return keys.Open(keys.Paths{Dir: dir, LedgerKey: f.LedgerKey}).LedgerKey()
}

type ledgerAcknowledgeCmd struct {
	Reason string `env:"-" required:"" placeholder:"TEXT" help:"Why the database was restored. It goes on the trail."`
	All    bool   `env:"-" help:"Acknowledge for every tenant that was rolled back, the trail included."`
	ledgerKeyFlag
	clientFlags
}

// Help is shown under the command's usage.
func (*ledgerAcknowledgeCmd) Help() string {
	return `When the database is behind its anchors, sealing and exports stop. Consent is signed here with the
ledger key, so neither a token nor access to the database is enough. It cannot be undone: every
later head and package says that a rollback happened.

    exhibit ledger acknowledge --all --reason "Restored the backup of 3 March after a disk failure"`
}

type acknowledged struct {
	Tenant  string `json:"tenant"`
	Finding string `json:"finding"`
}

func (cmd *ledgerAcknowledgeCmd) Run(ctx context.Context, term *terminal) error {
	if strings.TrimSpace(cmd.Reason) == "" {
		return usagef("--reason is empty")
	}
	key, err := cmd.open(ctx, &cmd.clientFlags)
	if err != nil {
		return err
	}
	c, err := cmd.connect()
	if err != nil {
		return err
	}
	tenants := []audit.Tenant{{Name: cmd.Tenant}}
	if cmd.All {
		if tenants, err = c.Tenants(ctx); err != nil {
			return err
		}
	}
	done := []acknowledged{}
	var status error
	for _, t := range tenants {
		finding, err := cmd.acknowledge(ctx, c, t.Name, key)
		switch {
		case err == nil:
			done = append(done, acknowledged{t.Name, finding})
		case !cmd.All || ctx.Err() != nil:
			return err
		case audit.CodeOf(err) != "no_rollback":
			term.report(fmt.Errorf("tenant %s: %w", t.Name, err))
			status = exitStatus(exitFailure)
		}
	}
	if cmd.JSON {
		return cmp.Or(term.printJSON(map[string][]acknowledged{"acknowledged": done}), status)
	}
	for _, a := range done {
		term.sayf("Acknowledged for %s: %s", a.Tenant, a.Finding)
	}
	if len(done) == 0 && status == nil {
		term.sayf("No tenant was rolled back.")
	}
	return status
}

func (cmd *ledgerAcknowledgeCmd) acknowledge(ctx context.Context, c *client.Client, tenant string, key crypto.Signer) (finding string, err error) {
	pending, err := c.Rollback(ctx, tenant)
	if err != nil {
		return "", err
	}
	pending.Consent.Tenant = tenant // sign only for the tenant that the user named, whatever the server sent
	consent, err := pending.Consent.Sign(key)
	if err != nil {
		return "", err
	}
	return pending.Finding, c.AcknowledgeRollback(ctx, tenant, consent, cmd.Reason)
}
