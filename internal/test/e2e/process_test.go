package e2e

import (
	"bytes"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"exhibit/internal/test"
	"exhibit/internal/test/env"
)

// serve starts the built program as a server, and waits until it is ready.
func serve(t *testing.T, args ...string) *env.Server {
	t.Helper()
	program := env.Build(t, "exhibit/cmd/exhibit")
	s := env.StartProgram(t, "exhibit", func(addr, _ string) *exec.Cmd {
		return exec.Command(program, append([]string{"serve", "--listen=" + addr}, args...)...)
	})
	awaitReady(t, s)
	return s
}

func awaitReady(t *testing.T, s *env.Server) {
	t.Helper()
	env.Eventually(t, "the process is ready", func() bool {
		answer, err := http.Get(s.URL + "/readyz")
		return err == nil && answer.Body.Close() == nil && answer.StatusCode == http.StatusOK
	})
}

// run runs a program in dir, and returns what it printed. It must succeed.
func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := exec.Command(program, args...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s%s", filepath.Base(program), args, err, out, &stderr)
	}
	return string(out)
}

// mainJob imports, exports, and has Exhibit and other tools check the package.
// between runs after the import.
func mainJob(t *testing.T, data string, between func()) {
	exhibit, dir := env.Build(t, "exhibit/cmd/exhibit"), t.TempDir()
	test.Must(t, os.WriteFile(filepath.Join(dir, "events.jsonl"), body(newPromises().newEvents(tenant, 50, noon(2), noon(1))), 0o600))
	run(t, dir, exhibit, "import", "--data", data, "events.jsonl")
	between()
	run(t, dir, exhibit, "export", "--data", data, "--from", (today - 2).String(), "--to", today.String(), "--reason", "Audit", "-o", "evidence.zip")
	verdict := run(t, dir, exhibit, "verify", "evidence.zip", "--key", filepath.Join(data, "keys.pem"), "--json")
	if compact := strings.Join(strings.Fields(verdict), ""); !strings.Contains(compact, `"records":100`) || !strings.Contains(compact, `"complete":true`) {
		t.Errorf("got %s, want 100 records, complete", verdict)
	}
	run(t, dir, env.Tool(t, "unzip"), "-q", "evidence.zip")
	run(t, dir, "sha256sum", "-c", "SHA256SUMS")
}

func TestLocalModeDoesTheMainJobAcrossAKill(t *testing.T) {
	t.Parallel()
	data := filepath.Join(t.TempDir(), "data")
	s := serve(t, "--data="+data)
	defer s.Stop()
	mainJob(t, data, func() {
		s.Kill()
		s.Start()
		awaitReady(t, s)
	})
}

func TestRolesInSeparateProcessesDoTheMainJob(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	storage := []string{"--database-url=" + env.Postgres(t), "--redis-url=" + env.Redis(t), "--archive-url=" + env.Bucket(t)}
	for _, role := range []string{"api", "dispatcher", "sealer"} {
		serve(t, slices.Concat(storage, []string{"--roles=" + role, "--data=" + data})...)
	}
	for range 2 {
		serve(t, slices.Concat(storage, []string{"--roles=worker", "--data=" + t.TempDir(), "--signing-key=" + filepath.Join(data, "signing-key.pem")})...)
	}
	mainJob(t, data, func() {})
}
