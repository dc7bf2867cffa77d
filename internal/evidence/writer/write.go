// Package writer streams evidence packages.
package writer

import (
	"cmp"
	"context"
	"crypto"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"strings"

	"exhibit/internal/audit"
	"exhibit/internal/evidence"
	"exhibit/internal/ledger"
	"exhibit/internal/ledger/check"
	"exhibit/internal/version"
)

// Spec says what Write puts into a package.
type Spec struct {
	Export audit.Export
	// State must be signed by a ledger key, which is for the caller to check.
	State  ledger.State
	Ledger ledger.Source
	Events audit.Snapshot
	// Keys has those under which an erasure counts. If it is nil any key will do, and only a verifier checks that.
	Keys ledger.KeyFile
	// Key is the package key.
	Key        crypto.Signer
	SnapshotAt audit.Micros
	// MaxRecords is no limit if it is zero.
	MaxRecords int64
	// Damage lists what the caller knows to be wrong with the ledger. State
	// may then be invalid or zero.
	Damage []string
	// Attestation is needed if the export's completeness is audit.Attested, unless there is Damage.
	// It must be signed by a ledger key, which is for the caller to check.
	Attestation ledger.Attestation
	// Witnesses, if set, yields the best first. A package of version 2 carries the first that
	// State descends from. The caller yields only those of a ledger key.
	Witnesses iter.Seq2[Witness, error]
	// Stamp, if set, returns an RFC 3161 response for its argument.
	Stamp func(ctx context.Context, data []byte) ([]byte, error)
	// Addresses returns what fingerprints stand for. It is needed only if the export includes that.
	Addresses func(ctx context.Context, fingerprints []string) (map[string]string, error)
	// Progress, if set, gets the number of rows written. It is called every
	// few thousand rows or leaves read, whether or not that number has grown.
	Progress func(done int64)
	// Yield, if set, is asked for each block. While it is true, the steps run one after another, and so on one core.
	Yield func() bool
}

// Write streams a package to w. After an error, what it wrote is no package
// and must be thrown away. The codes audit.CodeLedgerMismatch, audit.CodeTooManyRecords,
// audit.CodeEventsErased and audit.CodeWorkbookTooLarge mean that another attempt would fail too.
func Write(ctx context.Context, w io.Writer, spec Spec) (audit.Result, error) {
	x := &writer{Spec: spec, manifest: newManifest(spec), prover: newProver(), fingerprints: map[string]string{}}
	if spec.Export.Completeness() == audit.Attested {
		x.matches, x.prover.ahead = ledger.NewMatchHasher(), ledger.DaysIn(spec.State.Days, spec.Export.Days())
	}
	defer x.prover.close()
	var err error
	if x.manifest.PublicKey, err = ledger.PublicKey(spec.Key); err != nil {
		return audit.Result{}, err
	}
	if err := x.refuseErasedInVersion1(ctx); err != nil {
		return audit.Result{}, err
	}
	if err := x.findDamage(ctx); err != nil {
		return audit.Result{}, err
	}
	if x.damaged() {
		x.manifest.Erased, err = x.CountErased(ctx, x.Export.Range)
	} else {
		x.manifest.Erased, err = x.Attestation.Erased, x.proveHistory(ctx) // without a filter, showErased counts them
	}
	if err != nil {
		return audit.Result{}, err
	}
	if x.packer, err = newPacker(w, spec.Export.Recipients, spec.SnapshotAt, x.yields); err != nil {
		return audit.Result{}, err
	}
	if err := x.packer.add(x.manifest.RecordsName(), func(w io.Writer) error { return x.writeRecords(ctx, w) }); err != nil {
		return audit.Result{}, err
	}
	if x.Export.Format == audit.FormatXLSX {
		if err := x.packer.add(evidence.WorkbookName, func(w io.Writer) error { return x.writeWorkbook(ctx, w) }); err != nil {
			return audit.Result{}, err
		}
	}
	if x.Export.IncludeAddresses {
		if err := x.writeAddresses(ctx); err != nil {
			return audit.Result{}, err
		}
	}
	if !x.damaged() {
		if err := x.writeProof(); err != nil {
			return audit.Result{}, err
		}
	}
	return x.finish(ctx)
}

type writer struct {
	Spec
	manifest evidence.Manifest
	prover   prover
	packer   *packer
	// workbookRows counts the rows of the second pass.
	workbookRows int64
	// fingerprints holds the field of each one in the rows, if the export includes addresses.
	fingerprints map[string]string
	// matches follows the rows, if the package is attested.
	matches *ledger.MatchHasher
	since   evidence.History
	witness *witnessProof
}

func newManifest(spec Spec) evidence.Manifest {
	x := spec.Export
	x.Format = cmp.Or(x.Format, audit.FormatCSV)
	format := evidence.FormatV1
	if x.PackageVersion == 2 {
		format = evidence.FormatV2
	}
	return evidence.Manifest{
		Format: format, ExportID: x.ID, Tenant: x.Tenant, Range: x.Range, TZ: cmp.Or(x.TZ, "UTC"), Filter: x.Filter,
		Reason: x.Reason, RequestedBy: x.RequestedBy, RequestedAt: x.RequestedAt, SnapshotAt: spec.SnapshotAt,
		Options: x.Options, Timestamped: spec.Stamp != nil, Damage: slices.Clone(spec.Damage), ExhibitVersion: version.String(),
	}
}

func (x *writer) yields() bool { return x.Yield != nil && x.Yield() }

func (x *writer) damaged() bool { return len(x.manifest.Damage) > 0 }

// walk returns a pass that ignores every row, and fails at the first finding.
func (x *writer) walk() check.Walk {
	details := x.Export.IncludeDetails || x.Export.Filter.ReadsDetails()
	return check.Walk{
		State: x.State, Ledger: x.Ledger, Events: x.Events, Keys: x.Keys,
		Query:          audit.Query{Tenant: x.Export.Tenant, Range: x.Export.Range, Filter: x.Export.Filter, Details: details},
		Row:            func(*audit.Event, int64, ledger.Hash) error { return nil },
		Erased:         x.passErased,
		RowWithoutLeaf: func(*audit.Event, bool) error { return nil },
		Found:          func(f check.Finding) error { return audit.LedgerMismatch(f.Message) },
		Tick:           x.progress,
	}
}

func (x *writer) progress() {
	done := x.manifest.RecordCount
	if x.Export.Format == audit.FormatXLSX {
		done = (done + x.workbookRows) / 2 // each row is written twice
	}
	if x.Progress != nil {
		x.Progress(done)
	}
}

// findDamage decides, before the first row is written, whether the package will be
// a damaged one. Only allow_damaged pays for that with a second pass.
func (x *writer) findDamage(ctx context.Context) error {
	m := &x.manifest
	if purged := check.Purged(x.State.Days, m.Range); purged != "" {
		m.Damage = append(m.Damage, purged)
	}
	if !x.Export.AllowDamaged {
		if x.damaged() {
			return audit.LedgerMismatch(m.Damage[0])
		}
		return nil
	}
	var report check.Report
	walk := x.walk()
	walk.Found = func(f check.Finding) error { report.Add(f); return nil }
	if err := walk.Run(ctx); err != nil {
		return err
	}
	for _, f := range report.Findings {
		m.Damage = append(m.Damage, f.Message)
	}
	if report.Omitted > 0 {
		m.Damage = append(m.Damage, fmt.Sprintf("there are %d more findings", report.Omitted))
	}
	return nil
}

func (x *writer) writeRecords(ctx context.Context, w io.Writer) error {
	format := evidence.CodecFor(x.manifest.Options)
	out := writeInBackground(w, x.yields)
	block := []byte(format.Header())
	emit := func(e *audit.Event, segment int64) (err error) {
		if x.manifest.RecordCount++; x.MaxRecords > 0 && x.manifest.RecordCount > x.MaxRecords {
			return audit.TooManyRecords(x.manifest.RecordCount, x.MaxRecords)
		}
		if x.Export.IncludeAddresses {
			x.noteFingerprint(e.IPFingerprint, audit.FieldIP)
			x.noteFingerprint(e.UserAgentFingerprint, audit.FieldUserAgent)
		}
		if block = format.Append(block, e, segment); len(block) >= blockSize {
			block, err = out.swap(block)
		}
		return err
	}

	walk := x.walk()
	if x.damaged() {
		walk.Found = func(check.Finding) error { return nil } // findDamage has listed them
		walk.Row = func(e *audit.Event, segment int64, _ ledger.Hash) error { return emit(e, segment) }
		walk.RowWithoutLeaf = func(e *audit.Event, _ bool) error { return emit(e, evidence.NoSegment) }
	} else {
		walk.Prover = &x.prover
		if x.Export.Filter.Empty() {
			walk.Erased = x.showErased
		}
		walk.Row = func(e *audit.Event, segment int64, digest ledger.Hash) error {
			if err := x.prover.row(digest); err != nil {
				return err
			}
			if x.matches != nil {
				x.matches.Add(digest)
			}
			x.witness.count(e, segment)
			return emit(e, segment)
		}
	}
	err := walk.Run(ctx)
	if err == nil {
		_, err = out.swap(block)
	}
	x.progress()
	return cmp.Or(err, out.wait())
}

func (x *writer) noteFingerprint(fingerprint, field string) {
	if fingerprint != "" && x.fingerprints[fingerprint] == "" {
		x.fingerprints[strings.Clone(fingerprint)] = field // it may be part of a whole row's text
	}
}

func (x *writer) writeAddresses(ctx context.Context) error {
	values, err := x.Addresses(ctx, slices.Collect(maps.Keys(x.fingerprints)))
	if err != nil {
		return err
	}
	return x.packer.addBytes(evidence.AddressesName, evidence.AddressesCSV(x.fingerprints, values))
}
