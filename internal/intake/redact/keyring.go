package redact

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// KeySize is the size of each key of a Keyring.
const KeySize = 32

// Each kind of thing that is hashed starts with its own prefix.
const (
	prefixAddress   = "exhibit.address.v1\n"
	prefixUserAgent = "exhibit.user-agent.v1\n"
	prefixIdentity  = "exhibit.identity.v1\n"
	prefixRejects   = "exhibit.rejects.v1\n"
	prefixKept      = "exhibit.kept-addresses.v1\n"
	prefixSettings  = "exhibit.settings.v1\n"
	prefixCheck     = "exhibit.keyring.v1\n"
)

const (
	fingerprintSize = 12
	identitySize    = 16
)

// Keyring makes fingerprints and event identities. It is safe for concurrent use.
type Keyring struct {
	// identity is never rotated: a resend must be recognised for ever.
	identity     *macKey
	fingerprints []*macKey // oldest first
}

// NewKeyring returns the keyring of an identity key and one or more
// fingerprint keys, oldest first. These are named k1, k2 and so on, and the
// last is the current one.
func NewKeyring(identity []byte, fingerprintKeys ...[]byte) (*Keyring, error) {
	if len(fingerprintKeys) == 0 {
		return nil, errors.New("a keyring needs a fingerprint key")
	}
	var keys []*macKey
	for _, key := range slices.Concat([][]byte{identity}, fingerprintKeys) {
		if len(key) != KeySize {
			return nil, fmt.Errorf("a key of the keyring has %d bytes, not %d", len(key), KeySize)
		}
		keys = append(keys, newMACKey(key))
	}
	return &Keyring{identity: keys[0], fingerprints: keys[1:]}, nil
}

// Check returns a value that identifies the keyring, survives rotation, and reveals nothing of its keys.
func (k *Keyring) Check() []byte {
	sum := k.identity.sum(prefixCheck, "")
	return sum[:]
}

// FingerprintKeys returns how many fingerprint keys there are.
func (k *Keyring) FingerprintKeys() int { return len(k.fingerprints) }

// RejectCipher encrypts the addresses in stream records that are set aside. No rotation changes its key.
func (k *Keyring) RejectCipher() (cipher.AEAD, error) { return k.newCipher(prefixRejects, "") }

// newCipher returns AES-256-GCM, with random nonces, under a key for one purpose and tenant.
func (k *Keyring) newCipher(prefix, tenant string) (cipher.AEAD, error) {
	key := k.identity.sum(prefix, tenant)
	block, err := aes.NewCipher(key[:])
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// Address returns the fingerprint of an IP address under the current key, or "" for an empty one.
// Other text, such as a host name, is fingerprinted too.
func (k *Keyring) Address(tenant, address string) string {
	return k.fingerprint(len(k.fingerprints), prefixAddress, tenant, canonicalAddress(address))
}

// Addresses returns the fingerprint of an address under every key, newest first.
func (k *Keyring) Addresses(tenant, address string) []string {
	return k.underEveryKey(prefixAddress, tenant, canonicalAddress(address))
}

func (k *Keyring) userAgents(tenant, userAgent string) []string {
	return k.underEveryKey(prefixUserAgent, tenant, userAgent)
}

func (k *Keyring) underEveryKey(prefix, tenant, value string) (all []string) {
	for n := len(k.fingerprints); n > 0 && value != ""; n-- {
		all = append(all, k.fingerprint(n, prefix, tenant, value))
	}
	return all
}

// UserAgent returns the fingerprint of a user agent under the current key, or
// "" for none.
func (k *Keyring) UserAgent(tenant, userAgent string) string {
	return k.fingerprint(len(k.fingerprints), prefixUserAgent, tenant, userAgent)
}

// Identity returns a keyed hash of an event's content that no rotation changes.
func (k *Keyring) Identity(tenant string, content ...string) []byte {
	sum := k.identity.sum(prefixIdentity, tenant, content...)
	return slices.Clone(sum[:identitySize])
}

func (k *Keyring) fingerprint(n int, prefix, tenant, value string) string {
	if value == "" {
		return ""
	}
	sum := k.fingerprints[n-1].sum(prefix, tenant, value)
	out := strconv.AppendInt(append(make([]byte, 0, 32), 'k'), int64(n), 10)
	return string(hex.AppendEncode(append(out, ':'), sum[:fingerprintSize]))
}

// canonicalAddress normalises an IP address: no port, brackets or zone, and IPv4 in its own form.
func canonicalAddress(s string) string {
	s = strings.TrimSpace(s)
	host := s
	if inner, ok := strings.CutPrefix(s, "["); ok {
		host, _, _ = strings.Cut(inner, "]")
	} else if colons := strings.Count(s, ":"); colons == 0 {
		return strings.ToLower(s) // IPv4 has one spelling
	} else if colons == 1 {
		host, _, _ = strings.Cut(s, ":")
	}
	address, err := netip.ParseAddr(host)
	if err != nil {
		// Some servers write ::ffff:192.0.2.7:443.
		if port := strings.LastIndexByte(s, ':'); port > 0 && strings.Contains(s[:port], ".") {
			address, err = netip.ParseAddr(s[:port])
		}
	}
	if err != nil {
		return strings.ToLower(s)
	}
	return address.Unmap().WithZone("").String()
}

// macKey computes HMAC-SHA256 under one key. It pools its states, since setting
// one up costs more than using it.
type macKey struct{ states sync.Pool }

type macState struct {
	mac hash.Hash
	buf []byte
}

func newMACKey(key []byte) *macKey {
	return &macKey{sync.Pool{New: func() any { return &macState{mac: hmac.New(sha256.New, key)} }}}
}

func (k *macKey) sum(prefix, tenant string, values ...string) [sha256.Size]byte {
	state := k.states.Get().(*macState)
	defer k.states.Put(state)
	buf := appendSized(append(state.buf[:0], prefix...), tenant)
	for _, v := range values {
		buf = appendSized(buf, v)
	}
	state.mac.Reset()
	state.mac.Write(buf)
	state.buf = state.mac.Sum(buf[:0])
	return [sha256.Size]byte(state.buf)
}

func appendSized(b []byte, s string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(s))), s...)
}
