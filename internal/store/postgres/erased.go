package postgres

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
)

// ErasedDays implements ledger.Source.
func (s *Ledgers) ErasedDays(ctx context.Context, tenant string, r audit.Range) ([]audit.Day, error) {
	r = r.Intersect(audit.AllTime())
	days, err := collect(ctx, s.snapshots, scanOne[audit.Day], `
		SELECT DISTINCT day FROM erasure_days WHERE tenant = $1 AND day BETWEEN $2 AND $3 ORDER BY day`, tenant, r.FirstDay(), r.LastDay())
	return days, wrap("list days with erased events", err)
}

// Erasures implements ledger.Source.
func (s *Ledgers) Erasures(ctx context.Context, tenant string, day audit.Day) ([]ledger.Erasure, error) {
	erasures, err := readErasures(ctx, s.snapshots, `d.tenant = $1 AND d.day = $2`, tenant, day)
	return erasures, wrap("read erasures", err)
}

// ErasureSignatures returns a text that changes whenever a day gets another record, or another signature on one. It is empty if there is none.
func (s *Ledgers) ErasureSignatures(ctx context.Context, tenant string, day audit.Day) (text string, err error) {
	err = s.snapshots.QueryRow(ctx, `
		SELECT coalesce(encode(sha256(string_agg(signature, '' ORDER BY erasure_id)), 'hex'), '') FROM erasure_days WHERE tenant = $1 AND day = $2`, tenant, day).Scan(&text)
	return text, wrap("read erasures' signatures", err)
}

// readErasures reads, in one snapshot, the erasures with those of their days d that meet a condition.
func readErasures(ctx context.Context, q querier, condition string, args ...any) (erasures []ledger.Erasure, err error) {
	rows, _ := q.Query(ctx, `
		SELECT r.id, r.tenant, at, requested_by, reason, public_key, rejects, exports, d.day, signature, e.*
		FROM erasure_days d JOIN erasures r ON r.id = d.erasure_id, LATERAL (
			SELECT array_agg(time), array_agg(received_at), array_agg(position), array_agg(digest), array_agg(identity) FROM (
				SELECT * FROM erased_events WHERE tenant = d.tenant AND erasure_id = r.id
					AND time >= d.day::timestamp AT TIME ZONE 'UTC' AND time < (d.day + 1)::timestamp AT TIME ZONE 'UTC'
				ORDER BY time, received_at, position) ordered) e
		WHERE `+condition+` ORDER BY r.id, d.day`, args...) // ForEachRow returns its error
	var e ledger.Erasure
	var d ledger.ErasedDay
	var times, arrivals []audit.Micros
	var positions []int32
	var key []byte
	var digests, identities [][]byte
	_, err = pgx.ForEachRow(rows, []any{
		&e.ID, &e.Tenant, &e.At, &e.RequestedBy, &e.Reason, &key, &e.Rejects, &e.Exports, &d.Day, &d.Signature, &times, &arrivals, &positions, &digests, &identities,
	}, func() error {
		if len(erasures) == 0 || erasures[len(erasures)-1].ID != e.ID {
			e.PublicKey = slices.Clone(key)
			erasures = append(erasures, e)
		}
		d.Events = make(ledger.ErasedEvents, len(times))
		for i := range d.Events {
			d.Events[i].Key = audit.Key{Time: times[i], ReceivedAt: arrivals[i], Position: uint32(positions[i])}
			copy(d.Events[i].Digest[:], digests[i])
			copy(d.Events[i].Identity[:], identities[i])
		}
		last := &erasures[len(erasures)-1]
		last.Days = append(last.Days, d)
		return nil
	})
	return erasures, err
}

// erasedIn has the times of the erased events of tenant $1, on days that are kept, from $2 up to $3.
const erasedIn = `
	SELECT time FROM (SELECT DISTINCT tenant, time, received_at, position, (time AT TIME ZONE 'UTC')::date AS day FROM erased_events
		WHERE tenant = $1 AND time >= $2 AND time < $3 AND NOT lost)` + ofKeptDays

// Erased describes the erased events of a range.
type Erased struct {
	Events int64
	// Back says that some may have come back with a backup, and are yet to be deleted again.
	Back bool
	// UnderWay says that some may still be stored, for that reason or another.
	UnderWay bool
}

// ErasedIn describes the erased events of a range, by the database's word.
func (s *Ledgers) ErasedIn(ctx context.Context, tenant string, r audit.Range) (Erased, error) {
	e, err := readErased(ctx, s.searches, tenant, r)
	return e, wrap("count erased events", err)
}

func readErased(ctx context.Context, q querier, tenant string, r audit.Range) (e Erased, err error) {
	r = r.Intersect(audit.AllTime())
	err = q.QueryRow(ctx, `
		SELECT (SELECT count(*) FROM (`+erasedIn+`) e), coalesce(bool_or(again), false), count(*) > 0
		FROM erasures r JOIN erasure_days d ON d.erasure_id = r.id WHERE r.tenant = $1 AND completed_at IS NULL AND NOT done AND day BETWEEN $4 AND $5`,
		tenant, r.From, r.To, r.FirstDay(), r.LastDay()).Scan(&e.Events, &e.Back, &e.UnderWay)
	return e, err
}

// erasedOfDays has the number of erased events of each day, of tenant $1 and among $2, that has any.
const erasedOfDays = `SELECT day, sum(events)::bigint AS events FROM erasure_days WHERE tenant = $1 AND day = ANY ($2) GROUP BY day`

// ErasedAt adds to compared the erased events of the events' days, and calls found with
// the audit.IdentityDigest of each of those that has the time of one of the events.
func (s *Cold) ErasedAt(ctx context.Context, tenant string, events []audit.Event, compared audit.Compared, found func(at audit.Micros, identity []byte)) error {
	// The counts come first, so that they claim no erasure whose events were not looked at.
	rows, _ := s.pool.Query(ctx, erasedOfDays, tenant, daysOf(events)) // ForEachRow returns its error
	var day audit.Day
	var n int64
	tag, err := pgx.ForEachRow(rows, []any{&day, &n}, func() error {
		compared[day] = audit.Elsewhere{ColdSegments: compared[day].ColdSegments, Erased: n}
		return nil
	})
	if err != nil || tag.RowsAffected() == 0 {
		return wrap("look for erased events", err)
	}
	times := make([]audit.Micros, len(events))
	for i := range events {
		times[i] = events[i].Time
	}
	rows, _ = s.pool.Query(ctx, `SELECT time, identity FROM erased_events WHERE tenant = $1 AND time = ANY ($2)`, tenant, times)
	var at audit.Micros
	var identity []byte
	_, err = pgx.ForEachRow(rows, []any{&at, &identity}, func() error { found(at, identity); return nil })
	return wrap("look for erased events", err)
}

// AwaitIntake returns once every batch that was admitted on a day before the call has been stored, or announced in intents.
func (s *Cold) AwaitIntake(ctx context.Context, d TenantDay) error {
	return wrap("wait for intake", s.inTx(ctx, func(tx pgx.Tx) error { return excludeIntake(ctx, tx, d) }))
}
