// Package dispatcher carries outbox events from Postgres to the queue, and
// delivers again whatever the queue or a worker has lost.
package dispatcher

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"exhibit/internal/audit"
	"exhibit/internal/retry"
	"exhibit/internal/store/postgres"
)

const (
	claimSize    = 32
	queueTimeout = 2 * time.Second
	stepTimeout  = 15 * time.Second
	pollInterval = 500 * time.Millisecond
)

// Config is what a Dispatcher needs.
type Config struct {
	Store *postgres.Outbox
	Queue audit.Queue
	// Window is how long an event may keep failing before it is dead.
	Window time.Duration
	// Grace is how long a dispatcher has to deliver an event that it has
	// claimed, and a worker to claim an export whose task has left the queue.
	Grace   time.Duration
	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// Dispatcher is the dispatcher role.
type Dispatcher struct {
	Config
	deliveries, recoveries *prometheus.CounterVec
}

// New returns a dispatcher.
func New(c Config) *Dispatcher {
	metrics := promauto.With(c.Metrics)
	d := &Dispatcher{
		Config: c,
		deliveries: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "exhibit_outbox_deliveries_total", Help: "Attempts to put a task in the queue."}, []string{"outcome"}),
		recoveries: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "exhibit_recoveries_total", Help: "Exports delivered again, by what had been lost."}, []string{"lost"}),
	}
	d.recoveries.WithLabelValues("lease") // an alert sees the first increase only of a series that exists
	d.recoveries.WithLabelValues("task")
	return d
}

// Run dispatches until ctx ends.
func (d *Dispatcher) Run(ctx context.Context) error {
	wake := d.Store.Listen(ctx)
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()
	for {
		var err error
		select {
		case <-ctx.Done():
			return nil
		case <-wake:
		case <-poll.C:
			err = d.Reconcile(ctx)
		}
		if err = errors.Join(err, d.Dispatch(ctx)); err != nil && ctx.Err() == nil {
			d.Log.Error("dispatching failed", "error", err)
		}
	}
}

// Dispatch delivers every event that is due. An event that the queue does not
// take is postponed, which is not an error.
func (d *Dispatcher) Dispatch(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	for {
		events, err := d.Store.Claim(ctx, claimSize, d.Grace)
		if err != nil {
			return err
		}
		// A crash here leaves the events claimed until the grace has passed.
		var outage error
		for _, o := range events {
			if o.Wanted && outage == nil {
				outage = d.enqueue(ctx, o.Task)
			}
			// A crash here leaves a task that is enqueued again under the same id.
			switch {
			case !o.Wanted:
				err = d.Store.Skip(ctx, o)
			case outage != nil:
				err = d.postpone(ctx, o, outage)
			default:
				err = d.Store.Delivered(ctx, o)
			}
			if err != nil {
				return err
			}
		}
		if len(events) < claimSize || outage != nil {
			return nil
		}
	}
}

func (d *Dispatcher) enqueue(ctx context.Context, t audit.Task) error {
	ctx, cancel := context.WithTimeout(ctx, queueTimeout)
	defer cancel()
	err := d.Queue.Enqueue(ctx, t)
	if err == nil {
		d.deliveries.WithLabelValues("delivered").Inc()
	}
	return err
}

func (d *Dispatcher) postpone(ctx context.Context, o audit.OutboxEvent, cause error) error {
	delay := retry.Backoff{First: 250 * time.Millisecond, Max: min(8*time.Second, d.Window)}.Jittered(o.Attempts)
	dead, err := d.Store.Undelivered(ctx, o, strings.ToValidUTF8(cause.Error(), "?"), delay, d.Window)
	switch {
	case err != nil:
		return err
	case dead:
		d.deliveries.WithLabelValues("dead").Inc()
		d.Log.Error("an outbox event is dead; requeue it within 24 hours", "outbox", o.ID, "export", o.ExportID, "error", cause)
	default:
		d.deliveries.WithLabelValues("failed").Inc()
		d.Log.Warn("the queue did not take a task", "outbox", o.ID, "export", o.ExportID, "attempt", o.Attempts, "error", cause)
	}
	return nil
}

// Reconcile schedules a new delivery for each export whose lease has run out or
// whose task has vanished, and fails those that nobody requeued in time.
func (d *Dispatcher) Reconcile(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	expired, err := d.Store.RecoverLeases(ctx)
	if err != nil {
		return err
	}
	for _, id := range expired {
		d.recoveries.WithLabelValues("lease").Inc()
		d.Log.Warn("a lease has run out, or its worker is gone; the export is delivered again", "export", id)
	}
	if _, err := d.Store.FailUndeliverable(ctx); err != nil {
		return err
	}
	return d.replaceVanished(ctx)
}

// replaceVanished treats a task as lost unless the queue confirms that it has it. During an
// outage the export therefore goes back to the outbox, which backs off and reports the outage.
func (d *Dispatcher) replaceVanished(ctx context.Context) error {
	events, err := d.Store.Unclaimed(ctx, d.Grace)
	if err != nil {
		return err
	}
	asking, cancel := context.WithTimeout(ctx, queueTimeout)
	defer cancel()
	for _, o := range events {
		if waiting, err := d.Queue.Waiting(asking, o.Task); waiting && err == nil {
			continue
		}
		replaced, err := d.Store.Redeliver(ctx, o)
		if err != nil {
			return err
		}
		if replaced {
			d.recoveries.WithLabelValues("task").Inc()
			d.Log.Warn("a task has vanished from the queue; the export is delivered again", "export", o.ExportID)
		}
	}
	return nil
}
