package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"exhibit/internal/web"
	"exhibit/internal/web/api"
	"exhibit/internal/web/console"
)

// drainTime is how long requests in progress have to finish at shutdown.
const drainTime = 5 * time.Second

func (s *Server) listen(ctx context.Context) (err error) {
	f := &s.flags
	if s.listener, err = web.Listen(ctx, f.Listen); err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	address := netip.MustParseAddrPort(s.listener.Addr().String())
	if address.Addr().IsUnspecified() {
		address = netip.AddrPortFrom(netip.MustParseAddr("127.0.0.1"), address.Port())
	}
	s.URL = "http://" + address.String()
	if f.TLSCert == "" {
		return nil
	}
	certificate, err := tls.LoadX509KeyPair(f.TLSCert, f.TLSKey)
	if err != nil {
		return fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	s.URL = "https://" + address.String()
	s.listener = tls.NewListener(s.listener, &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12})
	return nil
}

// handler serves health and metrics outside the limit on requests, so that
// they answer under overload too.
func (s *Server) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", s.serveReadiness)
	mux.Handle("GET /metrics", promhttp.HandlerFor(s.metrics, promhttp.HandlerOpts{MaxRequestsInFlight: 4}))
	if s.Service == nil {
		return mux
	}
	log := s.log.With("role", API)
	c := web.Config{Log: log, Metrics: s.metrics, MaxRequests: s.flags.MaxRequests}
	c.TrustedProxies = prefixes(s.flags.TrustedProxies)
	routes, programs := http.NewServeMux(), api.New(s.Service, s.flags.Console.PublicURL, log)
	routes.Handle("/v1/", programs)
	routes.Handle("/services/", programs)
	routes.Handle("/openapi.json", programs)
	routes.Handle("/", console.New(s.Service, s.flags.Console, s.Backend.Data))
	mux.Handle("/", web.Wrap(routes, c))
	return mux
}

func (s *Server) serve(ctx context.Context, handler http.Handler) error {
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 128 << 10,
		// Its messages name clients' addresses, which no log may.
		ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelDebug),
	}
	if s.Service != nil {
		defer s.announce()()
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(s.listener) }()
	select {
	case err := <-failed:
		return fmt.Errorf("serve HTTP: %w", err)
	case <-ctx.Done():
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTime)
	defer cancel()
	if err := server.Shutdown(ctx); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return server.Close()
}

// SignInLink returns a link that signs in to the console once, as the operator
// in the data folder's token file. It is empty outside local mode, where the
// output of a server often goes to logs that others can read.
func (s *Server) SignInLink(ctx context.Context) string {
	if s.flags.Storage.DatabaseURL != "" {
		return ""
	}
	var code string
	token, err := os.ReadFile(s.Backend.AdminTokenPath())
	if err == nil {
		code, err = s.Service.SignInLink(ctx, strings.TrimSpace(string(token)))
	}
	if err != nil {
		s.log.Info("there is no sign-in link, since admin.token does not work", "cause", err)
		return ""
	}
	return web.LinkURL(cmp.Or(s.flags.Console.PublicURL, s.URL), code)
}

// announce tells client commands beside the data folder where the API is.
func (s *Server) announce() (withdraw func()) {
	path := filepath.Join(s.Backend.Data, "server.url")
	if err := s.Backend.WriteFile(path, s.URL+"\n"); err != nil {
		s.log.Info("client commands on this machine will need --url", "cause", err)
	}
	return func() {
		if current, _ := os.ReadFile(path); string(current) == s.URL+"\n" {
			_ = os.Remove(path) // a stale file only makes a client try in vain
		}
	}
}
