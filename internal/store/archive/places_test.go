package archive

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"exhibit/internal/audit"
	"exhibit/internal/test"
)

func TestTenantDeliversOnlyWithinItsAllowedPlaces(t *testing.T) {
	allowed := make(Places, 3)
	for i, text := range []string{"/srv/evidence/{tenant}", "file:///srv/shared/", "s3://handover/out?region=eu-west-1"} {
		test.Must(t, allowed[i].UnmarshalText([]byte(text)))
	}
	for given, want := range map[string]string{
		"/srv/evidence/acme/":                     "/srv/evidence/acme",
		"file:///srv/evidence/{tenant}/2026 Q1":   "/srv/evidence/acme/2026 Q1",
		"/srv/shared/100%":                        "/srv/shared/100%",
		"s3://handover/out/a%3Fb/":                "s3://handover/out/a%3Fb",
		"s3://handover/out?region=eu-west-1":      "s3://handover/out",
		"/srv/evidence/other":                     "",
		"/srv/evidence/acme2":                     "",
		"/srv/evidence/acme/../other":             "",
		"file:///srv/evidence/acme/%2e%2e/other":  "",
		"/srv/evidence":                           "",
		"srv/shared":                              "",
		"/out":                                    "",
		"s3://handover/outside":                   "",
		"s3://other/out":                          "",
		"s3://handover/out?endpoint=http://other": "",
		"https://handover/out":                    "",
	} {
		p, err := allowed.Find("acme", given)
		if want == "" && audit.CodeOf(err) == "" || want != "" && (err != nil || p.String() != want) {
			t.Errorf("%s gives %s, %v; want %q", given, p, err, want)
		}
		if again, againErr := allowed.Find("acme", p.String()); err == nil && (againErr != nil || again != p || p.bucket != "" && p.settings != "region=eu-west-1") {
			t.Errorf("%s is stored as %s, which gives %#v, %v", given, p, again, againErr)
		}
	}
	if _, err := allowed.Find("Acme", "/srv/evidence/acme"); err == nil {
		t.Error("Acme may deliver to the folder of acme")
	}
}

func TestDeliveredFileIsWholeOrAbsent(t *testing.T) {
	dir := t.TempDir()
	var p Place
	test.Must(t, p.UnmarshalText([]byte(dir)))
	test.Must(t, os.WriteFile(filepath.Join(dir, "a.zip"+partialMark+"X"), nil, 0o600))
	err := p.Deliver(t.Context(), "a.zip", func() (io.Reader, int64, error) {
		return io.MultiReader(strings.NewReader("ab"), iotest.ErrReader(errors.New("broken"))), 3, nil
	})
	if left, _ := os.ReadDir(dir); err == nil || len(left) != 0 {
		t.Errorf("got %v, and the folder has %v", err, left)
	}
	test.Must(t, p.Deliver(t.Context(), "a.zip", func() (io.Reader, int64, error) { return strings.NewReader("abc"), 3, nil }))
	if got, err := os.ReadFile(filepath.Join(dir, "a.zip")); string(got) != "abc" {
		t.Errorf("got %q, %v", got, err)
	}
}
