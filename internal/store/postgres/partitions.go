package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"exhibit/internal/audit"
)

// No statement goes through the table events. Each names its partitions, since a session can miss one.
//
// A session caches the list of partitions. To rebuild it, Postgres reads the list and then looks up each
// partition's bounds, which also takes in the notices of changed tables. If a partition is attached between
// those steps, its notice is used up, and the older list is stored afterwards (RelationBuildPartitionDesc).
// Until the next is attached, that session cannot insert on the day, and finds none of its rows.

// maxPartitions bounds the partitions that one transaction touches, since each
// takes several places in the server's lock table.
const maxPartitions = 32

const partitionNames = `SELECT relname::text FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid WHERE inhparent = 'events'::regclass`

func partition(day audit.Day) string { return "events_" + strings.ReplaceAll(day.String(), "-", "") }

// trailTable holds all days of the trail.
const trailTable = "trail"

// tableOf returns the table that holds a tenant's events of a day.
func tableOf(tenant string, day audit.Day) string {
	if tenant == audit.TrailTenant {
		return trailTable
	}
	return partition(day)
}

// eachWindow calls read with tables that together hold q's remaining events, in its order, until that is done. The first
// has size days and each later one twice as many, since a statement begins on all its days even if the first has enough.
func (s *Events) eachWindow(ctx context.Context, q audit.Query, size int, read func(table string) (done bool, err error)) error {
	if q.Tenant == audit.TrailTenant {
		_, err := read(trailTable)
		return err
	}
	days, err := s.Days(ctx, q.Tenant, q.Remaining())
	if q.Descending {
		slices.Reverse(days)
	}
	for done := false; len(days) > 0 && err == nil && !done; {
		window := days[:min(size, len(days))]
		selects := make([]string, len(window))
		for i, day := range window {
			selects[i] = "TABLE " + partition(day)
		}
		done, err = read("(" + strings.Join(selects, " UNION ALL ") + ") events")
		switch {
		case sqlState(err) != undefinedTable:
			days, size = days[len(window):], min(2*size, maxPartitions)
		case len(window) > 1: // one has been dropped, since no tenant has rows in it any more
			size, err = 1, nil
		default:
			days, err = days[1:], nil
		}
	}
	return err
}

// registerDay notes that the tenant has events on a day, and makes the day's
// partition if there is none. It is created as a plain table and then attached,
// which does not wait for readers or writers of events.
func (s *conn) registerDay(ctx context.Context, tenant string, day audit.Day) error {
	return wrap("make a partition", retryTx(ctx, s.events, pgx.TxOptions{}, func(tx pgx.Tx) error {
		exists, err := lockPartition(ctx, tx, day)
		if err != nil {
			return err
		}
		if !exists {
			if _, err := tx.Exec(ctx, fmt.Sprintf(`
				CREATE TABLE %[1]s (LIKE events INCLUDING STORAGE);
				ALTER TABLE events ATTACH PARTITION %[1]s FOR VALUES FROM ('%[2]s') TO ('%[3]s')`,
				partition(day), day, day+1)); err != nil {
				return err
			}
		}
		_, err = tx.Exec(ctx, `
			INSERT INTO tenant_days AS d (tenant, day) VALUES ($1, $2) ON CONFLICT (tenant, day) DO UPDATE SET emptied = false WHERE d.emptied`, tenant, day)
		return err
	}))
}

// lockPartition keeps others from making or dropping the day's partition until
// tx ends, and reports whether it exists.
func lockPartition(ctx context.Context, tx pgx.Tx, day audit.Day) (bool, error) {
	const partitionLocks = 0x65786870 << 32
	if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock($1)`, partitionLocks+int64(day)); err != nil {
		return false, err
	}
	return scanOne[bool](tx.QueryRow(ctx, `SELECT EXISTS (`+partitionNames+` AND relname = $1)`, partition(day)))
}
