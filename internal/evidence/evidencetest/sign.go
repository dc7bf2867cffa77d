package evidencetest

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/json"
	"maps"
	"slices"

	"exhibit/internal/evidence"
	"exhibit/internal/test"
)

// Manifest decodes manifest.json.
func (f Files) Manifest(t test.T) evidence.Manifest {
	t.Helper()
	var m evidence.Manifest
	test.Must(t, json.Unmarshal(f[evidence.ManifestName], &m))
	return m
}

// Sign returns the files under the manifest m, with its hashes, its signature
// and SHA256SUMS recomputed. A timestamp is dropped.
func (f Files) Sign(t test.T, m evidence.Manifest, key ed25519.PrivateKey) Files {
	t.Helper()
	m.Files, m.PublicKey, m.Timestamped = f.content().describe(), key.Public().(ed25519.PublicKey), false
	text, err := json.MarshalIndent(m, "", "  ")
	test.Must(t, err)
	return f.SignText(text, key)
}

// SignText is Sign for a manifest that is taken as it is.
func (f Files) SignText(manifest []byte, key ed25519.PrivateKey) Files {
	f = f.content()
	f[evidence.ManifestName], f[evidence.SignatureName] = manifest, ed25519.Sign(key, manifest)
	f[evidence.SumsName] = evidence.Sums(f.describe())
	return f
}

// content returns a copy with the files that a manifest lists.
func (f Files) content() Files {
	f = maps.Clone(f)
	for _, name := range []string{evidence.ManifestName, evidence.SignatureName, evidence.TimestampName, evidence.SumsName} {
		delete(f, name)
	}
	return f
}

func (f Files) describe() []evidence.File {
	var files []evidence.File
	for _, name := range slices.Sorted(maps.Keys(f)) {
		files = append(files, evidence.File{Name: name, Size: int64(len(f[name])), SHA256: sha256.Sum256(f[name])})
	}
	return files
}
