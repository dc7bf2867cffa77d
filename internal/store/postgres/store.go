// Package postgres keeps all of Exhibit's state, and is the default event
// store. A change of state is one transaction, with its entry on the trail.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"exhibit/internal/audit"
	"exhibit/internal/intake/redact"
)

// Secrets is what it takes to write events, the trail's included. A process
// whose roles write none never has these called.
type Secrets interface {
	// IntakeSecrets returns the secrets that authenticate batches, the current one first.
	IntakeSecrets() ([][]byte, error)
	// Keyring masks and fingerprints entries of the trail.
	Keyring() (*redact.Keyring, error)
}

// Store is a connection to one installation's database.
type Store struct {
	// Four pools, so that slow searches cannot hold up intake, and none of
	// those nor a long export can keep a lease from being renewed.
	pool      *pgxpool.Pool
	events    *pgxpool.Pool
	searches  *pgxpool.Pool
	snapshots *pgxpool.Pool
	secrets   Secrets
	// requests bounds the connections that wait for the quota lock.
	requests chan struct{}
}

// Open connects to the database. The URL's pool_max_conns sizes the pools of
// intake and of search.
func Open(ctx context.Context, url string, secrets Secrets) (*Store, error) {
	cfg, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, errors.New("the database URL is not valid; write postgres://user:password@host:5432/database")
	}
	if !strings.Contains(url, "pool_max_conns") {
		cfg.MaxConns = 10
	}
	if cfg.ConnConfig.ConnectTimeout == 0 {
		cfg.ConnConfig.ConnectTimeout = 10 * time.Second
	}
	s := &Store{secrets: secrets, requests: make(chan struct{}, 2)}
	var errs [4]error
	// A frozen process must not sit on the retention or quota lock.
	s.pool, errs[0] = newPool(ctx, cfg, 6, "10s")
	s.events, errs[1] = newPool(ctx, cfg, cfg.MaxConns, "10s")
	s.searches, errs[3] = newPool(ctx, cfg, cfg.MaxConns, "10s")
	// Its users are bounded, and each takes a second connection while it holds one: a full pool would never empty.
	s.snapshots, errs[2] = newPool(ctx, cfg, 1024, "1h")
	if err := errors.Join(errs[:]...); err != nil {
		return nil, fmt.Errorf("configure database pool: %w", err)
	}
	if err := s.Ping(ctx); err != nil {
		s.Close()
		return nil, fmt.Errorf("connect to Postgres: %w", err)
	}
	return s, nil
}

func newPool(ctx context.Context, base *pgxpool.Config, size int32, idleInTransaction string) (*pgxpool.Pool, error) {
	cfg := base.Copy()
	cfg.MaxConns, cfg.MaxConnIdleTime = size, time.Minute
	cfg.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		registerTypes(conn.TypeMap())
		_, err := conn.Exec(ctx, `
			SELECT set_config('timezone', 'UTC', false), set_config('jit', 'off', false),
			       set_config('client_encoding', 'UTF8', false),
			       set_config('default_transaction_isolation', 'read committed', false),
			       set_config('idle_in_transaction_session_timeout', $1, false),
			       CASE current_setting('synchronous_commit')
			           WHEN 'off' THEN set_config('synchronous_commit', 'on', false) END`, idleInTransaction)
		return err
	}
	return pgxpool.NewWithConfig(context.WithoutCancel(ctx), cfg)
}

// Close ends every connection.
func (s *Store) Close() {
	s.pool.Close()
	s.events.Close()
	s.searches.Close()
	s.snapshots.Close()
}

// Ping reports whether the database answers.
func (s *Store) Ping(ctx context.Context) error { return s.pool.Ping(ctx) }

// Now reads the database clock, which rules expiry, leases and retention.
func (s *Store) Now(ctx context.Context) (audit.Micros, error) { return now(ctx, s.pool) }

// querier is a pool or a transaction.
type querier interface {
	Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

func now(ctx context.Context, q querier) (at audit.Micros, err error) {
	err = q.QueryRow(ctx, `SELECT clock_timestamp()`).Scan(&at)
	return at, wrap("read the database clock", err)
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
func (s *Store) inTx(ctx context.Context, fn func(pgx.Tx) error) error {
	return retryTx(ctx, s.pool, pgx.TxOptions{}, fn)
}

// retryTx runs fn in a transaction, and runs it again, a bounded number of
// times, if the transaction lost a race with another.
func retryTx(ctx context.Context, pool *pgxpool.Pool, opts pgx.TxOptions, fn func(pgx.Tx) error) error {
	const attempts = 8
	for attempt := 1; ; attempt++ {
		err := pgx.BeginTxFunc(ctx, pool, opts, fn)
		if attempt == attempts || !lostRace(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(rand.N(2 * time.Millisecond << attempt)):
		}
	}
}

// lostRace includes an entry of the trail that shares its microsecond, and so its key, with another.
func lostRace(err error) bool {
	code := sqlState(err)
	return code == serializationFailure || code == deadlock || code == uniqueViolation && errors.Is(err, ErrTrail)
}

const (
	uniqueViolation      = "23505"
	checkViolation       = "23514"
	serializationFailure = "40001"
	deadlock             = "40P01"
	lockNotAvailable     = "55P03"
	undefinedTable       = "42P01"
)

func sqlState(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}

// Transient reports whether err comes from an outage or overload, which a
// later try may not meet.
func Transient(err error) bool {
	if code := sqlState(err); code != "" {
		return slices.Contains([]string{"08", "25", "40", "53", "55", "57", "58"}, code[:2])
	}
	_, connect := errors.AsType[*pgconn.ConnectError](err)
	_, network := errors.AsType[net.Error](err)
	return connect || network || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) ||
		errors.Is(err, pgconn.ErrConnClosed) || pgconn.SafeToRetry(err)
}

// wrap names the operation that failed. A refusal speaks for itself.
func wrap(operation string, err error) error {
	if err == nil || audit.CodeOf(err) != "" {
		return err
	}
	return fmt.Errorf("%s: %w", operation, err)
}

// NewID returns a random id. Ids sort by the time at which they were made.
func NewID() string { return uuid.Must(uuid.NewV7()).String() }

// Page asks for up to Limit rows, newest first, whose id is below Before.
type Page struct {
	Before string // empty for the first page
	Limit  int
}
