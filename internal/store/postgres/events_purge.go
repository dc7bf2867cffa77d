package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
)

const purgeChunk = 5_000

// Purge implements store.EventStore. It drops the day's partition once no
// tenant needs it, and otherwise deletes one chunk of rows.
func (s *Events) Purge(ctx context.Context, tenant string, day audit.Day) (done bool, err error) {
	err = retryTx(ctx, s.events, pgx.TxOptions{}, func(tx pgx.Tx) error {
		exists, err := lockPartition(ctx, tx, day)
		if done = !exists; err != nil || done {
			return err
		}
		if done, err = dropUnneeded(ctx, tx, day); err != nil || done {
			return err
		}
		if _, err := tx.Exec(ctx, `SET LOCAL exhibit.purging = on`); err != nil {
			return err
		}
		table := partition(day)
		deleted, err := tx.Exec(ctx, `
			DELETE FROM `+table+` WHERE ctid = ANY (ARRAY (
				SELECT ctid FROM `+table+` WHERE tenant = $1 ORDER BY time LIMIT $2))`,
			pgx.QueryExecModeCacheDescribe, tenant, purgeChunk)
		done = deleted.RowsAffected() < purgeChunk
		return err
	})
	return done && err == nil, wrap("purge events", err)
}

// Remove implements store.HotStore.
func (s *Events) Remove(ctx context.Context, tenant string, keys []audit.Key) error {
	times, arrivals, positions := keyColumns(keys)
	err := retryTx(ctx, s.snapshots, pgx.TxOptions{BeginQuery: beginImpatiently + `; SET LOCAL exhibit.purging = on`}, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, `
			DELETE FROM `+partition(keys[0].Time.Day())+` WHERE tenant = $1 AND time BETWEEN $2 AND $3
				AND (time, received_at, position) IN (SELECT * FROM unnest($4::timestamptz[], $5::timestamptz[], $6::int[]))`,
			pgx.QueryExecModeCacheDescribe, tenant, keys[0].Time, keys[len(keys)-1].Time, times, arrivals, positions)
		return err
	})
	if sqlState(err) == undefinedTable { // the partition has gone, with its rows
		return nil
	}
	return wrap("delete moved events", err)
}

// ErasedParts implements store.HotStore. A row has all of its event.
func (s *Events) ErasedParts(context.Context, string, audit.Day, ledger.ErasedEvents, func()) ([]string, error) {
	return nil, nil
}

// Vacate implements store.HotStore. Upkeep drops the partition.
func (s *Events) Vacate(ctx context.Context, tenant string, day audit.Day) error {
	return s.MarkEmptied(ctx, tenant, day, nil)
}

// dropUnneeded drops the day's partition if every tenant's part of it is
// tombstoned or cold. Intake queues behind a waiting DROP, so it gives up quickly.
func dropUnneeded(ctx context.Context, tx pgx.Tx, day audit.Day) (dropped bool, err error) {
	needed, err := scanOne[bool](tx.QueryRow(ctx, `
		SELECT EXISTS (
			SELECT FROM tenant_days JOIN heads USING (tenant)
			WHERE day = $1 AND state <> 'purged' AND NOT emptied AND NOT `+tombstoneIsAnchored+`)`, day))
	if err != nil || needed {
		return false, err
	}
	err = pgx.BeginFunc(ctx, tx, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, `SET LOCAL lock_timeout = '50ms'; DROP TABLE `+partition(day))
		return err
	})
	if sqlState(err) == lockNotAvailable {
		return false, nil
	}
	return err == nil, err
}

// Upkeep implements store.EventStore. It drops the partitions that no tenant
// needs: those of cold days, and those that were in use when their last day was purged.
func (s *Events) Upkeep(ctx context.Context) error {
	days, err := collect(ctx, s.pool, scanOne[audit.Day], `
		SELECT to_date(substr(relname, 8), 'YYYYMMDD') FROM (`+partitionNames+`) p WHERE relname ~ '^events_\d{8}$'
		EXCEPT SELECT day FROM tenant_days WHERE state <> 'purged' AND NOT emptied`)
	for i := 0; err == nil && i < len(days); i++ {
		err = s.inTx(ctx, func(tx pgx.Tx) error {
			exists, err := lockPartition(ctx, tx, days[i])
			if err == nil && exists {
				_, err = dropUnneeded(ctx, tx, days[i])
			}
			return err
		})
	}
	return wrap("drop spare partitions", err)
}
