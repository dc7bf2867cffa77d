// Package worker builds packages. Every write that it makes carries the token
// of its lease, so a worker that has lost the lease changes nothing.
package worker

import (
	"context"
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
	"exhibit/internal/ledger/anchor"
	"exhibit/internal/retry"
	"exhibit/internal/store"
	"exhibit/internal/store/postgres"
)

// Config is what a Worker needs.
type Config struct {
	Store   *postgres.Jobs
	Ledgers *postgres.Ledgers
	// Sealed reads segments and leaves. If it is nil, Ledgers does, which lacks those of cold days.
	Sealed ledger.Source
	Events store.EventStore
	// Addresses is used only for an export that includes them, and then needs the keyring.
	Addresses *postgres.Addresses
	Archive   audit.Archive
	Queue     audit.Queue
	// Signer returns the current package key.
	Signer func() (crypto.Signer, error)
	// PackageKey is used if Signer is nil, for a key that is held in memory.
	PackageKey func() (ed25519.PrivateKey, error)
	// KeyFile, if set, lets the worker detect a head that a recipient's verifier would refuse.
	KeyFile func() (ledger.KeyFile, error)
	// Stamp, if set, timestamps every package.
	Stamp func(ctx context.Context, data []byte) ([]byte, error)

	Concurrency int
	Lease       time.Duration
	// Stall is how long an attempt may go without progress.
	Stall time.Duration
	// LagWait has no effect.
	//
	// Deprecated: an event store that lags says itself how long to wait.
	LagWait     time.Duration
	DownloadTTL time.Duration
	MaxAttempts int
	MaxRecords  int64
	// Backoff is the pause after a first failed attempt. It doubles up to two minutes.
	Backoff time.Duration

	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// Worker is the worker role.
type Worker struct {
	Config
	anchors                *anchor.Store
	attempts               *prometheus.CounterVec
	duration               prometheus.Histogram
	leasesLost, mismatches prometheus.Counter
}

// New returns a worker.
func New(c Config) *Worker {
	if c.Signer == nil {
		c.Signer = func() (crypto.Signer, error) { return c.PackageKey() }
	}
	if c.Sealed == nil {
		c.Sealed = c.Ledgers
	}
	metrics := promauto.With(c.Metrics)
	w := &Worker{
		Config: c, anchors: anchor.NewStore(c.Archive),
		attempts: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "exhibit_export_attempts_total", Help: "Attempts to build a package, by how they ended."}, []string{"outcome"}),
		duration: metrics.NewHistogram(prometheus.HistogramOpts{
			Name: "exhibit_export_duration_seconds", Help: "Time that a successful attempt took.",
			Buckets: prometheus.ExponentialBuckets(0.05, 3, 11)}),
		leasesLost: metrics.NewCounter(prometheus.CounterOpts{
			Name: "exhibit_leases_lost_total", Help: "Attempts stopped because the export was cancelled or its lease ran out."}),
		mismatches: metrics.NewCounter(prometheus.CounterOpts{
			Name: "exhibit_ledger_mismatches_total", Help: "Exports that found stored events differing from the ledger."}),
	}
	for _, outcome := range []string{"ready", "postponed", "failed", "handed_back", "lease_lost"} {
		w.attempts.WithLabelValues(outcome) // an alert sees the first increase only of a series that exists
	}
	return w
}

// Run works on tasks until ctx ends, and then hands its exports back.
func (w *Worker) Run(ctx context.Context) error { return w.Queue.Consume(ctx, w.Concurrency, w.Handle) }

// Handle makes one attempt at the task's export. It implements audit.TaskHandler.
func (w *Worker) Handle(ctx context.Context, t audit.Task) (again time.Duration) {
	log := w.Log.With("export", t.ExportID)
	l := audit.Lease{ExportID: t.ExportID, Token: strings.ToLower(rand.Text())}
	var claim postgres.Claim
	err := w.retryWrite(ctx, func(ctx context.Context) (err error) {
		claim, err = w.Store.Claim(ctx, l, w.Lease, w.MaxAttempts)
		return err
	})
	if err != nil {
		log.Error("claiming an export failed", "error", err)
		return time.Second
	}
	if claim.Export == nil {
		return claim.Wait
	}
	a := &attempt{Worker: w, lease: l, export: *claim.Export, seal: claim.Seal, log: log.With("attempt", claim.Export.Attempts)}
	started := time.Now()
	result, err := a.build(ctx)
	if err == nil {
		err = a.publish(ctx, result)
	}
	if err != nil {
		a.endWithoutPackage(ctx, err)
		return 0
	}
	w.attempts.WithLabelValues("ready").Inc()
	w.duration.Observe(time.Since(started).Seconds())
	if result.Damaged {
		a.noteMismatch(ctx, "its package lists the damage")
	}
	a.noteWork(ctx, nil)
	a.log.Info("export is ready", "records", result.RecordCount, "bytes", result.Size, "took", time.Since(started))
	return 0
}

// retryWrite repeats a write that is safe to repeat until its outcome is clear,
// for a few seconds at most. Shutting down does not interrupt it.
func (w *Worker) retryWrite(ctx context.Context, write func(context.Context) error) (err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	for range (retry.Backoff{First: 10 * time.Millisecond, Max: 2 * time.Second}).Attempts(ctx) {
		if err = write(ctx); err == nil || errors.Is(err, audit.ErrLeaseLost) {
			break
		}
	}
	return err
}

func (a *attempt) publish(ctx context.Context, r audit.Result) error {
	err := a.retryWrite(ctx, func(ctx context.Context) error { return a.Store.Publish(ctx, a.lease, r, a.object, a.DownloadTTL) })
	if errors.Is(err, audit.ErrLeaseLost) {
		// After any other error the package may be published, so it stays.
		// The sweep removes what this leaves.
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		_ = a.Archive.Delete(ctx, a.object.Key)
	}
	return describeAs("publishing the package failed", err)
}

// endWithoutPackage ends an attempt that made no package. If that cannot be written
// either, the lease runs out and the dispatcher delivers the export again.
func (a *attempt) endWithoutPackage(ctx context.Context, cause error) {
	refusal, permanent := errors.AsType[*audit.Error](cause)
	permanent = permanent && refusal.Kind != audit.Unavailable && refusal.Kind != audit.Throttled
	var outcome string
	var write func(context.Context) error
	switch {
	case errors.Is(cause, audit.ErrLeaseLost):
		a.leasesLost.Inc()
		a.attempts.WithLabelValues("lease_lost").Inc()
		a.log.Warn("the export was cancelled or its lease has run out; stopping")
		return
	case ctx.Err() != nil:
		outcome, write = "handed_back", func(ctx context.Context) error { return a.Store.HandBack(ctx, a.lease, 0, "") }
	case audit.CodeOf(cause) == audit.CodeKeyUnavailable:
		// It waits however long that takes, so the attempt is not counted. The pause grows with the export's age.
		delay := min(max(a.Backoff, time.Since(a.export.RequestedAt.UTC())/4), time.Minute)
		outcome, write = "postponed", func(ctx context.Context) error { return a.Store.HandBack(ctx, a.lease, delay, refusal.Message) }
	case permanent:
		if refusal.Code == audit.CodeLedgerMismatch {
			a.noteMismatch(ctx, refusal.Message)
		}
		message := strings.TrimSuffix(refusal.Message+"; "+refusal.Hint, "; ")
		outcome, write = "failed", func(ctx context.Context) error { return a.Store.Fail(ctx, a.lease, refusal.Code, message) }
	case a.export.Attempts >= a.MaxAttempts:
		message := fmt.Sprintf("%d attempts failed; the last: %s", a.export.Attempts, publicMessage(cause))
		outcome, write = "failed", func(ctx context.Context) error {
			return a.Store.Fail(ctx, a.lease, audit.CodeAttemptsExhausted, message)
		}
	default:
		delay := retry.Backoff{First: a.Backoff, Max: 2 * time.Minute}.Delay(a.export.Attempts - 1)
		outcome, write = "postponed", func(ctx context.Context) error { return a.Store.Postpone(ctx, a.lease, delay, publicMessage(cause)) }
	}
	if !permanent && ctx.Err() == nil && !errors.Is(cause, audit.ErrLedgerKeyUnavailable) { // the sealer reports that one
		a.noteWork(ctx, fmt.Errorf("export %s: %w", a.export.ID, cause))
	}
	a.attempts.WithLabelValues(outcome).Inc()
	a.log.Warn("the attempt made no package", "outcome", outcome, "error", cause)
	if err := a.retryWrite(ctx, write); err != nil && !errors.Is(err, audit.ErrLeaseLost) {
		a.log.Error("recording the attempt's end failed", "error", err)
	}
}

func (a *attempt) noteMismatch(ctx context.Context, finding string) {
	a.mismatches.Inc()
	a.note(ctx, func(ctx context.Context) error {
		return a.Ledgers.NoteMismatch(ctx, a.export.Tenant, a.export.Range, fmt.Sprintf("export %s: %s", a.export.ID, finding))
	})
}

func (a *attempt) noteWork(ctx context.Context, failure error) {
	a.note(ctx, func(ctx context.Context) error { return a.Store.NoteWork(ctx, audit.ProblemBuilding, failure) })
}

// note makes a write for the installation's status. The export does not depend on it.
func (a *attempt) note(ctx context.Context, write func(context.Context) error) {
	if err := a.retryWrite(ctx, write); err != nil {
		a.log.Warn("the status does not show how the attempt ended", "error", err)
	}
}

// describedError gives an error words that the requester may see. Its cause, which
// may name hosts, goes only to the log and to the operator's status.
type describedError struct {
	what  string
	cause error
}

func (e describedError) Error() string { return e.what + ": " + e.cause.Error() }
func (e describedError) Unwrap() error { return e.cause }

func describeAs(what string, err error) error {
	if _, described := errors.AsType[describedError](err); described || err == nil {
		return err
	}
	return describedError{what, err}
}

func publicMessage(err error) string {
	if refusal, ok := errors.AsType[*audit.Error](err); ok {
		return refusal.Message
	}
	if e, ok := errors.AsType[describedError](err); ok {
		return e.what
	}
	return "reading the events failed"
}
