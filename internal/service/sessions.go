package service

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/intake/redact"
)

// SignIn says how a session is to start.
type SignIn struct {
	// From has the request's id, address and user agent.
	From audit.Caller
	Life time.Duration
}

// SignInWithToken returns the secret of a session that ends with the token.
func (s *Service) SignInWithToken(ctx context.Context, in SignIn, token string) (string, error) {
	session, err := s.tokenSession(ctx, token)
	if err != nil {
		return "", err
	}
	return s.startSession(ctx, in, session, map[string]string{"method": "token"})
}

// SignInWithIdentity returns the secret of a session for someone whom an
// identity provider has vouched for. Someone without a grant is refused.
func (s *Service) SignInWithIdentity(ctx context.Context, in SignIn, subject, name string, grants []audit.Grant) (string, error) {
	session := audit.Session{CallerID: "oidc:" + redact.Text(subject), Name: redact.Text(name), Grants: grants}
	return s.startSession(ctx, in, session, map[string]string{"method": "oidc"})
}

// tokenSession leaves no entry for an unknown token: the trail is kept for
// ever, and strangers must not be able to fill it.
func (s *Service) tokenSession(ctx context.Context, token string) (audit.Session, error) {
	t, found, err := s.DB.Access.LiveToken(ctx, audit.HashToken(token))
	if err == nil && !found {
		err = audit.Errorf(audit.Unauthenticated, "unauthenticated", "this token is unknown, revoked or expired").
			WithHint("check that you pasted all of it, or ask an operator for a new one")
	}
	return audit.Session{TokenID: t.ID, CallerID: t.ID, Name: t.Name, Grants: []audit.Grant{{Role: t.Role, Tenant: t.Tenant}}}, err
}

// startSession puts the sign-in on the trail, with details that say how it was made.
func (s *Service) startSession(ctx context.Context, in SignIn, session audit.Session, details map[string]string) (string, error) {
	entry := audit.Entry{By: in.From, Action: "console.sign_in", Details: details}
	entry.By.ID, entry.By.Name = session.CallerID, session.Name
	if len(session.Grants) == 0 {
		refusal := audit.Errorf(audit.Forbidden, "no_role", "%s is in no group that has a role here", session.Name).
			WithHint("ask an operator to map one of your groups with --oidc-group")
		s.recordRefusal(ctx, entry, refusal)
		return "", refusal
	}
	first := session.Caller(session.Grants[0].Tenant)
	entry.By.Role, entry.Tenant = first.Role, first.Tenant
	if first.Role == audit.Writer {
		refusal := audit.Errorf(audit.Forbidden, "forbidden", "a writer's token only sends events").
			WithHint("sign in with a reader's, an auditor's, an admin's or an operator's token")
		s.recordRefusal(ctx, entry, refusal)
		return "", refusal
	}
	var grants []string
	for _, g := range session.Grants {
		grants = append(grants, strings.TrimSuffix(string(g.Role)+":"+g.Tenant, ":"))
	}
	entry.Details["grants"] = strings.Join(grants, " ")
	secret := rand.Text() + rand.Text()
	return secret, s.DB.Access.StartSession(ctx, audit.HashToken(secret), session, in.Life, entry)
}

// Session returns who holds a session's secret.
func (s *Service) Session(ctx context.Context, secret string) (audit.Session, error) {
	session, found, err := s.DB.Access.LiveSession(ctx, audit.HashToken(secret))
	if err == nil && !found {
		err = audit.Errorf(audit.Unauthenticated, "unauthenticated", "your session has ended").WithHint("sign in again")
	}
	return session, err
}

// SignOut ends a session, even if the trail cannot record that.
func (s *Service) SignOut(ctx context.Context, by audit.Caller, secret string) error {
	if err := s.DB.Access.EndSession(ctx, audit.HashToken(secret)); err != nil {
		return err
	}
	s.tryRecord(ctx, audit.Entry{By: by, Action: "console.sign_out", Tenant: by.Tenant})
	return nil
}
