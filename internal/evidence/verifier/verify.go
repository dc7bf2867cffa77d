// Package verifier checks evidence packages, with no server and no network.
package verifier

import (
	"context"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/json"
	"time"

	"filippo.io/age"

	"exhibit/internal/audit"
	"exhibit/internal/evidence"
	"exhibit/internal/evidence/tsa/token"
	"exhibit/internal/ledger"
)

// Options says what Verify trusts and requires.
type Options struct {
	// Keys is the only source of trust. Without any, Verify shows no more than
	// that the package is consistent with itself.
	Keys ledger.KeyFile
	// Identities decrypt an encrypted package.
	Identities []age.Identity
	// Require refuses a package that lacks one of these claims.
	Require []Claim
	// AllowErased lets a package with erased events meet ClaimProven and ClaimAttested.
	AllowErased bool
	// TimestampRoots, if set, requires a timestamp whose certificate chains to one of
	// them: the package's own or, if it has none, that of its witnessed head.
	TimestampRoots *x509.CertPool
	// Since, if set, requires that the log was only added to since that state.
	Since *Baseline
	// Against, if set, is the path of a package without a filter. Each of its rows that
	// matches must be in the package that is verified.
	Against string
	// OnRow, if set, sees each row of the package. A row proves nothing until Verify has
	// returned without an error, and the event is reused for the next.
	OnRow func(*audit.Event)
}

// Report describes a package that passed.
type Report struct {
	Manifest evidence.Manifest
	// Head.AsOf is the cut-off: events sealed later are not in the package.
	Head ledger.Head
	// Trusted is false if there were no keys: anyone could have made the package.
	Trusted bool
	// Completeness says what shows that no sealed event of the range that matches is missing,
	// other than those that Manifest.Erased counts.
	Completeness audit.Completeness
	// Attestation is set if that is audit.Attested.
	Attestation *ledger.Attestation
	// Erasures says why events were erased. It is empty if there is a filter.
	Erasures Erasures
	// LongestWait is the most time that a row spent between arrival and sealing.
	LongestWait time.Duration
	Timestamp   *token.Token
	Witness     *Witness
	Since       *Comparison
	Against     *SpotCheck
	// Covers is set if the package also covers the days of an earlier one.
	Covers *audit.DaySpan
	// Ignored names the files that a file manager has left in the package.
	Ignored []string
	// EmptyColumns are the workbook's chosen columns for which no event has a value. A mistyped path
	// gives one, and so does a path that was made to look like another.
	EmptyColumns []string

	days []ledger.Day // those that the proof shows
}

// Complete reports whether it is proven or attested that no event is missing, and none was erased.
func (r Report) Complete() bool { return r.accountsForAll() && r.Manifest.Erased == 0 }

// accountsForAll is Complete, but allows erased events.
func (r Report) accountsForAll() bool {
	return r.Completeness == audit.Proven || r.Completeness == audit.Attested
}

// Verify checks the ZIP file, encrypted ZIP file or unpacked folder at path. It
// extracts nothing. The error is a *Refusal unless ctx has ended.
func Verify(ctx context.Context, path string, opts Options) (Report, error) {
	v := &verifier{Options: opts}
	err := v.verify(ctx, path)
	if err == nil && opts.Against != "" {
		err = v.checkAgainst(ctx)
	}
	if err != nil {
		return Report{}, err
	}
	return v.report, nil
}

// verify refuses a version that it does not know before it applies any rule.
func (v *verifier) verify(ctx context.Context, path string) (err error) {
	if v.files, err = openContainer(path, v.Identities); err != nil {
		return err
	}
	defer v.files.Close()
	v.report = Report{Trusted: len(v.Keys) > 0, Ignored: v.files.ignored}
	if v.manifest, err = v.files.read(evidence.ManifestName, maxTextSize); err != nil {
		return err
	}
	if v.signature, err = v.files.read(evidence.SignatureName, maxTextSize); err != nil {
		return err
	}
	// Read leniently, since the other members depend on the version. If even
	// that fails, the strict decoding says what is wrong.
	var header struct{ Format string }
	switch err := json.Unmarshal(v.manifest, &header); {
	case err != nil, header.Format == evidence.FormatV1, header.Format == evidence.FormatV2:
		v.version2 = header.Format == evidence.FormatV2
		return v.applyRules(ctx)
	default:
		return refuse(BadManifest, evidence.ManifestName, "its format is %.40q, and this program reads %q and %q", header.Format, evidence.FormatV1, evidence.FormatV2).
			withHint("a newer package needs a newer exhibit-verify")
	}
}

// verifier holds the state of one Verify.
type verifier struct {
	Options
	files  *container
	report Report

	version2            bool
	manifest, signature []byte // as they are in the package
	query               string // as request.json has it
	// sums holds what SHA256SUMS must list: the manifest's files, then the
	// entries that the manifest cannot cover.
	sums []evidence.File

	// matches follows the rows of an attested package, and keys holds their keys if Against is set.
	matches *ledger.MatchHasher
	keys    []audit.Key
	// witnessed holds the range's days under the witnessed head.
	witnessed []ledger.Day
	// since is proof/since.json, and sinceDays the days that it shows.
	since     *evidence.History
	sinceDays []ledger.Day
	// sampling is set if this is the sample that another package is checked against.
	sampling *sampling
	// oneOfSeveral excuses the package from having a day in common with Since.
	oneOfSeveral bool
}

// proven reports whether the proof must account for every event of the range.
func (v *verifier) proven() bool { return v.report.Completeness == audit.Proven }

func (v *verifier) trusts(purpose ledger.Purpose, key []byte) bool {
	return len(v.Keys) == 0 || v.Keys.Trusts(purpose, key)
}

// checkLedgerKey refuses a key that signs what only a ledger key may.
func (v *verifier) checkLedgerKey(file, what string, key ed25519.PublicKey) error {
	switch {
	case key.Equal(v.report.Manifest.PublicKey):
		return refuse(UntrustedKey, file, "%s is signed by the package key, and only a ledger key may sign it", what)
	case !v.trusts(ledger.LedgerKey, key):
		return refuse(UntrustedKey, file, "%s is signed by key %s, which is not a ledger key of the key file", what, ledger.KeyID(key)).withHint(hintKeys)
	}
	return nil
}
