package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"exhibit/internal/audit"
)

const (
	callbackPath = "/sign-in/callback"
	// ssoCookie holds a sign-in that is under way, so that any replica can finish it.
	ssoCookie  = "exhibit_sso"
	ssoSeconds = 10 * 60
	// maxNext keeps ssoCookie within what browsers store.
	maxNext = 1000
)

// provider is the OpenID Connect issuer. Discovery waits for the first sign-in,
// so that an issuer that is down blocks neither startup nor sign-in by token.
type provider struct {
	flags    Flags
	mappings []mapping
	client   *http.Client
	found    atomic.Pointer[issuer]
}

type issuer struct {
	*oidc.Provider
	oauth oauth2.Config
}

func newProvider(flags Flags) *provider {
	mappings, _ := flags.mappings() // Check refuses bad ones, and with none nobody gets in
	return &provider{flags: flags, mappings: mappings, client: &http.Client{Timeout: 10 * time.Second}}
}

func (p *provider) discover(ctx context.Context) (*issuer, error) {
	if known := p.found.Load(); known != nil {
		return known, nil
	}
	found, err := oidc.NewProvider(oidc.ClientContext(ctx, p.client), p.flags.OIDCIssuer)
	if err != nil {
		return nil, err
	}
	scopes := p.flags.OIDCScope
	if len(scopes) == 0 {
		// Some issuers need the scope groups, and others refuse it.
		var offer struct {
			Scopes []string `json:"scopes_supported"`
		}
		scopes = []string{"profile", "email"}
		if found.Claims(&offer) == nil && slices.Contains(offer.Scopes, "groups") {
			scopes = append(scopes, "groups")
		}
	}
	known := &issuer{Provider: found, oauth: oauth2.Config{
		ClientID: p.flags.OIDCClientID, ClientSecret: p.flags.OIDCClientSecret, Endpoint: found.Endpoint(),
		RedirectURL: p.flags.origin() + callbackPath, Scopes: append([]string{oidc.ScopeOpenID}, scopes...),
	}}
	p.found.Store(known)
	return known, nil
}

func (c *Console) startSSO(v *visit) error {
	if c.sso == nil {
		return c.notFound(v)
	}
	known, err := c.sso.discover(v.ctx)
	if err != nil {
		return c.failSSO(v, err, audit.Errorf(audit.Unavailable, "sso_unavailable", "the identity provider does not answer, or its answer is invalid"))
	}
	state, nonce, verifier := rand.Text(), rand.Text(), oauth2.GenerateVerifier()
	pending := url.Values{"state": {state}, "nonce": {nonce}, "verifier": {verifier}}
	if next := v.form.Get("next"); len(next) <= maxNext {
		pending.Set("next", next)
	}
	v.setCookie(ssoCookie, pending.Encode(), ssoSeconds)
	return v.redirect(known.oauth.AuthCodeURL(state, oidc.Nonce(nonce), oauth2.S256ChallengeOption(verifier)), nil)
}

func (c *Console) finishSSO(v *visit) error {
	if c.sso == nil {
		return c.notFound(v)
	}
	pending, _ := url.ParseQuery(v.cookie(ssoCookie)) // a damaged cookie fails the comparison
	v.dropCookie(ssoCookie)
	v.form.Set("next", pending.Get("next"))
	if state := pending.Get("state"); state == "" || subtle.ConstantTimeCompare([]byte(state), []byte(v.form.Get("state"))) != 1 {
		return c.redisplay(v, audit.Errorf(audit.Unauthenticated, "sso_stale", "this sign-in took too long, or was not started in this browser").
			WithHint("start again, at the console's public address"), c.signInForm)
	}
	refused := audit.Errorf(audit.Unauthenticated, "sso_failed", "the identity provider did not confirm who you are")
	if code := v.form.Get("error"); code != "" {
		return c.failSSO(v, fmt.Errorf("the issuer answered %.80q: %.200q", code, v.form.Get("error_description")), refused)
	}
	who, err := c.sso.identify(v.ctx, v.form.Get("code"), pending)
	if err != nil {
		return c.failSSO(v, err, refused)
	}
	secret, err := c.service.SignInWithIdentity(v.ctx, c.signIn(v), who.subject, who.name, grantsOf(c.sso.mappings, who.groups))
	return c.finishSignIn(v, secret, err)
}

func (c *Console) failSSO(v *visit, cause error, shown *audit.Error) error {
	// An issuer's answer may quote the request, secret and all.
	if answer, ok := errors.AsType[*oauth2.RetrieveError](cause); ok {
		cause = fmt.Errorf("the token endpoint answered %s, %.80q", answer.Response.Status, answer.ErrorCode)
	}
	c.service.Log.Warn("single sign-on failed", "request_id", v.by.RequestID, "error", cause)
	return c.redisplay(v, shown.WithHint("try again, or sign in with a token; the server's log has the cause"), c.signInForm)
}

type identity struct {
	subject, name string
	groups        []string
}

// identify redeems a code, and returns the user that its ID token names.
func (p *provider) identify(ctx context.Context, code string, pending url.Values) (identity, error) {
	known, err := p.discover(ctx)
	if err != nil {
		return identity{}, err
	}
	ctx = oidc.ClientContext(ctx, p.client)
	tokens, err := known.oauth.Exchange(ctx, code, oauth2.VerifierOption(pending.Get("verifier")))
	if err != nil {
		return identity{}, err
	}
	raw, _ := tokens.Extra("id_token").(string)
	token, err := known.Verifier(&oidc.Config{ClientID: p.flags.OIDCClientID}).Verify(ctx, raw)
	if err != nil {
		return identity{}, err
	}
	if token.Nonce != pending.Get("nonce") || token.Subject == "" {
		return identity{}, errors.New("the ID token has another sign-in's nonce, or no subject")
	}
	var userClaims claims
	if err := token.Claims(&userClaims); err != nil {
		return identity{}, err
	}
	// Some issuers keep the ID token small, and give the groups only at the user info endpoint.
	if userClaims.list(p.flags.OIDCGroupsClaim) == nil && known.UserInfoEndpoint() != "" {
		info, err := known.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
		if err != nil {
			return identity{}, fmt.Errorf("the ID token has no claim %q, and user info failed: %w", p.flags.OIDCGroupsClaim, err)
		}
		if info.Subject != token.Subject || info.Claims(&userClaims) != nil {
			return identity{}, errors.New("the user info is not about the ID token's subject")
		}
	}
	return identity{subject: token.Subject, name: cmp.Or(userClaims.name(), token.Subject), groups: userClaims.list(p.flags.OIDCGroupsClaim)}, nil
}

type claims map[string]json.RawMessage

// list returns a claim that is a string or a list of them. A name that no
// claim has is read as a path, such as realm_access.roles.
func (c claims) list(name string) (values []string) {
	raw, found := c[name]
	if outer, inner, dotted := strings.Cut(name, "."); !found && dotted {
		var nested claims
		if json.Unmarshal(c[outer], &nested) != nil {
			return nil
		}
		return nested.list(inner)
	}
	var one string
	if json.Unmarshal(raw, &one) == nil && one != "" {
		return []string{one}
	}
	if json.Unmarshal(raw, &values) != nil {
		return nil
	}
	return values
}

// name goes on the trail and into packages, so it is never an email address that
// the issuer marks as unverified.
func (c claims) name() string {
	names := c.list("preferred_username")
	if strings.Trim(string(c["email_verified"]), `"`) != "false" {
		names = append(c.list("email"), names...)
	}
	return cmp.Or(names...)
}
