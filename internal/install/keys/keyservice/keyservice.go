// Package keyservice signs with Ed25519 keys that never leave AWS KMS or Vault.
package keyservice

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// Key is a key's name in a service. It is safe for concurrent use.
type Key interface {
	// Versions returns the keys that the name stands for, the newest last. There is at least one.
	Versions(ctx context.Context) ([]Version, error)
	// Sign signs the whole message with the version of that id.
	Sign(ctx context.Context, id string, message []byte) ([]byte, error)
	// AddVersion has the service make a new version.
	AddVersion(ctx context.Context) error
}

// Version is one pair of keys.
type Version struct {
	ID     string
	Public ed25519.PublicKey
}

// ErrWrongKey marks an answer that the key is missing or unfit, unlike an outage or a token that has expired.
var ErrWrongKey = errors.New("wrong key")

// IsURL reports whether the value of a flag names a key in a service, and not a file.
func IsURL(value string) bool { return strings.Contains(value, "://") }

// Name returns the URL without its settings, for messages.
func Name(rawURL string) string {
	name, _, _ := strings.Cut(rawURL, "?")
	return name
}

// Open returns the key of an awskms:// or a vault:// URL. It sends nothing.
func Open(rawURL string) (Key, error) {
	// An ARN has colons where url.Parse wants a port.
	scheme, rest, _ := strings.Cut(rawURL, "://")
	name, query, _ := strings.Cut(rest, "?")
	settings, err := url.ParseQuery(query)
	name = strings.Trim(name, "/")
	endpoint := settings.Get("endpoint")
	switch {
	case scheme != "awskms" && scheme != "vault":
		return nil, errors.New("it must be a file, awskms://alias/NAME or vault://transit/NAME")
	case err != nil || name == "" || strings.Contains(name, "@"):
		return nil, errors.New("the URL must be the key's name, with no user or password, and then any settings after a ?")
	case endpoint != "" && !strings.HasPrefix(endpoint, "http://") && !strings.HasPrefix(endpoint, "https://"):
		return nil, errors.New("the endpoint starts with neither http:// nor https://")
	case scheme == "vault":
		return openVault(name, settings)
	}
	return openKMS(name, settings)
}

func onlySettings(settings url.Values, known ...string) error {
	for name := range settings {
		if !slices.Contains(known, name) {
			return fmt.Errorf("the URL has the unknown setting %.40q; it takes %s", name, strings.Join(known, " and "))
		}
	}
	return nil
}
