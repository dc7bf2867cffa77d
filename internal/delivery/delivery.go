// Package delivery is the server role that runs sinks and schedules. Each is
// worked on in turns, by one process at a time, and none waits for another.
package delivery

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"exhibit/internal/audit"
	"exhibit/internal/delivery/sink"
	"exhibit/internal/retry"
	"exhibit/internal/service"
	"exhibit/internal/store/postgres"
	"exhibit/internal/web"
)

// Config is what the role needs.
type Config struct {
	Service *service.Service
	Client  *sink.Client
	// Poll is the time between looks for work.
	Poll time.Duration
	// Lease is how long a silent process keeps a sink or a schedule.
	Lease time.Duration
	// Stall is how long a turn may make no progress.
	Stall time.Duration
	// Window is how long a notice may keep failing before its outbox event is dead.
	Window time.Duration
	// Pause is the first pause after a failure.
	Pause   time.Duration
	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// Delivery is the delivery role.
type Delivery struct {
	Config
	events, notices, packages *prometheus.CounterVec
}

// New returns the role.
func New(c Config) *Delivery {
	byOutcome := func(name, help string, outcomes ...string) *prometheus.CounterVec {
		counters := promauto.With(c.Metrics).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{"outcome"})
		for _, outcome := range outcomes {
			counters.WithLabelValues(outcome) // an alert sees the first increase only of a series that exists
		}
		return counters
	}
	return &Delivery{
		Config:   c,
		events:   byOutcome("exhibit_sink_events_total", "Events that sinks have delivered, or had to pass over.", "delivered", "missed"),
		notices:  byOutcome("exhibit_sink_notices_total", "Attempts to tell a webhook how an export ended.", "delivered", "failed", "dead"),
		packages: byOutcome("exhibit_schedule_periods_total", "Periods that schedules have finished, or had to pass over.", "delivered", "missed"),
	}
}

// Run works until ctx ends.
func (d *Delivery) Run(ctx context.Context) error {
	defer d.Client.Close()
	db := d.Service.DB
	var lanes sync.WaitGroup
	for _, l := range []*lane{
		{Delivery: d, noun: "sink", turns: db.Sinks.Turns, take: d.sinkTurn, width: 128, longestPause: 120 * d.Pause},
		{Delivery: d, noun: "schedule", turns: db.Schedules.Turns, take: d.scheduleTurn, width: 16, longestPause: 2400 * d.Pause},
	} {
		lanes.Go(func() { l.run(ctx) })
	}
	for {
		_ = db.Sinks.Look(ctx) // the lanes report a database that is down
		if retry.Sleep(ctx, 15*time.Second) != nil {
			lanes.Wait()
			return nil
		}
	}
}

// turn is the work on one sink or schedule.
type turn struct {
	postgres.Turn
	// alive reports progress.
	alive func()
	began time.Time
}

// turnTime is how long a turn goes on with more work, before it lets others have theirs.
const turnTime = 10 * time.Second

func (t turn) over() bool { return time.Since(t.began) > turnTime }

// lane runs the turns of the sinks, or of the schedules.
type lane struct {
	*Delivery
	noun  string
	turns *postgres.Turns
	// take returns how long to wait for the next turn, at least.
	take func(context.Context, turn) (time.Duration, error)
	// width bounds the turns at once of those that are doing well. Those that are failing get as many, apart.
	width        int
	longestPause time.Duration
}

func (l *lane) run(ctx context.Context) {
	poll := time.NewTicker(l.Poll)
	defer poll.Stop()
	// running counts turns by whether they are failing.
	running, ended := map[bool]int{}, make(chan bool, 2*l.width)
	for ctx.Err() == nil {
		claimed, err := l.turns.Claim(ctx, l.Lease, l.width-running[false], l.width-running[true])
		if err != nil && ctx.Err() == nil {
			l.Log.Error("looking for work failed", "for", l.noun+"s", "error", err)
		}
		for _, t := range claimed {
			running[t.Failures > 0]++
			go func() {
				l.work(ctx, t)
				ended <- t.Failures > 0
			}()
		}
		// If all places were taken, others may be waiting. They need not wait for the next look.
		for crowded, again := running[false] == l.width, false; !again; {
			select {
			case failing := <-ended:
				running[failing]--
				again = crowded && running[false] <= l.width/2
			case <-poll.C:
				again = true
			case <-ctx.Done():
				again = true
			}
		}
	}
	for range running[false] + running[true] {
		<-ended
	}
}

var errStalled = audit.Outage("stalled", "it made no progress, and was started again")

func (l *lane) work(ctx context.Context, t postgres.Turn) {
	err := l.turns.Take(ctx, t, postgres.Taking{
		Work: func(ctx context.Context, alive func()) (time.Duration, error) {
			return l.take(ctx, turn{t, alive, time.Now()})
		},
		Lease: l.Lease, Stall: l.Stall, Stalled: errStalled, Pause: retry.Backoff{First: l.Pause, Max: l.longestPause}, Explain: explain,
		Warn: func(failure error) {
			l.Log.Warn("a "+l.noun+" is failing, and will try again", l.noun, t.ID, "tenant", t.Tenant, "failures", t.Failures+1, "error", failure)
		},
	})
	if err != nil {
		l.Log.Warn("a turn could not be ended, and waits for its lease to run out", l.noun, t.ID, "error", err)
	}
}

// explain returns what a tenant may be told of a failure.
func explain(err error) string {
	if f, ok := errors.AsType[*sink.Failure](err); ok {
		return f.InFull()
	}
	if refusal := service.Explain(err); refusal != nil {
		return web.Sentence(refusal)
	}
	return "the server failed; its log has the cause"
}
