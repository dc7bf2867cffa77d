package console

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"exhibit/internal/audit"
)

// Flags are the console's settings, as flags of `exhibit serve`.
type Flags struct {
	PublicURL    string        `placeholder:"URL" help:"Where browsers reach the console, such as https://audit.example.com. Single sign-on needs it."`
	SessionLife  time.Duration `default:"8h" help:"How long a sign-in to the console lasts."`
	FrameOrigins []string      `placeholder:"ORIGIN" help:"Sites that may show the console in a frame, such as https://app.example.com or https://*.example.com (default: none)."`

	OIDCIssuer       string   `name:"oidc-issuer" placeholder:"URL" help:"The OpenID Connect issuer for single sign-on."`
	OIDCClientID     string   `name:"oidc-client-id" placeholder:"ID" help:"The console's client id at the issuer."`
	OIDCClientSecret string   `name:"oidc-client-secret" placeholder:"SECRET" help:"The client's secret; a public client has none. Prefer the variable to the flag."`
	OIDCGroupsClaim  string   `name:"oidc-groups-claim" default:"groups" help:"The claim that lists a person's groups; use dots for a nested one."`
	OIDCNameClaim    string   `name:"oidc-name-claim" placeholder:"CLAIM" help:"The claim that names a person on the trail. Choose one that people cannot change (default: email if the issuer has verified it)."`
	OIDCGroup        []string `name:"oidc-group" sep:";" placeholder:"GROUP=ROLE[:TENANT]" help:"Give a group's members a role: auditors=auditor:default, or platform=operator. Repeat it, or separate with ';'."`
	OIDCScope        []string `name:"oidc-scope" placeholder:"SCOPE" help:"Scopes to ask for besides openid (default: profile, email, and groups if the issuer lists it)."`
}

// Check names a setting that is wrong, or that contradicts another.
func (f Flags) Check() error {
	if f.SessionLife <= 0 {
		return fmt.Errorf("--session-life is %s, and must be positive, such as 8h", f.SessionLife)
	}
	if f.PublicURL != "" {
		if u, ok := webURL(f.PublicURL); !ok || strings.Trim(u.Path, "/") != "" {
			return errors.New("--public-url must be a scheme and a host with no path, such as https://audit.example.com")
		}
	}
	if err := f.checkFraming(); err != nil {
		return err
	}
	if f.OIDCIssuer == "" {
		if f.OIDCClientID != "" || f.OIDCClientSecret != "" || f.OIDCNameClaim != "" || len(f.OIDCGroup)+len(f.OIDCScope) > 0 {
			return errors.New("an --oidc-… setting is given without --oidc-issuer; give the issuer, or leave them all out")
		}
		return nil
	}
	issuer, ok := webURL(f.OIDCIssuer)
	switch {
	case !ok:
		return errors.New("--oidc-issuer must be a URL, such as https://login.example.com")
	case issuer.Scheme != "https" && !loopback(issuer.Hostname()):
		return errors.New("--oidc-issuer must use https, or anyone who intercepts the traffic could sign in")
	case f.OIDCClientID == "":
		return errors.New("--oidc-issuer needs --oidc-client-id")
	case f.PublicURL == "":
		return errors.New("--oidc-issuer needs --public-url, to which the issuer sends people back")
	case f.OIDCGroupsClaim == "":
		return errors.New("--oidc-issuer needs --oidc-groups-claim, such as groups")
	case len(f.OIDCGroup) == 0:
		return errors.New("--oidc-issuer needs an --oidc-group, such as auditors=auditor:default, or nobody could sign in")
	}
	_, err := f.mappings()
	return err
}

// frameOrigin admits only what a Content-Security-Policy reads as one source.
var frameOrigin = regexp.MustCompile(`^(?i)https?://(\*\.)?[a-z0-9-]+(\.[a-z0-9-]+)*(:[0-9]{1,5})?/?$`)

func (f Flags) checkFraming() error {
	for _, origin := range f.FrameOrigins {
		if !frameOrigin.MatchString(origin) {
			return fmt.Errorf("--frame-origins: %q must be a scheme and a host with no path, such as https://app.example.com", origin)
		}
	}
	if u, ok := webURL(f.PublicURL); ok && len(f.FrameOrigins) > 0 && u.Scheme != "https" && !loopback(u.Hostname()) {
		return errors.New("--frame-origins needs https in --public-url, since browsers keep no cookie for a frame of another site without it")
	}
	return nil
}

// frameAncestors returns FrameOrigins as a Content-Security-Policy lists them.
func (f Flags) frameAncestors() string {
	var sources []string
	for _, origin := range f.FrameOrigins {
		sources = append(sources, strings.TrimSuffix(origin, "/"))
	}
	return cmp.Or(strings.Join(sources, " "), "'none'")
}

func webURL(text string) (*url.URL, bool) {
	u, err := url.Parse(text)
	return u, err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" && u.User == nil && u.RawQuery+u.Fragment == ""
}

func loopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && addr.IsLoopback()
}

// origin returns PublicURL as browsers write it in the Origin header.
func (f Flags) origin() string {
	origin := strings.ToLower(strings.TrimRight(f.PublicURL, "/"))
	if strings.HasPrefix(origin, "https:") {
		return strings.TrimSuffix(origin, ":443")
	}
	return strings.TrimSuffix(origin, ":80")
}

// mapping gives the members of a group a grant.
type mapping struct {
	group string
	audit.Grant
}

func (f Flags) mappings() (all []mapping, err error) {
	for _, text := range f.OIDCGroup {
		// A group may be a distinguished name, with "=" in it.
		at := strings.LastIndex(text, "=")
		if at < 1 {
			return nil, fmt.Errorf("--oidc-group %q must be GROUP=ROLE:TENANT or GROUP=operator", text)
		}
		role, tenant, _ := strings.Cut(strings.TrimSpace(text[at+1:]), ":")
		m := mapping{group: strings.TrimSpace(text[:at]), Grant: audit.Grant{Role: audit.Role(role), Tenant: tenant}}
		switch {
		case !m.Role.Valid() || m.Role == audit.Writer:
			return nil, fmt.Errorf("--oidc-group %q: the role must be reader, auditor, admin or operator", text)
		case m.Role == audit.Operator && tenant != "":
			return nil, fmt.Errorf("--oidc-group %q: an operator acts for all tenants; leave the tenant out, or use the role admin", text)
		case m.Role != audit.Operator && tenant != audit.TrailTenant && !audit.ValidTenantName(tenant):
			return nil, fmt.Errorf("--oidc-group %q: the role %s needs a tenant's name, as in %[2]s:default", text, role)
		}
		all = append(all, m)
	}
	return all, nil
}

// grantsOf returns what the mappings give to a member of the groups.
func grantsOf(mappings []mapping, groups []string) (grants []audit.Grant) {
	for _, m := range mappings {
		if slices.Contains(groups, m.group) && !slices.Contains(grants, m.Grant) {
			grants = append(grants, m.Grant)
		}
	}
	return grants
}
