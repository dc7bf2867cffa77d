package bundletest

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/json"
	"maps"
	"slices"

	"exhibit/internal/bundle"
)

// Manifest decodes manifest.json.
func (f Files) Manifest(t T) bundle.Manifest {
	t.Helper()
	var m bundle.Manifest
	must(t, json.Unmarshal(f[bundle.ManifestName], &m))
	return m
}

// Sign returns the files under the manifest m, with its hashes, its signature
// and SHA256SUMS done again. A timestamp is dropped.
func (f Files) Sign(t T, m bundle.Manifest, key ed25519.PrivateKey) Files {
	t.Helper()
	m.Files, m.PublicKey, m.Timestamped = f.content().describe(), key.Public().(ed25519.PublicKey), false
	text, err := json.MarshalIndent(m, "", "  ")
	must(t, err)
	return f.SignText(text, key)
}

// SignText is Sign for a manifest that is taken as it is.
func (f Files) SignText(manifest []byte, key ed25519.PrivateKey) Files {
	f = f.content()
	f[bundle.ManifestName], f[bundle.SignatureName] = manifest, ed25519.Sign(key, manifest)
	f[bundle.SumsName] = bundle.Sums(f.describe())
	return f
}

// content returns a copy with the files that a manifest lists.
func (f Files) content() Files {
	f = maps.Clone(f)
	for _, name := range []string{bundle.ManifestName, bundle.SignatureName, bundle.TimestampName, bundle.SumsName} {
		delete(f, name)
	}
	return f
}

func (f Files) describe() []bundle.File {
	var files []bundle.File
	for _, name := range slices.Sorted(maps.Keys(f)) {
		files = append(files, bundle.File{Name: name, Size: int64(len(f[name])), SHA256: sha256.Sum256(f[name])})
	}
	return files
}
