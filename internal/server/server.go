// Package server wires the roles of `exhibit serve` to their storage.
package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"exhibit/internal/audit"
	"exhibit/internal/eraser"
	"exhibit/internal/install"
	"exhibit/internal/service"
	"exhibit/internal/store/queue"
	"exhibit/internal/stream/influx"
)

// Server is one process of an installation. Its Backend and Queue may be
// wrapped between Open and Start.
type Server struct {
	Backend *install.Backend
	Queue   audit.Queue
	// URL is where this machine reaches the process.
	URL string
	// Service is set by Start if the process runs the API.
	Service *service.Service

	flags    Flags
	log      *slog.Logger
	metrics  *prometheus.Registry
	listener net.Listener
	stamp    func(context.Context, []byte) ([]byte, error)
	influx   *influx.Client
	eraser   *eraser.Eraser
	closers  []io.Closer
}

// Open takes the address and opens the storage. The caller closes the server.
func Open(ctx context.Context, f Flags, stdout io.Writer, log *slog.Logger) (*Server, error) {
	s := &Server{flags: f, log: log, metrics: NewRegistry()}
	if err := s.open(ctx, stdout); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Server) open(ctx context.Context, stdout io.Writer) (err error) {
	f := &s.flags
	if err := errors.Join(s.openTimestampAuthority(), s.openQueue(ctx)); err != nil {
		return err
	}
	if s.influx, err = influx.Open(f.Influx); err != nil {
		return err
	}
	if err := s.listen(ctx); err != nil {
		return err
	}
	s.Backend, err = install.Open(ctx, f.Storage, install.Options{
		Needs: f.Needs(), Owner: true, Lease: f.Lease, IndexLag: f.IndexLag, Stdout: stdout, Log: s.log, Metrics: s.metrics,
	})
	if err != nil {
		return err
	}
	s.closers = append(s.closers, s.Backend)
	s.metrics.MustRegister(statusCollector{s.Backend.DB.Health})
	if f.runs(API) {
		return s.Backend.FirstAdminToken(ctx)
	}
	return nil
}

func (s *Server) openQueue(ctx context.Context) error {
	if s.flags.RedisURL == "" {
		s.Queue = queue.NewMemory()
		return nil
	}
	q, err := queue.Open(s.flags.RedisURL, s.log)
	if err != nil {
		return fmt.Errorf("--redis-url: %w", err)
	}
	s.Queue, s.closers = q, append(s.closers, q)
	if !s.flags.runs(Dispatcher) && !s.flags.runs(Worker) {
		return nil
	}
	// A Redis that is down does not stop the start: readiness reports it.
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if err := q.Ping(ctx); errors.Is(err, queue.ErrUnsupported) {
		return fmt.Errorf("--redis-url: %w", err)
	}
	return nil
}

// Start runs the roles until ctx ends or one of them fails. wait returns once
// they have all handed their work back.
func (s *Server) Start(ctx context.Context) (wait func() error) {
	group, ctx := errgroup.WithContext(ctx)
	for _, run := range s.roles(ctx) {
		group.Go(func() error { return run(ctx) })
	}
	if s.flags.runs(API) {
		s.Service = s.newService()
	}
	handler := s.handler()
	group.Go(func() error { return s.serve(ctx, handler) })
	s.log.Info("exhibit is running", "url", s.URL, "roles", s.flags.Roles, "data", s.Backend.Data)
	return func() error {
		err := group.Wait()
		if s.Service != nil {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
			defer cancel()
			err = errors.Join(err, s.Service.Close(ctx))
		}
		return err
	}
}

// Close frees what Open took.
func (s *Server) Close() (err error) {
	if s.listener != nil {
		_ = s.listener.Close() // serving has closed it already
	}
	for _, c := range s.closers {
		err = errors.Join(err, c.Close())
	}
	s.closers = nil
	return err
}
