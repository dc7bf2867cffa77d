package console

import (
	"crypto/hmac"
	"net/url"
	"strings"

	"exhibit/internal/audit"
)

// addressesToken makes a page's address show the kept addresses, in this session only. Reading
// them goes on the trail, so a link from someone else must not do it.
func addressesToken(v *visit) string { return sign(v.cookie(sessionCookie), "addresses of "+v.tenant) }

func keepsAddressesFor(v *visit, t audit.Tenant) bool { return t.KeepAddresses && v.frame.Auditor() }

// viewOf returns the visit's scope with how its events are shown: their order, and whether with addresses.
func viewOf(v *visit, t audit.Tenant) url.Values {
	view := with(scopeOf(v.form), "order", v.form.Get("order"))
	if token := v.form.Get("addresses"); keepsAddressesFor(v, t) && hmac.Equal([]byte(token), []byte(addressesToken(v))) {
		view.Set("addresses", token)
	}
	return view
}

// addressSwitch returns the link that shows or hides addresses on the page with this query, or nil
// if the caller cannot see any.
func addressSwitch(v *visit, t audit.Tenant, query url.Values) *link {
	switch path := v.r.URL.EscapedPath(); {
	case !keepsAddressesFor(v, t):
		return nil
	case query.Has("addresses"):
		return &link{Label: "Hide addresses", URL: withQuery(path, with(query, "addresses", "")), Current: true}
	default:
		return &link{Label: "Show addresses", URL: withQuery(path, with(query, "addresses", addressesToken(v)))}
	}
}

// byFingerprint returns the term for a counted address or user agent, which names only its
// fingerprints, so that no link has the value. One that is not kept is a fingerprint already.
func (c *Console) byFingerprint(tenant, field, value string) (*audit.Expr, error) {
	keyring, err := c.service.Keys.Keyring()
	if err != nil {
		return nil, err
	}
	if field == audit.FieldIP && strings.Contains(value, "/") { // a query would take it for a network
		return audit.Is(audit.ColumnIP, keyring.Addresses(tenant, value)...), nil
	}
	return keyring.Query(tenant, audit.Is(field, value), false, nil) // an exact value looks nothing up
}
