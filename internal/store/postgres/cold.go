package postgres

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"exhibit/internal/audit"
)

// Cold lists the files that hold old days, and decides when those take the place of rows.
type Cold struct{ *conn }

// TenantDay names one day of one tenant.
type TenantDay struct {
	Tenant string
	Day    audit.Day
}

// ColdFile holds the events of a day's segments from First up to End.
type ColdFile struct {
	TenantDay
	Name       string
	First, End int64
	Events     int64
	Size       int64
	// TailHash is the SHA-256 of the file from TailAt on.
	TailAt   int64
	TailHash []byte
	// Doubled says that the event store may still have copies of its rows.
	Doubled bool
	// Emptied says that it has no row of the day at all.
	Emptied bool
}

const coldColumns = `tenant, day, name, first_segment, end_segment, events, size, tail_at, tail_hash, doubled,
	coalesce((SELECT emptied FROM tenant_days d WHERE d.tenant = c.tenant AND d.day = c.day), false)`

func scanColdFile(row pgx.Row) (f ColdFile, err error) {
	err = row.Scan(&f.Tenant, &f.Day, &f.Name, &f.First, &f.End, &f.Events, &f.Size, &f.TailAt, &f.TailHash, &f.Doubled, &f.Emptied)
	return f, err
}

// liveFiles returns a tenant's files on the days that r touches, by day and then by segment.
func liveFiles(ctx context.Context, q querier, tenant string, r audit.Range) ([]ColdFile, error) {
	if r = r.Intersect(audit.AllTime()); r.Empty() {
		return nil, nil
	}
	files, err := collect(ctx, q, scanColdFile, `
		SELECT `+coldColumns+` FROM cold_files c WHERE tenant = $1 AND day BETWEEN $2 AND $3 AND state = 'live' ORDER BY day, first_segment`,
		tenant, r.FirstDay(), r.LastDay())
	return files, wrap("list cold files", err)
}

// Files returns the tenant's files on the days that r touches, by day and then by segment.
func (s *Cold) Files(ctx context.Context, tenant string, r audit.Range) ([]ColdFile, error) {
	return liveFiles(ctx, s.pool, tenant, r)
}

// Pin keeps a tenant's events where a reader has found them. While it is held, days still go cold,
// but neither their rows and leaves nor a file that has been replaced are deleted. Retention does not wait for it.
type Pin struct {
	tx     pgx.Tx
	tenant string
}

// pinKey is the advisory lock that a tenant's pins share.
func pinKey(tenant string) int64 { return 0x65786863<<32 | int64(uint32(tenantLockKey(tenant))) }

// Pin returns a pin for a search or a count.
func (s *Cold) Pin(ctx context.Context, tenant string) (Pin, error) { return pin(ctx, s.pins, tenant) }

// PinLong returns a pin for a reader that no search should wait for.
func (s *Cold) PinLong(ctx context.Context, tenant string) (Pin, error) {
	return pin(ctx, s.snapshots, tenant)
}

func pin(ctx context.Context, pool *pgxpool.Pool, tenant string) (Pin, error) {
	tx, err := pool.BeginTx(ctx, pgx.TxOptions{BeginQuery: fmt.Sprintf(`
		BEGIN; SET LOCAL idle_in_transaction_session_timeout = '24h'; SELECT pg_advisory_xact_lock_shared(%d)`, pinKey(tenant))})
	return Pin{tx, tenant}, wrap("pin events", err)
}

// Files is Cold.Files for the pin's tenant. It fails if the pin has been lost.
func (p Pin) Files(ctx context.Context, r audit.Range) ([]ColdFile, error) {
	return liveFiles(ctx, p.tx, p.tenant, r)
}

// Check fails if the pin has been lost, as it is with its connection.
func (p Pin) Check(ctx context.Context) error {
	_, err := p.tx.Exec(ctx, `SELECT`)
	return wrap("keep a pin", err)
}

// Release ends the pin. After an error it may have been lost earlier, and what was read under it may lack events.
func (p Pin) Release() error {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	return wrap("release a pin", p.tx.Rollback(ctx))
}

// Unwatched reports whether every reader and writer of the day that began before this call has ended.
func (s *Cold) Unwatched(ctx context.Context, d TenantDay) (bool, error) {
	free, err := scanOne[bool](s.pool.QueryRow(ctx, `
		SELECT pg_try_advisory_xact_lock($3) AND NOT EXISTS (SELECT FROM intents WHERE tenant = $1 AND $2 = ANY (days) AND NOT refused)`,
		d.Tenant, d.Day, pinKey(d.Tenant)))
	return free, wrap("look for readers", err)
}

// Storage measures where the sealed events are. It reads every day record.
func (s *Cold) Storage(ctx context.Context) (st audit.Storage, err error) {
	err = s.snapshots.QueryRow(ctx, `
		SELECT count(*) FILTER (WHERE segments > cold_segments), (coalesce(sum(count), 0) - coalesce(sum(f.events), 0))::bigint,
			(SELECT pg_total_relation_size('segments') + coalesce(sum(pg_total_relation_size(inhrelid)), 0) FROM pg_inherits WHERE inhparent = 'events'::regclass)::bigint,
			count(f.files), coalesce(sum(f.events), 0)::bigint, coalesce(sum(f.files), 0)::bigint, coalesce(sum(f.size), 0)::bigint
		FROM tenant_days JOIN ledger_days USING (tenant, day) LEFT JOIN (
			SELECT tenant, day, count(*) AS files, sum(events) AS events, sum(size) AS size FROM cold_files WHERE state = 'live' GROUP BY 1, 2) f USING (tenant, day)
		WHERE state = 'open'`).Scan(&st.HotDays, &st.HotEvents, &st.HotBytes, &st.ColdDays, &st.ColdEvents, &st.ColdFiles, &st.ColdBytes)
	return st, wrap("measure the storage", err)
}
