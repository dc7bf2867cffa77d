package env

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"exhibit/internal/test"
)

// Options tune a private server.
type Options struct {
	// Durable makes the server sync to disk as in production. Without it
	// Postgres and MinIO still keep their data over Kill; Redis keeps none.
	Durable bool
	// Args are added to the server's command line.
	Args []string
}

// Server is a server that a test may stop and start. It is removed when the
// test ends. Its methods may be called from any goroutine, and report a
// failure to the test.
type Server struct {
	// URL is what Exhibit takes as --database-url, --redis-url or --archive-url.
	URL string
	// Addr is "127.0.0.1:port".
	Addr string

	t     testing.TB
	name  string
	dir   string
	port  int
	ready func(context.Context) error

	mu     sync.Mutex
	runner runner
}

// runner is a process or a container.
type runner interface {
	start() error
	running() bool
	pid() int
	stop() error
	kill() error
	remove() error
}

func newServer(name string) (*Server, error) {
	isolateAWS()
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	dir, err := scratchDir(name)
	if err != nil {
		return nil, err
	}
	return &Server{Addr: loopback(port), name: name, dir: dir, port: port}, nil
}

func (s *Server) logPath() string { return filepath.Join(s.dir, "log") }

func (s *Server) useProcess(stop, quit syscall.Signal, command func() *exec.Cmd) {
	s.runner = &process{command: command, logPath: s.logPath(), stopSignal: stop, quitSignal: quit}
}

// Kill ends the server with SIGKILL, and returns once it is gone.
func (s *Server) Kill() { s.do("kill", s.runner.kill) }

// Stop shuts the server down cleanly, and returns once it is gone.
func (s *Server) Stop() { s.do("stop", s.runner.stop) }

// Start starts a stopped server on the same port and data, and returns once it answers.
func (s *Server) Start() { s.do("start", s.start) }

// PID returns the id of the server's main process, or 0 in a container.
func (s *Server) PID() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.runner.pid()
}

// Log returns what the server has printed.
func (s *Server) Log() string {
	log, _ := os.ReadFile(s.logPath()) // no file, no output
	return string(log)
}

func (s *Server) do(verb string, step func() error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := step(); err != nil {
		s.t.Errorf("%s %s: %v", verb, s.name, err)
	}
}

// start tries more than once, because Postgres refuses to start until the
// last child of a killed server has gone.
func (s *Server) start() error {
	ctx, cancel := context.WithTimeout(context.Background(), waitTimeout)
	defer cancel()
	for starts := 0; ; time.Sleep(10 * time.Millisecond) {
		if !s.runner.running() {
			if starts == 8 {
				return fmt.Errorf("it keeps exiting:\n%s", s.logTail())
			}
			time.Sleep(time.Duration(starts*starts) * 50 * time.Millisecond)
			starts++
			if err := s.runner.start(); err != nil {
				return err
			}
		}
		attempt, cancel := context.WithTimeout(ctx, 5*time.Second)
		err := s.ready(attempt)
		cancel()
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return fmt.Errorf("no answer in %v: %w\n%s", waitTimeout, err, s.logTail())
		}
	}
}

func (s *Server) logTail() string {
	log := s.Log()
	return log[max(0, len(log)-2000):]
}

func (s *Server) remove() error { return errors.Join(s.runner.remove(), os.RemoveAll(s.dir)) }

func (s *Server) accepts(ctx context.Context) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.Addr)
	if err != nil {
		return err
	}
	return conn.Close()
}

// private starts a server that lives as long as the test.
func private(t testing.TB, prepare func(Options) (*Server, error), o Options) *Server {
	t.Helper()
	s, err := prepare(o)
	test.Must(t, err)
	s.t = t
	t.Cleanup(func() { s.do("remove", s.remove) })
	if err := s.start(); err != nil {
		t.Fatalf("start %s: %v", s.name, err)
	}
	return s
}

// shared starts, on first use, a server that lives as long as the process.
func shared(prepare func(Options) (*Server, error)) func() (*Server, error) {
	return sync.OnceValues(func() (*Server, error) {
		s, err := prepare(Options{})
		if err != nil {
			return nil, err
		}
		atExit.add(func() {
			if err := s.remove(); err != nil {
				fmt.Fprintf(os.Stderr, "remove %s: %v\n", s.name, err)
			}
		})
		if err := s.start(); err != nil {
			return nil, fmt.Errorf("start %s: %w", s.name, err)
		}
		return s, nil
	})
}

// StartProgram runs any other server, and returns once it accepts connections.
// command is given the address to listen on and a folder for data, at every
// start. The server's URL is "http://" and the address.
func StartProgram(t testing.TB, name string, command func(addr, dir string) *exec.Cmd) *Server {
	t.Helper()
	return private(t, func(Options) (*Server, error) {
		s, err := newServer(name)
		if err != nil {
			return nil, err
		}
		s.URL, s.ready = "http://"+s.Addr, s.accepts
		s.useProcess(syscall.SIGTERM, syscall.SIGKILL, func() *exec.Cmd { return command(s.Addr, s.dir) })
		return s, nil
	}, Options{})
}
