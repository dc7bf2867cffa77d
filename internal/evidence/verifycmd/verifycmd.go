// Package verifycmd is the command behind `exhibit verify` and exhibit-verify.
// It must import no database driver and no HTTP client.
package verifycmd

import (
	"bytes"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"filippo.io/age"

	"exhibit/internal/audit"
	"exhibit/internal/evidence/verifier"
	"exhibit/internal/ledger"
)

// Exit statuses.
const (
	ExitVerified  = 0
	ExitRefused   = 1
	ExitUsage     = 2
	ExitUntrusted = 3
)

// Cmd holds the command's arguments, for kong.
type Cmd struct {
	Package         string           `arg:"" help:"The package: a ZIP file, an encrypted one, or the unpacked folder. Or a folder of packages."`
	More            []string         `arg:"" optional:"" help:"More packages: also check that all join, with no gap and no overlap."`
	Key             string           `placeholder:"KEYS.pem" help:"The sender's key file. Get it by another way than the package."`
	Identity        []string         `placeholder:"FILE" sep:"none" help:"A file with your secret age key, for an encrypted package."`
	Require         []verifier.Claim `placeholder:"CLAIM" help:"Fail a package that lacks one of these: attested (no matching event is missing), proven (and it has no filter), witnessed (an authority stamped the log earlier)."`
	RequireComplete bool             `help:"Fail a package that has a filter, even an attested one. The same as --require proven."`
	AllowErased     bool             `help:"Let a package meet attested or proven although events of its range were erased on purpose."`
	Against         string           `placeholder:"SAMPLE" help:"A package without a filter, of any part of the range: check that none of its matching events is missing."`
	Since           string           `placeholder:"OLD" help:"An earlier package or a saved signed head: check that the log was only added to."`
	TimestampRoots  string           `placeholder:"ROOTS.pem" help:"Demand a timestamp from an authority under one of these root certificates."`
	JSON            bool             `help:"Print the result as JSON."`

	// OnRow is passed on to the verifier.
	OnRow func(*audit.Event) `kong:"-"`
}

// Help is kong's longer description of the command.
func (*Cmd) Help() string {
	return "Needs no server and no network, and unpacks nothing.\n\n" +
		"Exits with 0 if everything holds under a trusted key, 1 if the package is altered, incomplete, unreadable " +
		"or signed by another key, or if several do not join, 2 on a wrong call or an inconclusive --against, and 3 if it is intact but no --key was given."
}

// Execute checks the package, prints the verdict and returns the exit status.
func (c *Cmd) Execute(stdout, stderr io.Writer) int {
	return c.ExecuteContext(context.Background(), stdout, stderr)
}

// ExecuteContext is Execute for a caller that handles interrupts. Once ctx has
// ended it prints no verdict and returns ExitRefused.
func (c *Cmd) ExecuteContext(ctx context.Context, stdout, stderr io.Writer) int {
	if paths, skipped, several := c.packages(); several {
		return c.executeSeveral(ctx, stdout, stderr, paths, skipped)
	}
	report, err := c.verify(ctx)
	return c.conclude(ctx, stdout, stderr, report, err)
}

// conclude prints the verdict on one package, and returns the exit status.
func (c *Cmd) conclude(ctx context.Context, stdout, stderr io.Writer, report verifier.Report, err error) int {
	if ctx.Err() != nil {
		return ExitRefused
	}
	status := ExitVerified
	refusal, refused := errors.AsType[*verifier.Refusal](err)
	switch {
	case err != nil && !refused:
		status, refusal = ExitUsage, &verifier.Refusal{Cause: "usage", Message: audit.Escape(err.Error())}
	case refused && (refusal.Cause == verifier.Incomparable || refusal.Cause == verifier.Inconclusive):
		status = ExitUsage
	case refused:
		status = ExitRefused
	case !report.Trusted:
		status = ExitUntrusted
	}
	switch {
	case c.JSON:
		printJSON(stdout, report, refusal)
	case refused && refusal.Cause == verifier.Inconclusive:
		fmt.Fprintf(stdout, "INCONCLUSIVE. Both packages are intact, but the sample cannot show that nothing is missing.\n\n%s\n%s", refusal, hintLine(refusal))
		fmt.Fprint(stdout, Footer())
	case status == ExitUsage:
		fmt.Fprintf(stderr, "Nothing was checked: %s\n%s", refusal, hintLine(refusal))
	case status == ExitRefused:
		printRefusal(stdout, refusal)
		fmt.Fprint(stdout, Footer())
	default:
		printReport(stdout, report)
		fmt.Fprint(stdout, Footer())
	}
	return status
}

func (c *Cmd) verify(ctx context.Context) (verifier.Report, error) {
	opts, err := c.allOptions(ctx)
	if err != nil {
		return verifier.Report{}, err
	}
	return verifier.Verify(ctx, c.Package, opts)
}

// allOptions is Options with what --since names.
func (c *Cmd) allOptions(ctx context.Context) (verifier.Options, error) {
	opts, err := c.Options()
	if err != nil {
		return opts, err
	}
	if c.Since != "" {
		if opts.Since, err = ReadBaseline(ctx, c.Since, opts); err != nil {
			return opts, err
		}
	}
	if _, err := os.Stat(c.Against); err != nil && c.Against != "" {
		return opts, fmt.Errorf("--against: %w", err)
	}
	return opts, nil
}

// Options reads the files that the flags name, other than packages.
func (c *Cmd) Options() (verifier.Options, error) {
	opts := verifier.Options{Require: slices.Clone(c.Require), AllowErased: c.AllowErased, Against: c.Against, OnRow: c.OnRow}
	for _, claim := range c.Require {
		if !slices.Contains(verifier.Claims(), claim) {
			return opts, fmt.Errorf("--require takes attested, proven and witnessed, not %.40q", claim)
		}
	}
	if c.RequireComplete {
		opts.Require = append(opts.Require, verifier.ClaimProven)
	}
	err := load("--key", c.Key, func(text []byte) (err error) {
		opts.Keys, err = ledger.ParseKeyFile(text)
		return err
	})
	if err != nil {
		return opts, err
	}
	for _, path := range c.Identity {
		if err := load("--identity", path, func(text []byte) error {
			identities, err := age.ParseIdentities(bytes.NewReader(trimLines(text)))
			if err != nil { // its text may quote a secret
				return errors.New("it is not a file of secret keys as age-keygen writes it")
			}
			opts.Identities = append(opts.Identities, identities...)
			return nil
		}); err != nil {
			return opts, err
		}
	}
	err = load("--timestamp-roots", c.TimestampRoots, func(text []byte) error {
		if opts.TimestampRoots = x509.NewCertPool(); !opts.TimestampRoots.AppendCertsFromPEM(trimLines(text)) {
			return errors.New("it holds no PEM certificate")
		}
		return nil
	})
	return opts, err
}

// ReadBaseline reads what --since names: a saved head, or a package, which it verifies.
func ReadBaseline(ctx context.Context, path string, opts verifier.Options) (*verifier.Baseline, error) {
	if _, err := os.Stat(path); err != nil {
		return nil, fmt.Errorf("--since: %w", err)
	}
	if text, err := readText(path); err == nil && bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		baseline, err := verifier.ParseBaseline(text)
		return baseline, verifier.About("--since "+path, err)
	}
	earlier, err := verifier.Verify(ctx, path, verifier.Options{Keys: opts.Keys, Identities: opts.Identities})
	return earlier.Baseline(), verifier.About("--since "+path, err)
}
