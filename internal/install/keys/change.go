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

var errSameKey = errors.New("the package key and the ledger key are the same key; give each its own")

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
			public, err := k.signer(purpose).first()
			if err != nil {
				return err
			}
			trusted = append(trusted, ledger.TrustedKey{Purpose: purpose, Key: public})
		}
		if trusted[0].Key.Equal(trusted[1].Key) {
			return errSameKey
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
// named. An old private key in a file is destroyed; its public key, old
// fingerprint keys and old intake secrets are kept for checking.
func (k *Keys) Rotate(kinds ...Kind) error {
	if len(kinds) == 0 {
		kinds = Kinds()
	}
	if _, err := k.keyFile.load(); err != nil {
		return err
	}
	return k.locked(func() error {
		trusted, err := k.KeyFile()
		if err != nil {
			return err
		}
		added, steps, err := k.planRotation(kinds, trusted)
		if err != nil {
			return err
		}
		if added != nil {
			// A key is listed before it signs. A crash leaves it listed, though not first.
			before := func() error { return k.writeKeyFile(slices.Concat(trusted, added)) }
			after := func() error { return k.writeKeyFile(slices.Concat(added, trusted)) }
			steps = append(slices.Insert(steps, 0, before), after)
		}
		for i := 0; err == nil && i < len(steps); i++ {
			err = steps[i]()
		}
		return err
	})
}

// planRotation finds what is wrong before any file is changed. It returns the new public keys, and what puts the new secrets to use.
func (k *Keys) planRotation(kinds []Kind, trusted ledger.KeyFile) (added ledger.KeyFile, steps []func() error, err error) {
	for _, kind := range slices.Compact(slices.Sorted(slices.Values(kinds))) {
		var step func() error
		switch kind {
		case Package, Ledger:
			key := ledger.TrustedKey{Purpose: ledger.Purpose(kind)}
			key.Key, step, err = k.signer(key.Purpose).next(slices.Concat(trusted, added))
			added = append(added, key)
		case Fingerprint:
			_, err = k.keyring.load()
			step = func() error { return k.keyring.addSecret(fingerprintBlock) }
		case Intake:
			_, err = k.intake.load()
			step = func() error { return k.intake.addSecret(intakeBlock) }
		default:
			err = fmt.Errorf("%q is not a kind of key; the kinds are %v", kind, Kinds())
		}
		if steps = append(steps, step); err != nil {
			return nil, nil, err
		}
	}
	return added, steps, nil
}

func (k *Keys) signer(purpose ledger.Purpose) signingKey {
	if purpose == ledger.LedgerKey {
		return k.ledgerKey
	}
	return k.packageKey
}

// fileKey is a private key in a file.
type fileKey struct{ file[crypto.Signer] }

func (f *fileKey) first() (ed25519.PublicKey, error) {
	_, text, err := newPrivateKey()
	if err != nil {
		return nil, err
	}
	key, err := ensure(&f.file, text)
	if err != nil {
		return nil, err
	}
	return ledger.PublicKey(key)
}

func (f *fileKey) next(ledger.KeyFile) (_ ed25519.PublicKey, use func() error, _ error) {
	if _, err := f.load(); err != nil {
		return nil, nil, err
	}
	public, private, err := newPrivateKey()
	return public, func() error { return f.write(private, secretMode) }, err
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
