package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"exhibit/internal/audit"
)

const holdColumns = `id, tenant, range_from, range_to, reason, placed_by, placed_at, released_by, released_at, purged, protected`

func scanHold(row pgx.Row) (h audit.Hold, err error) {
	err = row.Scan(&h.ID, &h.Tenant, &h.From, &h.To, &h.Reason, &h.PlacedBy, &h.PlacedAt, &h.ReleasedBy, &h.ReleasedAt, &h.Purged, &h.Protected)
	return h, err
}

// seesProtected reports whether protected holds exist for the caller. Anyone else is answered as if they did not.
func seesProtected(by audit.Caller) bool { return by.Role == audit.Operator }

// readHold reads one of the tenant's holds that the caller may see. lock is a locking clause, or empty.
func readHold(ctx context.Context, q querier, by audit.Caller, tenant, id, lock string) (audit.Hold, error) {
	h, err := scanHold(q.QueryRow(ctx, `
		SELECT `+holdColumns+` FROM holds WHERE tenant = $1 AND id = $2 AND ($3 OR NOT protected) `+lock, tenant, id, seesProtected(by)))
	if errors.Is(err, pgx.ErrNoRows) {
		return h, audit.NoSuch("hold", id)
	}
	return h, err
}

// PlaceHold protects from being purged every day that r touches, and names those that are closed
// already. It is refused only if they all are.
func (s *Retention) PlaceHold(ctx context.Context, by audit.Caller, tenant string, r audit.Range, reason string, protected bool) (h audit.Hold, err error) {
	err = s.inTx(ctx, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `LOCK TABLE retention_lock IN SHARE MODE`); err != nil {
			return err
		}
		purged, err := readPurged(ctx, tx, tenant, r)
		if err != nil {
			return err
		}
		if err := purged.RefuseHold(); err != nil {
			return err
		}
		if h, err = scanHold(tx.QueryRow(ctx, `
			INSERT INTO holds (id, tenant, range_from, range_to, reason, placed_by, purged, protected) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
			RETURNING `+holdColumns, NewID(), tenant, r.From, r.To, reason, by.Name, purged.Spans, protected)); err != nil {
			return err
		}
		return s.record(ctx, tx, holdEntry(by, "hold.place", h))
	})
	return h, wrap("place hold", err)
}

// Holds lists the tenant's holds that the caller may see, and the released ones if asked.
func (s *Retention) Holds(ctx context.Context, by audit.Caller, tenant string, released bool, p Page) ([]audit.Hold, error) {
	holds, err := collect(ctx, s.pool, scanHold, `
		SELECT `+holdColumns+` FROM holds WHERE tenant = $1 AND ($2 OR released_at IS NULL) AND ($3 = '' OR id < $3) AND ($5 OR NOT protected)
		ORDER BY id DESC LIMIT $4`, tenant, released, p.Before, p.Limit, seesProtected(by))
	return holds, wrap("list holds", err)
}

// ReleaseHold ends a hold. Releasing it again changes nothing.
func (s *Retention) ReleaseHold(ctx context.Context, by audit.Caller, tenant, id string) error {
	return wrap("release hold", s.inTx(ctx, func(tx pgx.Tx) error {
		h, err := readHold(ctx, tx, by, tenant, id, "FOR UPDATE")
		if err != nil || h.ReleasedAt != 0 {
			return err
		}
		if _, err := tx.Exec(ctx, `UPDATE holds SET released_by = $2, released_at = clock_timestamp() WHERE id = $1`, id, by.Name); err != nil {
			return err
		}
		return s.record(ctx, tx, holdEntry(by, "hold.release", h))
	}))
}

func holdEntry(by audit.Caller, action string, h audit.Hold) audit.Entry {
	details := map[string]string{"from": h.From.String(), "to": h.To.String()}
	if h.Protected {
		details["protected"] = "true"
	}
	if len(h.Purged) > 0 {
		details["already_purged"] = h.Purged.String()
	}
	return audit.Entry{By: by, Action: action, Target: h.ID, Tenant: h.Tenant, Reason: h.Reason, Details: details}
}
