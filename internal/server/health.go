package server

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"exhibit/internal/audit"
	"exhibit/internal/store/postgres"
	"exhibit/internal/wire"
)

const probeTimeout = 2 * time.Second

// probes returns what must answer for the process to be ready. An API is ready
// with the database alone: it takes events and requests while the rest is down.
func (s *Server) probes() map[string]func(context.Context) error {
	probes := map[string]func(context.Context) error{"database": s.Backend.DB.Health.Ping}
	if s.flags.runs(API) {
		return probes
	}
	if s.flags.runs(Dispatcher) || s.flags.runs(Worker) {
		probes["queue"] = s.Queue.Ping
	}
	if s.Backend.Archive != nil {
		probes["archive"] = func(ctx context.Context) error { return audit.PingArchive(ctx, s.Backend.Archive) }
	}
	return probes
}

func (s *Server) serveReadiness(w http.ResponseWriter, r *http.Request) {
	answer := wire.Readiness{Ready: true, Checks: map[string]bool{}}
	for _, role := range s.flags.Roles {
		answer.Roles = append(answer.Roles, string(role))
	}
	for name, probe := range s.probes() {
		ctx, cancel := context.WithTimeout(r.Context(), probeTimeout)
		answer.Checks[name] = probe(ctx) == nil
		cancel()
		answer.Ready = answer.Ready && answer.Checks[name]
	}
	w.Header().Set("Content-Type", "application/json")
	if !answer.Ready {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	_ = json.NewEncoder(w).Encode(answer) // fails only if the client has gone
}

// statusCollector reports the installation's state from the database, so every
// process gives the same figures.
type statusCollector struct{ health *postgres.Health }

// Describe sends nothing, since the figures are absent while the database is down.
func (statusCollector) Describe(chan<- *prometheus.Desc) {}

func (c statusCollector) Collect(out chan<- prometheus.Metric) {
	gauge := func(name, help string, value float64) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("exhibit_"+name, help, nil, nil), prometheus.GaugeValue, value)
	}
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	st, err := c.health.Status(ctx)
	const up = "Whether the database answered, and takes writes."
	if err != nil {
		gauge("database_up", up, 0)
		return
	}
	var lag, anchorLag, halted, refused, lastRun, failedSteps float64
	for _, l := range st.Ledgers {
		lag, refused = max(lag, l.LagSeconds), refused+float64(l.RefusedBatches)
		anchorLag = max(anchorLag, l.AnchorLagSeconds)
		if l.Halted != "" {
			halted++
		}
	}
	if m := st.LastMaintenance; m != nil && m.FinishedAt > 0 {
		lastRun, failedSteps = float64(m.FinishedAt.UTC().Unix()), float64(len(m.Errors))
	}
	gauge("database_up", up, 1)
	gauge("clock_skew_seconds", "How far the database's clock is ahead of this process's.", st.ClockSkewSeconds)
	problems := map[audit.ProblemKind]float64{
		audit.ProblemMismatch: 0, audit.ProblemSealing: 0, audit.ProblemAnchoring: 0, audit.ProblemBuilding: 0, audit.ProblemClock: 0, audit.ProblemDelivery: 0,
		audit.ProblemErasure: 0, audit.ProblemErasureFile: 0, audit.ProblemLedgerKey: 0,
	}
	for _, p := range st.Problems {
		problems[p.Kind]++
	}
	byKind := prometheus.NewDesc("exhibit_problems", "Problems that `exhibit status` lists.", []string{"kind"}, nil)
	for kind, n := range problems {
		out <- prometheus.MustNewConstMetric(byKind, prometheus.GaugeValue, n, string(kind))
	}
	if s := st.Storage; s != nil {
		byTier := func(name, help string, hot, cold int64) {
			desc := prometheus.NewDesc("exhibit_stored_"+name, help+", as of the last maintenance pass.", []string{"tier"}, nil)
			out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(hot), "hot")
			out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(cold), "cold")
		}
		byTier("days", "Days of all tenants that have sealed events there", s.HotDays, s.ColdDays)
		byTier("events", "Sealed events", s.HotEvents, s.ColdEvents)
		byTier("bytes", "What events take in Postgres, or in cold files", s.HotBytes, s.ColdBytes)
		gauge("days_to_move", "Days that the last maintenance pass left to be moved to cold files.", float64(st.LastMaintenance.DaysToMove))
	}
	gauge("exports_queued", "Exports that wait for a worker.", float64(st.ExportsQueued))
	gauge("exports_processing", "Exports that a worker holds.", float64(st.ExportsProcessing))
	gauge("outbox_pending_events", "Outbox events that the queue has yet to take.", float64(st.OutboxPending))
	gauge("outbox_age_seconds", "How long the oldest pending outbox event has been overdue.", st.OutboxAgeSeconds)
	gauge("outbox_dead_events", "Dead outbox events that an export waits for.", float64(st.OutboxDead))
	gauge("sinks_failing", "Sinks whose last turn failed.", float64(st.SinksFailing))
	gauge("sink_lag_seconds", "How far behind the slowest sink is, of those that are neither failing nor paused.", st.SinkLagSeconds)
	gauge("sink_dead_notices", "Dead outbox events for sinks that can still be requeued.", float64(st.NoticesDead))
	gauge("schedules_failing", "Schedules whose last turn failed.", float64(st.SchedulesFailing))
	gauge("seal_lag_seconds", "How long the oldest unsealed event has waited.", lag)
	gauge("anchor_lag_seconds", "How long the most overdue anchor, hourly or not, has been due.", anchorLag)
	gauge("ledgers_halted", "Tenants for which the sealer signs nothing.", halted)
	gauge("refused_batches", "Batches that the sealer will not take.", refused)
	gauge("maintenance_last_run_timestamp_seconds", "When the last maintenance pass ended; 0 if none has.", lastRun)
	gauge("maintenance_failed_steps", "Steps that failed in the last maintenance pass.", failedSteps)
}
