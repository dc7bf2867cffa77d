package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"exhibit/internal/api"
	"exhibit/internal/web"
)

// drainTime is how long requests in progress have to finish at shutdown.
const drainTime = 5 * time.Second

func (s *Server) listen(ctx context.Context) (err error) {
	f := &s.flags
	if s.listener, err = new(net.ListenConfig).Listen(ctx, "tcp", f.Listen); err != nil {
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
	for _, proxy := range s.flags.TrustedProxies {
		c.TrustedProxies = append(c.TrustedProxies, netip.Prefix(proxy))
	}
	mux.Handle("/", web.Wrap(api.New(s.Service, log), c))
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
