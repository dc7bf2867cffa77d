package service

import (
	"cmp"
	"context"
	"sync"
	"time"

	"exhibit/internal/audit"
)

// Authenticate returns the caller whose token this is.
func (s *Service) Authenticate(ctx context.Context, secret string) (audit.Caller, error) {
	t, found, err := s.DB.Access.LiveToken(ctx, audit.HashToken(secret))
	if err == nil && !found {
		err = audit.Errorf(audit.Unauthenticated, "unauthenticated", "the token is missing, unknown, revoked or expired").
			WithHint("send it as Authorization: Bearer TOKEN, or ask an operator for a new one")
	}
	return audit.Caller{ID: t.ID, Name: t.Name, Role: t.Role, Tenant: t.Tenant}, err
}

// AuthenticateSender is Authenticate for sending events, where a query per
// request would cost more than the event. A token that has expired, or that
// another process has revoked, works here for up to a second more.
func (s *Service) AuthenticateSender(ctx context.Context, secret string) (audit.Caller, error) {
	return s.senders.get(string(audit.HashToken(secret)), func() (audit.Caller, error) { return s.Authenticate(ctx, secret) })
}

// Authorize refuses a caller who lacks the role for the tenant. Another
// tenant's name is answered like one that does not exist.
func Authorize(by audit.Caller, tenant string, role audit.Role) error {
	if by.Role != audit.Operator && by.Tenant != tenant {
		return audit.NoSuchTenant(tenant)
	}
	if !by.Role.Includes(role) {
		return audit.Errorf(audit.Forbidden, "forbidden", "this needs the role %s, and you have %s", role, by.Role).
			WithHint("ask an operator for a token with that role")
	}
	return nil
}

// AuthorizeOperator refuses every caller but an operator.
func AuthorizeOperator(by audit.Caller) error { return Authorize(by, by.Tenant, audit.Operator) }

// authorizedTenant authorises the caller and returns the tenant. A deleted one exists only for an operator.
func (s *Service) authorizedTenant(ctx context.Context, by audit.Caller, tenant string, role audit.Role) (audit.Tenant, error) {
	if err := Authorize(by, tenant, role); err != nil {
		return audit.Tenant{}, err
	}
	t, err := s.DB.Tenants.Get(ctx, tenant)
	if t.Deleted() && by.Role != audit.Operator {
		return audit.Tenant{}, audit.NoSuchTenant(tenant)
	}
	return t, err
}

// liveTenant is authorizedTenant for making something new, which not even an operator can for a deleted tenant.
func (s *Service) liveTenant(ctx context.Context, by audit.Caller, tenant string, role audit.Role) (audit.Tenant, error) {
	t, err := s.authorizedTenant(ctx, by, tenant, role)
	return t, cmp.Or(err, t.RefuseIfDeleted())
}

// shortCache remembers successful lookups for a second.
type shortCache[T any] struct {
	mu     sync.Mutex
	values map[string]T
	since  time.Time
}

func (m *shortCache[T]) get(key string, load func() (T, error)) (T, error) {
	m.mu.Lock()
	if time.Since(m.since) > time.Second {
		m.values, m.since = map[string]T{}, time.Now()
	}
	// forget replaces the map, so a value that was being loaded meanwhile is dropped with the old
	// one.
	values := m.values
	v, ok := values[key]
	m.mu.Unlock()
	if ok {
		return v, nil
	}
	v, err := load()
	if err == nil {
		m.mu.Lock()
		values[key] = v
		m.mu.Unlock()
	}
	return v, err
}

func (m *shortCache[T]) forget() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.since = time.Time{}
}
