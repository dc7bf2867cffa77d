package service

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/google/uuid"

	"exhibit/internal/audit"
	"exhibit/internal/wire"
)

// LinkLife is how long a sign-in link works.
const LinkLife = 15 * time.Minute

// NewLink is the secret of a sign-in link, and when it stops working.
type NewLink struct {
	Code      string
	ExpiresAt audit.Micros
}

// SignInLink returns a code that starts one session of the token, within LinkLife.
func (s *Service) SignInLink(ctx context.Context, token string) (string, error) {
	session, err := s.tokenSession(ctx, token)
	if err != nil {
		return "", err
	}
	link, err := s.storeLink(ctx, audit.Link{Session: session}, nil)
	return link.Code, err
}

// CreateLink makes a link that signs a named person in to the tenant's console, once and within LinkLife.
func (s *Service) CreateLink(ctx context.Context, by audit.Caller, tenant string, r wire.LinkRequest) (NewLink, error) {
	if _, err := s.liveTenant(ctx, by, tenant, audit.Admin); err != nil {
		return NewLink{}, err
	}
	name, err := requiredText("name", r.Name, maxNameBytes)
	switch {
	case err != nil:
		return NewLink{}, err
	case name != strings.TrimSpace(r.Name) || strings.ContainsFunc(name, invisible):
		// Masking could give two people one name, and so each other's exports.
		return NewLink{}, invalid("%s has what looks like a secret or a control character", audit.Field("name")).WithHint("give the person's address or name")
	case reserved(name):
		return NewLink{}, invalid("%s starts with %q or %q, which are reserved for the server's own entries on the trail", audit.Field("name"), audit.SystemPrefix, audit.SchedulePrefix)
	case r.Role != audit.Reader && r.Role != audit.Auditor:
		return NewLink{}, invalid("%s is %.40q, and must be reader or auditor", audit.Field("role"), r.Role)
	}
	link := audit.Link{
		Session: audit.Session{CallerID: linkCallerID(tenant, name), Name: name, Grants: []audit.Grant{{Role: r.Role, Tenant: tenant}}},
		AskedBy: by.Name, AskedByID: by.ID,
	}
	if uuid.Validate(by.ID) == nil { // a single sign-on has no token to end with
		link.TokenID = by.ID
	}
	return s.storeLink(ctx, link, &audit.Entry{
		By: by, Action: "link.create", Target: link.CallerID, Tenant: tenant, Reason: fmt.Sprintf("%s named %s", r.Role, name),
	})
}

// joiners cannot be seen, but are part of how some scripts are spelt.
const joiners = "\u200c\u200d"

func invisible(r rune) bool { return unicode.Is(unicode.Cf, r) && !strings.ContainsRune(joiners, r) }

func reserved(name string) bool {
	name = strings.Join(strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return strings.ContainsRune(joiners, r) }), "")
	return strings.HasPrefix(name, audit.SystemPrefix) || strings.HasPrefix(name, audit.SchedulePrefix)
}

// linkCallerID is the same for every link to one name in one tenant, and is never a token's id or a
// single sign-on's. It is a hash because the access log has callers' ids.
func linkCallerID(tenant, name string) string {
	return fmt.Sprintf("%s%.16x", audit.LinkPrefix, sha256.Sum256([]byte(tenant+"\n"+name)))
}

func (s *Service) storeLink(ctx context.Context, link audit.Link, e *audit.Entry) (NewLink, error) {
	code := rand.Text()
	expiresAt, err := s.DB.Access.CreateLink(ctx, audit.HashToken(code), link, LinkLife, e)
	if err != nil {
		return NewLink{}, err
	}
	return NewLink{Code: code, ExpiresAt: expiresAt}, nil
}

// Link returns what a code stands for, and does not use it up.
func (s *Service) Link(ctx context.Context, code string) (audit.Link, error) {
	link, found, err := s.DB.Access.LiveLink(ctx, audit.HashToken(code))
	if err == nil && !found {
		err = linkEnded()
	}
	return link, err
}

// SignInWithLink uses up a link's code, and returns a session's secret.
func (s *Service) SignInWithLink(ctx context.Context, in SignIn, code string) (string, error) {
	link, found, err := s.DB.Access.TakeLink(ctx, audit.HashToken(code))
	if err != nil {
		return "", err
	}
	if !found {
		return "", linkEnded()
	}
	details := map[string]string{"method": "link"}
	if link.Named() {
		details["asked_by"], details["asked_by_id"] = link.AskedBy, link.AskedByID
	}
	return s.startSession(ctx, in, link.Session, details)
}

func linkEnded() error {
	return audit.Errorf(audit.Unauthenticated, "unauthenticated", "this sign-in link has been used or has expired").
		WithHint("get a new one where this one came from")
}
