package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"exhibit/internal/audit"
	"exhibit/internal/retry"
)

// querier is a pool or a transaction.
type querier interface {
	Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

// collect runs a query and scans each of its rows.
func collect[T any](ctx context.Context, q querier, scan func(pgx.Row) (T, error), sql string, args ...any) ([]T, error) {
	rows, err := q.Query(ctx, sql, args...)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (T, error) { return scan(row) })
}

// scanOne scans a row of one column.
func scanOne[T any](row pgx.Row) (v T, err error) {
	err = row.Scan(&v)
	return v, err
}

// inTx runs fn in a READ COMMITTED transaction.
func (s *conn) inTx(ctx context.Context, fn func(pgx.Tx) error) error {
	return retryTx(ctx, s.pool, pgx.TxOptions{}, fn)
}

// retryTx runs fn in a transaction, and runs it again, up to eight times in
// all, if the transaction lost a race with another.
func retryTx(ctx context.Context, pool *pgxpool.Pool, opts pgx.TxOptions, fn func(pgx.Tx) error) (err error) {
	for attempt := range (retry.Backoff{First: 4 * time.Millisecond, Max: time.Second}).Attempts(ctx) {
		if err = pgx.BeginTxFunc(ctx, pool, opts, fn); attempt == 7 || !lostRace(err) {
			break
		}
	}
	return err
}

// lostRace includes an entry of the trail that shares its microsecond, and so its key, with another.
func lostRace(err error) bool {
	code := sqlState(err)
	return code == serializationFailure || code == deadlock || code == uniqueViolation && errors.Is(err, ErrTrail)
}

const (
	uniqueViolation      = "23505"
	serializationFailure = "40001"
	deadlock             = "40P01"
	lockNotAvailable     = "55P03"
	readOnlyTransaction  = "25006"
	diskFull             = "53100"
	undefinedTable       = "42P01"
	// deletedTenant is raised by refuse_deleted_tenant, with the name as its detail.
	deletedTenant = "EX001"
)

func sqlState(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}

// Transient reports whether err comes from an outage or overload, so that a
// later try may succeed.
func Transient(err error) bool {
	if code := sqlState(err); code != "" {
		return slices.Contains([]string{"08", "25", "40", "53", "55", "57", "58"}, code[:2])
	}
	_, connect := errors.AsType[*pgconn.ConnectError](err)
	_, network := errors.AsType[net.Error](err)
	return connect || network || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) ||
		errors.Is(err, pgconn.ErrConnClosed) || pgconn.SafeToRetry(err)
}

// wrap names the operation that failed. A refusal is left as it is, since callers see its text.
func wrap(operation string, err error) error {
	if err == nil || audit.CodeOf(err) != "" {
		return err
	}
	if e, ok := errors.AsType[*pgconn.PgError](err); ok && e.Code == deletedTenant {
		return audit.NoSuchTenant(e.Detail)
	}
	return fmt.Errorf("%s: %w", operation, err)
}
