// Package keys keeps an installation's secrets outside the database: in files or, for the
// two keys that sign, in a service. A file is read when it is first needed and again whenever it
// has changed, so a process needs only the files of its server roles, and sees a rotation at once.
package keys

import (
	"cmp"
	"crypto"
	"crypto/ed25519"
	"path/filepath"
	"slices"

	"exhibit/internal/install/keys/keyservice"
	"exhibit/internal/intake/redact"
	"exhibit/internal/ledger"
)

// Paths says where the files are. One that has no path of its own is in Dir.
type Paths struct {
	Dir          string
	SigningKey   string // signing-key.pem, the package key, or the URL of a key in a service
	LedgerKey    string // ledger-key.pem, or such a URL
	KeyFile      string // keys.pem, the public keys
	Keyring      string // keyring.pem
	IntakeSecret string // intake-secret.pem
}

// Keys gives access to the files. It is safe for concurrent use. When a file
// is missing, the error matches fs.ErrNotExist.
type Keys struct {
	packageKey signingKey
	ledgerKey  signingKey
	keyFile    file[ledger.KeyFile]
	keyring    file[*redact.Keyring]
	intake     file[[][]byte]
}

// signingKey is a package key or a ledger key, in a file or in a service.
type signingKey interface {
	load() (crypto.Signer, error)
	// first returns the key of a new installation.
	first() (ed25519.PublicKey, error)
	// next returns the key that a rotation moves to. use is called once the key file lists it.
	next(trusted ledger.KeyFile) (_ ed25519.PublicKey, use func() error, _ error)
}

// Open returns the keys at the paths. It touches no file and no service.
func Open(p Paths) *Keys {
	at := func(path, name, what, flag string) location {
		return location{path: cmp.Or(path, filepath.Join(p.Dir, name)), what: what, flag: flag}
	}
	k := &Keys{
		keyFile: file[ledger.KeyFile]{location: at(p.KeyFile, "keys.pem", "key file", "--key-file"), parse: ledger.ParseKeyFile},
		keyring: file[*redact.Keyring]{location: at(p.Keyring, "keyring.pem", "keyring", "--keyring"), parse: parseKeyring},
		intake:  file[[][]byte]{location: at(p.IntakeSecret, "intake-secret.pem", "intake secret", "--intake-secret"), parse: parseIntakeSecrets},
	}
	signer := func(purpose ledger.Purpose, path, name, flag string) signingKey {
		if keyservice.IsURL(path) {
			return newServiceKey(purpose, path, flag, k.keyFile.load)
		}
		return &fileKey{file[crypto.Signer]{location: at(path, name, string(purpose)+" key", flag), parse: parsePrivateKey}}
	}
	k.packageKey = signer(ledger.PackageKey, p.SigningKey, "signing-key.pem", "--signing-key")
	k.ledgerKey = signer(ledger.LedgerKey, p.LedgerKey, "ledger-key.pem", "--ledger-key")
	return k
}

// PackageKey returns the key that signs manifests.
func (k *Keys) PackageKey() (crypto.Signer, error) { return k.packageKey.load() }

// LedgerKey returns the key that signs heads.
func (k *Keys) LedgerKey() (crypto.Signer, error) { return k.ledgerKey.load() }

// KeyFile returns every public key that the installation has had: the package
// keys and then the ledger keys, each newest first. A key is listed before it
// signs anything, so read the key file after a signature to check it.
func (k *Keys) KeyFile() (ledger.KeyFile, error) {
	f, err := k.keyFile.load()
	return slices.Clone(f), err
}

// Keyring returns the keyring that makes fingerprints.
func (k *Keys) Keyring() (*redact.Keyring, error) { return k.keyring.load() }

// IntakeSecrets returns every secret that has authenticated batches, the
// current one first. The caller must not change them.
func (k *Keys) IntakeSecrets() ([][]byte, error) { return k.intake.load() }
