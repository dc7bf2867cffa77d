package verifier

import (
	"context"
	"crypto/ed25519"
	"io"
	"slices"
	"strings"

	"exhibit/internal/audit"
	"exhibit/internal/evidence"
	"exhibit/internal/evidence/workbook"
	"exhibit/internal/ledger"
)

// applyRules checks a package of a known version. The rules' order decides which
// refusal a package with several faults gets.
func (v *verifier) applyRules(ctx context.Context) error {
	for _, check := range []func() error{
		v.checkManifest, v.checkPart, v.checkFiles, v.checkTimestamp, v.checkDays, v.checkAttestation, v.checkWitness, v.checkSinceProof, v.checkBaseline,
		func() error { return v.checkRecords(ctx) }, v.checkMatches, v.checkSums, v.checkRequired,
	} {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}

func (v *verifier) checkManifest() error {
	read := v.readManifest
	if v.version2 {
		read = v.readManifestAndRequest
	}
	m, err := read()
	switch {
	case err != nil:
		return err
	case len(m.Damage) > 0:
		list := evidence.ManifestName
		if v.version2 {
			list = evidence.RequestName
		}
		return refuse(Damaged, "", "the sender's stored events did not match their ledger, so this package proves nothing: %.500s", m.Damage[0]).
			withHint(list + " lists all the damage")
	case m.Empty() || m.From < audit.MinTime || m.To > audit.MaxTime:
		return refuse(BadManifest, evidence.ManifestName, "its range holds no time")
	case !v.version2 && (m.Filter.Query != nil || m.Options.IncludeAddresses):
		return refuse(BadManifest, evidence.ManifestName, "version 1 has no query and no addresses")
	case !v.version2 && (m.Options.Format == audit.FormatXLSX || m.Options.Columns != nil):
		return refuse(BadManifest, evidence.ManifestName, "version 1 has no workbook and no columns")
	case m.Erased < 0:
		return refuse(BadManifest, evidence.ManifestName, "it counts %d erased events", m.Erased)
	case !m.Options.KnownFormat():
		return refuse(BadManifest, evidence.ManifestName, "the records' format %.40q is unknown", m.Options.Format)
	}
	if err := workbook.CheckColumns(m.Options); err != nil {
		return refuse(BadManifest, evidence.RequestName, "%v", err)
	}
	scope := audit.ExportSpec{Filter: m.Filter}
	if v.version2 {
		scope.PackageVersion = 2
	}
	v.report.Manifest, v.report.Completeness = m, scope.Completeness()
	v.sums = append(slices.Clone(m.Files), fileOf(evidence.ManifestName, v.manifest), fileOf(evidence.SignatureName, v.signature))
	return nil
}

func (v *verifier) readManifest() (evidence.Manifest, error) {
	m, err := decodeStrict[evidence.Manifest](v.manifest)
	if err != nil {
		return m, refuse(BadManifest, evidence.ManifestName, "%.200v", err)
	}
	return m, v.checkSignature(m.PublicKey)
}

func (v *verifier) readManifestAndRequest() (m evidence.Manifest, err error) {
	if len(v.manifest) > evidence.MaxShortManifestSize {
		return m, refuse(BadManifest, evidence.ManifestName, "it has more than %d bytes", evidence.MaxShortManifestSize)
	}
	short, err := decodeStrict[evidence.ShortManifest](v.manifest)
	if err != nil {
		return m, refuse(BadManifest, evidence.ManifestName, "%.200v", err)
	}
	if err := v.checkSignature(short.PublicKey); err != nil {
		return m, err
	}
	v.report.Manifest.Files = short.Files
	request, err := readJSON[evidence.Request](v, evidence.RequestName, BadManifest)
	if err != nil {
		return m, err
	}
	if m, err = short.Join(request); err != nil {
		return m, refuse(BadManifest, evidence.RequestName, "%.200v", err)
	}
	v.query = request.Query
	return m, nil
}

func (v *verifier) checkSignature(key ed25519.PublicKey) error {
	switch {
	case len(key) != ed25519.PublicKeySize || !ed25519.Verify(key, v.manifest, v.signature):
		return refuse(BadSignature, evidence.ManifestName, "it does not match its signature: one of them was changed")
	case !v.trusts(ledger.PackageKey, key):
		return refuse(UntrustedKey, evidence.ManifestName, "it is signed by key %s, which is not a package key of the key file", ledger.KeyID(key)).withHint(hintKeys)
	}
	return nil
}

// signedNames returns the entries that the manifest must list, the records first.
func (v *verifier) signedNames() []string {
	m := &v.report.Manifest
	names := []string{m.RecordsName(), evidence.DaysName, evidence.SegmentsName, evidence.LeavesName, evidence.ReadmeName}
	addIf := func(needed bool, more ...string) {
		if v.version2 && needed {
			names = append(names, more...)
		}
	}
	addIf(true, evidence.RequestName)
	addIf(m.Options.Format == audit.FormatXLSX, evidence.WorkbookName)
	addIf(m.Options.IncludeAddresses, evidence.AddressesName)
	addIf(!m.Filter.Empty(), evidence.AttestationName)
	addIf(m.Filter.Empty() && m.Erased > 0, evidence.ErasuresName)
	addIf(m.Lists(evidence.SinceName), evidence.SinceName)
	addIf(m.Lists(evidence.WitnessHeadName), evidence.WitnessHeadName, evidence.WitnessStampName, evidence.WitnessDaysName)
	return names
}

// checkFiles checks which files are there, and their hashes. The hash of the
// records is left for later, when a changed row can be named by its number.
func (v *verifier) checkFiles() error {
	m, signed := &v.report.Manifest, v.signedNames()
	if v.report.Completeness == audit.Attested && !m.Lists(evidence.AttestationName) {
		return refuse(Incomplete, evidence.AttestationName, "it is missing, so events that match the query may have been left out")
	}
	if len(m.Files) != len(signed) || slices.ContainsFunc(signed, func(name string) bool { return !m.Lists(name) }) {
		return refuse(BadManifest, evidence.ManifestName, "it must list exactly %s", strings.Join(signed, ", "))
	}
	names := append(slices.Clone(signed), evidence.ManifestName, evidence.SignatureName, evidence.SumsName)
	if m.Timestamped {
		names = append(names, evidence.TimestampName)
	}
	if err := v.files.holdsOnly(names); err != nil {
		return err
	}
	for _, name := range signed[1:] {
		t := evidence.NewHashingWriter(io.Discard)
		if err := v.files.copy(t, name, v.limit(name)); err != nil {
			return err
		}
		if err := v.checkHash(t.File(name)); err != nil {
			return err
		}
	}
	return nil
}
