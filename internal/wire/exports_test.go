package wire_test

import (
	"strings"
	"testing"

	"exhibit/internal/audit"
	"exhibit/internal/wire"
)

func TestPartsOfTenantsThatDifferInCaseHaveNamesThatDifferInMore(t *testing.T) {
	name := func(tenant string) string {
		return wire.Export{Tenant: tenant, Options: audit.Options{Part: &audit.Part{Number: 1, Count: 12}}}.FileName()
	}
	if got, want := name("acme"), "exhibit-acme-19700101T000000Z-part-01-of-12.zip"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	for _, other := range []string{"acme", "ACME"} {
		if strings.EqualFold(name("Acme"), name(other)) {
			t.Errorf("%s and %s are one file on a disk that ignores case", name("Acme"), name(other))
		}
	}
}
