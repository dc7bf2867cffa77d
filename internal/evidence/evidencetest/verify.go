package evidencetest

import (
	"errors"
	"strings"
	"testing"

	"exhibit/internal/evidence/verifier"
	"exhibit/internal/test"
)

// Verify saves a package to a file and verifies it.
func Verify(t testing.TB, data []byte, opts verifier.Options) (verifier.Report, error) {
	t.Helper()
	return verifier.Verify(t.Context(), Save(t, "package.zip", data), opts)
}

// Passes ends the test unless the package passes verification.
func Passes(t testing.TB, data []byte, opts verifier.Options) verifier.Report {
	t.Helper()
	report, err := Verify(t, data, opts)
	test.Must(t, err)
	return report
}

// Refused ends the test unless the package is refused as WantRefusal describes.
func Refused(t testing.TB, data []byte, opts verifier.Options, cause verifier.Cause, words string) {
	t.Helper()
	_, err := Verify(t, data, opts)
	WantRefusal(t, err, cause, words)
}

// WantRefusal ends the test unless err is a refusal with this cause whose text
// contains words.
func WantRefusal(t testing.TB, err error, cause verifier.Cause, words string) {
	t.Helper()
	r, ok := errors.AsType[*verifier.Refusal](err)
	if !ok || r.Cause != cause || !strings.Contains(r.Error(), words) {
		t.Fatalf("got %#v, want a refusal for %s that says %q", err, cause, words)
	}
}
