// Package verifier checks evidence packages, with no server and no network.
package verifier

import (
	"context"
	"crypto/x509"
	"time"

	"filippo.io/age"

	"exhibit/internal/evidence"
	"exhibit/internal/evidence/tsa/token"
	"exhibit/internal/ledger"
)

// Options says what Verify trusts and demands.
type Options struct {
	// Keys is the only source of trust. Without any, Verify shows no more than
	// that the package agrees with itself.
	Keys ledger.KeyFile
	// Identities open an encrypted package.
	Identities []age.Identity
	// RequireComplete refuses a filtered package.
	RequireComplete bool
	// TimestampRoots, if set, demands a timestamp that leads to one of them.
	TimestampRoots *x509.CertPool
	// Since, if set, demands that the log was only added to since then.
	Since *Baseline
}

// Report describes a package that passed.
type Report struct {
	Manifest evidence.Manifest
	// Head.AsOf is the cut-off.
	Head ledger.Head
	// Trusted is false if there were no keys: anyone could have made the package.
	Trusted bool
	// Complete means that the proof leaves no room for a missing event.
	Complete bool
	// LongestWait is the most time that a row spent between arrival and sealing.
	LongestWait time.Duration
	Timestamp   *token.Token
	Since       *Growth
	// Ignored names the files that a file manager has left in the package.
	Ignored []string

	days []ledger.Day // those that the proof shows
}

// Verify checks the ZIP file, encrypted ZIP file or unpacked folder at path. It
// extracts nothing. The error is a *Refusal unless ctx has ended.
func Verify(ctx context.Context, path string, opts Options) (Report, error) {
	c, err := openContainer(path, opts.Identities)
	if err != nil {
		return Report{}, err
	}
	defer c.Close()
	v := &verifier{Options: opts, files: c, report: Report{Trusted: len(opts.Keys) > 0, Ignored: c.ignored}}
	for _, check := range []func() error{v.checkManifest, v.checkFiles, v.checkTimestamp, v.checkDays, v.checkBaseline} {
		if err := check(); err != nil {
			return Report{}, err
		}
	}
	if err := v.checkRecords(ctx); err != nil {
		return Report{}, err
	}
	if err := v.checkSums(); err != nil {
		return Report{}, err
	}
	if opts.RequireComplete && !v.report.Complete {
		return Report{}, refuse(Incomplete, "", "the package has a filter, so it cannot prove that nothing was left out").
			withHint("ask the sender for the same range without a filter")
	}
	return v.report, nil
}

type verifier struct {
	Options
	files  *container
	report Report

	signature []byte
	// sums holds what SHA256SUMS must list: the manifest's files, then the
	// entries that the manifest cannot cover.
	sums []evidence.File
}

func (v *verifier) trusts(purpose ledger.Purpose, key []byte) bool {
	return len(v.Keys) == 0 || v.Keys.Trusts(purpose, key)
}
