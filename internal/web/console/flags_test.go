package console

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
)

func TestSettingsThatCannotWorkAreNamed(t *testing.T) {
	const sso = "--oidc-issuer=https://login.example.com --oidc-client-id=c --public-url=https://audit.example.com/ "
	for args, want := range map[string]string{
		"":                                   "",
		sso + "--oidc-group=a=admin:_system": "",
		"--session-life=0s":                  "--session-life",
		"--public-url=audit.example.com":     "--public-url must be",
		"--public-url=https://example.com/a": "no path",
		"--oidc-group=a=operator":            "without --oidc-issuer",
		"--oidc-name-claim=oid":              "without --oidc-issuer",
		"--oidc-issuer=login":                "must be a URL",
		"--oidc-issuer=http://example.com":   "must use https",
		"--oidc-issuer=https://example.com":  "needs --oidc-client-id",
		sso + "--public-url=":                "needs --public-url",
		sso:                                  "nobody could sign in",
		sso + "--oidc-group=a":               "must be GROUP=",
		sso + "--oidc-group=a=writer:t":      "reader, auditor, admin or operator",
		sso + "--oidc-group=a=auditor:Org_7": "",
		"--frame-origins=https://app.example.com/,https://*.example.com:8443": "",
		"--frame-origins=*":                                                         "must be a scheme and a host",
		"--frame-origins=https://*":                                                 "must be a scheme and a host",
		"--frame-origins=https://example.com/app":                                   "no path",
		"--frame-origins=https://example.com;sandbox":                               "must be a scheme and a host",
		"--frame-origins=https://example.com --public-url=http://audit.example.com": "needs https",
		sso + "--oidc-group=a=operator:t":                                           "leave the tenant out",
		sso + "--oidc-group=a=admin":                                                "as in admin:default",
	} {
		var f Flags
		if _, err := kong.Must(&f).Parse(strings.Fields(args)); err != nil {
			t.Fatal(err)
		}
		if err := f.Check(); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}

func TestClaimsAreReadInTheShapesThatIssuersUse(t *testing.T) {
	var userClaims claims
	if err := json.Unmarshal([]byte(`{
		"groups": ["a", "b"], "role": "c", "realm_access": {"roles": ["d"]}, "https://example.com/groups": ["e"], "odd": [1],
		"email": "chosen@example.com", "email_verified": false, "preferred_username": "analyst"}`), &userClaims); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string][]string{
		"groups": {"a", "b"}, "role": {"c"}, "realm_access.roles": {"d"}, "https://example.com/groups": {"e"}, "odd": nil, "none.at.all": nil,
	} {
		if got := userClaims.list(name); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
	if got := (Flags{}).identityOf("subject", userClaims, nil).name; got != "analyst" {
		t.Errorf("with an unverified address the name is %q", got)
	}
}
