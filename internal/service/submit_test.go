package service_test

import (
	"testing"

	"exhibit/internal/audit"
)

func TestBodyIsReadOnlyForAWriterAndBeforeItsTenantIsRefused(t *testing.T) {
	t.Parallel()
	s, _ := newService(t)
	operator := audit.System("test")
	for _, c := range []struct {
		by           audit.Caller
		tenant, code string
		read         bool
	}{
		{audit.Caller{Role: audit.Reader, Tenant: tenant}, tenant, "forbidden", false},
		{admin, "other", "tenant_not_found", false},
		{operator, "absent", "tenant_not_found", true},
		{operator, audit.TrailTenant, "forbidden", true},
		{admin, tenant, "unreadable_body", true},
	} {
		read := false
		_, err := s.Submit(t.Context(), c.by, c.tenant, func() ([]byte, error) {
			read = true
			return nil, audit.Errorf(audit.Malformed, "unreadable_body", "cut short")
		})
		if wantCode(t, err, c.code); read != c.read {
			t.Errorf("for a %s sending to %s, the body was read: %t", c.by.Role, c.tenant, read)
		}
	}
}
