package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"exhibit/internal/install"
	"exhibit/internal/intake"
	"exhibit/internal/server"
	"exhibit/internal/stream"
	"exhibit/internal/stream/influx"
	"exhibit/internal/stream/kinesis"
)

type streamCmd struct {
	Consume streamConsumeCmd `cmd:"" help:"Read a Kinesis stream into the event store and InfluxDB."`
	Rejects streamRejectsCmd `cmd:"" help:"List, replay and drop the records that were set aside."`
}

// coreFlags is embedded by the commands that run the stream's core.
type coreFlags struct {
	Storage install.Flags `embed:""`
	Influx  influx.Flags  `embed:""`
	Stream  stream.Flags  `embed:""`
}

func (f *coreFlags) Validate() error {
	_, err := influx.Open(f.Influx)
	return errors.Join(err, f.Stream.Check())
}

// streamSite is the open storage, and what works on it.
type streamSite struct {
	*install.Backend
	core   *stream.Core
	intake *intake.Intake
}

// withCore opens the storage, calls use, and closes the storage.
func (f *coreFlags) withCore(ctx context.Context, o install.Options, use func(streamSite) error) (err error) {
	o.Needs = install.Events | install.Archive | install.Writing
	b, err := install.Open(ctx, f.Storage, o)
	if err != nil {
		return err
	}
	in := b.NewIntake()
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		err = errors.Join(err, in.Close(ctx), b.Close())
	}()
	client, err := influx.Open(f.Influx)
	if err != nil {
		return err
	}
	core, err := stream.New(stream.Config{
		Flags: f.Stream, Streams: b.DB.Streams, Tenants: b.DB.Tenants, Intake: in, Influx: client, Rejects: b.Rejects(), Log: o.Log, Metrics: o.Metrics,
	})
	if err != nil {
		return err
	}
	return use(streamSite{b, core, in})
}

type streamConsumeCmd struct {
	StreamURL     string        `group:"Stream" required:"" placeholder:"URL" help:"kinesis://name?region=…&endpoint=…, with the usual AWS credentials."`
	FlushInterval time.Duration `group:"Stream" default:"5s" help:"Flush a stream shard's buffer once its first record has waited this long."`
	Lease         time.Duration `group:"Stream" default:"15s" help:"How long a consumer that stops responding keeps its stream shards."`
	Core          coreFlags     `embed:""`

	Listen string `placeholder:"ADDRESS" help:"Serve /healthz, /readyz and /metrics here, such as 127.0.0.1:8471. Default: nowhere."`
	logFlags
}

func (c *streamConsumeCmd) Run(ctx context.Context, term *terminal) error {
	if c.Lease < 100*time.Millisecond || c.FlushInterval <= 0 {
		return usagef("--lease must be at least 100ms, and --flush-interval more than 0")
	}
	source, err := kinesis.Open(ctx, c.StreamURL)
	if err != nil {
		return err
	}
	log, metrics := newLogger(term.stderr, c.LogLevel, c.LogFormat), server.NewRegistry()
	options := install.Options{Lease: c.Lease, Stdout: term.stdout, Log: log, Metrics: metrics}
	return c.Core.withCore(ctx, options, func(site streamSite) error {
		consumer, err := stream.NewConsumer(ctx, stream.ConsumerConfig{
			Core: site.core, Stream: source, Lease: c.Lease, FlushInterval: c.FlushInterval, Metrics: metrics,
		})
		if err != nil {
			return err
		}
		if c.Listen != "" {
			listener, err := new(net.ListenConfig).Listen(ctx, "tcp", c.Listen)
			if err != nil {
				return fmt.Errorf("--listen: %w", err)
			}
			server := healthServer(site.Backend, metrics)
			defer server.Close()
			go func() { _ = server.Serve(listener) }() // it ends when it is closed
		}
		log.Info("consuming the stream", "stream", source.Name)
		return consumer.Run(ctx)
	})
}

func healthServer(b *install.Backend, metrics prometheus.Gatherer) *http.Server {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(metrics, promhttp.HandlerOpts{MaxRequestsInFlight: 4}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second)
		defer cancel()
		if b.DB.Health.Ping(ctx) != nil {
			http.Error(w, "the database does not answer", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	// net/http's own messages include client addresses, which must never be logged.
	return &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelDebug)}
}
