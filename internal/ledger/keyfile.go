package ledger

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"slices"
)

// Purpose says what a key may sign.
type Purpose string

// A package key signs manifests; a ledger key signs heads.
const (
	PackageKey Purpose = "package"
	LedgerKey  Purpose = "ledger"
)

// TrustedKey is one entry of a key file.
type TrustedKey struct {
	Purpose Purpose
	Key     ed25519.PublicKey
}

// KeyFile is an installation's public keys, the current package key first. It
// is the only thing that a verifier trusts.
type KeyFile []TrustedKey

// Trusts reports whether the file lists key for the purpose.
func (f KeyFile) Trusts(purpose Purpose, key ed25519.PublicKey) bool {
	return slices.ContainsFunc(f, func(k TrustedKey) bool { return k.Purpose == purpose && k.Key.Equal(key) })
}

// Encode returns each key as PEM, after a line that gives its purpose and id.
func (f KeyFile) Encode() ([]byte, error) {
	var out []byte
	for _, k := range f {
		der, err := x509.MarshalPKIXPublicKey(k.Key)
		if err != nil {
			return nil, fmt.Errorf("encode key file: %w", err)
		}
		out = fmt.Appendf(out, "purpose: %s (key id %s)\n", k.Purpose, KeyID(k.Key))
		out = append(out, pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})...)
	}
	return out, nil
}

var keyFileEntry = regexp.MustCompile(
	`(?:^|[\r\n])[ \t]*[Pp]urpose:[ \t]*([Pp]ackage|[Ll]edger)\b[^\r\n]*\s+-----BEGIN PUBLIC KEY-----([^-]+)-----END PUBLIC KEY-----`)

// ParseKeyFile reads what Encode wrote, also after a mail client or an editor
// has changed its line ends or indented it.
func ParseKeyFile(text []byte) (KeyFile, error) {
	text = bytes.TrimPrefix(text, []byte("\xef\xbb\xbf"))
	entries := keyFileEntry.FindAllSubmatch(text, -1)
	switch blocks := bytes.Count(text, []byte("-----BEGIN ")); {
	case bytes.Contains(text, []byte("PRIVATE KEY-----")):
		return nil, errors.New("this is a private key; the key file holds public keys and comes from `exhibit key show`")
	case blocks == 0:
		return nil, errors.New("it holds no PEM public key")
	case blocks != len(entries):
		return nil, errors.New(`each key must follow a line "purpose: package" or "purpose: ledger"`)
	}
	var f KeyFile
	for i, entry := range entries {
		der, err := base64.StdEncoding.AppendDecode(nil, bytes.Join(bytes.Fields(entry[2]), nil))
		if err != nil {
			return nil, fmt.Errorf("key %d is not valid PEM", i+1)
		}
		parsed, err := x509.ParsePKIXPublicKey(der)
		key, ok := parsed.(ed25519.PublicKey)
		if err != nil || !ok {
			return nil, fmt.Errorf("key %d is not an Ed25519 public key", i+1)
		}
		f = append(f, TrustedKey{Purpose: Purpose(bytes.ToLower(entry[1])), Key: key})
		if f.Trusts(PackageKey, key) && f.Trusts(LedgerKey, key) {
			return nil, fmt.Errorf("key %s is listed for both purposes", KeyID(key))
		}
	}
	return f, nil
}
