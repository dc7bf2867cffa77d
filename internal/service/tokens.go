package service

import (
	"context"

	"exhibit/internal/audit"
	"exhibit/internal/store/postgres"
	"exhibit/internal/wire"
)

// maxNameBytes bounds the name in a token or a link.
const maxNameBytes = 200

// CreateToken makes a token.
func (s *Service) CreateToken(ctx context.Context, by audit.Caller, r wire.TokenRequest) (wire.NewToken, error) {
	if err := AuthorizeOperator(by); err != nil {
		return wire.NewToken{}, err
	}
	t, err := s.describeToken(ctx, by, r)
	if err != nil {
		return wire.NewToken{}, err
	}
	secret := audit.NewTokenSecret()
	if t, err = s.DB.Access.CreateToken(ctx, by, t, audit.HashToken(secret)); err != nil {
		return wire.NewToken{}, err
	}
	return wire.NewToken{Token: t, Secret: secret}, nil
}

func (s *Service) describeToken(ctx context.Context, by audit.Caller, r wire.TokenRequest) (t audit.Token, err error) {
	t = audit.Token{Role: r.Role, Tenant: r.Tenant}
	if t.Name, err = requiredText("name", r.Name, maxNameBytes); err != nil {
		return t, err
	}
	switch {
	case !r.Role.Valid():
		return t, invalid("role is %.40q, and must be writer, reader, auditor, admin or operator", r.Role)
	case r.Role == audit.Operator:
		if r.Tenant != "" {
			return t, invalid("%s is given, but an operator acts for all tenants", audit.Field("tenant")).WithHint("leave the tenant out, or use the role admin")
		}
	case r.Tenant == "":
		return t, invalid("%s is required for the role %s", audit.Field("tenant"), r.Role)
	case r.Tenant == audit.TrailTenant && r.Role == audit.Writer:
		return t, invalid("tenant %s is the trail, and no client can write to it", r.Tenant)
	default:
		if _, err := s.liveTenant(ctx, by, r.Tenant, audit.Operator); err != nil {
			return t, err
		}
	}
	if r.ExpiresAt == "" {
		return t, nil
	}
	if t.ExpiresAt, err = audit.ParseEnd("expires_at", r.ExpiresAt, ""); err != nil {
		return t, err
	}
	now, err := s.DB.Access.Now(ctx)
	if err == nil && t.ExpiresAt <= now {
		err = invalid("%s (%s) has passed", audit.Field("expires_at"), t.ExpiresAt).WithHint("choose a time in the future, or leave it out")
	}
	return t, err
}

// Tokens lists tokens, revoked and expired ones too.
func (s *Service) Tokens(ctx context.Context, by audit.Caller, p wire.Paging) (wire.Page[audit.Token], error) {
	if err := AuthorizeOperator(by); err != nil {
		return wire.Page[audit.Token]{}, err
	}
	return listByID(p, func(t audit.Token) string { return t.ID },
		func(p postgres.Page) ([]audit.Token, error) { return s.DB.Access.Tokens(ctx, p) })
}

// RevokeToken ends a token.
func (s *Service) RevokeToken(ctx context.Context, by audit.Caller, id string) error {
	if err := AuthorizeOperator(by); err != nil {
		return err
	}
	if err := checkID("token", id); err != nil {
		return err
	}
	defer s.senders.forget()
	return s.DB.Access.RevokeToken(ctx, by, id)
}
