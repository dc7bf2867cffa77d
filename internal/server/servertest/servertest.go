// Package servertest runs a whole server inside a test, on a real Postgres.
package servertest

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/alecthomas/kong"

	"exhibit/internal/audit"
	"exhibit/internal/server"
	"exhibit/internal/store/postgres/postgrestest"
	"exhibit/internal/test"
	"exhibit/internal/test/env"
	"exhibit/internal/wire"
)

// Options say how a server differs from the default: every server role, a new
// database, a new data folder, an archive in that folder and its own queue.
type Options struct {
	// Args are flags of `exhibit serve`.
	Args []string
	// DatabaseURL and Data, if set, join an existing installation.
	DatabaseURL, Data string
	// Before may wrap the server's storage before its roles start.
	Before func(*server.Server)
}

// Server is a running server. It stops when the test ends.
type Server struct {
	*server.Server
	DatabaseURL, Data string
	// Token is the operator token, and Operator is its caller. A server without
	// the API role has neither.
	Token    string
	Operator audit.Caller

	t    testing.TB
	log  *test.Log
	stop func()
}

// Start starts a server with these flags of `exhibit serve`.
func Start(t testing.TB, args ...string) *Server {
	t.Helper()
	return StartWith(t, Options{Args: args})
}

// StartWith starts a server.
func StartWith(t testing.TB, o Options) *Server {
	t.Helper()
	s, err := Try(t, o)
	if err != nil {
		t.Fatalf("start server: %v", err)
	}
	return s
}

// Try is StartWith for a start that may be refused.
func Try(t testing.TB, o Options) (*Server, error) {
	t.Helper()
	s := &Server{t: t, log: &test.Log{}, DatabaseURL: o.DatabaseURL, Data: cmp.Or(o.Data, t.TempDir())}
	if s.DatabaseURL == "" {
		s.DatabaseURL = postgrestest.Database(t)
	}
	var flags server.Flags
	args := append([]string{"--listen=127.0.0.1:0", "--data=" + s.Data, "--database-url=" + s.DatabaseURL}, o.Args...)
	if _, err := kong.Must(&flags).Parse(args); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	var err error
	if s.Server, err = server.Open(ctx, flags, io.Discard, slog.New(slog.NewTextHandler(s.log, &slog.HandlerOptions{Level: slog.LevelDebug}))); err != nil {
		cancel()
		return nil, err
	}
	if o.Before != nil {
		o.Before(s.Server)
	}
	wait := s.Start(ctx)
	s.stop = sync.OnceFunc(func() {
		cancel()
		if err := cmp.Or(wait(), s.Close()); err != nil {
			t.Errorf("stop server: %v", err)
		}
	})
	t.Cleanup(func() {
		if s.Stop(); t.Failed() {
			log := s.Log()
			t.Logf("end of the server's log:\n%s", log[max(len(log)-8000, 0):])
		}
	})
	if s.Service != nil {
		token, err := os.ReadFile(s.Backend.AdminTokenPath())
		test.Must(s.t, err)
		s.Token = strings.TrimSpace(string(token))
		s.Operator, err = s.Service.Authenticate(ctx, s.Token)
		test.Must(s.t, err)
	}
	return s, nil
}

// Stop shuts the server down as SIGTERM would.
func (s *Server) Stop() { s.stop() }

// Log returns all that the server has logged.
func (s *Server) Log() string { return s.log.String() }

// NewToken returns the secret of a new token; tenant is empty for an operator.
func (s *Server) NewToken(role audit.Role, tenant string) string {
	s.t.Helper()
	token, err := s.Service.CreateToken(s.t.Context(), s.Operator, wire.TokenRequest{Name: "test " + string(role), Role: role, Tenant: tenant})
	test.Must(s.t, err)
	return token.Secret
}

// SetRetention creates a tenant or changes its retention; 0 keeps for ever.
func (s *Server) SetRetention(tenant string, days int) {
	s.t.Helper()
	_, err := s.Service.SetTenant(s.t.Context(), s.Operator, tenant, wire.TenantSettings{RetentionDays: &days})
	test.Must(s.t, err)
}

// Await returns an export once it is neither queued nor processing.
func (s *Server) Await(tenant, id string) (x wire.Export) {
	s.t.Helper()
	env.Eventually(s.t, "the export ends", func() bool {
		var err error
		x, err = s.Service.Export(s.t.Context(), s.Operator, tenant, id)
		return err == nil && !x.Status.Active()
	})
	return x
}

// SQL runs statements as the database's superuser.
func (s *Server) SQL(statements string) {
	s.t.Helper()
	env.SQL(s.t, s.DatabaseURL, statements)
}

// Object returns where an export's package is in the archive, which no caller is told.
func (s *Server) Object(x wire.Export) audit.Object {
	s.t.Helper()
	record, err := s.Backend.DB.Exports.Get(s.t.Context(), x.Tenant, x.ID)
	test.Must(s.t, err)
	return record.Object
}

// Submit sends events as the operator.
func (s *Server) Submit(tenant string, body []byte) (audit.Receipt, error) {
	return s.Service.Submit(s.t.Context(), s.Operator, tenant, func() ([]byte, error) { return body, nil })
}
