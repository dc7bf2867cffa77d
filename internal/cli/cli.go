// Package cli is the exhibit command. Each subcommand is a struct of flags with
// a method Run(context.Context, *terminal) error.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/alecthomas/kong"

	"exhibit/internal/audit"
	"exhibit/internal/intake/redact"
	"exhibit/internal/version"
)

// Exit statuses.
const (
	exitFailure     = 1
	exitUsage       = 2
	exitInterrupted = 130
)

type commands struct {
	// It has no variable, since people set EXHIBIT_VERSION for other reasons.
	Version kong.VersionFlag `env:"-" help:"Print the version."`

	Serve       serveCmd       `cmd:"" help:"Run the server. With no flags it needs only the Postgres binaries installed."`
	Migrate     migrateCmd     `cmd:"" help:"Bring the database's schema up to date."`
	AdminToken  adminTokenCmd  `cmd:"" help:"Create an operator token directly in the database, and save it in the data folder."`
	Import      importCmd      `cmd:"" help:"Import audit logs from files, folders, buckets or standard input."`
	Rejects     rejectsCmd     `cmd:"" help:"List, replay and drop the records of a tenant's log shippers that were set aside."`
	Relay       relayCmd       `cmd:"" help:"Carry events from a table in an application's database to the server."`
	Dynamo      dynamoCmd      `cmd:"" help:"Work on DynamoDB tables."`
	Stream      streamCmd      `cmd:"" help:"Consume a Kinesis stream, and list or replay the records that were set aside."`
	Sample      sampleCmd      `cmd:"" help:"Print generated events as JSON lines, to try Exhibit with."`
	Search      searchCmd      `cmd:"" help:"Search events."`
	Tail        tailCmd        `cmd:"" help:"Follow events as they are sealed."`
	Sink        sinkCmd        `cmd:"" help:"Push events to a SIEM or a webhook, or tell a webhook of exports."`
	Export      exportCmd      `cmd:"" help:"Request an evidence package, wait for it, download it and check it."`
	Exports     exportsCmd     `cmd:"" help:"List, show, download, cancel and retry exports, or print a custody record."`
	Schedule    scheduleCmd    `cmd:"" help:"Have a package made, and delivered, every day, week, month or quarter."`
	Verify      verifyCmd      `cmd:"" help:"Check an evidence package, with no server and no network."`
	Tenant      tenantCmd      `cmd:"" help:"Create, change and delete tenants."`
	Token       tokenCmd       `cmd:"" help:"Create, list and revoke access tokens."`
	Link        linkCmd        `cmd:"" help:"Make a one-time link that signs a named person in to a tenant's console."`
	Hold        holdCmd        `cmd:"" help:"Protect a range of events from being purged by retention."`
	Erase       eraseCmd       `cmd:"" help:"Erase the events of a person, or with a leaked secret, for good. Shows what will go, and asks."`
	Erasures    erasuresCmd    `cmd:"" help:"List erasures, print a receipt, or carry one out again."`
	Key         keyCmd         `cmd:"" help:"Show the public keys, or rotate keys."`
	Ledger      ledgerCmd      `cmd:"" help:"Check stored events against the ledger, print its head, or acknowledge a restore."`
	Outbox      outboxCmd      `cmd:"" help:"Inspect and requeue deliveries to the queue and to webhooks."`
	Maintenance maintenanceCmd `cmd:"" help:"Expire packages and purge old events now."`
	Status      statusCmd      `cmd:"" help:"Show the state of exports, the outbox, sealing and maintenance."`
	Health      healthCmd      `cmd:"" help:"Exit 0 if the server is ready."`
}

// Main runs the command that args name, and returns its exit status.
func Main(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	term := &terminal{stdin: stdin, stdout: stdout, stderr: stderr}
	answered := false // by --help or --version
	parser := kong.Must(&commands{},
		kong.Name("exhibit"),
		kong.Description("An audit log that hands out any time range as evidence that a stranger can check."),
		kong.DefaultEnvars("EXHIBIT"),
		kong.Vars{"version": "exhibit " + version.String()},
		kong.PostBuild(describeFilterFlags), filterValues,
		kong.Writers(stdout, stderr),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}),
		kong.Exit(func(int) { answered = true }),
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.Bind(term),
	)
	if len(args) == 0 {
		_, _ = parser.Parse([]string{"--help"}) // prints the help, then fails because no command is given
		return exitUsage
	}
	if args[0] == completeCommand {
		return term.finish(ctx, printCompletions(parser, args[1:]))
	}
	call, err := parser.Parse(args)
	if answered {
		return 0
	}
	if err != nil {
		// The parser quotes a stray argument, which may be a URL with a password.
		term.printError(redact.Text(err.Error()), fmt.Sprintf("see `%s --help`", commandOf(err)))
		return exitUsage
	}
	return term.finish(ctx, call.Run())
}

// commandOf returns the subcommand that was selected before parsing failed.
func commandOf(err error) string {
	if e, ok := errors.AsType[*kong.ParseError](err); ok && e.Context != nil && e.Context.Selected() != nil {
		return e.Context.Selected().FullPath()
	}
	return "exhibit"
}

// exitStatus is the error of a command that has already printed what went wrong.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

const codeUsage = "usage"

// usagef returns a usage error, which exits with status 2.
func usagef(format string, args ...any) *audit.Error {
	return audit.Errorf(audit.Invalid, codeUsage, format, args...)
}

// asUsageError turns the refusal of an argument into a usage error, and returns any other error as it is.
func asUsageError(err error) error {
	if refusal, ok := errors.AsType[*audit.Error](err); ok {
		return usagef("%s", refusal.Message).WithHint("%s", refusal.Hint)
	}
	return err
}

// finish reports a command's error and returns its exit status.
func (t *terminal) finish(ctx context.Context, err error) int {
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	if ctx.Err() != nil && (errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx))) {
		t.printError("interrupted", "")
		return exitInterrupted
	}
	t.report(err)
	if audit.CodeOf(err) == codeUsage {
		return exitUsage
	}
	return exitFailure
}
