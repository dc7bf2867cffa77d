package evidencetest

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"exhibit/internal/test"
	"exhibit/internal/test/env"
)

// Save writes data to a temporary file with this name, and returns its path.
func Save(t testing.TB, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	test.Must(t, os.WriteFile(path, data, 0o644))
	return path
}

// Run returns the output of a standard tool, such as unzip, run in dir. It ends
// the test if the tool fails.
func Run(t testing.TB, dir, tool string, args ...string) string {
	t.Helper()
	cmd := exec.Command(env.Tool(t, tool), args...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s %v: %v\n%s", tool, args, err, out)
	}
	return string(out)
}
