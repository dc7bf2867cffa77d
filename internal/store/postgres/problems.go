package postgres

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"

	"exhibit/internal/audit"
)

// NoteWork records how a role's latest try at a kind of work ended, for Status to show: with
// failure, or well if that is nil.
func (s *conn) NoteWork(ctx context.Context, kind audit.ProblemKind, failure error) (err error) {
	if failure == nil {
		_, err = s.pool.Exec(ctx, `DELETE FROM failing_work WHERE kind = $1`, kind)
	} else {
		_, err = s.pool.Exec(ctx, `
			INSERT INTO failing_work (kind, message) VALUES ($1, $2) ON CONFLICT (kind) DO UPDATE SET message = $2, noted_at = clock_timestamp()`,
			kind, oneLine(failure.Error()))
	}
	return wrap("note how work ended", err)
}

// KeyIsDown reports whether a sealer has just said that its key's service does not sign. While anyone
// waits for a head, it says so every few seconds.
func (s *Ledgers) KeyIsDown(ctx context.Context) bool {
	down, _ := scanOne[bool](s.pool.QueryRow(ctx, // an outage of the database shows in the caller's own reads
		`SELECT NOT `+elapsed("noted_at", "interval '15 seconds'")+` FROM failing_work WHERE kind = $1`, audit.ProblemLedgerKey))
	return down
}

// oneLine makes any text short and fit to store.
func oneLine(text string) string {
	return strings.NewReplacer("\n", "; ", "\x00", "").Replace(strings.ToValidUTF8(audit.Clip(text, 500), "?"))
}

// NoteMismatch records that stored events in r differ from the ledger, for Status to show.
func (s *Ledgers) NoteMismatch(ctx context.Context, tenant string, r audit.Range, finding string) error {
	_, err := s.pool.Exec(ctx, `
		INSERT INTO mismatches (tenant, range_from, range_to, message) VALUES ($1, $2, $3, $4)
		ON CONFLICT (tenant, range_from, range_to) DO UPDATE SET message = $4`, tenant, r.From, r.To, oneLine(finding))
	return wrap("note a mismatch", err)
}

// NoteClean forgets the mismatches whose ranges lie within r, which a check has found clean.
func (s *Ledgers) NoteClean(ctx context.Context, tenant string, r audit.Range) error {
	_, err := s.pool.Exec(ctx, `DELETE FROM mismatches WHERE tenant = $1 AND range_from >= $2 AND range_to <= $3`, tenant, r.From, r.To)
	return wrap("note a clean check", err)
}

// problems returns the work and the erasures that are failing, and each tenant's earliest mismatch.
func (s *Health) problems(ctx context.Context) ([]audit.StatusProblem, error) {
	return collect(ctx, s.pool, func(row pgx.Row) (p audit.StatusProblem, err error) {
		err = row.Scan(&p.Kind, &p.Tenant, &p.Message, &p.Since)
		return p, err
	}, `
		(SELECT DISTINCT ON (tenant) $1::text, tenant::text, message, found_at FROM mismatches ORDER BY tenant, found_at)
		UNION ALL (SELECT kind, '', message, since FROM failing_work ORDER BY kind)
		UNION ALL (SELECT $2, tenant, 'erasure ' || id || ': ' || last_error, failing_since FROM erasures
			WHERE completed_at IS NULL AND failing_since < now() - interval '1 minute' ORDER BY id)`, audit.ProblemMismatch, audit.ProblemErasure)
}
