package keys

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"exhibit/internal/ledger"
)

// Kind names a secret that can be rotated.
type Kind string

// The kinds of secret.
const (
	Package     Kind = "package"
	Ledger      Kind = "ledger"
	Fingerprint Kind = "fingerprint"
	Intake      Kind = "intake"
)

// Kinds returns every kind.
func Kinds() []Kind { return []Kind{Package, Ledger, Fingerprint, Intake} }

const (
	secretMode = 0o600
	publicMode = 0o644
)

// Create makes the secrets of a new installation, keeping any that are there,
// and then the key file. Once that exists, Create does nothing: a secret that
// is missing then has been withheld or lost, and a new one could not replace
// it. Any number of processes may call Create at once.
func (k *Keys) Create() error {
	if _, err := k.keyFile.load(); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return k.locked(func() error {
		if _, err := k.keyFile.load(); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if _, err := ensure(&k.keyring, slices.Concat(newSecret(identityBlock), newSecret(fingerprintBlock))); err != nil {
			return err
		}
		if _, err := ensure(&k.intake, newSecret(intakeBlock)); err != nil {
			return err
		}
		var trusted ledger.KeyFile
		for _, purpose := range []ledger.Purpose{ledger.PackageKey, ledger.LedgerKey} {
			_, text, err := newPrivateKey()
			if err != nil {
				return err
			}
			key, err := ensure(k.signer(purpose), text)
			if err != nil {
				return err
			}
			trusted = append(trusted, ledger.TrustedKey{Purpose: purpose, Key: key.Public().(ed25519.PublicKey)})
		}
		if trusted[0].Key.Equal(trusted[1].Key) {
			return errors.New("the package key and the ledger key are the same key; give each its own")
		}
		return k.writeKeyFile(trusted)
	})
}

// ensure loads a file, after writing text to it if it is missing.
func ensure[T any](f *file[T], text []byte) (T, error) {
	value, err := f.load()
	if !errors.Is(err, fs.ErrNotExist) {
		return value, err
	}
	if err := f.write(text, secretMode); err != nil {
		return value, err
	}
	return f.load()
}

// Rotate makes a new current secret of each kind, or of every kind if none is
// named. An old private key is destroyed; its public key, old fingerprint keys
// and old intake secrets are kept for checking.
func (k *Keys) Rotate(kinds ...Kind) error {
	if len(kinds) == 0 {
		kinds = Kinds()
	}
	// Find what is wrong before changing anything.
	var steps []func() error
	_, err := k.keyFile.load()
	for _, kind := range slices.Compact(slices.Sorted(slices.Values(kinds))) {
		var unusable error
		switch kind {
		case Package, Ledger:
			purpose := ledger.Purpose(kind)
			_, unusable = k.signer(purpose).load()
			steps = append(steps, func() error { return k.rotateSigner(purpose) })
		case Fingerprint:
			_, unusable = k.keyring.load()
			steps = append(steps, func() error { return k.keyring.addSecret(fingerprintBlock) })
		case Intake:
			_, unusable = k.intake.load()
			steps = append(steps, func() error { return k.intake.addSecret(intakeBlock) })
		default:
			unusable = fmt.Errorf("%q is not a kind of key; the kinds are %v", kind, Kinds())
		}
		err = cmp.Or(err, unusable)
	}
	if err != nil {
		return err
	}
	return k.locked(func() error {
		for _, step := range steps {
			if err := step(); err != nil {
				return err
			}
		}
		return nil
	})
}

func (k *Keys) signer(purpose ledger.Purpose) *file[crypto.Signer] {
	if purpose == ledger.LedgerKey {
		return &k.ledgerKey
	}
	return &k.packageKey
}

func (k *Keys) rotateSigner(purpose ledger.Purpose) error {
	trusted, err := k.KeyFile()
	if err != nil {
		return err
	}
	public, private, err := newPrivateKey()
	if err != nil {
		return err
	}
	key := ledger.KeyFile{{Purpose: purpose, Key: public}}
	// A crash after this leaves a listed key that never signs.
	if err := k.writeKeyFile(slices.Concat(trusted, key)); err != nil {
		return err
	}
	// A crash after this leaves the current key listed, though not first.
	if err := k.signer(purpose).write(private, secretMode); err != nil {
		return err
	}
	return k.writeKeyFile(slices.Concat(key, trusted))
}

// writeKeyFile writes the key file, with the package keys first.
func (k *Keys) writeKeyFile(trusted ledger.KeyFile) error {
	slices.SortStableFunc(trusted, func(a, b ledger.TrustedKey) int { return cmp.Compare(b.Purpose, a.Purpose) })
	text, err := trusted.Encode()
	if err != nil {
		return err
	}
	return k.keyFile.write(text, publicMode)
}

func (l location) addSecret(blockType string) error {
	text, err := os.ReadFile(l.path)
	if err != nil {
		return l.unreadable(err)
	}
	return l.write(slices.Concat(bytes.TrimSpace(text), []byte("\n"), newSecret(blockType)), secretMode)
}

// locked runs change while no other process changes the keys.
func (k *Keys) locked(change func() error) error {
	dir := filepath.Dir(k.keyFile.path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("make the folder for the keys: %w", err)
	}
	f, err := os.OpenFile(filepath.Join(dir, ".keys.lock"), os.O_CREATE|os.O_RDWR, secretMode)
	if err == nil {
		defer f.Close()
		err = lock(f)
	}
	if err != nil {
		return fmt.Errorf("lock the keys: %w", err)
	}
	return change()
}
