package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
)

// External is what an event store outside this database gets of it. Such a
// store keeps its own tables here, so that it can change them in the
// transactions that admit a batch and that hand its leaves to the sealer.
type External struct {
	catalog
	// Writes is intake's pool. Reads is for long readers, and Control for
	// what must not wait for either, such as the renewal of a lease.
	Writes, Reads, Control *pgxpool.Pool
}

// IntakeSecrets returns the secrets that authenticate batches, the current one first.
func (s *External) IntakeSecrets() ([][]byte, error) { return s.secrets.IntakeSecrets() }

// InTx runs fn in a transaction of intake's pool, and again if it lost a race.
func (s *External) InTx(ctx context.Context, fn func(pgx.Tx) error) error {
	return retryTx(ctx, s.events, pgx.TxOptions{}, fn)
}

// Admit returns the tenant and the events' days, which stay open until tx
// ends, or the error of Tenant.Admit, or audit.ErrNotCompared. It keeps their addresses, if the tenant does.
func (s *External) Admit(ctx context.Context, tx pgx.Tx, tenant string, events []audit.Event, compared audit.Compared) (audit.Tenant, []audit.Day, error) {
	days := daysOf(events)
	// CloseDay waits for these row locks. Unlike advisory ones, they do
	// not fill the server's lock table however many days a batch has.
	var lock pgx.Batch
	lock.Queue(`INSERT INTO tenant_days (tenant, day) SELECT $1, unnest($2::date[]) ON CONFLICT DO NOTHING`, tenant, days)
	lock.Queue(`UPDATE tenant_days SET emptied = false WHERE tenant = $1 AND day = ANY ($2) AND emptied`, tenant, days)
	lock.Queue(`SELECT FROM tenant_days WHERE tenant = $1 AND day = ANY ($2) FOR SHARE`, tenant, days)
	if err := tx.SendBatch(ctx, &lock).Close(); err != nil {
		return audit.Tenant{}, nil, wrap("lock a batch's days", err)
	}
	a, err := readAdmission(ctx, tx, tenant, days)
	if err == nil {
		err = a.admit(events, compared)
	}
	if err == nil && a.unregistered != nil {
		err = retentionChanged()
	}
	if err == nil {
		err = s.keepAddresses(ctx, tx, a.tenant, events, days)
	}
	return a.tenant, days, err
}

// AddLeaves hands the sealer the leaves of one batch whose events are durable.
func (s *External) AddLeaves(ctx context.Context, tx pgx.Tx, tenant string, leaves []ledger.Leaf) error {
	return s.insertBatches(ctx, tx, tenant, leaves)
}
