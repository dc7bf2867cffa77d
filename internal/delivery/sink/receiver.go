package sink

import (
	"crypto/rand"
	"encoding/base64"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"exhibit/internal/audit"
	"exhibit/internal/intake/redact"
)

// Receiver is where a sink sends, and how it signs in there.
type Receiver struct {
	Kind        audit.SinkKind
	URL, Secret string
	// Private says that it is sent details or addresses.
	Private bool
}

const (
	maxURLBytes    = 2048
	maxSecretBytes = 4096
	secretPrefix   = "whsec_"
	minKeyBytes    = 16
)

// NewSecret returns a secret with which to sign webhooks.
func NewSecret() string {
	key := make([]byte, 32)
	_, _ = rand.Read(key) // it never fails
	return secretPrefix + base64.StdEncoding.EncodeToString(key)
}

// signingKey returns nil unless the secret is in the form of Standard Webhooks.
func (r Receiver) signingKey() []byte {
	encoded, ok := strings.CutPrefix(r.Secret, secretPrefix)
	if key, err := base64.StdEncoding.DecodeString(encoded); ok && err == nil && len(key) >= minKeyBytes {
		return key
	}
	return nil
}

func invalid(format string, args ...any) *audit.Error {
	return audit.Errorf(audit.Invalid, "invalid_request", format, args...)
}

// Check refuses a receiver to which nothing could be sent. It resolves no name, and repeats neither the URL nor the secret.
func (r Receiver) Check(allowed Networks) error {
	const urlField, secretField = audit.Field("url"), audit.Field("secret")
	u, err := url.Parse(r.URL)
	switch {
	case r.Kind != audit.SinkWebhook && r.Kind != audit.SinkSplunk && r.Kind != audit.SinkOTLP:
		return invalid("%s is %.20q, and must be webhook, splunk or otlp", audit.Field("kind"), r.Kind)
	case len(r.URL) > maxURLBytes:
		return invalid("%s has %d bytes, and may have %d", urlField, len(r.URL), maxURLBytes)
	case err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http":
		return invalid("%s must be an https:// or http:// address", urlField)
	case !validPort(u.Port()):
		return invalid("the port of %s must be from 1 to 65535", urlField)
	case u.User != nil:
		return invalid("%s holds a user or a password", urlField).WithHint("give the receiver's credentials as the secret")
	case len(r.Secret) > maxSecretBytes:
		return invalid("%s has %d bytes, and may have %d", secretField, len(r.Secret), maxSecretBytes)
	case strings.ContainsFunc(r.Secret, func(c rune) bool { return c < ' ' || c > '~' }):
		return invalid("%s has a line break, or another character that a header cannot hold", secretField)
	case r.Kind == audit.SinkWebhook && r.signingKey() == nil:
		return invalid("%s must be %s and the base64 of at least %d bytes, for a webhook", secretField, secretPrefix, minKeyBytes).
			WithHint("leave it empty to have one made")
	case r.Kind == audit.SinkSplunk && r.Secret == "":
		return invalid("%s is required for Splunk", secretField).WithHint("give the token of its HTTP Event Collector")
	}
	if address, err := netip.ParseAddr(u.Hostname()); err == nil && !allowed.Allow(address) {
		return audit.Errorf(audit.Invalid, "destination_not_allowed", "%s is a loopback, private or link-local address", urlField).WithHint(allowHint)
	}
	return nil
}

func validPort(port string) bool {
	n, err := strconv.ParseUint(port, 10, 16)
	return port == "" || err == nil && n > 0
}

// endpoint returns the URL of a checked receiver, with its protocol's usual path if it has none.
func (r Receiver) endpoint() *url.URL {
	u, err := url.Parse(r.URL)
	if err != nil {
		return new(url.URL)
	}
	if u.Fragment = ""; u.Path == "" || u.Path == "/" {
		u.Path = map[audit.SinkKind]string{audit.SinkSplunk: "/services/collector/event", audit.SinkOTLP: "/v1/logs"}[r.Kind]
	}
	return u
}

// Shown returns the URL masked, and without its parameters, which often hold a key.
func (r Receiver) Shown() string {
	u := r.endpoint()
	shown := redact.Text(u.Scheme + "://" + u.Host + u.EscapedPath())
	if u.RawQuery != "" {
		shown += "?…"
	}
	return shown
}
