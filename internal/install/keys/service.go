package keys

import (
	"context"
	"crypto"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/install/keys/keyservice"
	"exhibit/internal/ledger"
)

const (
	// serviceTimeout bounds one call, with its retries.
	serviceTimeout = 4 * time.Second
	// failurePause is how long a failure is repeated before the service is asked again.
	failurePause = time.Second
	// trialMessage is signed to learn that signing works. It is neither a manifest nor a record of the ledger.
	trialMessage = "exhibit.key-check.v1\n"
)

// serviceKey is a key in AWS KMS or Vault. Of its versions, it signs with the one that the key file lists
// first. So a version that recipients cannot know yet is never used.
type serviceKey struct {
	purpose ledger.Purpose
	name    string
	open    func() (keyservice.Key, error)
	keyFile func() (ledger.KeyFile, error)

	choosing sync.Mutex
	last     atomic.Pointer[choice]
}

// choice is the version that was picked under one key file, or the latest failure.
type choice struct {
	signer  crypto.Signer
	keyFile ledger.KeyFile
	err     error
	at      time.Time
}

func newServiceKey(purpose ledger.Purpose, url, flag string, keyFile func() (ledger.KeyFile, error)) *serviceKey {
	return &serviceKey{purpose: purpose, name: keyservice.Name(url), keyFile: keyFile, open: sync.OnceValues(func() (keyservice.Key, error) {
		key, err := keyservice.Open(url)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", flag, err)
		}
		return key, nil
	})}
}

// LedgerKeyInService returns the ledger key at an awskms:// or vault:// URL, for a command that has no data folder.
func LedgerKeyInService(url string, trusted ledger.KeyFile) (crypto.Signer, error) {
	return newServiceKey(ledger.LedgerKey, url, "--ledger-key", func() (ledger.KeyFile, error) { return trusted, nil }).load()
}

// load asks the service only at first, when the key file has changed, and after a failure. It
// returns a signer only once that has signed, so that no work is begun that cannot be finished.
func (k *serviceKey) load() (crypto.Signer, error) {
	service, err := k.open()
	if err != nil {
		return nil, err
	}
	trusted, err := k.keyFile()
	if err != nil {
		return nil, fmt.Errorf("a %s key in a service needs the key file: %w", k.purpose, err)
	}
	k.choosing.Lock()
	defer k.choosing.Unlock()
	sameKey := func(a, b ledger.TrustedKey) bool { return a.Key.Equal(b.Key) }
	if c := k.last.Load(); c != nil && (c.err != nil && time.Since(c.at) < failurePause || slices.EqualFunc(c.keyFile, trusted, sameKey)) {
		return c.signer, c.err
	}
	signer, err := k.choose(service, trusted)
	if err == nil {
		_, err = signer.sign([]byte(trialMessage))
	}
	if err != nil {
		return nil, k.failed(err)
	}
	k.last.Store(&choice{signer: signer, keyFile: trusted})
	return signer, nil
}

func (k *serviceKey) choose(service keyservice.Key, trusted ledger.KeyFile) (serviceSigner, error) {
	versions, err := versionsOf(service)
	if err != nil {
		return serviceSigner{}, err
	}
	for _, listed := range trusted {
		for _, v := range versions {
			if listed.Purpose == k.purpose && listed.Key.Equal(v.Public) {
				return serviceSigner{k, service, v}, nil
			}
		}
	}
	return serviceSigner{}, fmt.Errorf("%w: the key file does not list it as a %s key; to move to it, run `exhibit key rotate %[2]s` with the same URL",
		keyservice.ErrWrongKey, k.purpose)
}

func (k *serviceKey) failed(cause error) error {
	err := serviceError{k.named(cause), k.purpose}
	k.last.Store(&choice{err: err, at: time.Now()})
	return err
}

func (k *serviceKey) named(err error) error {
	return fmt.Errorf("the %s key %s: %w", k.purpose, k.name, err)
}

// serviceError reads as its cause, which may name hosts and is for operators. It also holds the refusal that others see.
type serviceError struct {
	error
	purpose ledger.Purpose
}

func (e serviceError) Unwrap() []error {
	if e.purpose == ledger.LedgerKey {
		return []error{audit.ErrLedgerKeyUnavailable, e.error}
	}
	return []error{audit.ErrPackageKeyUnavailable, e.error}
}

func versionsOf(service keyservice.Key) ([]keyservice.Version, error) {
	ctx, cancel := context.WithTimeout(context.Background(), serviceTimeout)
	defer cancel()
	return service.Versions(ctx)
}

func (k *serviceKey) first() (ed25519.PublicKey, error) {
	public, _, err := k.next(nil)
	return public, err
}

// next returns the service's newest version, after making another if trusted has that one.
func (k *serviceKey) next(trusted ledger.KeyFile) (_ ed25519.PublicKey, use func() error, err error) {
	service, err := k.open()
	if err != nil {
		return nil, nil, err
	}
	versions, err := versionsOf(service)
	for _, v := range versions {
		if slices.ContainsFunc(trusted, func(t ledger.TrustedKey) bool { return t.Purpose != k.purpose && t.Key.Equal(v.Public) }) {
			err = errSameKey
		}
	}
	if err == nil && trusted.Trusts(k.purpose, versions[len(versions)-1].Public) {
		ctx, cancel := context.WithTimeout(context.Background(), serviceTimeout)
		defer cancel()
		if err = service.AddVersion(ctx); err == nil {
			versions, err = versionsOf(service)
		}
	}
	if err != nil {
		return nil, nil, k.named(err)
	}
	return versions[len(versions)-1].Public, func() error { return nil }, nil
}

// serviceSigner signs with one version.
type serviceSigner struct {
	key     *serviceKey
	service keyservice.Key
	version keyservice.Version
}

func (s serviceSigner) Public() crypto.PublicKey { return s.version.Public }

func (s serviceSigner) Sign(_ io.Reader, message []byte, _ crypto.SignerOpts) ([]byte, error) {
	signature, err := s.sign(message)
	if err != nil && audit.CodeOf(err) == "" {
		err = s.key.failed(err)
	}
	return signature, err
}

// sign verifies what the service returns: a bad signature on a head would halt its ledger.
func (s serviceSigner) sign(message []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), serviceTimeout)
	defer cancel()
	signature, err := s.service.Sign(ctx, s.version.ID, message)
	if err == nil && !ed25519.Verify(s.version.Public, message, signature) {
		return nil, errors.New("its signature does not match its public key")
	}
	return signature, err
}
