// Package stream takes records from a Kinesis stream: events go to intake,
// metric points are merged and go to InfluxDB, and what can never succeed is
// set aside in the archive. Core does that for a batch; Consumer and Handler
// are its two hosts.
package stream

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"exhibit/internal/audit"
	"exhibit/internal/intake"
	"exhibit/internal/store/postgres"
	"exhibit/internal/stream/influx"
	"exhibit/internal/stream/kinesis"
)

// Config is what a Core needs. Records that lack their destination are set aside.
type Config struct {
	Flags Flags
	// Streams, Tenants and Intake are all nil where there is no database.
	Streams *postgres.Streams
	Tenants *postgres.Tenants
	Intake  *intake.Intake
	// Influx may be nil.
	Influx  *influx.Client
	Rejects Rejects
	Log     *slog.Logger
	// Metrics may be nil.
	Metrics prometheus.Registerer
}

// Core deals with batches of records. It keeps nothing between them, and is
// safe for concurrent use.
type Core struct {
	flags   Flags
	rules   rules
	store   *postgres.Streams
	tenants *postgres.Tenants
	intake  *intake.Intake
	influx  *influx.Client
	rejects Rejects
	log     *slog.Logger

	records, causes *prometheus.CounterVec
	lines, failures prometheus.Counter
}

// New checks the settings and returns a Core.
func New(cfg Config) (*Core, error) {
	if err := cfg.Flags.Check(); err != nil {
		return nil, err
	}
	rules, _ := parseRules(cfg.Flags.FieldRules) // Check has parsed them
	metrics := promauto.With(cfg.Metrics)
	c := &Core{
		flags: cfg.Flags, rules: rules, store: cfg.Streams, tenants: cfg.Tenants, intake: cfg.Intake, influx: cfg.Influx, rejects: cfg.Rejects, log: cfg.Log,
		records: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "exhibit_stream_records_total", Help: "Records that became an event or a point, had done so before, or were set aside.",
		}, []string{"outcome"}),
		causes: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "exhibit_stream_rejects_total", Help: "Records that were set aside, by cause.",
		}, []string{"cause"}),
		lines: metrics.NewCounter(prometheus.CounterOpts{
			Name: "exhibit_stream_points_written_total", Help: "Merged points that InfluxDB accepted.",
		}),
		failures: metrics.NewCounter(prometheus.CounterOpts{
			Name: "exhibit_stream_flush_failures_total", Help: "Flushes that left records to be tried again.",
		}),
	}
	c.count(Result{}) // a series that starts at zero can be alerted on from its first rise
	return c, nil
}

// Batch is records of one shard, in order.
type Batch struct {
	Stream, Shard string
	Records       []kinesis.Record
}

func (b Batch) origin() string { return b.Stream + "/" + b.Shard }

// Result says what became of a batch.
type Result struct {
	// Done counts the records, from the first, that need not be delivered again.
	Done       int `json:"-"`
	Events     int `json:"events"`
	Points     int `json:"points"`
	Duplicates int `json:"duplicates"`
	Rejected   int `json:"rejected"`
}

// Add adds o's counts to r's.
func (r *Result) Add(o Result) {
	*r = Result{r.Done + o.Done, r.Events + o.Events, r.Points + o.Points, r.Duplicates + o.Duplicates, r.Rejected + o.Rejected}
}

// Process deals with a batch. It returns an error exactly if Result.Done is
// less than all; the next batch of the shard must then start at that record.
func (c *Core) Process(ctx context.Context, b Batch) (Result, error) {
	r := &run{Core: c, Batch: b}
	p := parser{flags: c.flags, rules: c.rules}
	items := make([]*item, len(b.Records))
	for i, record := range b.Records {
		items[i] = &item{Record: record}
		items[i].refusal = p.parse(b.origin(), items[i])
	}
	err := r.deliver(ctx, items)
	if c.count(r.result); err != nil {
		c.failures.Inc()
	}
	return r.result, err
}

func (c *Core) count(r Result) {
	for outcome, n := range map[string]int{"event": r.Events, "point": r.Points, "duplicate": r.Duplicates, "rejected": r.Rejected} {
		c.records.WithLabelValues(outcome).Add(float64(n))
	}
}

// run is the work on one batch.
type run struct {
	*Core
	Batch
	// replay is true if the records have been set aside already.
	replay bool
	result Result
}

func (r *run) deliver(ctx context.Context, items []*item) error {
	ctx, cancel := context.WithTimeout(ctx, r.flags.FlushTimeout)
	defer cancel()
	for _, it := range items {
		if it.refusal == nil {
			it.refusal = r.admit(it)
		}
	}
	// Slow events leave time for the records between those that were stored,
	// or a large batch would never get past its first point.
	deadline, _ := ctx.Deadline()
	forEvents, cancel := context.WithTimeout(ctx, time.Until(deadline)*2/3)
	defer cancel()
	err := errors.Join(r.storeEvents(forEvents, items), r.setAside(ctx, items))

	// A point behind a failed record comes again in a batch that starts there,
	// so it must not be merged with one before it.
	var points []*item
	for _, it := range items {
		if it.point != nil && it.refusal == nil {
			points = append(points, it)
		} else if !it.done {
			break
		}
	}
	err = errors.Join(err, r.writePoints(ctx, points))
	if r.result.Done = slices.IndexFunc(items, func(it *item) bool { return !it.done }); r.result.Done < 0 {
		r.result.Done = len(items)
	}
	return err
}

// admit refuses a well-formed record that has nowhere to go.
func (r *run) admit(it *item) *refusal {
	switch {
	case it.point != nil && r.influx == nil:
		return refuse(CauseNotConfigured, "a metric point needs --influx-url")
	case it.point != nil:
		return nil
	case it.tenant == audit.TrailTenant:
		return refuse(CauseForbiddenTenant, "only Exhibit itself writes to %s", audit.TrailTenant)
	case len(r.flags.Tenants) > 0 && !slices.Contains(r.flags.Tenants, it.tenant):
		return refuse(CauseForbiddenTenant, "tenant %s is not in --stream-tenants", quoted(it.tenant))
	case r.intake == nil:
		return refuse(CauseNotConfigured, "an event needs --database-url")
	}
	return nil
}
