// Package rollup writes counts of sealed events to InfluxDB, by tenant, action
// and status.
//
// A ledger segment never changes, and has timestamps of its own: the events' minute plus the segment's
// index in nanoseconds. So a point only ever has one value, and it is safe to write it again, late, or
// from several processes. A late event is in a new segment, and so adds a point.
package rollup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
	"exhibit/internal/ledger/check"
	"exhibit/internal/retry"
	"exhibit/internal/store"
	"exhibit/internal/store/postgres"
	"exhibit/internal/stream/influx"
)

const (
	// stepLeaves limits how many leaves are in memory at once.
	stepLeaves  = 8 * ledger.MaxSegmentLeaves
	stepTimeout = 5 * time.Minute
)

// Config is what a Rollup needs. Metrics may be nil.
type Config struct {
	Rollups  *postgres.Rollups
	Ledger   ledger.Source
	Events   store.EventStore
	Influx   *influx.Client
	Interval time.Duration
	// MaxLag is how long to wait for a sealed event to appear in an eventually consistent store. Default: an hour.
	MaxLag  time.Duration
	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// Rollup keeps the counts in an InfluxDB bucket up to date with the ledger.
type Rollup struct {
	cfg                     Config
	written, lost, failures prometheus.Counter
	backlog                 prometheus.Gauge
	// waits has the days whose next step lacks events. Their times are monotonic, so no step of a clock
	// ends a wait early or prolongs it.
	waits map[tenantDay]wait
}

type tenantDay struct {
	tenant string
	day    audit.Day
}

// wait is since when the events up to a segment have been awaited.
type wait struct {
	segment int64
	since   time.Time
}

var errLagging = errors.New("the event store does not show all sealed events yet")

// New returns a Rollup.
func New(cfg Config) *Rollup {
	cfg.MaxLag = cmp.Or(cfg.MaxLag, time.Hour)
	metrics := promauto.With(cfg.Metrics)
	events := metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "exhibit_rollup_events_total", Help: "Sealed events that were counted into InfluxDB, or left out for good.",
	}, []string{"outcome"})
	return &Rollup{
		cfg: cfg, written: events.WithLabelValues("written"), lost: events.WithLabelValues("left_out"),
		failures: metrics.NewCounter(prometheus.CounterOpts{
			Name: "exhibit_rollup_failures_total", Help: "Passes that left segments for the next one.",
		}),
		backlog: metrics.NewGauge(prometheus.GaugeOpts{
			Name: "exhibit_rollup_backlog_segments", Help: "Segments that were not yet counted when the last pass began.",
		}),
	}
}

// Run makes a pass every Interval, until ctx ends.
func (r *Rollup) Run(ctx context.Context) error {
	for {
		if err := r.Pass(ctx); err != nil && ctx.Err() == nil {
			r.failures.Inc()
			r.cfg.Log.Warn("activity rollups are behind, and will be tried again", "error", err)
		}
		if retry.Sleep(ctx, r.cfg.Interval) != nil {
			return nil
		}
	}
}

// Pass counts every segment that the bucket lacks. Only one may run at a time.
func (r *Rollup) Pass(ctx context.Context) error {
	days, err := r.cfg.Rollups.UncountedDays(ctx, r.cfg.Influx.Destination())
	if err != nil {
		return err
	}
	var backlog int64
	waits := map[tenantDay]wait{}
	for _, u := range days {
		backlog += u.To - u.From
		if w, ok := r.waits[tenantDay{u.Tenant, u.Day}]; ok {
			waits[tenantDay{u.Tenant, u.Day}] = w
		}
	}
	r.waits = waits
	r.backlog.Set(float64(backlog))
	var errs []error
	// Continue after a day fails, but stop after three: in an outage every day would fail.
	for i, failed := 0, 0; i < len(days) && failed < 3; i++ {
		if err := r.countDay(ctx, days[i]); err != nil {
			errs = append(errs, fmt.Errorf("tenant %s, %s: %w", days[i].Tenant, days[i].Day, err))
			if !errors.Is(err, errLagging) {
				failed++
			}
		}
	}
	return errors.Join(errs...)
}

func (r *Rollup) countDay(ctx context.Context, u postgres.Uncounted) error {
	segments, err := r.cfg.Ledger.Segments(ctx, u.Tenant, u.Day, u.To)
	if err != nil {
		return err
	}
	if int64(len(segments)) != u.To {
		return errors.New("the ledger lacks segments; run `exhibit ledger check`")
	}
	for next := u.From; next < u.To; {
		var spans []ledger.Span
		for leaves := int64(0); next < u.To && leaves < stepLeaves; next++ {
			spans = append(spans, ledger.Span{Segment: next, Count: segments[next].Count})
			leaves += segments[next].Count
		}
		if err := r.step(ctx, u, spans); err != nil {
			return err
		}
		// After a crash here the same points are written again, which is harmless.
		if next, err = r.cfg.Rollups.MarkCounted(ctx, r.cfg.Influx.Destination(), u.Tenant, u.Day, next); err != nil {
			return err
		}
	}
	return nil
}

// step writes the counts of whole segments.
func (r *Rollup) step(ctx context.Context, u postgres.Uncounted, spans []ledger.Span) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	leaves, err := r.cfg.Ledger.Leaves(ctx, u.Tenant, u.Day, spans)
	if err != nil {
		return err
	}
	erased, _, err := check.ReadErased(ctx, r.cfg.Ledger, nil, u.Tenant, u.Day)
	if err != nil {
		return err
	}
	for i := range leaves {
		leaves[i] = slices.DeleteFunc(leaves[i], func(leaf ledger.Leaf) bool { _, is := erased.Covers(leaf); return is })
	}
	view, err := r.cfg.Events.Snapshot(ctx, u.Tenant)
	if err != nil {
		return err
	}
	lags := !view.LagsUntil().IsZero()
	counts, missing, err := count(ctx, view, u.Tenant, spans, leaves)
	if err == nil && missing > 0 {
		err = check.StillPinned(ctx, view)
	}
	view.Close()
	if err != nil {
		return err
	}
	if missing > 0 && lags && r.waited(tenantDay{u.Tenant, u.Day}, spans[len(spans)-1].Segment) < r.cfg.MaxLag {
		return fmt.Errorf("%w: %d are missing", errLagging, missing)
	}
	points := counts.points(u.Tenant)
	refused, err := r.cfg.Influx.Write(ctx, points)
	if err != nil {
		return err
	}
	if missing > 0 {
		r.lost.Add(float64(missing))
		r.cfg.Log.Warn("sealed events are not in the store, and are left out of the rollups", "tenant", u.Tenant, "day", u.Day, "events", missing)
	}
	var reason string
	for i, p := range points {
		outcome := r.written
		if why, ok := refused[i]; ok {
			outcome, reason = r.lost, why
		}
		outcome.Add(float64(p.Fields[0].Value.(int64)))
	}
	if len(refused) > 0 {
		r.cfg.Log.Warn("InfluxDB permanently refuses some rollups", "tenant", u.Tenant, "day", u.Day, "points", len(refused), "reason", reason)
	}
	return nil
}

// waited returns how long the day's events up to the segment have been awaited.
func (r *Rollup) waited(day tenantDay, segment int64) time.Duration {
	if w, ok := r.waits[day]; !ok || w.segment != segment {
		r.waits[day] = wait{segment, time.Now()}
	}
	return time.Since(r.waits[day].since)
}
