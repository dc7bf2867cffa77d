package postgres

import (
	"context"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"exhibit/internal/audit"
)

// Turns is what the tables of sinks, schedules and erasures share. One process at a time works on a row, under a lease.
type Turns struct {
	*conn
	// noun is the table's name in the singular.
	noun string
	// hasWork is the condition that the row t needs a turn.
	hasWork string
	most    int
}

func (s *Turns) table() string { return s.noun + "s" }

// Turn is a process's right to work on one row.
type Turn struct {
	ID, Tenant, Token string
	// Failures counts the turns that have failed in a row before this one.
	Failures int
}

// Claim begins turns of length d: for up to so many rows that are doing well, and so many that are failing.
func (s *Turns) Claim(ctx context.Context, d time.Duration, well, failing int) ([]Turn, error) {
	due := func(failures, limit string) string {
		return `SELECT id FROM ` + s.table() + ` t WHERE ` + failures + ` AND ` + Reached("due_at", "wait") + ` AND ` + s.hasWork + `
			ORDER BY due_at LIMIT ` + limit + ` FOR NO KEY UPDATE SKIP LOCKED`
	}
	turns, err := collect(ctx, s.pool, func(row pgx.Row) (t Turn, err error) {
		err = row.Scan(&t.ID, &t.Tenant, &t.Token, &t.Failures)
		return t, err
	}, `
		UPDATE `+s.table()+` SET lease_token = $1, due_at = clock_timestamp() + $2::interval, wait = $2
		WHERE id = ANY (ARRAY (`+due("failures = 0", "$3")+`) || ARRAY (`+due("failures > 0", "$4")+`))
		RETURNING id, tenant, lease_token, failures`, NewID(), d, well, failing)
	return turns, wrap("claim "+s.table(), err)
}

// holdsTurn fences every write of a turn; $1 is the row and $2 the token.
const holdsTurn = `id = $1 AND lease_token = $2`

// renew extends the lease, or returns audit.ErrLeaseLost.
func (s *Turns) renew(ctx context.Context, t Turn, d time.Duration) error {
	tag, err := s.pool.Exec(ctx, `UPDATE `+s.table()+` SET due_at = clock_timestamp() + $3::interval WHERE `+holdsTurn, t.ID, t.Token, d)
	return fenced("renew a turn", tag, err)
}

// end ends a turn, and lets the next one begin after wait. failure is empty if the turn went well.
func (s *Turns) end(ctx context.Context, t Turn, wait time.Duration, failure string) error {
	_, err := s.pool.Exec(ctx, `
		UPDATE `+s.table()+` SET lease_token = NULL, due_at = clock_timestamp() + $3::interval, wait = $3,
			failures = CASE WHEN $4 = '' THEN 0 ELSE failures + 1 END,
			failing_since = CASE WHEN $4 <> '' THEN coalesce(failing_since, clock_timestamp()) END, `+noteError("$4")+`
		WHERE `+holdsTurn, t.ID, t.Token, wait, oneLine(failure))
	return wrap("end a turn", err)
}

// handBack ends a turn that was cut short, and so says nothing of how its row is doing.
func (s *Turns) handBack(ctx context.Context, t Turn) error {
	_, err := s.pool.Exec(ctx, `UPDATE `+s.table()+` SET lease_token = NULL, due_at = clock_timestamp() WHERE `+holdsTurn, t.ID, t.Token)
	return wrap("hand a turn back", err)
}

// noteError is the assignments that keep an error, unless it is empty.
func noteError(param string) string {
	return `last_error = coalesce(nullif(` + param + `, ''), last_error),
		last_error_at = CASE WHEN ` + param + ` = '' THEN last_error_at ELSE clock_timestamp() END`
}

// Tally is what a step of a turn adds to a row's counts.
type Tally struct {
	Delivered, Missed int64
	// Why is set if anything was missed. It goes on the trail.
	Why *audit.Error
	// Said is a receiver's own text, which is shown with Why and kept off the trail.
	Said string
}

// advance saves a step of a turn, or returns audit.ErrLeaseLost. The parameters of its assignments start at $6.
func (s *Turns) advance(ctx context.Context, t Turn, tally Tally, assignments string, args ...any) error {
	why := ""
	if tally.Why != nil {
		why = oneLine(strings.TrimSuffix(tally.Why.Message+": "+tally.Said, ": "))
	}
	update := func(q querier) error {
		tag, err := q.Exec(ctx, `
			UPDATE `+s.table()+` SET `+assignments+` delivered = delivered + $3, missed = missed + $4, `+noteError("$5")+`,
				delivered_at = CASE WHEN $3 > 0 THEN clock_timestamp() ELSE delivered_at END,
				failures = CASE WHEN $3 > 0 THEN 0 ELSE failures END, failing_since = CASE WHEN $3 = 0 THEN failing_since END
			WHERE `+holdsTurn, append([]any{t.ID, t.Token, tally.Delivered, tally.Missed, why}, args...)...)
		return fenced("save a "+s.noun+"'s progress", tag, err)
	}
	if tally.Why == nil {
		return update(s.pool)
	}
	return s.inTx(ctx, func(tx pgx.Tx) error {
		if err := update(tx); err != nil {
			return err
		}
		return s.record(ctx, tx, audit.Entry{By: audit.System("delivery"), Action: s.noun + ".miss", Target: t.ID, Tenant: t.Tenant, Failure: tally.Why})
	})
}

// create runs insert, unless the entry's tenant has as many rows as it may, and puts the entry on the trail.
func (s *Turns) create(ctx context.Context, e audit.Entry, insert string, args ...any) error {
	return wrap("create a "+s.noun, s.inTx(ctx, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `SELECT FROM tenants WHERE name = $1 FOR NO KEY UPDATE`, e.Tenant); err != nil {
			return err
		}
		n, err := scanOne[int](tx.QueryRow(ctx, `SELECT count(*) FROM `+s.table()+` WHERE tenant = $1`, e.Tenant))
		if err == nil && n >= s.most {
			err = audit.Errorf(audit.Conflict, "too_many_"+s.table(), "tenant %s has %d %s, and may have no more", e.Tenant, n, s.table()).
				WithHint("delete one first")
		}
		if err == nil {
			_, err = tx.Exec(ctx, insert, args...)
		}
		if err != nil {
			return err
		}
		return s.record(ctx, tx, e)
	}))
}

// startAfresh is the assignments that end a turn which is under way, and let the next begin at once.
const startAfresh = `lease_token = NULL, due_at = clock_timestamp()`

// change runs a statement on the entry's target, which is $1 in the tenant $2, and puts the entry on the trail.
func (s *Turns) change(ctx context.Context, e audit.Entry, sql string, args ...any) error {
	return wrap("change a "+s.noun, s.inTx(ctx, func(tx pgx.Tx) error {
		tag, err := tx.Exec(ctx, sql, append([]any{e.Target, e.Tenant}, args...)...)
		if err != nil {
			return err
		}
		if tag.RowsAffected() == 0 {
			return audit.NoSuch(s.noun, e.Target)
		}
		return s.record(ctx, tx, e)
	}))
}

// Delete removes one of the tenant's rows.
func (s *Turns) Delete(ctx context.Context, by audit.Caller, tenant, id string) error {
	return s.change(ctx, audit.Entry{By: by, Action: s.noun + ".delete", Target: id, Tenant: tenant}, `DELETE FROM `+s.table()+` WHERE id = $1 AND tenant = $2`)
}

// Look notes that a process runs the delivery role.
func (s *Turns) Look(ctx context.Context) error {
	_, err := s.pool.Exec(ctx, `UPDATE maintenance SET delivery_seen_at = clock_timestamp()`)
	return wrap("note that the delivery role runs", err)
}

var (
	deliveryStopped = `(SELECT coalesce(` + elapsed("delivery_seen_at", "interval '1 minute'") + `, true) FROM maintenance)`
	// deliveryColumns reads an audit.Delivery from the row t.
	deliveryColumns = `t.id, t.tenant, t.created_by, t.created_at,
		CASE WHEN paused THEN 'paused' WHEN ` + deliveryStopped + ` THEN 'stopped' WHEN t.failing_since IS NULL THEN 'active' ELSE 'failing' END,
		t.delivered, t.delivered_at, t.missed, t.failing_since, t.last_error, t.last_error_at`
)

func deliveryTargets(d *audit.Delivery, more ...any) []any {
	return append([]any{
		&d.ID, &d.Tenant, &d.CreatedBy, &d.CreatedAt, &d.State, &d.Delivered, &d.DeliveredAt, &d.Missed, &d.FailingSince, &d.LastError, &d.LastErrorAt,
	}, more...)
}

// pageOfTenant selects a Page of the rows t; $1 is the tenant, $2 Before and $3 Limit.
const pageOfTenant = ` WHERE t.tenant = $1 AND ($2 = '' OR t.id < $2) ORDER BY t.id DESC LIMIT $3`
