package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/cli/client"
	"exhibit/internal/importer"
	"exhibit/internal/importer/formats"
	"exhibit/internal/wire"
)

type importCmd struct {
	clientFlags
	followFlags
	tableFlags

	Paths []string `arg:"" name:"path" help:"Files or folders; - is standard input. Or one s3://bucket/prefix, or one dynamodb:// table of Teleport's."`

	Format       string   `env:"-" placeholder:"NAME" help:"One of the formats above. Default: detected from the content."`
	Map          []string `env:"-" placeholder:"FIELD=COLUMN" help:"Where fields come from, such as actor=User,time=Date+Time,action=const:login."`
	TZ           string   `name:"tz" default:"UTC" placeholder:"ZONE" help:"The time zone of times without an offset. Default: UTC."`
	DateOrder    string   `placeholder:"dmy|mdy|ymd" help:"How to read 03/04/2026 if the file leaves it ambiguous."`
	RepeatedHour string   `placeholder:"earlier|later" help:"How to read a local time that occurs twice when daylight saving time ends."`
	Encoding     string   `placeholder:"NAME" help:"The encoding, if it is not UTF-8, UTF-16 or Windows-1252."`
	Rejects      string   `env:"-" placeholder:"FILE" help:"Write the rejected records to this file, as JSON lines."`
	Checkpoint   string   `env:"-" placeholder:"FILE" help:"For --follow or a table: resume from this file, and keep it up to date. --follow has one in the data folder by default."`
	DryRun       bool     `env:"-" help:"Show how the files would be read, and send nothing."`
}

// Help is shown under the command's usage.
func (*importCmd) Help() string {
	return `Reads vendors' audit logs, Exhibit's own events, and any CSV, TSV, XLSX or JSON with a time and an action,
also in gzip or ZIP. The formats are ` + strings.Join(formats.Names(), ", ") + `.

Importing a file again creates no duplicates. Exits 1 if any record or file was left out.

    exhibit import --dry-run export.csv
    exhibit import AWSLogs/
    exhibit import s3://logs/AWSLogs/ --follow
    exhibit import export.csv --map time=When,actor=User --tz Europe/Berlin`
}

// importRun is one call of the command.
type importRun struct {
	*importCmd
	term    *terminal
	options *importer.Options
	bar     progress
	rejects *rejectLog

	// client and sender are nil in a dry run.
	client *client.Client
	sender *importer.Sender

	previews []*preview
	// files counts each member of an archive or a workbook as one.
	files, failedFiles int
}

// Run imports every file, and goes on past those that it cannot read.
func (cmd *importCmd) Run(ctx context.Context, term *terminal) error {
	if err := cmd.checkBucketFlags(); err != nil {
		return err
	}
	if !cmd.Follow && cmd.isTableImport() {
		return cmd.importTable(ctx, term)
	}
	reading := audit.Reading{Format: cmd.Format, Map: cmd.Map, TZ: cmd.TZ, DateOrder: cmd.DateOrder, RepeatedHour: cmd.RepeatedHour}
	options, err := importer.Settings{Reading: reading, Encoding: cmd.Encoding}.Options()
	if err != nil {
		return usagef("%v", err)
	}
	run := &importRun{importCmd: cmd, term: term, options: options}
	if isBucketURL(cmd.Paths[0]) {
		return run.importBucket(ctx)
	}
	inputs, size, err := listInputs(cmd.Paths, cmd.Rejects)
	if err != nil {
		return err
	}
	if !cmd.DryRun {
		if run.client, err = cmd.connect(); err != nil {
			return err
		}
	}
	run.bar = term.startProgress("importing", size, inBytes)
	return run.importAll(ctx, inputs, run.importPath)
}

// importAll calls importOne for each input until one fails, and prints the totals.
func (r *importRun) importAll(ctx context.Context, inputs []string, importOne func(context.Context, string) error) (err error) {
	if r.rejects, err = openRejectLog(r.Rejects, r.term, r.bar); err != nil {
		return err
	}
	if !r.DryRun {
		r.sender = r.newSender()
	}
	for _, input := range inputs {
		if err = importOne(ctx, input); err != nil {
			break
		}
	}
	r.bar.finish()
	if err = errors.Join(err, r.rejects.close(r.Tenant), r.summarise(err)); err != nil {
		return err
	}
	if r.failedFiles > 0 || r.rejects.count > 0 {
		return exitStatus(exitFailure)
	}
	return nil
}

func (r *importRun) newSender() *importer.Sender {
	return &importer.Sender{Intake: r.client, Tenant: r.Tenant, OnReject: r.rejects.add, OnWait: r.waiting, WaitForever: r.Follow}
}

func (r *importRun) waiting(cause error) {
	r.bar.clear()
	r.term.printError(fmt.Sprintf("%v; trying again", cause), "")
}

// importPath imports a file, or each file inside it. An error stops the whole import.
func (r *importRun) importPath(ctx context.Context, path string) error {
	source, closeSource, err := openInput(ctx, path, r.term.stdin)
	if err != nil {
		return r.finishFile(inputName(path), err)
	}
	defer closeSource()
	return r.importSource(ctx, source)
}

func (r *importRun) importSource(ctx context.Context, source importer.Source) error {
	for member, err := range importer.Members(ctx, source, progressWriter{r.bar}) {
		switch {
		case err != nil:
		case r.DryRun:
			err = r.preview(ctx, member)
		default:
			err = r.send(ctx, member)
		}
		if err := r.finishFile(member.Name(), err); err != nil {
			return err
		}
	}
	return nil
}

// finishFile reports an unreadable file, and returns any other error.
func (r *importRun) finishFile(name string, err error) error {
	if _, unreadable := errors.AsType[*importer.FileError](err); unreadable {
		r.failedFiles++
		r.bar.clear()
		r.term.report(fmt.Errorf("%s: %w", name, err))
	} else if err != nil {
		return err
	}
	r.files++
	return nil
}

// send imports one file, and records that on the trail. If the file is damaged
// partway through, the unread rest counts as one rejected record.
func (r *importRun) send(ctx context.Context, source importer.Source) error {
	name, before := source.Name(), r.sender.Counts
	report, err := importer.Read(ctx, source, r.options, r.sender, progressWriter{r.bar})
	var fileErr error
	if _, ok := errors.AsType[*importer.FileError](err); ok {
		if fileErr, err = err, nil; report.Records == 0 {
			return fileErr
		}
		r.sender.Counts.Rejected++
	}
	if err == nil {
		err = r.sender.Flush(ctx)
	}
	counts := r.countsSince(before)
	statement := wire.Import{
		Name: name, SHA256: report.SHA256, Format: report.Format, Size: report.Size,
		Accepted: counts.Accepted, Duplicates: counts.Duplicates, Rejected: counts.Rejected,
	}
	if err != nil {
		r.recordUnfinished(ctx, statement)
		return err
	}
	if err := r.sender.Retry(ctx, func(ctx context.Context) error { return r.client.RecordImport(ctx, r.Tenant, statement) }); err != nil {
		return fmt.Errorf("put the import of %s on the trail: %w", name, err)
	}
	r.bar.clear()
	if !r.JSON {
		r.term.sayf("%s: %s, %s", name, report.Format, describeCounts(counts))
	}
	for _, what := range report.PassedOver {
		r.note(name + ": " + passedOver(what))
	}
	for _, warning := range report.Warnings() {
		r.remark("warning", name+" "+warning)
	}
	for _, assumption := range report.Assumptions {
		r.note(name + ": " + assumption)
	}
	return fileErr
}

// recordUnfinished tries once to say on the trail where the events of a stopped import came from.
func (r *importRun) recordUnfinished(ctx context.Context, statement wire.Import) {
	if statement.Accepted == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
	defer cancel()
	statement.Name += " (unfinished)"
	if err := r.client.RecordImport(ctx, r.Tenant, statement); err != nil {
		r.bar.clear()
		r.term.printError(fmt.Sprintf("the unfinished import is not on the trail: %v", err), "")
	}
}
