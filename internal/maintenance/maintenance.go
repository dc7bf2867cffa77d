// Package maintenance expires packages, sweeps the archive, prunes old rows, purges the days
// that retention no longer keeps, and moves old days to cold files. One pass runs at a time.
package maintenance

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/retry"
	"exhibit/internal/store"
	"exhibit/internal/store/cold"
	"exhibit/internal/store/lease"
	"exhibit/internal/store/postgres"
)

// Config is what Maintenance needs.
type Config struct {
	Housekeeping *postgres.Housekeeping
	Retention    *postgres.Retention
	Outbox       *postgres.Outbox
	Ledgers      *postgres.Ledgers
	Events       store.EventStore
	Archive      audit.Archive
	Cold         cold.Store
	// HotDays is how many days before today stay in the event store. Zero means all.
	HotDays int
	// Interval is the time between passes.
	Interval time.Duration
	// StepTime is how long one step may run before the others get their turn.
	StepTime time.Duration
	Lease    time.Duration
	// LifecycleDays is the age at which the archive itself removes a package.
	LifecycleDays int
	// KeepExports is how long an export's row outlives its package.
	KeepExports time.Duration
	Log         *slog.Logger
}

// Maintenance is the maintenance role.
type Maintenance struct{ Config }

// New returns the role.
func New(c Config) *Maintenance { return &Maintenance{c} }

// Run makes the passes that fall due, until ctx ends.
func (m *Maintenance) Run(ctx context.Context) error {
	var watch jumpWatch
	for started := time.Now(); ; {
		// Without its monotonic reading, which Round removes, a time follows the clock.
		if !watch.settled(time.Since(started.Round(0)), time.Since(started)) {
			m.Log.Warn("the clock has jumped ahead; maintenance waits to see whether it stays there")
		} else if _, _, err := m.tryPass(ctx, audit.System("maintenance"), false); err != nil && ctx.Err() == nil {
			m.Log.Error("maintenance failed", "error", err)
		}
		if retry.Sleep(ctx, min(m.Interval, 10*time.Second)) != nil {
			return nil
		}
	}
}

// Pass makes a pass now, or as soon as the one under way has ended. A step that
// fails is named in the report, and does not make Pass fail.
func (m *Maintenance) Pass(ctx context.Context, by audit.Caller) (audit.MaintenanceReport, error) {
	for {
		report, ran, err := m.tryPass(ctx, by, true)
		if ran || err != nil {
			return report, err
		}
		if err := retry.Sleep(ctx, 100*time.Millisecond); err != nil {
			return report, err
		}
	}
}

// DryRun reports what a pass would do, and changes nothing.
func (m *Maintenance) DryRun(ctx context.Context) (audit.MaintenanceReport, error) {
	p := &pass{Maintenance: m, report: audit.MaintenanceReport{DryRun: true}}
	err := p.run(ctx, []step{
		{"count old rows", func(ctx context.Context) error {
			return m.Housekeeping.Count(ctx, p.report.StartedAt, m.KeepExports, &p.report)
		}},
		{"sweep the archive", p.sweepObjects},
		{"abort unfinished uploads", p.sweepUploads},
		{"purge events", p.listDue},
		{moveStep, p.countDaysToMove},
	})
	return p.report, err
}

func (m *Maintenance) tryPass(ctx context.Context, by audit.Caller, onDemand bool) (report audit.MaintenanceReport, ran bool, err error) {
	token := rand.Text()
	if ran, err = m.Housekeeping.BeginPass(ctx, token, m.Lease, onDemand); err != nil || !ran {
		return report, false, err
	}
	held, stop := lease.Keep(ctx, m.Lease, func(ctx context.Context) error { return m.Housekeeping.RenewPass(ctx, token, m.Lease) })
	p := &pass{Maintenance: m, by: by}
	err = p.run(held, p.steps())
	stop()

	next := m.Interval
	if err != nil || len(p.report.Errors) > 0 || p.untidy {
		next = min(next, time.Minute)
	}
	if p.unfinished {
		next = 0
	}
	m.Log.Info("maintenance has run", "packages_expired", p.report.PackagesExpired, "objects_deleted", p.report.ObjectsDeleted,
		"days_purged", p.report.DaysPurged, "days_moved", p.report.DaysMoved, "failed_steps", len(p.report.Errors))
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	return p.report, true, errors.Join(err, m.Housekeeping.EndPass(ctx, token, p.report, next))
}

type pass struct {
	*Maintenance
	by     audit.Caller
	report audit.MaintenanceReport
	// unfinished says that the move ran out of time, and untidy that readers kept it from deleting what it had moved.
	unfinished, untidy bool
	// only, if set, has the exports to which the sweep is limited.
	only []string
	// deleted has the deleted tenants whose deletion this pass may finish.
	deleted []string
}

// moveStep keeps its own time, since a large day cannot be moved in parts.
const moveStep = "move old days to cold files"

type step struct {
	name string
	run  func(context.Context) error
}

// steps may each stop anywhere: the next pass carries on from the stored state.
func (p *pass) steps() []step {
	r := &p.report
	return []step{
		{"expire packages", func(ctx context.Context) (err error) {
			r.PackagesExpired, err = p.Housekeeping.ExpirePackages(ctx, r.StartedAt)
			return err
		}},
		{"fail undeliverable exports", func(ctx context.Context) (err error) {
			r.ExportsFailed, err = p.Outbox.FailUndeliverable(ctx)
			return err
		}},
		{"sweep the archive", p.sweepAndNoteDeleted},
		{"abort unfinished uploads", p.sweepUploads},
		{"keep the lifecycle rule", func(ctx context.Context) error {
			return p.Archive.ExpireAfter(ctx, audit.PackagePrefix, p.LifecycleDays)
		}},
		{"prune old rows", func(ctx context.Context) (err error) {
			r.RowsPruned, err = p.Housekeeping.Prune(ctx, r.StartedAt, p.KeepExports)
			return err
		}},
		{"purge events", p.purge},
		{"finish deleting tenants", p.finishDeletions},
		{moveStep, p.move},
		{"tidy the event store", p.Events.Upkeep},
		{"measure the storage", p.measure},
	}
}

// run takes the steps, which all go by the one reading of the clock that it has checked.
func (p *pass) run(ctx context.Context, steps []step) error {
	r := &p.report
	r.Purged, r.Errors = []audit.PurgedDay{}, []string{}
	clock, err := p.Housekeeping.Clock(ctx)
	if err != nil {
		return err
	}
	if r.StartedAt = clock.Now; !clock.Agrees() {
		p.Log.Error("maintenance does nothing", "reason", audit.ClocksDiffer)
		r.Errors, steps = append(r.Errors, "check the clock: "+audit.ClocksDiffer), nil
	}
	started := time.Now()
	for _, s := range steps {
		limited, cancel := context.WithTimeout(ctx, p.StepTime)
		if s.name == moveStep {
			limited = ctx
		}
		err := s.run(limited)
		if err != nil {
			p.Log.Error("a maintenance step failed", "step", s.name, "error", err)
			r.Errors = append(r.Errors, fmt.Sprintf("%s: %s", s.name, explain(limited, err)))
		}
		cancel()
	}
	r.FinishedAt = r.StartedAt + audit.Micros(time.Since(started).Microseconds())
	return context.Cause(ctx)
}

// explain keeps an internal error's text, which may name hosts, out of the report.
func explain(ctx context.Context, err error) string {
	switch refusal, ok := errors.AsType[*audit.Error](err); {
	case ok:
		return refusal.Message
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return "it ran out of time, and carries on in the next pass"
	case ctx.Err() != nil:
		return "it was interrupted, and carries on in the next pass"
	}
	return "it failed; the server's log has the cause"
}
