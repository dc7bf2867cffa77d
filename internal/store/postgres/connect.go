package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

func parseURL(url string) (*pgxpool.Config, error) {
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
	if !strings.Contains(url, "statement_cache_capacity") {
		// Each day has an INSERT of its own, whose plan takes the server's memory for as long as it is cached.
		cfg.ConnConfig.StatementCacheCapacity = 128
	}
	// Of several hosts, this picks the one that takes writes.
	cfg.ConnConfig.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	return cfg, nil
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
	// A server that turns read-only says so with its next answer. Its connection is then
	// closed, so that a new one can find the server that has taken over.
	cfg.PrepareConn = func(_ context.Context, conn *pgx.Conn) (bool, error) {
		return conn.PgConn().ParameterStatus("default_transaction_read_only") != "on", nil
	}
	return pgxpool.NewWithConfig(context.WithoutCancel(ctx), cfg)
}

// ReadOnly reports whether err means that the database takes no writes.
func ReadOnly(err error) bool {
	return errors.Is(err, pgconn.ErrReadOnlyConnection) || sqlState(err) == readOnlyTransaction
}

// DiskFull reports whether err means that the database has no room left.
func DiskFull(err error) bool { return sqlState(err) == diskFull }

// checkServer refuses a server that Exhibit cannot work with.
func checkServer(ctx context.Context, cfg *pgconn.Config) error {
	var clients [2]*pgconn.PgConn
	for i := range clients {
		client, err := pgconn.ConnectConfig(ctx, cfg)
		if ReadOnly(err) {
			return fmt.Errorf("the database is read-only, as a standby is; name the primary, or all the hosts with commas between: %w", err)
		}
		if err != nil {
			return err
		}
		defer func() { _ = client.Close(ctx) }()
		clients[i] = client
	}
	// Each client must always reach the same server process, and not the other's. In this
	// order that fails whether a pooler reuses its latest connection or takes them in turn.
	var process [2]string
	for _, i := range []int{0, 0, 1, 1, 0, 1} {
		results, err := clients[i].Exec(ctx, `SELECT pg_backend_pid()`).ReadAll()
		if err != nil {
			return err
		}
		id := string(results[0].Rows[0][0])
		if id == process[1-i] || process[i] != "" && id != process[i] {
			return errors.New("the URL leads to a pooler, such as PgBouncer, in transaction or statement mode, which is not supported: " +
				"Exhibit keeps settings, locks and LISTEN in its sessions; connect to Postgres directly, or use session mode")
		}
		process[i] = id
	}
	return nil
}
