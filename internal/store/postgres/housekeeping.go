package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"exhibit/internal/audit"
)

// Housekeeping schedules maintenance passes, and expires and prunes old records. It goes by the
// time at, which the pass has read and checked, so a clock that jumps meanwhile deletes nothing.
type Housekeeping struct{ *conn }

// The rows that housekeeping acts on: those that had ended by $1.
const (
	expiredPackages = `SELECT id FROM exports WHERE status = 'ready' AND expires_at <= $1`
	// An export that did not succeed may have locked an object, which the sweep removes only if it finds the row.
	oldExports = `SELECT id FROM exports WHERE status IN ('expired', 'failed', 'cancelled')
		AND coalesce(expires_at, greatest(finished_at, ` + preserveUntil + `)) <= $1`
	oldOutbox = `SELECT o.id FROM outbox` + outboxJoins + `WHERE NOT ` + outboxWanted + `
		AND coalesce(o.delivered_at, o.dead_at, CASE o.status WHEN 'skipped' THEN o.due_at END) <= $1`
	oneChunk = ` LIMIT 1000`
)

// outboxHistory is how long an outbox event that has ended is kept.
const outboxHistory = 7 * 24 * time.Hour

// ExpirePackages marks packages past their download life, and counts them.
// The sweep then removes their objects.
func (s *Housekeeping) ExpirePackages(ctx context.Context, at audit.Micros) (int64, error) {
	n, err := s.execUntilDone(ctx, `UPDATE exports SET status = 'expired' WHERE id IN (`+expiredPackages+oneChunk+`)`, at)
	return n, wrap("expire packages", err)
}

// unwantedAddresses selects the kept addresses of tenants that no longer keep them.
const unwantedAddresses = `SELECT a.ctid FROM tenants t, LATERAL (SELECT ctid FROM addresses WHERE tenant = t.name OFFSET 0) a WHERE purged_at IS NULL AND NOT keep_addresses`

// unwantedAttestations selects those whose worker has moved on.
const unwantedAttestations = `SELECT export_id FROM attestations a WHERE NOT EXISTS (SELECT FROM exports e WHERE ` + stillAsked + `)`

// Prune deletes old outbox events, the exports and jobs that ended at least keep ago, and
// unwanted addresses, attestations and resends. It counts them, but for the jobs and the last two.
func (s *Housekeeping) Prune(ctx context.Context, at audit.Micros, keep time.Duration) (int64, error) {
	events, err := s.execUntilDone(ctx, `DELETE FROM outbox WHERE id IN (`+oldOutbox+oneChunk+`)`, at.UTC().Add(-outboxHistory))
	if err != nil {
		return events, wrap("prune the outbox", err)
	}
	exports, err := s.execUntilDone(ctx, `DELETE FROM exports WHERE id IN (`+oldExports+oneChunk+` FOR UPDATE SKIP LOCKED)`, at.UTC().Add(-keep))
	if err != nil {
		return events + exports, wrap("prune exports", err)
	}
	if _, err := s.pool.Exec(ctx, `DELETE FROM attestations WHERE export_id IN (`+unwantedAttestations+` FOR UPDATE SKIP LOCKED)`); err != nil {
		return events + exports, wrap("prune attestations", err)
	}
	if _, err := s.pool.Exec(ctx, `DELETE FROM resends WHERE at < $1`, at.UTC().Add(-ResendWindow)); err != nil {
		return events + exports, wrap("prune resends", err)
	}
	addresses, err := s.execUntilDone(ctx, `DELETE FROM addresses WHERE ctid = ANY (ARRAY (`+unwantedAddresses+oneChunk+`))`)
	return events + exports + addresses, wrap("prune kept addresses", err)
}

// execUntilDone runs a statement until it changes no more rows, and counts them.
func (s *Housekeeping) execUntilDone(ctx context.Context, sql string, args ...any) (total int64, err error) {
	for {
		tag, err := s.pool.Exec(ctx, sql, args...)
		if total += tag.RowsAffected(); err != nil || tag.RowsAffected() == 0 {
			return total, err
		}
	}
}

// Count adds to r what ExpirePackages, FailUndeliverable and Prune would count.
func (s *Housekeeping) Count(ctx context.Context, at audit.Micros, keep time.Duration, r *audit.MaintenanceReport) error {
	var statements pgx.Batch
	count := func(into *int64, sql string, args ...any) {
		statements.Queue(`SELECT count(*) FROM (`+sql+`) found`, args...).QueryRow(func(row pgx.Row) error {
			n, err := scanOne[int64](row)
			*into += n
			return err
		})
	}
	count(&r.PackagesExpired, expiredPackages, at)
	count(&r.ExportsFailed, `SELECT FROM outbox`+outboxJoins+`WHERE `+undeliverable, audit.RequeueWindow, agreedAgo(audit.RequeueWindow))
	count(&r.RowsPruned, oldOutbox, at.UTC().Add(-outboxHistory))
	count(&r.RowsPruned, oldExports, at.UTC().Add(-keep))
	count(&r.RowsPruned, unwantedAddresses)
	return wrap("count housekeeping", s.pool.SendBatch(ctx, &statements).Close())
}

// Owner says which of an export's objects is not an orphan.
type Owner struct {
	// Token names the attempt whose package is published or still can be, if any. The objects of
	// attempts that had begun by now under other tokens may be deleted.
	Token string
	// Preserved reports whether the archive may still refuse to delete the
	// export's objects.
	Preserved bool
}

// Owners returns the Owner of each of the exports that exists.
func (s *Housekeeping) Owners(ctx context.Context, at audit.Micros, exportIDs []string) (map[string]Owner, error) {
	rows, err := s.pool.Query(ctx, `
		SELECT id, CASE WHEN status = 'processing' OR status = 'ready' AND expires_at > $2 THEN lease_token ELSE '' END, `+lockedAt("$2")+`
		FROM exports WHERE id = ANY ($1)`, exportIDs, at)
	if err != nil {
		return nil, wrap("look up objects' exports", err)
	}
	owners := map[string]Owner{}
	var id string
	var o Owner
	_, err = pgx.ForEachRow(rows, []any{&id, &o.Token, &o.Preserved}, func() error { owners[id] = o; return nil })
	return owners, wrap("look up objects' exports", err)
}
