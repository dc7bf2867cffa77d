package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
)

// Erasures keeps the signed erasures, and how far each has come. It checks no signature.
type Erasures struct{ *Turns }

func newErasures(s *conn) *Erasures {
	return &Erasures{&Turns{conn: s, noun: "erasure", hasWork: `completed_at IS NULL`}}
}

// Begin commits an erasure with its entry on the trail, and takes the packages that may hold its events
// out of reach, unless a hold or an active export is in the way. One that has begun before is carried out again, under e's signatures.
func (s *Erasures) Begin(ctx context.Context, by audit.Caller, e ledger.Erasure) error {
	return s.store(ctx, e, func(tx pgx.Tx, earlier *ledger.Erasure) (audit.Entry, error) {
		if earlier != nil {
			return erasureEntry(by, "erasure.repeat", e), repeat(ctx, tx, e, *earlier)
		}
		reach, err := reachOf(ctx, tx, e)
		if err != nil {
			return audit.Entry{}, err
		}
		obstacles, err := obstaclesTo(ctx, tx, e, reach)
		if err == nil && len(obstacles) > 0 {
			err = audit.RefuseErasure(obstacles)
		}
		if err == nil {
			err = insertErasure(ctx, tx, e, reach, false)
		}
		return erasureEntry(by, "erasure.begin", e), err
	})
}

var errKnown = errors.New("the erasure is known")

// Restore is Begin for an erasure that was carried out before the database was restored. Nothing stands in its way.
func (s *Erasures) Restore(ctx context.Context, e ledger.Erasure) error {
	err := s.store(ctx, e, func(tx pgx.Tx, earlier *ledger.Erasure) (audit.Entry, error) {
		if earlier != nil {
			return audit.Entry{}, errKnown
		}
		reach, err := reachOf(ctx, tx, e)
		if err != nil {
			return audit.Entry{}, err
		}
		return erasureEntry(audit.System("eraser"), "erasure.restore", e), insertErasure(ctx, tx, e, reach, true)
	})
	if errors.Is(err, errKnown) {
		return nil
	}
	return err
}

// store calls change under the retention lock, which keeps out new holds and exports. earlier is the erasure with e's id, if there is one.
func (s *Erasures) store(ctx context.Context, e ledger.Erasure, change func(tx pgx.Tx, earlier *ledger.Erasure) (audit.Entry, error)) error {
	return wrap("store an erasure", s.inTx(ctx, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `LOCK TABLE retention_lock IN EXCLUSIVE MODE`); err != nil {
			return err
		}
		if _, err := readTenant(ctx, tx, e.Tenant); err != nil {
			return err
		}
		found, err := readErasures(ctx, tx, `r.id = $1`, e.ID)
		if err != nil {
			return err
		}
		var earlier *ledger.Erasure
		if len(found) > 0 {
			earlier = &found[0]
		}
		entry, err := change(tx, earlier)
		if err != nil {
			return err
		}
		return s.record(ctx, tx, entry)
	}))
}

func erasureEntry(by audit.Caller, action string, e ledger.Erasure) audit.Entry {
	return audit.Entry{By: by, Action: action, Target: e.ID, Tenant: e.Tenant, Reason: e.Reason, Details: map[string]string{
		"events": fmt.Sprint(e.Count()), "days": e.Span().String(),
		"rejects": fmt.Sprint(len(e.Rejects)), "fingerprint": e.Fingerprint().String(), "key_id": ledger.KeyID(e.PublicKey),
	}}
}

func repeat(ctx context.Context, tx pgx.Tx, e, earlier ledger.Erasure) error {
	if !e.SameAs(earlier) {
		return audit.Errorf(audit.Conflict, "idempotency_conflict", "another erasure has the id %s", e.ID)
	}
	var days []audit.Day
	var signatures [][]byte
	for _, d := range e.Days {
		days, signatures = append(days, d.Day), append(signatures, d.Signature)
	}
	_, err := tx.Exec(ctx, `
		WITH days AS (
			UPDATE erasure_days d SET signature = given.signature, done = false FROM unnest($3::date[], $4::bytea[]) given (day, signature)
			WHERE erasure_id = $1 AND d.day = given.day)
		UPDATE erasures SET public_key = $2, again = again OR completed_at IS NOT NULL, completed_at = NULL, `+startAfresh+` WHERE id = $1`,
		e.ID, []byte(e.PublicKey), days, signatures)
	return err
}

func insertErasure(ctx context.Context, tx pgx.Tx, e ledger.Erasure, reach storedReach, again bool) error {
	if err := withdraw(ctx, tx, e, reach); err != nil {
		return err
	}
	var keys []audit.Key
	var days []audit.Day
	var counts []int64
	var signatures, digests, identities [][]byte
	for _, d := range e.Days {
		days, counts, signatures = append(days, d.Day), append(counts, int64(len(d.Events))), append(signatures, d.Signature)
		for i := range d.Events {
			event := &d.Events[i]
			keys, digests, identities = append(keys, event.Key), append(digests, event.Digest[:]), append(identities, event.Identity[:])
		}
	}
	times, arrivals, positions := keyColumns(keys)
	_, err := tx.Exec(ctx, `
		WITH erasure AS (
			INSERT INTO erasures (id, tenant, at, requested_by, reason, public_key, rejects, exports, again, reach)
			VALUES ($1, $2, $3, $4, $5, $6, coalesce($7::text[], '{}'), coalesce($8::text[], '{}'), $9, $10)),
		days AS (INSERT INTO erasure_days (erasure_id, tenant, day, events, signature) SELECT $1, $2, * FROM unnest($11::date[], $12::bigint[], $13::bytea[]))
		INSERT INTO erased_events (erasure_id, tenant, time, received_at, position, digest, identity, lost)
		SELECT $1, $2, e.*, $9 AND e.received_at > coalesce(known.last, '-infinity')
		FROM unnest($14::timestamptz[], $15::timestamptz[], $16::int[], $17::bytea[], $18::bytea[]) e (time, received_at, position, digest, identity)
		LEFT JOIN (SELECT day, max(last_received) AS last FROM (
			SELECT day, last_received FROM ledger_days WHERE tenant = $2 UNION ALL SELECT day, received_at FROM batches WHERE tenant = $2) arrivals
			GROUP BY day) known ON day = (e.time AT TIME ZONE 'UTC')::date`,
		e.ID, e.Tenant, e.At, e.RequestedBy, e.Reason, []byte(e.PublicKey), e.Rejects, e.Exports, again, reach,
		days, counts, signatures, times, arrivals, positions, digests, identities)
	return err
}

// Work is what is left to do of an erasure.
type Work struct {
	ledger.Erasure
	// Again says that it was carried out before.
	Again bool
	// Packages has the exports whose objects are to go, and Done the days that are finished.
	Packages []string
	Done     []audit.Day
}

// Work returns one of the tenant's erasures whole.
func (s *Erasures) Work(ctx context.Context, tenant, id string) (w Work, err error) {
	found, err := readErasures(ctx, s.snapshots, `r.tenant = $1 AND r.id = $2`, tenant, id)
	if err == nil && len(found) == 0 {
		return w, audit.NoSuch("erasure", id)
	}
	if err == nil {
		var reach storedReach
		err = s.pool.QueryRow(ctx, `SELECT again, reach, ARRAY (SELECT day FROM erasure_days WHERE erasure_id = $1 AND done ORDER BY day) FROM erasures WHERE id = $1`, id).
			Scan(&w.Again, &reach, &w.Done)
		w.Erasure, w.Packages = found[0], reach.Unlocked
	}
	return w, wrap("read an erasure", err)
}

// FinishDay notes that no copy of the events of one day is left, or returns audit.ErrLeaseLost.
func (s *Erasures) FinishDay(ctx context.Context, t Turn, day audit.Day) error {
	tag, err := s.pool.Exec(ctx, `
		UPDATE erasure_days SET done = true WHERE erasure_id = (SELECT id FROM erasures WHERE `+holdsTurn+` FOR SHARE) AND day = $3`, t.ID, t.Token, day)
	return fenced("finish a day of an erasure", tag, err)
}

// Complete ends an erasure, and puts that on the trail.
func (s *Erasures) Complete(ctx context.Context, t Turn, e ledger.Erasure) error {
	return s.inTx(ctx, func(tx pgx.Tx) error {
		tag, err := tx.Exec(ctx, `UPDATE erasures SET completed_at = clock_timestamp() WHERE `+holdsTurn, t.ID, t.Token)
		if err := fenced("complete an erasure", tag, err); err != nil {
			return err
		}
		return s.record(ctx, tx, erasureEntry(audit.System("eraser"), "erasure.complete", e))
	})
}

// Unknown returns those of the ids that no erasure has.
func (s *Erasures) Unknown(ctx context.Context, ids []string) ([]string, error) {
	ids, err := collect(ctx, s.pool, scanOne[string], `SELECT unnest($1::text[]) COLLATE "C" EXCEPT SELECT id FROM erasures ORDER BY 1`, ids)
	return ids, wrap("look up erasures", err)
}

// Receipts lists the tenant's erasures, or only the one with an id. Each comes with its first day, by which to check its signature.
func (s *Erasures) Receipts(ctx context.Context, tenant, id string, p Page) (receipts []audit.ErasureReceipt, firstDays []ledger.Erasure, err error) {
	receipts, err = collect(ctx, s.pool, func(row pgx.Row) (r audit.ErasureReceipt, err error) {
		err = row.Scan(&r.ID, &r.Tenant, &r.Status, &r.At, &r.RequestedBy, &r.Reason, &r.CompletedAt, &r.LastError, &r.Rejects, &r.Reach,
			&r.Events, &r.Days, &r.DaysDone, &r.Span.First, &r.Span.Last)
		r.NotReached = r.Beyond()
		return r, err
	}, `
		SELECT id, tenant, CASE WHEN completed_at IS NULL THEN 'under_way' ELSE 'complete' END, at, requested_by, reason, completed_at,
			CASE WHEN failing_since IS NOT NULL AND completed_at IS NULL THEN last_error ELSE '' END, cardinality(rejects), reach, d.*
		FROM (SELECT * FROM erasures WHERE $4 IN ('', id)) t, LATERAL (
			SELECT coalesce(sum(events), 0)::bigint, count(*), count(*) FILTER (WHERE done), min(day), max(day) FROM erasure_days WHERE erasure_id = t.id) d`+pageOfTenant,
		tenant, p.Before, p.Limit, id)
	var ids []string
	var days []audit.Day
	for _, r := range receipts {
		ids, days = append(ids, r.ID), append(days, r.Span.First)
	}
	if err == nil {
		firstDays, err = readErasures(ctx, s.snapshots, `(r.id, d.day) IN (SELECT * FROM unnest($1::text[], $2::date[]))`, ids, days)
	}
	return receipts, firstDays, wrap("list erasures", err)
}
