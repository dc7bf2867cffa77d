// Package postgres keeps the ledger and the records of tenants, tokens and exports,
// and is the default event store. A change is one transaction, with its entry on the trail.
package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgxpool"

	"exhibit/internal/intake/redact"
)

// Secrets supplies the keys for writing events and trail entries. It is never called in a
// process that writes neither.
type Secrets interface {
	// IntakeSecrets returns the secrets that authenticate batches, the current one first.
	IntakeSecrets() ([][]byte, error)
	// Keyring masks and fingerprints entries of the trail.
	Keyring() (*redact.Keyring, error)
}

// DB is one installation's database, by subject. Each role is given only the
// subjects that it works on.
type DB struct {
	*conn
	Events       *Events
	External     *External
	Cold         *Cold
	Addresses    *Addresses
	Resends      *Resends
	Trail        *Trail
	Ledgers      *Ledgers
	Sealing      *Sealing
	Attestations *Attestations
	Exports      *Exports
	Jobs         *Jobs
	Outbox       *Outbox
	Tenants      *Tenants
	Access       *Access
	Retention    *Retention
	Housekeeping *Housekeeping
	Streams      *Streams
	Rollups      *Rollups
	Feed         *Feed
	Sinks        *Sinks
	Schedules    *Schedules
	Erasures     *Erasures
	Health       *Health
}

// conn is what the subjects share.
type conn struct {
	// Several pools, so that slow searches cannot hold up intake, and none of
	// those nor a long export can keep a lease from being renewed.
	pool      *pgxpool.Pool
	events    *pgxpool.Pool
	searches  *pgxpool.Pool
	snapshots *pgxpool.Pool
	rounds    *pgxpool.Pool
	// pins is apart from searches, since a search holds one of each.
	pins    *pgxpool.Pool
	secrets Secrets
}

// Open connects to the database. The URL's pool_max_conns sizes the pools of
// intake and of search.
func Open(ctx context.Context, url string, secrets Secrets) (*DB, error) {
	cfg, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	if err := checkServer(ctx, &cfg.ConnConfig.Config); err != nil {
		return nil, fmt.Errorf("connect to Postgres: %w", err)
	}
	s := &conn{secrets: secrets}
	var errs [6]error
	// The idle timeout ends a frozen process's transaction, which frees the retention and quota
	// locks.
	s.pool, errs[0] = newPool(ctx, cfg, 6, "10s")
	s.events, errs[1] = newPool(ctx, cfg, cfg.MaxConns, "10s")
	s.searches, errs[2] = newPool(ctx, cfg, cfg.MaxConns, "10s")
	// Effectively unlimited: an export needs a second connection while it holds its first, so a small pool could deadlock.
	s.snapshots, errs[3] = newPool(ctx, cfg, 1024, "1h")
	s.pins, errs[4] = newPool(ctx, cfg, cfg.MaxConns, "10s")
	s.rounds, errs[5] = newPool(ctx, cfg, 24, "10s")
	if err := errors.Join(errs[:]...); err != nil {
		return nil, fmt.Errorf("configure database pool: %w", err)
	}
	return &DB{
		conn: s, Events: &Events{catalog{s}}, External: &External{catalog: catalog{s}, Writes: s.events, Reads: s.snapshots, Control: s.pool},
		Addresses: &Addresses{s}, Trail: &Trail{s}, Ledgers: &Ledgers{s}, Sealing: &Sealing{s}, Exports: &Exports{s, make(chan struct{}, 2)}, Jobs: &Jobs{s},
		Outbox: &Outbox{s}, Tenants: &Tenants{s}, Access: &Access{s}, Retention: &Retention{s}, Housekeeping: &Housekeeping{s},
		Cold: &Cold{s}, Resends: &Resends{s}, Attestations: &Attestations{s}, Streams: &Streams{s}, Rollups: &Rollups{s}, Health: &Health{s},
		Feed: &Feed{s}, Sinks: newSinks(s), Schedules: newSchedules(s), Erasures: newErasures(s),
	}, nil
}

// Close ends every connection.
func (s *DB) Close() {
	s.pool.Close()
	s.events.Close()
	s.searches.Close()
	s.snapshots.Close()
	s.pins.Close()
	s.rounds.Close()
}

// NewID returns a random id. Ids sort by the time at which they were made.
func NewID() string { return uuid.Must(uuid.NewV7()).String() }

// Page asks for up to Limit rows, newest first, whose id is below Before.
type Page struct {
	Before string // empty for the first page
	Limit  int
}
