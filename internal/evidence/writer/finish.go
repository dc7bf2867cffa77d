package writer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"exhibit/internal/audit"
	"exhibit/internal/evidence"
	"exhibit/internal/ledger"
)

func (x *writer) writeProof() error {
	x.prover.withholdBefore(x.Export.LastDay() + 1)
	if err := x.prover.failure(); err != nil {
		return err
	}
	days := evidence.Days{Head: x.State.Head, Steps: spanSteps(x.State.Days, x.Export.Days())}
	if x.Export.Completeness() == audit.NotShown {
		days.Steps = daySteps(x.State.Days, func(d audit.Day) bool { return x.prover.days[d] }, func(int) bool { return false })
	}
	if err := addJSON(x.packer, evidence.DaysName, days); err != nil {
		return err
	}
	if err := x.packer.addFrom(evidence.SegmentsName, x.prover.segments.reader()); err != nil {
		return err
	}
	if err := x.packer.addFrom(evidence.LeavesName, x.prover.leaves.reader()); err != nil {
		return err
	}
	if x.matches == nil && x.manifest.Erased > 0 {
		if err := x.packer.addFrom(evidence.ErasuresName, x.prover.erasures.reader()); err != nil {
			return err
		}
	}
	if x.matches != nil {
		if err := x.writeAttestation(); err != nil {
			return err
		}
	}
	return x.writeHistory()
}

// writeAttestation fails if the store has changed since the sealer read it.
func (x *writer) writeAttestation() error {
	a := x.Attestation
	if a.Question != ledger.QuestionOf(x.Export, x.State.Head) {
		return errors.New("the attestation is not that of this export")
	}
	if found := x.matches.Matches(); found != a.Matches {
		return audit.LedgerMismatch(fmt.Sprintf("the %d events that match now are not the %d that the sealer attested", found.Count, a.Matches.Count))
	}
	return addJSON(x.packer, evidence.AttestationName, a)
}

// finish writes the entries that describe the others.
func (x *writer) finish(ctx context.Context) (audit.Result, error) {
	p, m := x.packer, &x.manifest
	if err := p.addBytes(evidence.ReadmeName, x.readme()); err != nil {
		return audit.Result{}, err
	}
	manifest, err := x.encodeManifest()
	if err != nil {
		return audit.Result{}, err
	}
	if err := x.writeSigned(ctx, manifest); err != nil {
		return audit.Result{}, err
	}
	if err := p.close(); err != nil {
		return audit.Result{}, err
	}
	whole := p.out.File("")
	result := audit.Result{
		RecordCount: m.RecordCount, Size: whole.Size, SHA256: whole.SHA256.String(),
		ManifestSHA256: ledger.Hash(sha256.Sum256(manifest)).String(), SignerKeyID: ledger.KeyID(m.PublicKey),
		CutOff: x.State.Head.AsOf, Erased: m.Erased, Damaged: x.damaged(), Timestamped: m.Timestamped,
	}
	if !x.damaged() {
		result.Covers = ledger.SinceOf(x.State.Days, m.Days())
	}
	if x.witness != nil {
		result.WitnessedAt, result.WitnessedRecords = x.witness.at, x.witness.rows
	}
	return result, nil
}

// encodeManifest returns manifest.json. For version 2 it first adds request.json, which that lists.
func (x *writer) encodeManifest() ([]byte, error) {
	m := &x.manifest
	if m.Format == evidence.FormatV1 {
		m.Files = slices.Clone(x.packer.files)
		return readableJSON(*m)
	}
	short, request := m.Split()
	text, err := readableJSON(request)
	if err == nil {
		err = x.packer.addBytes(evidence.RequestName, text)
	}
	if err != nil {
		return nil, err
	}
	short.Files = x.packer.files
	return readableJSON(short)
}

func (x *writer) writeSigned(ctx context.Context, manifest []byte) error {
	p := x.packer
	signature, err := ledger.Sign(x.Key, manifest)
	if err != nil {
		return err
	}
	if err := cmp.Or(p.addBytes(evidence.ManifestName, manifest), p.addBytes(evidence.SignatureName, signature)); err != nil {
		return err
	}
	if x.Stamp != nil {
		x.progress()
		stamp, err := x.Stamp(ctx, signature)
		if err != nil {
			return fmt.Errorf("timestamp the signature: %w", err)
		}
		if err := p.addBytes(evidence.TimestampName, stamp); err != nil {
			return err
		}
	}
	return p.addBytes(evidence.SumsName, evidence.Sums(p.files))
}
