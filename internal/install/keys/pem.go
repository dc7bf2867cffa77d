package keys

import (
	"bytes"
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"

	"exhibit/internal/intake/redact"
)

// The types of PEM block. A rotation appends a block to the keyring or to the
// intake secrets, so in those files the last is the current one.
const (
	privateKeyBlock  = "PRIVATE KEY"
	identityBlock    = "EXHIBIT IDENTITY KEY"
	fingerprintBlock = "EXHIBIT FINGERPRINT KEY"
	intakeBlock      = "EXHIBIT INTAKE SECRET"
)

func newPrivateKey() (ed25519.PublicKey, []byte, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(private)
	return public, pem.EncodeToMemory(&pem.Block{Type: privateKeyBlock, Bytes: der}), err
}

func parsePrivateKey(text []byte) (crypto.Signer, error) {
	block, _ := pem.Decode(text)
	if block == nil || block.Type != privateKeyBlock {
		return nil, errors.New("it is not an unencrypted PKCS #8 key in PEM")
	}
	parsed, err := x509.ParsePKCS8PrivateKey(block.Bytes)
	key, ok := parsed.(ed25519.PrivateKey)
	if err != nil || !ok {
		return nil, errors.New("it is not an Ed25519 key")
	}
	return key, nil
}

// newSecret returns a PEM block of random bytes.
func newSecret(blockType string) []byte {
	secret := make([]byte, redact.KeySize)
	rand.Read(secret)
	return pem.EncodeToMemory(&pem.Block{Type: blockType, Bytes: secret})
}

// parseSecrets reads one block of the first type and any number of the other.
func parseSecrets(text []byte, first, others string) ([][]byte, error) {
	var secrets [][]byte
	want := first
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != want || len(block.Bytes) != redact.KeySize {
			return nil, fmt.Errorf("block %d is not an %s of %d bytes", len(secrets)+1, want, redact.KeySize)
		}
		secrets, want = append(secrets, block.Bytes), others
	}
	// Decode skips a damaged block, which would renumber the keys after it.
	if len(secrets) == 0 || 4*len(secrets) != bytes.Count(text, []byte("-----")) {
		return nil, errors.New("it is empty or has a damaged PEM block")
	}
	return secrets, nil
}

func parseKeyring(text []byte) (*redact.Keyring, error) {
	secrets, err := parseSecrets(text, identityBlock, fingerprintBlock)
	if err != nil {
		return nil, err
	}
	return redact.NewKeyring(secrets[0], secrets[1:]...)
}

func parseIntakeSecrets(text []byte) ([][]byte, error) {
	secrets, err := parseSecrets(text, intakeBlock, intakeBlock)
	slices.Reverse(secrets)
	return secrets, err
}
