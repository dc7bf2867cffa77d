// Package env starts real servers for tests, on loopback. A server that
// cannot be started fails the test; nothing is skipped. Packages that use it have
//
//	func TestMain(m *testing.M) { env.Main(m) }
package env

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"exhibit/internal/retry"
	"exhibit/internal/test"
)

// The dummy AWS settings that tests find in the environment. MinIO takes them too.
const (
	AccessKey = "exhibit-test-access"
	SecretKey = "exhibit-test-secret"
	Region    = "us-east-1"
)

// waitTimeout bounds every wait. It is long because it only ends a failing test.
const waitTimeout = 90 * time.Second

// Main runs the tests, stops what they started, and exits.
func Main(m *testing.M) { os.Exit(Run(m)) }

// Run is Main for a TestMain that has more to do: it returns the exit code.
func Run(m interface{ Run() int }) int {
	isolateAWS()
	defer atExit.run()
	return m.Run()
}

// isolateAWS keeps tests away from the developer's account and the metadata service.
var isolateAWS = sync.OnceFunc(func() {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") || strings.HasPrefix(name, "MINIO_") {
			_ = os.Unsetenv(name) // fails only on a malformed name
		}
	}
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID":           AccessKey,
		"AWS_SECRET_ACCESS_KEY":       SecretKey,
		"AWS_REGION":                  Region,
		"AWS_EC2_METADATA_DISABLED":   "true",
		"AWS_CONFIG_FILE":             os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		_ = os.Setenv(name, value) // as above
	}
})

type cleanups struct {
	mu    sync.Mutex
	funcs []func()
}

var atExit cleanups

func (c *cleanups) add(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.funcs = append(c.funcs, f)
}

func (c *cleanups) run() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := len(c.funcs) - 1; i >= 0; i-- {
		c.funcs[i]()
	}
	c.funcs = nil
}

// scratch is this process's folder, removed however the process ends.
var scratch = sync.OnceValues(func() (string, error) {
	parent := os.TempDir()
	if os.Geteuid() == 0 {
		parent = "/tmp" // the user that Postgres runs as may have no access to root's TMPDIR
	}
	dir, err := os.MkdirTemp(parent, "exhibit-test-")
	if err != nil {
		return "", err
	}
	dismiss, err := startWatchdog(`sleep 2; rm -rf "$1"`, dir)
	if err != nil {
		return "", err
	}
	atExit.add(func() {
		_ = os.RemoveAll(dir) // it lies in the temporary folder
		dismiss()
	})
	return dir, os.Chmod(dir, 0o711)
})

func scratchDir(name string) (string, error) {
	root, err := scratch()
	if err != nil {
		return "", fmt.Errorf("make scratch folder: %w", err)
	}
	return os.MkdirTemp(root, name+"-")
}

// Eventually waits until cond holds, and fails the test if it never does.
func Eventually(t testing.TB, what string, cond func() bool) {
	t.Helper()
	deadline := time.Now().Add(waitTimeout)
	backoff := retry.Backoff{First: time.Millisecond, Max: 50 * time.Millisecond}
	for n := 0; !cond(); n++ {
		if time.Now().After(deadline) {
			t.Fatalf("timed out after %v: %s", waitTimeout, what)
		}
		time.Sleep(backoff.Delay(n))
	}
}

// FreePort returns a loopback TCP port that nothing listens on, and that no
// other test is given while this process lives.
func FreePort(t testing.TB) int {
	t.Helper()
	port, err := freePort()
	test.Must(t, err)
	return port
}

// FreeAddr is FreePort as "127.0.0.1:port".
func FreeAddr(t testing.TB) string {
	t.Helper()
	return loopback(FreePort(t))
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// freePort picks below the range of outgoing connections, so that none takes
// the port of a stopped server. Holding the UDP port of the same number
// reserves it against other test processes.
func freePort() (int, error) {
	var err error
	for range 200 {
		port := 12000 + rand.IntN(20000)
		var claim net.PacketConn
		if claim, err = net.ListenPacket("udp", loopback(port)); err != nil {
			continue
		}
		var l net.Listener
		if l, err = net.Listen("tcp", loopback(port)); err != nil {
			_ = claim.Close()
			continue
		}
		atExit.add(func() { _ = claim.Close() })
		return port, l.Close()
	}
	return 0, fmt.Errorf("find a free port: %w", err)
}
