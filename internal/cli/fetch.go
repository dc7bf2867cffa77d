package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"exhibit/internal/audit"
	"exhibit/internal/cli/client"
	"exhibit/internal/evidence"
	"exhibit/internal/evidence/verifier"
	"exhibit/internal/evidence/verifycmd"
	"exhibit/internal/store/archive"
	"exhibit/internal/wire"
)

// fetchFlags is embedded by the commands that download a package.
type fetchFlags struct {
	Output         string        `env:"-" group:"Download" short:"o" placeholder:"FILE" help:"The file or folder to save to, or s3://bucket/key or s3://bucket/prefix/. Default: exhibit-TENANT-ID.zip here."`
	Force          bool          `env:"-" group:"Download" help:"Overwrite an existing file or object."`
	Key            string        `group:"Download" placeholder:"KEYS.pem" help:"The key file to check against. Default: the one that the server hands out."`
	Identity       []string      `group:"Download" sep:"none" placeholder:"FILE" help:"A secret age key, to decrypt and verify an encrypted package. Without it only the hash is checked."`
	TimestampRoots string        `group:"Download" placeholder:"ROOTS.pem" help:"Require a timestamp from an authority under one of these root certificates."`
	Patience       time.Duration `group:"Download" default:"5m" placeholder:"5m" help:"How long to keep trying while the server is unavailable."`
}

// fetch waits for one export, downloads its package and verifies it.
type fetch struct {
	*fetchFlags
	term   *terminal
	client *client.Client
	json   bool
	trust  verifier.Options
	bar    progress
	// bucket is set if --output names one. Packages then pass through the folder staging.
	bucket  *archive.Destination
	staging string
}

// fetched is what --json prints.
type fetched struct {
	wire.Export
	File string `json:"file"`
	// Verified is false for a damaged package, and for one that could not be decrypted.
	Verified  bool `json:"verified"`
	Complete  bool `json:"complete"`
	Confirmed bool `json:"confirmed"`

	report verifier.Report // if it is Verified
}

// readTrust reads the files that a package is checked against.
func (f *fetchFlags) readTrust() (verifier.Options, error) {
	verify := verifycmd.Cmd{Key: f.Key, Identity: f.Identity, TimestampRoots: f.TimestampRoots}
	trust, err := verify.Options()
	if err != nil {
		return trust, usagef("%v", err)
	}
	return trust, nil
}

func (f *fetchFlags) newFetch(term *terminal, server *clientFlags) (*fetch, error) {
	trust, err := f.readTrust()
	if err != nil {
		return nil, err
	}
	c, err := server.connect()
	if err != nil {
		return nil, err
	}
	return &fetch{fetchFlags: f, term: term, client: c, json: server.JSON, trust: trust}, nil
}

func (f *fetch) run(ctx context.Context, x wire.Export) error {
	result, err := f.get(ctx, x)
	if err != nil {
		if ctx.Err() != nil || transient(err) {
			again := exportCommand("download", x)
			if f.Output != "" {
				again += " -o " + shellWord(f.Output)
			}
			f.term.notef("The export is still on the server. To resume: %s", again)
		}
		return err
	}
	x = result.Export
	if x.Damaged {
		f.term.notef("WARNING: THIS PACKAGE IS DAMAGED. Stored events differ from the ledger, so it fails verification and")
		f.term.notef("WARNING: proves nothing. Its README.txt lists the damage, as does `exhibit ledger check`.")
	}
	if empty := result.report.EmptyColumns; len(empty) > 0 {
		f.term.notef("Note: %s", evidence.DescribeEmptyColumns(empty))
	}
	if f.json {
		return f.term.printJSON(result)
	}
	f.term.sayf("Saved %s: %s, %s.", result.File, quantity(x.RecordCount, "record"), humanize.IBytes(uint64(x.Size)))
	f.term.sayf("SHA-256 %s", x.SHA256)
	if x.Erased > 0 {
		f.term.sayf("%s", evidence.DescribeErased(x.Erased, !x.Filter.Empty()))
	}
	switch {
	case result.Complete, result.Verified && x.Erased > 0:
		f.sayVerified(x.Completeness, x.Erased)
	case result.Verified:
		f.term.sayf("Verified with %s: nothing was changed. With a filter, it cannot prove that nothing was left out.", f.keysName())
	case !x.Damaged:
		f.term.sayf("It is encrypted, so only its size and hash were checked. A recipient checks it with `exhibit verify --identity`.")
	}
	return nil
}

func (f *fetch) keysName() string { return cmp.Or(f.Key, "the server's keys") }

// sayVerified gives the verdict on packages that lack no event but the erased ones. It starts with the caller's own findings.
func (f *fetch) sayVerified(c audit.Completeness, erased int64, findings ...string) {
	switch {
	case c == audit.Attested && erased > 0:
		findings = append(findings, "nothing was changed", "the ledger key attests that no other matching event is missing")
	case c == audit.Attested:
		findings = append(findings, "nothing was changed", "the ledger key attests that no matching event is missing")
	case erased > 0:
		findings = append(findings, "nothing was changed", "nothing else was left out")
	default:
		findings = append(findings, "nothing was changed or left out")
	}
	if last := len(findings) - 1; last > 0 {
		findings[last] = "and " + findings[last]
	}
	f.term.sayf("Verified with %s: %s.", f.keysName(), strings.Join(findings, ", "))
}

// checkTimestampFlags refuses --timestamp-roots for an encrypted package that the command cannot open.
func (f *fetchFlags) checkTimestampFlags(recipients []string) error {
	if len(recipients) > 0 && len(f.Identity) == 0 && f.TimestampRoots != "" {
		return usagef("--timestamp-roots cannot be checked in an encrypted package without --identity")
	}
	return nil
}

func (f *fetch) get(ctx context.Context, x wire.Export) (result fetched, err error) {
	if err := f.checkTimestampFlags(x.Recipients); err != nil {
		return result, err
	}
	asked := x // what the server answers later comes from the database, where it can be changed
	if x, err = f.wait(ctx, x); err != nil {
		return result, err
	}
	result = fetched{Export: x}
	var local string
	if result.File, local, err = f.place(ctx, x); err != nil {
		return result, err
	}
	part, downloadID, err := f.download(ctx, x, local)
	if err != nil {
		return result, err
	}
	err = f.verify(ctx, part, asked, &result)
	if refusal, ok := errors.AsType[*verifier.Refusal](err); ok {
		if f.bucket != nil {
			return result, audit.Errorf(audit.Invalid, string(refusal.Cause), "the package does not verify, and was not saved: %v", refusal).
				WithHint("%s", cmp.Or(refusal.Hint, "tell an operator; `"+exportCommand("download", x)+"` sets a copy aside"))
		}
		kept := rejectedName(part)
		if os.Rename(part, kept) != nil {
			kept = part
		}
		return result, audit.Errorf(audit.Invalid, string(refusal.Cause), "the package does not verify, and was set aside as %s: %v", kept, refusal).
			WithHint("%s", cmp.Or(refusal.Hint, "do not hand it over; tell an operator"))
	}
	if err != nil {
		return result, err
	}
	if err := f.save(ctx, part, result); err != nil {
		return result, err
	}
	err = f.retryWhileDown(ctx, func(ctx context.Context) error {
		if err := f.client.ConfirmDownload(ctx, x, downloadID, x.SHA256); err != nil {
			return err
		}
		result.Confirmed = true
		if now, err := f.client.Export(ctx, x.Tenant, x.ID); err == nil {
			result.Downloads = now.Downloads
		}
		return nil
	})
	if err != nil {
		f.term.notef("The file is good, but the custody record will say \"served\" and not \"confirmed\": %v", err)
	}
	return result, nil
}

// verify checks the package in the file part. It skips an encrypted one without --identity.
func (f *fetch) verify(ctx context.Context, part string, asked wire.Export, result *fetched) error {
	trust := f.trust
	if len(result.Recipients) > 0 && len(trust.Identities) == 0 {
		return nil
	}
	if f.Key == "" {
		// Fetch the keys after the package is signed, in case they were rotated during the wait.
		if err := f.retryWhileDown(ctx, func(ctx context.Context) (err error) {
			trust.Keys, err = f.client.KeyFile(ctx)
			return err
		}); err != nil {
			return err
		}
	}
	f.bar = f.term.startProgress("verifying", 0, inEvents)
	f.bar.add(0)
	report, err := verifier.Verify(ctx, part, trust)
	f.bar.finish()
	if refusal, ok := errors.AsType[*verifier.Refusal](err); ok && refusal.Cause == verifier.Damaged && result.Damaged {
		return nil
	}
	if err != nil {
		return err
	}
	if m := report.Manifest; m.ExportID != asked.ID || m.Tenant != asked.Tenant || m.Range != asked.Range {
		return &verifier.Refusal{Cause: verifier.BadManifest, Message: fmt.Sprintf("it is the package of another export, %q", m.ExportID)}
	}
	// An erasure withholds the filter of a locked package that names its subject.
	if got, want := report.Manifest.Filter, asked.Filter.Expr().String(); got.Expr().String() != want &&
		(asked.PreserveUntil == 0 || want != audit.WithheldFilter().Expr().String()) {
		return &verifier.Refusal{Cause: verifier.BadManifest, Message: "its filter is not the one that was requested, but " + evidence.DescribeFilter(got)}
	}
	result.Verified, result.Complete, result.report = true, report.Complete(), report
	result.Erased = report.Manifest.Erased // the server's figure comes from the database, where it can be changed
	return nil
}
