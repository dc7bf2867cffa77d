package keys_test

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"exhibit/internal/install/keys"
	"exhibit/internal/ledger"
	"exhibit/internal/test"
)

func created(t *testing.T) (*keys.Keys, string) {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "data")
	k := keys.Open(keys.Paths{Dir: dir})
	test.Must(t, k.Create())
	return k, dir
}

// view is what one process sees of the keys.
type view struct {
	packageKey, ledgerKey ed25519.PublicKey
	trusted               ledger.KeyFile
	check                 []byte
	fingerprints          []string
	intake                [][]byte
}

func look(k *keys.Keys) (v view, err error) {
	packageKey, err1 := k.PackageKey()
	ledgerKey, err2 := k.LedgerKey()
	trusted, err3 := k.KeyFile()
	keyring, err4 := k.Keyring()
	intake, err5 := k.IntakeSecrets()
	if err := errors.Join(err1, err2, err3, err4, err5); err != nil {
		return v, err
	}
	v = view{
		packageKey.Public().(ed25519.PublicKey), ledgerKey.Public().(ed25519.PublicKey), trusted,
		keyring.Check(), keyring.Addresses("acme", "192.0.2.7"), intake,
	}
	if !trusted.Trusts(ledger.PackageKey, v.packageKey) || !trusted.Trusts(ledger.LedgerKey, v.ledgerKey) {
		return v, errors.New("a key is in use that the key file does not list")
	}
	return v, nil
}

func contents(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	paths, err := filepath.Glob(filepath.Join(dir, "*.pem"))
	test.Must(t, err)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		test.Must(t, err)
		files[filepath.Base(path)] = string(text)
	}
	return files
}

func expectMode(t *testing.T, path string, want fs.FileMode) {
	t.Helper()
	info, err := os.Stat(path)
	test.Must(t, err)
	if info.Mode().Perm() != want {
		t.Errorf("%s has mode %v, want %v", path, info.Mode().Perm(), want)
	}
}

func TestOnlyTheKeyFileIsReadableByOthers(t *testing.T) {
	k, dir := created(t)
	for range 2 {
		expectMode(t, dir, 0o700)
		expectMode(t, filepath.Join(dir, "keys.pem"), 0o644)
		for _, name := range []string{"signing-key.pem", "ledger-key.pem", "keyring.pem", "intake-secret.pem"} {
			expectMode(t, filepath.Join(dir, name), 0o600)
		}
		test.Must(t, k.Rotate())
	}
}

func TestFirstStartsTogetherAgreeOnOneSetOfKeys(t *testing.T) {
	dir, views := t.TempDir(), make([]view, 16)
	var starts sync.WaitGroup
	for i := range views {
		starts.Go(func() {
			k := keys.Open(keys.Paths{Dir: dir})
			err := k.Create()
			if err == nil {
				views[i], err = look(k)
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	starts.Wait()
	for _, v := range views {
		first := views[0]
		if !v.packageKey.Equal(first.packageKey) || !v.ledgerKey.Equal(first.ledgerKey) || !bytes.Equal(v.check, first.check) ||
			!slices.EqualFunc(v.intake, first.intake, bytes.Equal) {
			t.Fatal("two processes hold different keys")
		}
	}
}

func TestCreateFinishesAFirstStartThatWasCutShort(t *testing.T) {
	k, dir := created(t)
	before := contents(t, dir)
	test.Must(t, errors.Join(os.Remove(filepath.Join(dir, "keys.pem")), os.Remove(filepath.Join(dir, "ledger-key.pem"))))
	test.Must(t, k.Create())
	_, err := look(k)
	test.Must(t, err)
	if after := contents(t, dir); after["signing-key.pem"] != before["signing-key.pem"] || after["keyring.pem"] != before["keyring.pem"] {
		t.Error("a secret that was there has been replaced")
	}
}

func TestAWithheldSecretIsNotReplaced(t *testing.T) {
	k, dir := created(t)
	test.Must(t, os.Remove(filepath.Join(dir, "ledger-key.pem")))
	before := contents(t, dir)
	test.Must(t, k.Create())
	if _, err := k.LedgerKey(); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), "--ledger-key") {
		t.Errorf("got %v, want an error that names the flag", err)
	}
	if k.Rotate() == nil || k.Rotate(keys.Package, "other") == nil || !maps.Equal(before, contents(t, dir)) {
		t.Error("a rotation that cannot be done whole succeeded or changed something")
	}
}

func TestAWorkerNeedsOnlyThePackageKey(t *testing.T) {
	k, dir := created(t)
	empty := t.TempDir()
	got, err := keys.Open(keys.Paths{Dir: empty, SigningKey: filepath.Join(dir, "signing-key.pem")}).PackageKey()
	test.Must(t, err)
	if want, _ := k.PackageKey(); !reflect.DeepEqual(got, want) || len(contents(t, empty)) > 0 {
		t.Error("the worker has another key, or made files")
	}
}

func TestOneKeyCannotServeBothPurposes(t *testing.T) {
	dir := t.TempDir()
	both := filepath.Join(dir, "both.pem")
	if keys.Open(keys.Paths{Dir: dir, SigningKey: both, LedgerKey: both}).Create() == nil {
		t.Error("the package key may sign heads")
	}
}

func TestARunningProcessFollowsARotationAndKeepsTheOldForChecking(t *testing.T) {
	for _, kind := range keys.Kinds() {
		running, dir := created(t)
		old, err := look(running)
		test.Must(t, err)
		test.Must(t, keys.Open(keys.Paths{Dir: dir}).Rotate(kind))
		now, err := look(running)
		test.Must(t, err)
		for other, changed := range map[keys.Kind]bool{
			keys.Package: !now.packageKey.Equal(old.packageKey), keys.Ledger: !now.ledgerKey.Equal(old.ledgerKey),
			keys.Fingerprint: now.fingerprints[0] != old.fingerprints[0], keys.Intake: !bytes.Equal(now.intake[0], old.intake[0]),
		} {
			if changed != (other == kind) {
				t.Errorf("after rotating %s, %s changed: %t", kind, other, changed)
			}
		}
		if !now.trusted.Trusts(ledger.PackageKey, old.packageKey) || !now.trusted.Trusts(ledger.LedgerKey, old.ledgerKey) ||
			!slices.Contains(now.fingerprints, old.fingerprints[0]) || !bytes.Equal(now.intake[len(now.intake)-1], old.intake[0]) ||
			!bytes.Equal(now.check, old.check) {
			t.Errorf("rotating %s lost something old", kind)
		}
		if !now.trusted[0].Key.Equal(now.packageKey) {
			t.Errorf("after rotating %s, the current package key is not first", kind)
		}
	}
}

func TestRotationsAtOnceLoseNoKeyAndDisturbNoReader(t *testing.T) {
	running, dir := created(t)
	var rotations sync.WaitGroup
	for range 4 {
		rotations.Go(func() {
			if err := keys.Open(keys.Paths{Dir: dir}).Rotate(); err != nil {
				t.Error(err)
			}
		})
	}
	done := make(chan struct{})
	go func() {
		rotations.Wait()
		close(done)
	}()
	var v view
	for finished := false; !finished; {
		select {
		case <-done:
			finished = true
		default:
		}
		var err error
		if v, err = look(running); err != nil {
			t.Error(err)
			<-done
		}
	}
	if len(v.trusted) != 10 || len(v.fingerprints) != 5 || len(v.intake) != 5 {
		t.Errorf("%d public keys, %d fingerprint keys and %d intake secrets", len(v.trusted), len(v.fingerprints), len(v.intake))
	}
}

func TestRotationKeepsLinksAndModes(t *testing.T) {
	k, dir := created(t)
	link, target := filepath.Join(dir, "signing-key.pem"), filepath.Join(t.TempDir(), "mounted.pem")
	test.Must(t, errors.Join(os.Rename(link, target), os.Symlink(target, link), os.Chmod(target, 0o640)))
	test.Must(t, k.Rotate(keys.Package))
	_, err := os.Readlink(link)
	test.Must(t, err)
	expectMode(t, target, 0o640)
}

func TestADamagedFileIsNamedAndNeverUsed(t *testing.T) {
	k, dir := created(t)
	test.Must(t, k.Rotate())
	files := contents(t, dir)
	for name, text := range files {
		header := strings.LastIndex(text, "-----BEGIN")
		data := header + strings.Index(text[header:], "\n") + 1
		for _, damaged := range []string{"", text[:len(text)-40], text[:data] + "?" + text[data+1:]} {
			path := filepath.Join(dir, name)
			test.Must(t, os.WriteFile(path, []byte(damaged), 0o600))
			if _, err := look(keys.Open(keys.Paths{Dir: dir})); err == nil || !strings.Contains(err.Error(), path) {
				t.Errorf("a damaged %s gave %v", name, err)
			}
			test.Must(t, os.WriteFile(path, []byte(text), 0o600))
		}
	}
}
