package redact_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"exhibit/internal/intake/redact"
)

// keyring returns a keyring each of whose keys repeats one byte.
func keyring(t *testing.T, identity byte, fingerprints ...byte) *redact.Keyring {
	t.Helper()
	var keys [][]byte
	for _, b := range fingerprints {
		keys = append(keys, bytes.Repeat([]byte{b}, redact.KeySize))
	}
	k, err := redact.NewKeyring(bytes.Repeat([]byte{identity}, redact.KeySize), keys...)
	if err != nil {
		t.Fatal(err)
	}
	return k
}

func TestAnAddressHasOneFingerprintHoweverItIsSpelt(t *testing.T) {
	k, seen := keyring(t, 1, 2), map[string]bool{}
	for _, spellings := range [][]string{
		{"192.0.2.7", "192.0.2.7:443", " 192.0.2.7 ", "::ffff:192.0.2.7", "::FFFF:c000:207", "[::ffff:192.0.2.7]:80", "::ffff:192.0.2.7:80"},
		{"192.0.2.70"},
		{"2001:db8::a", "2001:DB8:0:0:0:0:0:A", "[2001:db8::a]", "[2001:0db8::a]:443", "2001:db8::a%eth0"},
		{"2001:db8::a:443"},
		{"backup.example.com", "Backup.Example.com"},
	} {
		want := k.Address("acme", spellings[0])
		if seen[want] {
			t.Errorf("%s shares its fingerprint with another address", spellings[0])
		}
		seen[want] = true
		for _, s := range spellings {
			if got := k.Address("acme", s); got != want {
				t.Errorf("%q has %s, but %q has %s", s, got, spellings[0], want)
			}
		}
	}
	if k.Address("acme", " ") != "" || k.UserAgent("acme", "") != "" || k.Addresses("acme", "") != nil {
		t.Error("an absent value has a fingerprint")
	}
}

func TestFingerprintsDifferAcrossTenantsKindsAndInstallations(t *testing.T) {
	k := keyring(t, 1, 2)
	all := []string{
		k.Address("a", "bc"), k.Address("b", "bc"), k.Address("ab", "c"), k.UserAgent("a", "bc"), keyring(t, 1, 3).Address("a", "bc"),
		string(k.Identity("a", "b", "c")), string(k.Identity("a", "bc", "")), string(k.Identity("b", "b", "c")),
		string(k.Check()), string(keyring(t, 9, 2).Check()),
	}
	if len(slices.Compact(slices.Sorted(slices.Values(all)))) != len(all) {
		t.Errorf("some are equal: %q", all)
	}
}

func TestRotationKeepsOldFingerprintsIdentitiesAndTheCheck(t *testing.T) {
	old, rotated := keyring(t, 1, 2), keyring(t, 1, 2, 3)
	before, after := old.Address("acme", "192.0.2.7"), rotated.Address("acme", "192.0.2.7")
	if !strings.HasPrefix(before, "k1:") || !strings.HasPrefix(after, "k2:") || before[3:] == after[3:] {
		t.Errorf("%s and %s do not come from two named keys", before, after)
	}
	if got := rotated.Addresses("acme", "192.0.2.7:1"); !slices.Equal(got, []string{after, before}) {
		t.Errorf("a search would look for %q", got)
	}
	if !bytes.Equal(old.Identity("acme", "x"), rotated.Identity("acme", "x")) || !bytes.Equal(old.Check(), rotated.Check()) {
		t.Error("the rotation changed an identity or the check")
	}
}

// Stored fingerprints must stay findable. Python's hmac gave this one.
func TestFingerprintsDoNotChangeBetweenReleases(t *testing.T) {
	if got, want := keyring(t, 1, 2).Address("acme", "192.0.2.7"), "k1:710419b05e236aefc9dd181f"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
