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
