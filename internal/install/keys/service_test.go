package keys_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"exhibit/internal/audit"
	"exhibit/internal/install/keys"
	"exhibit/internal/install/keys/keyservice"
	"exhibit/internal/install/keys/keyservice/keyservicetest"
	"exhibit/internal/ledger"
	"exhibit/internal/test"
	"exhibit/internal/test/env"
)

func TestMain(m *testing.M) { env.Main(m) }

// service has the keys "package" and "ledger".
type service struct {
	url func(name string) string
	// renew gives a name a new key, as the service's own operator would.
	renew    func(name string)
	down, up func()
}

func (s service) paths(dir string) keys.Paths {
	return keys.Paths{Dir: dir, SigningKey: s.url("package"), LedgerKey: s.url("ledger")}
}

func onEachService(t *testing.T, run func(*testing.T, service)) {
	t.Parallel()
	t.Run("vault", func(t *testing.T) {
		t.Parallel()
		v := keyservicetest.StartVault(t, "package", "ledger")
		token := v.TokenFile(keyservicetest.Policy)
		run(t, service{
			url:   func(name string) string { return v.KeyURL(name, token) },
			renew: func(name string) { v.Write("transit/keys/" + name + "/rotate") },
			down:  v.Kill, up: func() { v.Start(); v.Unseal() },
		})
	})
	t.Run("kms", func(t *testing.T) {
		t.Parallel()
		k := keyservicetest.StartKMS(t, "package", "ledger")
		run(t, service{
			url:   func(name string) string { return k.KeyURL("alias/" + name) },
			renew: func(name string) { k.Create(name) },
			down:  func() { k.Down.Store(true) }, up: func() { k.Down.Store(false) },
		})
	})
}

// signWith returns the public key under which a signature of the key is good.
func signWith(load func() (crypto.Signer, error)) (ed25519.PublicKey, error) {
	key, err := load()
	if err != nil {
		return nil, err
	}
	public := key.Public().(ed25519.PublicKey)
	signature, err := ledger.Sign(key, []byte("message"))
	if err == nil && !ed25519.Verify(public, []byte("message"), signature) {
		err = errors.New("the signature is not good")
	}
	return public, err
}

func TestKeysInAServiceNeverLieOnDisk(t *testing.T) {
	onEachService(t, func(t *testing.T, s service) {
		dir := t.TempDir()
		k := keys.Open(s.paths(dir))
		test.Must(t, k.Create())
		_, err := look(k)
		test.Must(t, err)
		if files := slices.Sorted(maps.Keys(contents(t, dir))); !slices.Equal(files, []string{"intake-secret.pem", "keyring.pem", "keys.pem"}) {
			t.Errorf("the folder has %q", files)
		}
	})
}

func TestAKeyInAServiceSignsOnlyOnceTheKeyFileListsIt(t *testing.T) {
	onEachService(t, func(t *testing.T, s service) {
		inFiles, dir := created(t)
		before, err := look(inFiles)
		test.Must(t, err)
		if _, err := keys.Open(s.paths(dir)).LedgerKey(); !errors.Is(err, keyservice.ErrWrongKey) || !strings.Contains(err.Error(), "key rotate ledger") {
			t.Errorf("got %v, want to be told how to move", err)
		}
		test.Must(t, keys.Open(s.paths(dir)).Rotate(keys.Package, keys.Ledger))
		running := keys.Open(s.paths(dir))
		moved, err := signWith(running.LedgerKey)
		test.Must(t, err)

		s.renew("ledger")
		if used, err := signWith(running.LedgerKey); err != nil || !used.Equal(moved) {
			t.Errorf("a version that recipients cannot know is in use, or none: %v", err)
		}
		test.Must(t, keys.Open(s.paths(dir)).Rotate(keys.Ledger))
		rotated, err := signWith(running.LedgerKey)
		test.Must(t, err)
		trusted, err := running.KeyFile()
		test.Must(t, err)
		if len(trusted) != 5 || !trusted[2].Key.Equal(rotated) || !trusted[3].Key.Equal(moved) || !trusted[4].Key.Equal(before.ledgerKey) {
			t.Errorf("the key file does not list the three ledger keys, newest first: %v", trusted)
		}
	})
}

func TestAnOutageIsNamedAndEnds(t *testing.T) {
	onEachService(t, func(t *testing.T, s service) {
		k := keys.Open(s.paths(t.TempDir()))
		test.Must(t, k.Create())
		_, err := signWith(k.PackageKey)
		test.Must(t, err)
		s.down()
		for range 2 { // when it signs, and then when it is loaded
			_, err := signWith(k.PackageKey)
			if refusal, ok := errors.AsType[*audit.Error](err); !ok || refusal.Code != audit.CodeKeyUnavailable || errors.Is(err, keyservice.ErrWrongKey) ||
				!strings.Contains(err.Error(), keyservice.Name(s.url("package"))) || strings.Contains(refusal.Message, "://") {
				t.Errorf("got %v, want an outage that names the key to operators alone", err)
			}
		}
		s.up()
		env.Eventually(t, "the key signs again", func() bool { _, err := signWith(k.PackageKey); return err == nil })
	})
}

func TestOneKeyInAServiceCannotServeBothPurposes(t *testing.T) {
	onEachService(t, func(t *testing.T, s service) {
		_, dir := created(t)
		before := contents(t, dir)
		both := keys.Paths{Dir: dir, SigningKey: s.url("ledger"), LedgerKey: s.url("ledger")}
		if err := keys.Open(both).Rotate(); err == nil || !strings.Contains(err.Error(), "the same key") || !maps.Equal(before, contents(t, dir)) {
			t.Errorf("got %v, want a refusal that changes nothing", err)
		}
		if both.Dir = t.TempDir(); keys.Open(both).Create() == nil {
			t.Error("the package key may sign heads")
		}
	})
}

func TestVault(t *testing.T) {
	t.Parallel()
	v := keyservicetest.StartVault(t, "package")
	root, dir := v.TokenFile(""), t.TempDir()
	with := func(url string) *keys.Keys { return keys.Open(keys.Paths{Dir: dir, SigningKey: url}) }
	test.Must(t, with(v.KeyURL("package", root)).Create())

	t.Run("a rotation makes a version if its token may", func(t *testing.T) {
		running := with(v.KeyURL("package", v.TokenFile(keyservicetest.Policy)))
		old, err := signWith(running.PackageKey)
		test.Must(t, err)
		if err := running.Rotate(keys.Package); err == nil || !strings.Contains(err.Error(), "permission denied") {
			t.Errorf("got %v, want Vault's refusal", err)
		}
		test.Must(t, with(v.KeyURL("package", root)).Rotate(keys.Package))
		if now, err := signWith(running.PackageKey); err != nil || now.Equal(old) {
			t.Errorf("the old version still signs, or none: %v", err)
		}
	})
	t.Run("a token that cannot sign is noticed before any work, and its successor is read", func(t *testing.T) {
		token := v.TokenFile(`path "transit/keys/*" { capabilities = ["read"] }`)
		k := with(v.KeyURL("package", token))
		if _, err := k.PackageKey(); audit.CodeOf(err) != audit.CodeKeyUnavailable || !strings.Contains(err.Error(), "403") || strings.Contains(err.Error(), "\n") {
			t.Errorf("got %q, want Vault's refusal in one line", err)
		}
		test.Must(t, os.Rename(v.TokenFile(keyservicetest.Policy), token))
		env.Eventually(t, "the new token is used", func() bool { _, err := k.PackageKey(); return err == nil })
	})
	t.Run("a proxy's 404 is an outage, and the endpoint's password is not shown", func(t *testing.T) {
		proxy := httptest.NewServer(http.NotFoundHandler())
		defer proxy.Close()
		_, err := with("vault://package?endpoint=" + strings.Replace(proxy.URL, "//", "//user:hunter2@", 1)).PackageKey()
		if err == nil || errors.Is(err, keyservice.ErrWrongKey) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v", err)
		}
	})
	t.Run("an unfit key is refused", func(t *testing.T) {
		v.Write("transit/keys/aes")
		v.Write("transit/keys/ecdsa", "type", "ecdsa-p256")
		v.Write("transit/keys/derived", "type", "ed25519", "derived", "true")
		for name, words := range map[string]string{"aes": "must be ed25519", "ecdsa": "must be ed25519", "derived": "not derived", "missing": "has no key"} {
			if _, err := with(v.KeyURL(name, root)).PackageKey(); !errors.Is(err, keyservice.ErrWrongKey) || !strings.Contains(err.Error(), words) {
				t.Errorf("%s: got %v, want %q", name, err, words)
			}
		}
	})
}

// wrongSigner has one key's public half, and signs with another.
type wrongSigner struct{ crypto.Signer }

func (wrongSigner) Sign(io.Reader, []byte, crypto.SignerOpts) ([]byte, error) {
	return make([]byte, ed25519.SignatureSize), nil
}

func TestKMS(t *testing.T) {
	t.Parallel()
	kms := keyservicetest.StartKMS(t)
	with := func(id string) *keys.Keys { return keys.Open(keys.Paths{Dir: t.TempDir(), SigningKey: kms.KeyURL(id)}) }
	k := with(kms.Create("package"))
	test.Must(t, k.Create())
	key, err := k.PackageKey()
	test.Must(t, err)

	calls := kms.Calls.Load()
	if _, err := signWith(k.PackageKey); err != nil || kms.Calls.Load() != calls+1 {
		t.Errorf("a signature took %d calls: %v", kms.Calls.Load()-calls, err)
	}
	if _, err := ledger.Sign(key, make([]byte, 4097)); audit.CodeOf(err) != audit.CodeManifestTooLarge {
		t.Errorf("got %v, want a refusal that is no outage", err)
	}
	_, err = ledger.Sign(key, make([]byte, 4096))
	test.Must(t, err)
	if err := k.Rotate(keys.Package); err == nil || !strings.Contains(err.Error(), "create another") {
		t.Errorf("got %v, want to be told to create a key", err)
	}

	p256, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	test.Must(t, err)
	for id, words := range map[string]string{kms.Import("p256", p256): "ECC_NIST_EDWARDS25519", "alias/missing": "no such key"} {
		if err := with(id).Create(); !errors.Is(err, keyservice.ErrWrongKey) || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
	liar := with(kms.Import("liar", wrongSigner{key}))
	test.Must(t, liar.Create())
	if _, err := liar.PackageKey(); err == nil || !strings.Contains(err.Error(), "does not match") {
		t.Errorf("got %v, want a bad signature to be noticed", err)
	}
}

func TestABadKeyURLIsRefusedWithoutItsSecrets(t *testing.T) {
	t.Setenv("VAULT_ADDR", "")
	t.Setenv("VAULT_AGENT_ADDR", "")
	t.Setenv("VAULT_PROXY_ADDR", "")
	for url, words := range map[string]string{
		"gcpkms://key":                            "must be a file",
		"vault://":                                "the key's name",
		"vault://root:hunter2@transit/key":        "no user or password",
		"vault://transit/key?token=hunter2":       `unknown setting "token"`,
		"vault://transit/key":                     "VAULT_ADDR",
		"awskms://alias/key?endpoint=localhost:1": "neither http",
	} {
		_, err := keys.Open(keys.Paths{LedgerKey: url}).LedgerKey()
		if err == nil || !strings.HasPrefix(err.Error(), "--ledger-key: ") || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", url, err, words)
		}
	}
}
