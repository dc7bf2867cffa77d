// Package install opens what a process stores things in: the database, the
// event store, the archive and the keys.
package install

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"exhibit/internal/audit"
	"exhibit/internal/delivery/mirror"
	"exhibit/internal/install/keys"
	"exhibit/internal/install/local"
	"exhibit/internal/intake"
	"exhibit/internal/intake/rejects"
	"exhibit/internal/store"
	"exhibit/internal/store/archive"
	"exhibit/internal/store/cold"
	"exhibit/internal/store/dynamo"
	"exhibit/internal/store/postgres"
)

// Flags says where things are stored. With no URL it is all in the data folder.
type Flags struct {
	Data        string   `group:"Storage" placeholder:"DIR" help:"The folder for keys and, in local mode, everything else. Default: the user's data folder."`
	DatabaseURL string   `group:"Storage" placeholder:"URL" help:"postgres://user:password@host/database. Default: a private Postgres under --data."`
	ArchiveURL  string   `group:"Storage" placeholder:"URL" help:"s3://bucket/prefix?endpoint=…&region=… or file:///dir. Default: a folder under --data."`
	EventsURL   string   `group:"Storage" placeholder:"URL" help:"dynamodb://table?region=…&endpoint=… Default: Postgres."`
	FIPS        *bool    `group:"Storage" name:"fips" help:"Use AWS's FIPS endpoints for DynamoDB."`
	MirrorURL   []string `group:"Storage" placeholder:"URL" help:"Also write accepted events to file:///dir or stdout://. Repeatable."`

	SigningKey   string `group:"Secrets outside --data" placeholder:"FILE|URL" help:"The package key: a file, awskms://… or vault://…. Workers need it."`
	LedgerKey    string `group:"Secrets outside --data" placeholder:"FILE|URL" help:"The ledger key, in the same forms. Sealers need it."`
	KeyFile      string `group:"Secrets outside --data" placeholder:"FILE" help:"The public keys. The API, sealers and delivery need them, and a worker whose key is in a service."`
	Keyring      string `group:"Secrets outside --data" placeholder:"FILE" help:"The fingerprint keys. Whatever writes events or the trail needs them."`
	IntakeSecret string `group:"Secrets outside --data" placeholder:"FILE" help:"The intake secret. It goes with --keyring."`
}

// Needs says which parts a process uses. The others are not opened, and need not exist.
type Needs uint

// The parts beside the database.
const (
	Events Needs = 1 << iota
	Archive
	PackageKey
	LedgerKey
	KeyFile
	// Writing is what it takes to write events or the trail: the keyring and the intake secret.
	Writing
)

// Options shape a Backend.
type Options struct {
	Needs Needs
	// Owner makes this process start the private Postgres, and fail if another has. Otherwise it
	// uses one that is running, or else starts it.
	Owner bool
	// Lease and IndexLag are those of dynamo.Config. They may be zero.
	Lease, IndexLag time.Duration
	// Stdout is where a stdout:// mirror writes.
	Stdout  io.Writer
	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// Backend is a process's open storage. Parts that it does not need are nil.
type Backend struct {
	// Data is the absolute path of the data folder.
	Data    string
	DB      *postgres.DB
	Events  store.EventStore
	Archive audit.Archive
	Keys    *keys.Keys
	// Cold is the part of Events that has the tenants' events.
	Cold cold.Store
	// Dynamo is set if the tenants' events are in DynamoDB.
	Dynamo *dynamo.Store
	// Schema is the version of the database's schema.
	Schema int64

	flags   Flags
	options Options
	mirrors []intake.Mirror
	closers []func() error
}

// Open migrates the database, checks that the process's secrets and event
// store are those of the installation, and opens what o needs.
func Open(ctx context.Context, f Flags, o Options) (*Backend, error) {
	b := &Backend{flags: f, options: o}
	if err := b.open(ctx, f); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

func (b *Backend) open(ctx context.Context, f Flags) (err error) {
	if b.Data, err = dataDir(f.Data); err != nil {
		return err
	}
	b.Keys = keys.Open(keys.Paths{
		Dir: b.Data, SigningKey: f.SigningKey, LedgerKey: f.LedgerKey, KeyFile: f.KeyFile, Keyring: f.Keyring, IntakeSecret: f.IntakeSecret,
	})
	for _, url := range f.MirrorURL {
		m, err := mirror.Open(url, b.options.Stdout)
		if err != nil {
			return fmt.Errorf("--mirror-url: %w", err)
		}
		b.mirrors = append(b.mirrors, m)
	}
	storeName, err := eventStoreName(f)
	if err != nil {
		return err
	}
	if err := b.openDatabase(ctx, f.DatabaseURL); err != nil {
		return err
	}
	if err := b.matchInstallation(ctx, storeName); err != nil {
		return err
	}
	if err := b.tryKeyServices(); err != nil {
		return err
	}
	if b.needs(Archive | Events) { // it has the cold events
		url := f.ArchiveURL
		if url == "" {
			url = archive.FolderURL(filepath.Join(b.Data, "archive"))
		}
		if b.Archive, err = archive.Open(ctx, url); err != nil {
			return fmt.Errorf("open the archive: %w", err)
		}
	}
	if b.needs(Events) {
		b.Cold, b.Dynamo, err = b.openEvents(ctx)
		b.Events = store.Router{Trail: b.DB.Events, Tenants: b.Cold}
	}
	return err
}

func (b *Backend) needs(n Needs) bool { return b.options.Needs&n != 0 }

func dataDir(given string) (string, error) {
	if given == "" {
		return local.DefaultDataDir()
	}
	if info, err := os.Stat(given); err == nil && !info.IsDir() {
		return "", fmt.Errorf("--data %s is a file, and must be a folder", given)
	}
	return filepath.Abs(given)
}

func (b *Backend) openDatabase(ctx context.Context, url string) (err error) {
	if url == "" && !b.options.Owner {
		url, _ = local.RunningPostgres(b.Data)
	}
	if url == "" {
		private, err := local.StartPostgres(ctx, b.Data, b.options.Log)
		if err != nil {
			return err
		}
		url, b.closers = private.URL, append(b.closers, private.Stop)
	}
	b.DB, err = postgres.Open(ctx, url, b.Keys)
	if err != nil {
		return err
	}
	b.closers = append(b.closers, func() error { b.DB.Close(); return nil })
	b.Schema, err = b.DB.Migrate(ctx)
	return err
}

// NewIntake returns an intake over Events and the mirrors. It needs Events and
// Writing, and the caller closes it before the backend.
func (b *Backend) NewIntake() *intake.Intake {
	return intake.New(intake.Config{
		Store: b.Events, Keyring: b.Keys.Keyring, Mirrors: b.mirrors, Log: b.options.Log, Metrics: b.options.Metrics,
	})
}

// Rejects returns the store of the records that were set aside. It needs Archive.
func (b *Backend) Rejects() rejects.Store {
	return rejects.Store{Archive: b.Archive, Keyring: b.Keys.Keyring}
}

// Close ends the connections, and stops the private Postgres if this process started it.
func (b *Backend) Close() (err error) {
	for _, end := range slices.Backward(b.closers) {
		err = errors.Join(err, end())
	}
	b.closers = nil
	return err
}
