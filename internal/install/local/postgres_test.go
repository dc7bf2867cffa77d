package local

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"exhibit/internal/test"
	"exhibit/internal/test/env"
)

var quiet = slog.New(slog.DiscardHandler)

// With this variable the test binary stands in for Exhibit, so that it can be killed.
const standIn = "EXHIBIT_TEST_SERVE_DATA"

func TestMain(m *testing.M) {
	dir := os.Getenv(standIn)
	if dir == "" {
		env.Main(m)
	}
	p, err := StartPostgres(context.Background(), dir, quiet)
	if err == nil {
		fmt.Println(p.URL)
		_, _ = io.Copy(io.Discard, os.Stdin) // until the test ends
		err = p.Stop()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
}

// dataDir returns a short path, below a folder that only this user can enter.
func dataDir(t *testing.T) string {
	t.Helper()
	parent, err := os.MkdirTemp("/tmp", "exhibit-")
	test.Must(t, err)
	t.Cleanup(func() { test.Must(t, os.RemoveAll(parent)) })
	return filepath.Join(parent, "my data")
}

func start(t *testing.T, dir string) *Postgres {
	t.Helper()
	p, err := StartPostgres(t.Context(), dir, quiet)
	test.Must(t, err)
	t.Cleanup(func() { test.Must(t, p.Stop()) })
	return p
}

func startElsewhere(t *testing.T, dir string) (exhibit *exec.Cmd, url string) {
	t.Helper()
	exhibit = exec.Command(os.Args[0])
	exhibit.Env, exhibit.Stderr = append(os.Environ(), standIn+"="+dir), os.Stderr
	in, err := exhibit.StdinPipe()
	test.Must(t, err)
	out, err := exhibit.StdoutPipe()
	test.Must(t, err)
	test.Must(t, exhibit.Start())
	t.Cleanup(func() {
		in.Close()
		_ = exhibit.Wait() // the test may have killed it
	})
	url, err = bufio.NewReader(out).ReadString('\n')
	test.Must(t, err)
	return exhibit, strings.TrimSpace(url)
}

func run(t *testing.T, url, sql string) error {
	conn, err := pgconn.Connect(t.Context(), url)
	if err != nil {
		return err
	}
	defer conn.Close(t.Context())
	return conn.Exec(t.Context(), sql).Close()
}

// keep stores a row, and kept fails unless it is there.
const (
	keep = "CREATE TABLE kept AS SELECT 1 AS n"
	kept = "SELECT 1 / count(*) FROM kept"
)

func postmaster(t *testing.T, dir string) int {
	t.Helper()
	text, err := os.ReadFile(homeIn(dir).server("data", "postmaster.pid"))
	test.Must(t, err)
	pid, err := strconv.Atoi(strings.Fields(string(text))[0])
	test.Must(t, err)
	return pid
}

func TestFolderHasOneServerAndKeepsItsData(t *testing.T) {
	t.Parallel()
	dir := dataDir(t)
	// What a crash during the very first start leaves.
	test.Must(t, os.MkdirAll(homeIn(dir).server("new", "base"), 0o700))
	p := start(t, dir)
	test.Must(t, run(t, p.URL, keep))

	if _, err := StartPostgres(t.Context(), dir, quiet); err == nil || !strings.Contains(err.Error(), "already running on the data folder "+dir) {
		t.Errorf("a second server: got %v", err)
	}
	if url, ok := RunningPostgres(dir); !ok || url != p.URL {
		t.Errorf("the running server's URL: got %q, %v", url, ok)
	}
	if out, err := exec.Command(env.Tool(t, "psql"), "-Xc", kept, p.URL).CombinedOutput(); err != nil {
		t.Errorf("psql does not take the URL: %v\n%s", err, out)
	}

	test.Must(t, p.Stop())
	if _, ok := RunningPostgres(dir); ok || run(t, p.URL, kept) == nil {
		t.Error("it still runs after Stop")
	}
	// A plain copy belongs to whoever made it, root included.
	test.Must(t, exec.Command("cp", "-R", dir, dir+"2").Run())
	test.Must(t, run(t, start(t, dir+"2").URL, kept))
}

func TestServerIsClosedToOtherUsers(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ below, listens string }{
		"socket":    {"", ""},
		"long path": {strings.Repeat("long-", 40), "127.0.0.1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := filepath.Join(dataDir(t), c.below)
			test.Must(t, os.MkdirAll(string(homeIn(dir)), 0o755))
			p := start(t, dir)
			test.Must(t, run(t, p.URL, "SELECT 1 / count(*) WHERE current_setting('listen_addresses') = '"+c.listens+"'"))

			guess, err := url.Parse(p.URL)
			test.Must(t, err)
			guess.User = url.UserPassword("exhibit", "guess")
			if err := run(t, guess.String(), "SELECT"); err == nil || !strings.Contains(err.Error(), "password authentication failed") {
				t.Errorf("with a wrong password: got %v", err)
			}
			for _, path := range []string{string(homeIn(dir)), homeIn(dir).password(), homeIn(dir).url()} {
				info, err := os.Stat(path)
				test.Must(t, err)
				if info.Mode().Perm()&0o077 != 0 {
					t.Errorf("%s has mode %v", path, info.Mode())
				}
			}
		})
	}
}

func TestStartsAgainAfterKill(t *testing.T) {
	t.Parallel()
	dir := dataDir(t)
	exhibit, url := startElsewhere(t, dir)
	test.Must(t, run(t, url, keep))

	t.Log("Postgres alone")
	first := postmaster(t, dir)
	test.Must(t, syscall.Kill(first, syscall.SIGKILL))
	env.Eventually(t, "Postgres is back at the same URL", func() bool { return run(t, url, kept) == nil && postmaster(t, dir) != first })

	t.Log("Exhibit alone")
	test.Must(t, exhibit.Process.Kill())
	env.Eventually(t, "the folder counts as unused", func() bool { _, ok := RunningPostgres(dir); return !ok })
	exhibit, url = startElsewhere(t, dir)
	test.Must(t, run(t, url, kept))

	t.Log("both, and Postgres's process id goes to another program")
	test.Must(t, exhibit.Process.Signal(syscall.SIGSTOP))
	test.Must(t, syscall.Kill(postmaster(t, dir), syscall.SIGKILL))
	test.Must(t, exhibit.Process.Kill())
	c, err := prepareCluster(t.Context(), homeIn(dir), quiet)
	test.Must(t, err)
	lock, err := awaitLock(t.Context(), c.home.server(), stopTimeout)
	test.Must(t, err)
	test.Must(t, lock.Close())
	other := exec.Command("sleep", "600")
	other.SysProcAttr = c.programs.Command("postgres").SysProcAttr
	test.Must(t, other.Start())
	defer func() { _, _ = other.Process.Kill(), other.Wait() }()
	test.Must(t, os.WriteFile(c.home.server("data", "postmaster.pid"), fmt.Appendln(nil, other.Process.Pid), 0o600))
	test.Must(t, run(t, start(t, dir).URL, kept))
}

func TestOrphanedPostgresIsReplaced(t *testing.T) {
	t.Parallel()
	dir := dataDir(t)
	c, err := prepareCluster(t.Context(), homeIn(dir), quiet)
	test.Must(t, err)
	orphan, err := c.start(t.Context())
	test.Must(t, err)
	defer func() { test.Must(t, orphan.stop()) }()
	test.Must(t, run(t, c.url, keep))

	test.Must(t, run(t, start(t, dir).URL, kept))
	if postmaster(t, dir) == orphan.cmd.Process.Pid {
		t.Error("the orphan still serves")
	}
}

func TestMissingPostgresSaysWhatToInstall(t *testing.T) {
	t.Setenv("EXHIBIT_POSTGRES_BIN", t.TempDir())
	if _, err := StartPostgres(t.Context(), dataDir(t), quiet); err == nil || !strings.Contains(err.Error(), "apt install postgresql") {
		t.Errorf("got %v", err)
	}
}

func TestDataOfAnotherVersionIsLeftAlone(t *testing.T) {
	dir := dataDir(t)
	version := homeIn(dir).server("data", "PG_VERSION")
	test.Must(t, os.MkdirAll(filepath.Dir(version), 0o700))
	test.Must(t, os.WriteFile(version, []byte("99\n"), 0o600))
	if _, err := StartPostgres(t.Context(), dir, quiet); err == nil || !strings.Contains(err.Error(), "no Postgres 99") {
		t.Errorf("got %v", err)
	}
	_, err := os.Stat(version)
	test.Must(t, err)
}

func TestDefaultDataDirFollowsXDG(t *testing.T) {
	t.Setenv("XDG_DATA_HOME", "/data")
	if dir, err := DefaultDataDir(); dir != "/data/exhibit" || err != nil {
		t.Errorf("got %q, %v", dir, err)
	}
	t.Setenv("XDG_DATA_HOME", "relative")
	t.Setenv("HOME", "")
	if _, err := DefaultDataDir(); err == nil || !strings.Contains(err.Error(), "--data") {
		t.Errorf("without a home: got %v", err)
	}
}
