package env

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// Redis returns the URL of an empty Redis. It starts in milliseconds, so each
// test has its own, and may FLUSHALL.
func Redis(t testing.TB) string {
	t.Helper()
	return StartRedis(t, Options{}).URL
}

// StartRedis starts a private Redis.
func StartRedis(t testing.TB, o Options) *Server {
	t.Helper()
	return private(t, prepareRedis, o)
}

func prepareRedis(o Options) (*Server, error) {
	s, err := newServer("redis")
	if err != nil {
		return nil, err
	}
	s.URL = "redis://" + s.Addr + "/0"
	s.ready = func(ctx context.Context) error { return pingRedis(ctx, s.Addr) }
	args := []string{"--save", ""}
	if o.Durable {
		args = append(args, "--appendonly", "yes")
	}
	args = append(args, o.Args...)

	program, err := findTool("redis-server")
	if err != nil {
		return s, s.useContainer(err, args)
	}
	args = append(args, "--bind", "127.0.0.1", "--port", strconv.Itoa(s.port), "--dir", s.dir)
	s.useProcess(syscall.SIGTERM, syscall.SIGKILL, func() *exec.Cmd { return exec.Command(program, args...) })
	return s, nil
}

func pingRedis(ctx context.Context, addr string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if _, err := io.WriteString(conn, "PING\r\n"); err != nil {
		return err
	}
	answer, err := bufio.NewReader(conn).ReadString('\n')
	if err != nil {
		return err
	}
	if !strings.HasPrefix(answer, "+PONG") && !strings.HasPrefix(answer, "-NOAUTH") {
		return fmt.Errorf("ping: %s", answer)
	}
	return nil
}
