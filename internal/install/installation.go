package install

import (
	"bytes"
	"context"
	"crypto"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"exhibit/internal/audit"
	"exhibit/internal/install/keys/keyservice"
	"exhibit/internal/ledger"
	"exhibit/internal/store/postgres"
)

// secret is one of the files that a process may hold.
type secret struct {
	needs Needs
	// match reads the file and compares it with the installation, which
	// adopts it if it knows no such secret yet.
	match func(*Backend, *postgres.Installation) error
}

// The key file comes first, since it vouches for the keys.
var secrets = []secret{
	{KeyFile, (*Backend).matchKeyFile},
	{PackageKey, (*Backend).matchPackageKey},
	{LedgerKey, (*Backend).matchLedgerKey},
	{Writing, (*Backend).matchKeyring},
	{Writing, (*Backend).matchIntakeSecret},
}

// matchInstallation refuses a process whose secrets or event store are not the
// installation's. Secrets are made only for a database that knows none.
func (b *Backend) matchInstallation(ctx context.Context, eventStore string) error {
	if b.options.Needs == 0 {
		return nil
	}
	return b.DB.UpdateInstallation(ctx, func(in *postgres.Installation, exists bool) error {
		err := b.matchSecrets(in, !exists)
		if !exists && errors.Is(err, fs.ErrNotExist) {
			if err = b.Keys.Create(); err == nil {
				err = b.matchSecrets(in, true)
			}
		}
		if err != nil || !b.needs(Events) || in.EventStore == eventStore {
			return err
		}
		used, err := b.DB.Events.HasEvents(ctx)
		if err == nil && used && in.EventStore != "" {
			return audit.Errorf(audit.Conflict, "wrong_event_store", "this installation keeps its events in %s, not in %s", in.EventStore, eventStore).
				WithHint("set --events-url as it was; events do not move between stores")
		}
		in.EventStore = eventStore
		return err
	})
}

// matchSecrets matches the secrets that the process needs, the key file if it
// has one and, if all is true, any others that it has.
func (b *Backend) matchSecrets(in *postgres.Installation, all bool) error {
	for _, s := range secrets {
		needed := b.needs(s.needs)
		if !needed && !all && s.needs != KeyFile {
			continue
		}
		if err := s.match(b, in); err != nil && (needed || !errors.Is(err, fs.ErrNotExist)) {
			return err
		}
	}
	return nil
}

func wrongSecret(what, flag string) error {
	return audit.Errorf(audit.Conflict, "wrong_secret", "the %s does not match the one that this database was set up with", what).
		WithHint("use the installation's own data folder with --data, or its file with --%s", flag)
}

func (b *Backend) matchKeyFile(in *postgres.Installation) error {
	file, err := b.Keys.KeyFile()
	if err != nil {
		return err
	}
	if len(in.LedgerKey) > 0 && !file.Trusts(ledger.LedgerKey, in.LedgerKey) {
		return wrongSecret("key file", "key-file")
	}
	adopt := len(in.LedgerKey) == 0
	for _, k := range file {
		if k.Purpose == ledger.LedgerKey && adopt {
			in.LedgerKey = k.Key // ends as the oldest
		} else if k.Purpose == ledger.PackageKey && !contains(in.PackageKeys, k.Key) {
			in.PackageKeys = append(in.PackageKeys, k.Key)
		}
	}
	return nil
}

func contains(list [][]byte, item []byte) bool {
	return slices.ContainsFunc(list, func(other []byte) bool { return bytes.Equal(other, item) })
}

// tryKeyServices refuses a key in a service that is the wrong one. A service that is down stops no start, so that intake
// goes on. Such a key is compared with the key file whenever it is used, and here no transaction waits for the answer.
func (b *Backend) tryKeyServices() error {
	for _, k := range []struct {
		needs Needs
		flag  string
		load  func() (crypto.Signer, error)
	}{{PackageKey, b.flags.SigningKey, b.Keys.PackageKey}, {LedgerKey, b.flags.LedgerKey, b.Keys.LedgerKey}} {
		if !b.needs(k.needs) || !keyservice.IsURL(k.flag) {
			continue
		}
		if _, err := k.load(); audit.CodeOf(err) == audit.CodeKeyUnavailable && !errors.Is(err, keyservice.ErrWrongKey) {
			b.options.Log.Warn("starting without a key; what needs it waits", "error", err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (b *Backend) matchPackageKey(in *postgres.Installation) error {
	if keyservice.IsURL(b.flags.SigningKey) {
		_, err := b.Keys.KeyFile()
		return err
	}
	key, err := b.Keys.PackageKey()
	if err != nil {
		return err
	}
	public, err := ledger.PublicKey(key)
	if err != nil {
		return err
	}
	if len(in.PackageKeys) == 0 {
		in.PackageKeys = [][]byte{public}
	}
	if !contains(in.PackageKeys, public) {
		return wrongSecret("package key", "signing-key")
	}
	return nil
}

func (b *Backend) matchLedgerKey(*postgres.Installation) error {
	if keyservice.IsURL(b.flags.LedgerKey) {
		return nil
	}
	key, err := b.Keys.LedgerKey()
	if err != nil {
		return err
	}
	file, err := b.Keys.KeyFile()
	if err != nil {
		return fmt.Errorf("check the ledger key: %w", err)
	}
	if public, err := ledger.PublicKey(key); err != nil || !file.Trusts(ledger.LedgerKey, public) {
		return wrongSecret("ledger key", "ledger-key")
	}
	return nil
}

func (b *Backend) matchKeyring(in *postgres.Installation) error {
	keyring, err := b.Keys.Keyring()
	if err != nil {
		return err
	}
	if len(in.KeyringCheck) > 0 && !hmac.Equal(in.KeyringCheck, keyring.Check()) {
		return wrongSecret("keyring", "keyring")
	}
	in.KeyringCheck = keyring.Check()
	return nil
}

// intakeCheck identifies an intake secret, and reveals nothing of it.
func intakeCheck(secret []byte) []byte {
	mac := hmac.New(sha256.New, secret)
	mac.Write([]byte("exhibit.intake-check.v1\n"))
	return mac.Sum(nil)
}

// matchIntakeSecret moves the installation on to the current secret, after
// which a process that has missed the rotation is refused.
func (b *Backend) matchIntakeSecret(in *postgres.Installation) error {
	known, err := b.Keys.IntakeSecrets()
	if err != nil {
		return err
	}
	checks := make([][]byte, len(known))
	for i, secret := range known {
		checks[i] = intakeCheck(secret)
	}
	if len(in.IntakeCheck) > 0 && !contains(checks, in.IntakeCheck) {
		return wrongSecret("intake secret", "intake-secret")
	}
	in.IntakeCheck = checks[0]
	return nil
}
