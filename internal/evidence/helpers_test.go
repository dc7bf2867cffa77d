package evidence_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"exhibit/internal/audit"
	"exhibit/internal/evidence/evidencetest"
	"exhibit/internal/evidence/verifier"
	"exhibit/internal/evidence/writer"
	"exhibit/internal/ledger/ledgertest"
	"exhibit/internal/test"
	"exhibit/internal/test/env"
)

var (
	at      = ledgertest.At
	key     = evidencetest.PackageKey()
	trusted = verifier.Options{Keys: evidencetest.Keys()}
)

// midweek exports 20 events. Both bounds cut segments, and days lie on each side.
func midweek(l *ledgertest.Log) writer.Spec { return evidencetest.Spec(l, at(2, 10), at(4, 10)) }

func sample(t testing.TB, options audit.Options) []byte {
	t.Helper()
	spec := midweek(ledgertest.Week("acme"))
	spec.Export.Options = options
	return evidencetest.Write(t, spec)
}

func save(t testing.TB, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	test.Must(t, os.WriteFile(path, data, 0o644))
	return path
}

func unpack(t testing.TB, files evidencetest.Files) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "package")
	for name, content := range files {
		test.Must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		test.Must(t, os.WriteFile(filepath.Join(dir, name), content, 0o644))
	}
	return dir
}

func verify(t testing.TB, data []byte, opts verifier.Options) (verifier.Report, error) {
	t.Helper()
	return verifier.Verify(context.Background(), save(t, "package.zip", data), opts)
}

func passes(t testing.TB, data []byte, opts verifier.Options) verifier.Report {
	t.Helper()
	report, err := verify(t, data, opts)
	test.Must(t, err)
	return report
}

func wantRefusal(t testing.TB, err error, cause verifier.Cause, words string) {
	t.Helper()
	r, ok := errors.AsType[*verifier.Refusal](err)
	if !ok || r.Cause != cause || !strings.Contains(r.Error(), words) {
		t.Fatalf("got %#v, want a refusal for %s that says %q", err, cause, words)
	}
}

func refused(t testing.TB, data []byte, opts verifier.Options, cause verifier.Cause, words string) {
	t.Helper()
	_, err := verify(t, data, opts)
	wantRefusal(t, err, cause, words)
}

func run(t testing.TB, dir, tool string, args ...string) string {
	t.Helper()
	cmd := exec.Command(env.Tool(t, tool), args...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s %v: %v\n%s", tool, args, err, out)
	}
	return string(out)
}
