package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"exhibit/internal/audit"
)

// Sinks keeps the sinks, and how far each has come.
type Sinks struct{ *Turns }

func newSinks(s *conn) *Sinks {
	return &Sinks{&Turns{conn: s, noun: "sink", most: audit.MaxSinks, hasWork: `NOT paused AND CASE topic
		WHEN 'events' THEN caught_up <> (SELECT anchored_sequence FROM heads WHERE tenant = t.tenant)
		ELSE EXISTS (SELECT FROM outbox WHERE sink_id = t.id AND ` + outboxIsDue + `) END`}}
}

// Sink is a sink with what no caller is shown.
type Sink struct {
	audit.Sink
	// Encrypted has all of its settings. Nothing is sent by the others, which a database writer could change.
	Encrypted []byte
	Paused    bool
	Place     audit.FeedPlace
}

const (
	// sinkBacklog joins the sinks t with b: how much each has yet to send, and since when.
	sinkBacklog = ` sinks t JOIN heads h USING (tenant), LATERAL (
		SELECT greatest(` + feedEnd + ` - t.position, 0), 0, (
			SELECT sealed_at FROM feed WHERE tenant = t.tenant AND end_event > t.position AND sequence <= h.anchored_sequence ORDER BY end_event LIMIT 1)
		WHERE topic = 'events'
		UNION ALL SELECT count(*) FILTER (WHERE status <> 'dead'), count(*) FILTER (WHERE status = 'dead'), min(created_at) FILTER (WHERE status <> 'dead')
		FROM outbox WHERE topic = 'exports' AND sink_id = t.id AND status <> 'delivered' HAVING topic = 'exports') b (behind, dead, since) `
	sinkLag = `greatest(extract(epoch FROM now() - b.since), 0)::float8`
)

var sinkView = `SELECT ` + deliveryColumns + `, settings, b.behind, b.dead, ` + sinkLag + `, encrypted, paused, position, t.rollbacks, begun FROM` + sinkBacklog

func scanSink(row pgx.Row) (s Sink, err error) {
	err = row.Scan(deliveryTargets(&s.Delivery, &s.SinkSettings, &s.Behind, &s.Dead, &s.LagSeconds, &s.Encrypted, &s.Paused,
		&s.Place.Position, &s.Place.Rollbacks, &s.Place.Begun)...)
	return s, err
}

// Get returns one of the tenant's sinks.
func (s *Sinks) Get(ctx context.Context, tenant, id string) (Sink, error) {
	sink, err := scanSink(s.pool.QueryRow(ctx, sinkView+`WHERE t.tenant = $1 AND t.id = $2`, tenant, id))
	if errors.Is(err, pgx.ErrNoRows) {
		return sink, audit.NoSuch("sink", id)
	}
	return sink, wrap("read a sink", err)
}

// List lists the tenant's sinks.
func (s *Sinks) List(ctx context.Context, tenant string, p Page) ([]audit.Sink, error) {
	sinks, err := collect(ctx, s.pool, func(row pgx.Row) (audit.Sink, error) {
		sink, err := scanSink(row)
		return sink.Sink, err
	}, sinkView+pageOfTenant, tenant, p.Before, p.Limit)
	return sinks, wrap("list sinks", err)
}

// Create stores a new sink.
func (s *Sinks) Create(ctx context.Context, by audit.Caller, sink Sink) error {
	e := sink.entry(by, "sink.create")
	e.Details["first_event"] = fmt.Sprint(sink.Place.Position)
	return s.create(ctx, e, `
		INSERT INTO sinks (id, tenant, created_by, settings, encrypted, topic, position, rollbacks, begun) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)`,
		sink.ID, sink.Tenant, by.Name, sink.SinkSettings, sink.Encrypted, sink.Topic, sink.Place.Position, sink.Place.Rollbacks, sink.Place.Begun)
}

// Update stores a sink's settings, and whether it is paused, unless its Encrypted is no longer before.
func (s *Sinks) Update(ctx context.Context, by audit.Caller, sink Sink, before []byte, newSecret bool) error {
	e := sink.entry(by, "sink.update")
	e.Details["paused"], e.Details["credentials_changed"] = fmt.Sprint(sink.Paused), fmt.Sprint(newSecret)
	err := s.change(ctx, e, `UPDATE sinks SET settings = $4, encrypted = $5, paused = $6, failures = 0, `+startAfresh+` WHERE id = $1 AND tenant = $2 AND encrypted = $3`,
		before, sink.SinkSettings, sink.Encrypted, sink.Paused)
	if audit.CodeOf(err) == "not_found" {
		return audit.Errorf(audit.Conflict, "changed_meanwhile", "someone else has just changed or deleted the sink").WithHint("look at it, and try again")
	}
	return err
}

func (s Sink) entry(by audit.Caller, action string) audit.Entry {
	details := map[string]string{"include_details": fmt.Sprint(s.IncludeDetails), "include_addresses": fmt.Sprint(s.IncludeAddresses)}
	if s.Query != "" {
		details["query"] = s.Query
	}
	return audit.Entry{By: by, Action: action, Target: s.ID, Tenant: s.Tenant, Reason: fmt.Sprintf("%s by %s to %s", s.Topic, s.Kind, s.URL), Details: details}
}

// Advance moves a sink to a place in the feed. caughtUp is the sequence of a head all of whose events lie before that, or -1.
func (s *Sinks) Advance(ctx context.Context, t Turn, to audit.FeedPlace, caughtUp int64, tally Tally) error {
	return s.advance(ctx, t, tally, `position = $6, rollbacks = $7, begun = $8, caught_up = $9,`, to.Position, to.Rollbacks, to.Begun, caughtUp)
}

// CountNotice counts a notice that the sink has delivered.
func (s *Sinks) CountNotice(ctx context.Context, t Turn) error {
	return s.advance(ctx, t, Tally{Delivered: 1}, ``)
}
