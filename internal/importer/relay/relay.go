// Package relay carries events to Exhibit's API from the table exhibit_outbox, into which an
// application inserts them in its own transactions.
//
// A row is deleted only once Exhibit has its event, and is always sent as the same event, which
// Exhibit stores once. The relay keeps no position: what is in the table is what is left to do.
package relay

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/importer"
	"exhibit/internal/intake/redact"
	"exhibit/internal/retry"
)

var backoff = retry.Backoff{First: 50 * time.Millisecond, Max: 5 * time.Second}

// Config is what a Relay needs.
type Config struct {
	SourceURL string
	API       importer.Intake
	// Tenants, unless it is empty, names the only tenants whose rows are touched.
	Tenants []string
	// PollInterval is the pause after a round that found nothing to carry.
	PollInterval time.Duration
	// BatchTimeout is how long a batch may be locked. The API gets half of it to answer.
	BatchTimeout time.Duration
	Log          *slog.Logger
}

// Relay is not safe for concurrent use, but any number may work on one table.
type Relay struct {
	// Counts covers the rows that were deleted or set aside.
	Counts importer.Counts

	cfg    Config
	source *source
	// throttled says until when each tenant that is over its rate limit is passed over.
	throttled map[string]time.Time
}

// New returns a Relay, and connects to nothing yet.
func New(cfg Config) (*Relay, error) {
	s, err := newSource(cfg.SourceURL)
	if err != nil {
		return nil, err
	}
	return &Relay{cfg: cfg, source: s, throttled: map[string]time.Time{}}, nil
}

// Run carries rows until ctx ends, and then returns nil. It waits out any outage, and returns
// an error only if the source or the token is set up wrongly.
func (r *Relay) Run(ctx context.Context) error {
	defer r.source.close()
	failures, logged := 0, ""
	for ctx.Err() == nil {
		before := r.Counts
		_, err := r.round(ctx)
		var pause time.Duration
		if r.Counts == before {
			pause = r.cfg.PollInterval
		} else {
			failures = 0
		}
		switch {
		case ctx.Err() != nil:
		case needsAPerson(err):
			return err
		case err != nil:
			if err.Error() != logged {
				logged = err.Error()
				r.cfg.Log.Warn("cannot relay; the rows stay in the table and will be tried again", "error", logged)
			}
			pause = backoff.Jittered(failures)
			failures++
		case logged != "":
			failures, logged = 0, ""
			r.cfg.Log.Info("relaying again")
		}
		_ = retry.Sleep(ctx, pause) // the loop's condition sees its error
	}
	return nil
}

func needsAPerson(err error) bool {
	return slices.Contains([]string{codeSourceSetup, "unauthenticated", "forbidden"}, audit.CodeOf(err))
}

// Drain carries rows until none is waiting. It waits for rate limits and for rows that another
// relay holds, and returns any other error.
func (r *Relay) Drain(ctx context.Context) error {
	defer r.source.close()
	for {
		before := r.Counts
		found, err := r.round(ctx)
		if err != nil || !found {
			return err
		}
		if r.Counts == before {
			if err := retry.Sleep(ctx, r.cfg.PollInterval); err != nil {
				return err
			}
		}
	}
}

// round carries one batch for each tenant that has rows waiting, and reports whether any had.
func (r *Relay) round(ctx context.Context) (found bool, err error) {
	listing, cancel := context.WithTimeout(ctx, r.cfg.BatchTimeout)
	defer cancel()
	tenants, err := r.source.waitingTenants(listing)
	if err != nil {
		return false, err
	}
	if len(r.cfg.Tenants) > 0 {
		tenants = slices.DeleteFunc(tenants, func(t string) bool { return !slices.Contains(r.cfg.Tenants, t) })
	}
	// An error ends the round, so in a fixed order a tenant that always fails would starve those after it.
	rand.Shuffle(len(tenants), func(i, j int) { tenants[i], tenants[j] = tenants[j], tenants[i] })
	maps.DeleteFunc(r.throttled, func(_ string, until time.Time) bool { return time.Now().After(until) })
	for _, tenant := range tenants {
		if _, waits := r.throttled[tenant]; waits {
			continue
		}
		err := r.carry(ctx, tenant)
		switch refusal, refused := errors.AsType[*audit.Error](err); {
		case err == nil:
		case refused && refusal.Kind == audit.Throttled:
			wait := min(max(refusal.RetryAfter, time.Second), time.Minute)
			r.throttled[tenant] = time.Now().Add(wait)
			r.cfg.Log.Info("the tenant is over its rate limit; its rows wait", "tenant", tenant, "wait", wait.String())
		case refused && refusal.Kind == audit.Unavailable: // the same for each tenant, and logged once
			return true, err
		default:
			return true, fmt.Errorf("tenant %s: %w", shownName(tenant), err)
		}
	}
	return len(tenants) > 0, nil
}

// carry claims, sends and settles one batch.
func (r *Relay) carry(ctx context.Context, tenant string) error {
	ctx, cancel := context.WithTimeout(ctx, r.cfg.BatchTimeout)
	defer cancel()
	batch, err := r.source.claim(ctx, tenant, r.cfg.BatchTimeout)
	if err != nil {
		return err
	}
	sending, cancel := context.WithTimeout(ctx, r.cfg.BatchTimeout/2)
	defer cancel()
	o, sendErr := send(sending, r.cfg.API, tenant, batch)
	if err := r.source.settle(ctx, o); err != nil {
		return err
	}
	r.Counts.Accepted += len(o.stored) - o.duplicates
	r.Counts.Duplicates += o.duplicates
	r.Counts.Rejected += len(o.refused)
	r.logRefused(tenant, o.refused)
	return sendErr
}

// shownName hides a tenant that is no name, which may be an event in the wrong column. It masks the
// others, since a secret can have the form of a name.
func shownName(tenant string) string {
	if !audit.ValidTenantName(tenant) {
		return "(not a valid name)"
	}
	return redact.Text(tenant)
}

// logRefused writes one line for each code. It leaves out the messages, which may quote a field's name.
func (r *Relay) logRefused(tenant string, refused []refusedRow) {
	ids := map[string][]string{}
	for _, row := range refused {
		ids[row.code] = append(ids[row.code], row.id)
	}
	for _, code := range slices.Sorted(maps.Keys(ids)) {
		r.cfg.Log.Warn("set rows aside; the column cause says why", "tenant", shownName(tenant), "code", code, "rows", len(ids[code]), "first_id", ids[code][0])
	}
}
