package verifier

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/json"
	"io"
	"slices"
	"strings"

	"exhibit/internal/audit"
	"exhibit/internal/evidence"
	"exhibit/internal/evidence/tsa/token"
	"exhibit/internal/ledger"
)

// Limits on what is read before the proof can vouch for it.
const (
	maxTextSize = 1 << 20
	maxDaysSize = 4 << 20
	// maxProofRatio bounds the compression of a file that is mostly hashes.
	maxProofRatio = 16
)

const hintKeys = "if the sender has changed keys, get their current key file, by another way than the package"

func (v *verifier) checkManifest() error {
	text, err := v.files.read(evidence.ManifestName, maxTextSize)
	if err != nil {
		return err
	}
	if v.signature, err = v.files.read(evidence.SignatureName, maxTextSize); err != nil {
		return err
	}
	var version struct{ Format string }
	if json.Unmarshal(text, &version) == nil && version.Format != evidence.Format {
		return refuse(BadManifest, evidence.ManifestName, "its format is %.40q, and this program reads %q", version.Format, evidence.Format).
			withHint("a newer package needs a newer exhibit-verify")
	}
	m, err := decodeStrict[evidence.Manifest](text)
	switch {
	case err != nil:
		return refuse(BadManifest, evidence.ManifestName, "%.200v", err)
	case len(m.PublicKey) != ed25519.PublicKeySize || !ed25519.Verify(m.PublicKey, text, v.signature):
		return refuse(BadSignature, evidence.ManifestName, "it does not match its signature: one of them was changed")
	case !v.trusts(ledger.PackageKey, m.PublicKey):
		return refuse(UntrustedKey, evidence.ManifestName, "it is signed by key %s, which is not a package key of the key file", ledger.KeyID(m.PublicKey)).withHint(hintKeys)
	case len(m.Damage) > 0:
		return refuse(Damaged, "", "the sender's stored events did not match their ledger, so this package proves nothing: %.500s", m.Damage[0]).
			withHint(evidence.ManifestName + " lists all the damage")
	case m.Empty() || m.From < audit.MinTime || m.To > audit.MaxTime:
		return refuse(BadManifest, evidence.ManifestName, "its range holds no time")
	case m.Options.Format != audit.FormatCSV && m.Options.Format != audit.FormatJSONL:
		return refuse(BadManifest, evidence.ManifestName, "the records' format %.40q is unknown", m.Options.Format)
	}
	v.report.Manifest, v.report.Complete = m, m.Filter.Empty()
	v.sums = append(slices.Clone(m.Files), fileOf(evidence.ManifestName, text), fileOf(evidence.SignatureName, v.signature))
	return nil
}

func fileOf(name string, content []byte) evidence.File {
	return evidence.File{Name: name, Size: int64(len(content)), SHA256: sha256.Sum256(content)}
}

// checkFiles leaves the hash of the records for later: their rows can say more
// exactly what was changed.
func (v *verifier) checkFiles() error {
	m := &v.report.Manifest
	signed := []string{m.RecordsName(), evidence.DaysName, evidence.SegmentsName, evidence.LeavesName, evidence.ReadmeName}
	if len(m.Files) != len(signed) || slices.ContainsFunc(signed, func(name string) bool { return v.listed(name).Name == "" }) {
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
		t := evidence.NewTally(io.Discard)
		if err := v.files.copy(t, name, v.limit(name)); err != nil {
			return err
		}
		if err := v.checkHash(t.File(name)); err != nil {
			return err
		}
	}
	return nil
}

func (v *verifier) limit(name string) uint64 {
	switch name {
	case evidence.DaysName:
		return maxDaysSize
	case evidence.SegmentsName, evidence.LeavesName:
		return maxTextSize + maxProofRatio*v.files.entries[name].stored
	case evidence.ReadmeName:
		return maxTextSize
	}
	return 1 << 62
}

// listed returns the manifest's description of an entry, or a zero File.
func (v *verifier) listed(name string) evidence.File {
	for _, f := range v.report.Manifest.Files {
		if f.Name == name {
			return f
		}
	}
	return evidence.File{}
}

func (v *verifier) checkHash(found evidence.File) error {
	if found != v.listed(found.Name) {
		return refuse(FileChanged, found.Name, "it was changed after the package was signed")
	}
	return nil
}

func (v *verifier) checkTimestamp() error {
	if !v.report.Manifest.Timestamped {
		if v.TimestampRoots != nil {
			return refuse(BadTimestamp, "", "the package has no timestamp").withHint("check it without --timestamp-roots, or ask the sender for one that has")
		}
		return nil
	}
	response, err := v.files.read(evidence.TimestampName, token.MaxSize)
	if err != nil {
		return err
	}
	stamp, err := token.Check(response, v.signature, v.TimestampRoots)
	if err != nil {
		return refuse(BadTimestamp, evidence.TimestampName, "%.300v", err)
	}
	v.report.Timestamp, v.sums = &stamp, append(v.sums, fileOf(evidence.TimestampName, response))
	return nil
}

// checkSums holds the unsigned SHA256SUMS to the truth, so that sha256sum and
// this verifier cannot disagree.
func (v *verifier) checkSums() error {
	text, err := v.files.read(evidence.SumsName, maxTextSize)
	if err != nil {
		return err
	}
	lines := func(b []byte) []string { return slices.Sorted(strings.Lines(string(b))) }
	if !slices.Equal(lines(text), lines(evidence.Sums(v.sums))) {
		return refuse(FileChanged, evidence.SumsName, "it does not list the hashes of the other files")
	}
	return nil
}
