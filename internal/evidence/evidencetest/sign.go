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

// Manifest decodes manifest.json, and with it request.json if there is one.
func (f Files) Manifest(t test.T) evidence.Manifest {
	t.Helper()
	var m evidence.Manifest
	test.Must(t, json.Unmarshal(f[evidence.ManifestName], &m))
	if m.Format == evidence.FormatV1 {
		return m
	}
	m, err := Decode[evidence.ShortManifest](t, f, evidence.ManifestName).Join(Decode[evidence.Request](t, f, evidence.RequestName))
	test.Must(t, err)
	return m
}

// Decode returns the content of a JSON entry.
func Decode[T any](t test.T, f Files, name string) (v T) {
	t.Helper()
	test.Must(t, json.Unmarshal(f[name], &v))
	return v
}

// Encode replaces the content of a JSON entry.
func Encode[T any](t test.T, f Files, name string, v T) {
	t.Helper()
	text, err := json.Marshal(v)
	test.Must(t, err)
	f[name] = text
}

// Sign returns the files under the manifest m, with its hashes, its signature
// and SHA256SUMS recomputed. A timestamp is dropped.
func (f Files) Sign(t test.T, m evidence.Manifest, key ed25519.PrivateKey) Files {
	t.Helper()
	f = f.content()
	m.Files, m.PublicKey, m.Timestamped = f.describe(), key.Public().(ed25519.PublicKey), false
	text, err := json.MarshalIndent(m, "", "  ")
	if short, request := m.Split(); m.Format == evidence.FormatV2 {
		Encode(t, f, evidence.RequestName, request)
		short.Files = f.describe()
		text, err = json.MarshalIndent(short, "", "  ")
	}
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
