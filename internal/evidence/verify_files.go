package evidence

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"exhibit/internal/audit"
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
	text, err := v.files.read(ManifestName, maxTextSize)
	if err != nil {
		return err
	}
	if v.signature, err = v.files.read(SignatureName, maxTextSize); err != nil {
		return err
	}
	var version struct{ Format string }
	if json.Unmarshal(text, &version) == nil && version.Format != Format {
		return refuse(BadManifest, ManifestName, "its format is %.40q, and this program reads %q", version.Format, Format).
			withHint("a newer package needs a newer exhibit-verify")
	}
	m, err := decodeStrict[Manifest](text)
	switch {
	case err != nil:
		return refuse(BadManifest, ManifestName, "%.200v", err)
	case len(m.PublicKey) != ed25519.PublicKeySize || !ed25519.Verify(m.PublicKey, text, v.signature):
		return refuse(BadSignature, ManifestName, "it does not match its signature: one of them was changed")
	case !v.trusts(ledger.PackageKey, m.PublicKey):
		return refuse(UntrustedKey, ManifestName, "it is signed by key %s, which is not a package key of the key file", ledger.KeyID(m.PublicKey)).withHint(hintKeys)
	case len(m.Damage) > 0:
		return refuse(Damaged, "", "the sender's stored events did not match their ledger, so this package proves nothing: %.500s", m.Damage[0]).
			withHint(ManifestName + " lists all the damage")
	case m.Empty() || m.From < audit.MinTime || m.To > audit.MaxTime:
		return refuse(BadManifest, ManifestName, "its range holds no time")
	case m.Options.Format != audit.FormatCSV && m.Options.Format != audit.FormatJSONL:
		return refuse(BadManifest, ManifestName, "the records' format %.40q is unknown", m.Options.Format)
	}
	v.report.Manifest, v.report.Complete = m, m.Filter.Empty()
	v.sums = append(slices.Clone(m.Files), fileOf(ManifestName, text), fileOf(SignatureName, v.signature))
	return nil
}

func fileOf(name string, content []byte) File {
	return File{Name: name, Size: int64(len(content)), SHA256: sha256.Sum256(content)}
}

// checkFiles leaves the hash of the records for later: their rows can say more
// exactly what was changed.
func (v *verifier) checkFiles() error {
	m := &v.report.Manifest
	signed := []string{m.RecordsName(), DaysName, SegmentsName, LeavesName, ReadmeName}
	if len(m.Files) != len(signed) || slices.ContainsFunc(signed, func(name string) bool { return v.listed(name).Name == "" }) {
		return refuse(BadManifest, ManifestName, "it must list exactly %s", strings.Join(signed, ", "))
	}
	names := append(slices.Clone(signed), ManifestName, SignatureName, SumsName)
	if m.Timestamped {
		names = append(names, TimestampName)
	}
	if err := v.files.holdsOnly(names); err != nil {
		return err
	}
	for _, name := range signed[1:] {
		t := newTally(io.Discard)
		if err := v.files.copy(t, name, v.limit(name)); err != nil {
			return err
		}
		if err := v.checkHash(t.file(name)); err != nil {
			return err
		}
	}
	return nil
}

func (v *verifier) limit(name string) uint64 {
	switch name {
	case DaysName:
		return maxDaysSize
	case SegmentsName, LeavesName:
		return maxTextSize + maxProofRatio*v.files.entries[name].stored
	case ReadmeName:
		return maxTextSize
	}
	return 1 << 62
}

// listed returns the manifest's description of an entry, or a zero File.
func (v *verifier) listed(name string) File {
	for _, f := range v.report.Manifest.Files {
		if f.Name == name {
			return f
		}
	}
	return File{}
}

func (v *verifier) checkHash(found File) error {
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
	response, err := v.files.read(TimestampName, token.MaxSize)
	if err != nil {
		return err
	}
	stamp, err := token.Check(response, v.signature, v.TimestampRoots)
	if err != nil {
		return refuse(BadTimestamp, TimestampName, "%.300v", err)
	}
	v.report.Timestamp, v.sums = &stamp, append(v.sums, fileOf(TimestampName, response))
	return nil
}

// checkSums holds the unsigned SHA256SUMS to the truth, so that sha256sum and
// this verifier cannot disagree.
func (v *verifier) checkSums() error {
	text, err := v.files.read(SumsName, maxTextSize)
	if err != nil {
		return err
	}
	lines := func(b []byte) []string { return slices.Sorted(strings.Lines(string(b))) }
	if !slices.Equal(lines(text), lines(Sums(v.sums))) {
		return refuse(FileChanged, SumsName, "it does not list the hashes of the other files")
	}
	return nil
}

// Sums returns the content of SHA256SUMS.
func Sums(files []File) []byte {
	var sums []byte
	for _, f := range files {
		sums = fmt.Appendf(sums, "%s  %s\n", f.SHA256, f.Name)
	}
	return sums
}
