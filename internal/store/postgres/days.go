package postgres

import (
	"context"
	"errors"
	"hash/crc32"
	"slices"

	"github.com/jackc/pgx/v5"

	"exhibit/internal/audit"
)

// admission is what intake reads under the locks of a batch's days.
type admission struct {
	tenant audit.Tenant
	now    audit.Micros
	closed map[audit.Day]bool
	// unregistered lists the days that have no row in tenant_days yet, or that are emptied.
	unregistered []audit.Day
	// elsewhere has the days with cold or erased events.
	elsewhere audit.Compared
}

// admit returns the error of Tenant.Admit, or else audit.ErrNotCompared.
func (a admission) admit(events []audit.Event, compared audit.Compared) error {
	if err := a.tenant.Admit(events, a.now, a.closed); err != nil {
		return err
	}
	for day, has := range a.elsewhere {
		if compared[day] != has {
			return audit.ErrNotCompared
		}
	}
	return nil
}

// errUnregistered ends a transaction so that its days can be registered first.
var errUnregistered = errors.New("the day is not registered")

// lockDays keeps retention from closing the days until tx ends, and then reads
// the tenant, the clock and the days' states.
func lockDays(ctx context.Context, tx pgx.Tx, tenant string, days []audit.Day) (a admission, _ error) {
	// One round trip, but two statements: the second must see what the lock has waited for.
	var both pgx.Batch
	both.Queue(`SELECT pg_advisory_xact_lock_shared($1, day - '1970-01-01') FROM unnest($2::date[]) day`, tenantLockKey(tenant), days)
	both.Queue(selectAdmission, tenant, days).QueryRow(func(row pgx.Row) (err error) {
		a, err = scanAdmission(row, tenant, days)
		return err
	})
	err := tx.SendBatch(ctx, &both).Close()
	return a, err
}

// excludeIntake waits for the batches that are being admitted on a day, by either store, and holds up further ones until tx ends.
func excludeIntake(ctx context.Context, tx pgx.Tx, d TenantDay) error {
	var lock pgx.Batch
	lock.Queue(`SELECT pg_advisory_xact_lock($1, $2)`, tenantLockKey(d.Tenant), int32(d.Day))
	lock.Queue(`SELECT FROM tenant_days WHERE tenant = $1 AND day = $2 FOR NO KEY UPDATE`, d.Tenant, d.Day)
	return tx.SendBatch(ctx, &lock).Close()
}

func tenantLockKey(tenant string) int32 { return int32(crc32.ChecksumIEEE([]byte(tenant))) }

const selectAdmission = `
	SELECT ` + tenantColumns + `, clock_timestamp(), d.*, e.* FROM tenants, (
		SELECT array_agg(day) FILTER (WHERE state = 'open' AND NOT emptied), array_agg(day) FILTER (WHERE state <> 'open'),
			array_agg(day) FILTER (WHERE cold_segments > 0), array_agg(cold_segments) FILTER (WHERE cold_segments > 0)
		FROM tenant_days WHERE tenant = $1 AND day = ANY ($2)) d,
		(SELECT array_agg(day), array_agg(events) FROM (` + erasedOfDays + `) erased) e
	WHERE name = $1`

func readAdmission(ctx context.Context, q querier, tenant string, days []audit.Day) (admission, error) {
	return scanAdmission(q.QueryRow(ctx, selectAdmission, tenant, days), tenant, days)
}

func scanAdmission(row pgx.Row, tenant string, days []audit.Day) (admission, error) {
	a := admission{closed: map[audit.Day]bool{}, elsewhere: audit.Compared{}}
	var open, closed, cold, erasedDays []audit.Day
	var coldSegments, erased []int64
	err := row.Scan(append(tenantTargets(&a.tenant), &a.now, &open, &closed, &cold, &coldSegments, &erasedDays, &erased)...)
	if errors.Is(err, pgx.ErrNoRows) {
		return a, audit.NoSuchTenant(tenant)
	}
	for _, day := range closed {
		a.closed[day] = true
	}
	for i, day := range cold {
		a.elsewhere[day] = audit.Elsewhere{ColdSegments: coldSegments[i]}
	}
	for i, day := range erasedDays {
		a.elsewhere[day] = audit.Elsewhere{ColdSegments: a.elsewhere[day].ColdSegments, Erased: erased[i]}
	}
	slices.Sort(open)
	for _, day := range days {
		if _, isOpen := slices.BinarySearch(open, day); !isOpen && !a.closed[day] {
			a.unregistered = append(a.unregistered, day)
		}
	}
	return a, err
}

// daysOf returns the days that events fall on, in order.
func daysOf(events []audit.Event) []audit.Day {
	var days []audit.Day
	for i := range events {
		if day := events[i].Time.Day(); len(days) == 0 || days[len(days)-1] != day {
			days = append(days, day)
		}
	}
	slices.Sort(days)
	return slices.Compact(days)
}

func retentionChanged() error {
	return audit.Errorf(audit.Unavailable, "unavailable", "retention or cold storage changed a day while the batch was being stored")
}
