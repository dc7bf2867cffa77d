package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
)

// Batch is a batch that has not been sealed.
type Batch struct {
	ledger.Batch
	ID int64
	// Refused is why the sealer will not take it, if so.
	Refused string
}

const batchColumns = `id, tenant, day, received_at, leaves, mac, coalesce(refused, '')`

func scanBatch(row pgx.Row) (b Batch, err error) {
	err = row.Scan(&b.ID, &b.Tenant, &b.Day, &b.ReceivedAt, &b.Leaves, &b.MAC, &b.Refused)
	return b, err
}

// insertBatches hands leaves, which share one ReceivedAt, to the sealer.
func (s *Store) insertBatches(ctx context.Context, tx pgx.Tx, tenant string, leaves []ledger.Leaf) error {
	secrets, err := s.secrets.IntakeSecrets()
	if err != nil {
		return err
	}
	var statements pgx.Batch
	for _, b := range ledger.NewBatches(secrets[0], tenant, leaves) {
		statements.Queue(`INSERT INTO batches (tenant, day, received_at, leaves, mac) VALUES ($1, $2, $3, $4, $5)`,
			b.Tenant, b.Day, b.ReceivedAt, b.Leaves, b.MAC)
	}
	return tx.SendBatch(ctx, &statements).Close()
}

// PendingBatches returns the tenant's oldest batches, with about maxLeaves
// leaves at most, and reports whether those are all.
func (s *Store) PendingBatches(ctx context.Context, tenant string, maxLeaves int) (batches []Batch, all bool, err error) {
	const maxBatches = 50_000
	batches, err = collect(ctx, s.snapshots, scanBatch, `
		SELECT `+batchColumns+` FROM (
			SELECT *, sum(length(leaves)) OVER (ORDER BY id) - length(leaves) AS earlier
			FROM (SELECT * FROM batches WHERE tenant = $1 AND refused IS NULL ORDER BY id LIMIT $2) oldest) sized
		WHERE earlier < $3`, tenant, maxBatches, maxLeaves*ledger.LeafSize)
	size := 0
	for _, b := range batches {
		size += len(b.Leaves)
	}
	return batches, len(batches) < maxBatches && size < maxLeaves*ledger.LeafSize, wrap("read batches", err)
}

// DayBatches returns the batches of one day that wait for the sealer.
func (s *Store) DayBatches(ctx context.Context, tenant string, day audit.Day) ([]Batch, error) {
	batches, err := collect(ctx, s.snapshots, scanBatch, `
		SELECT `+batchColumns+` FROM batches WHERE tenant = $1 AND day = $2 AND refused IS NULL`, tenant, day)
	return batches, wrap("read batches", err)
}

// RefusedBatches returns up to limit refused batches and intents in r, without their leaves.
func (s *Store) RefusedBatches(ctx context.Context, tenant string, r audit.Range, limit int) ([]Batch, error) {
	batches, err := collect(ctx, s.snapshots, scanBatch, `
		SELECT id, tenant, day, received_at, ''::bytea, ''::bytea, refused FROM batches
		WHERE tenant = $1 AND day BETWEEN $2 AND $3 AND refused IS NOT NULL
		UNION ALL SELECT 0, tenant, days[1], received_at, '', '', 'intake did not make its intent' FROM intents
		WHERE tenant = $1 AND refused AND $2 <= ANY (days) AND $3 >= ANY (days)
		ORDER BY id LIMIT $4`,
		tenant, r.FirstDay(), r.LastDay(), limit)
	return batches, wrap("read refused batches", err)
}

// ReopenBatches has the sealer judge every refused batch again.
func (s *Store) ReopenBatches(ctx context.Context) error {
	_, err := s.pool.Exec(ctx, `UPDATE batches SET refused = NULL WHERE refused IS NOT NULL`)
	return wrap("reopen refused batches", err)
}
