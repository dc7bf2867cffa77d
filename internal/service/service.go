// Package service holds the operations that the API and the console offer.
// Each one authorises its caller and writes the trail itself, so both are thin.
package service

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"exhibit/internal/audit"
	"exhibit/internal/delivery/feed"
	"exhibit/internal/delivery/sink"
	"exhibit/internal/eraser"
	"exhibit/internal/importer/receiver"
	"exhibit/internal/install/keys"
	"exhibit/internal/intake"
	"exhibit/internal/intake/redact"
	"exhibit/internal/ledger/anchor"
	"exhibit/internal/maintenance"
	"exhibit/internal/store"
	"exhibit/internal/store/archive"
	"exhibit/internal/store/cold"
	"exhibit/internal/store/postgres"
)

// Config is what a Service needs.
type Config struct {
	DB          Database
	Events      store.EventStore
	Sealed      cold.Ledger
	Archive     audit.Archive
	Keys        *keys.Keys
	Intake      *intake.Intake
	Receiver    *receiver.Receiver
	Maintenance *maintenance.Maintenance
	FeedReader  *feed.Reader
	Eraser      *eraser.Eraser
	Limits      audit.Limits
	// SinkNetworks and Places are where an operator lets sinks and schedules deliver.
	SinkNetworks sink.Networks
	Places       archive.Places
	// Unattended is for the delivery role, whose refusals show on the sink or the schedule instead of filling the trail.
	Unattended bool
	// DownloadRate caps each download, in bytes a second; 0 is no cap.
	DownloadRate int64
	// RefusalPeriod is how long refusals are counted before the count goes on the trail. The default is a minute.
	RefusalPeriod time.Duration
	// ScanTime is how long a query may scan before its page is returned as it stands.
	ScanTime time.Duration
	// SliceLimit is how long one slice of a scan may take at first. The default is five seconds.
	SliceLimit time.Duration
	Off        Switches
	Log        *slog.Logger
}

// Database is the part of the database that callers' operations touch.
type Database struct {
	Tenants   *postgres.Tenants
	Addresses *postgres.Addresses
	Access    *postgres.Access
	Exports   *postgres.Exports
	Outbox    *postgres.Outbox
	Sinks     *postgres.Sinks
	Schedules *postgres.Schedules
	Erasures  *postgres.Erasures
	Retention *postgres.Retention
	Ledgers   *postgres.Ledgers
	Trail     *postgres.Trail
	Health    *postgres.Health
}

// Switches names what has been turned off.
type Switches struct {
	// Exports covers requests, retries and downloads.
	Exports     bool
	Maintenance bool
	// Outbox covers listing and requeueing; dispatching goes on.
	Outbox bool
}

// Service is safe for concurrent use. Its errors are *audit.Error refusals, or
// else internal; Explain tells them apart.
type Service struct {
	Config
	anchors *anchor.Store
	senders shortCache[audit.Caller]
	tenants shortCache[audit.Tenant]
	// scans has a place for each slice of a scan that may be read at once.
	scans    chan struct{}
	checks   atomic.Int32
	refusals refusals
}

// New returns the service.
func New(c Config) *Service {
	return &Service{Config: c, anchors: anchor.NewStore(c.Archive), scans: make(chan struct{}, maxScans)}
}

// Close writes what the service still holds in memory. Call it once requests have ended.
func (s *Service) Close(ctx context.Context) error {
	return errors.Join(s.endRefusalPeriod(ctx, true), s.Intake.Close(ctx))
}

// Explain returns what the caller may be told of err. It returns nil for an
// error that is a fault of the server.
func Explain(err error) *audit.Error {
	switch refusal, ok := errors.AsType[*audit.Error](err); {
	case errors.Is(err, postgres.ErrTrail):
		return audit.Outage("trail_unavailable", "the trail cannot record this, so it was not done")
	case ok:
		return refusal
	case postgres.ReadOnly(err):
		return audit.Outage("unavailable", "the database is read-only")
	case postgres.DiskFull(err):
		return audit.Outage("unavailable", "the database's disk is full")
	case postgres.Transient(err) || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled):
		return audit.Outage("unavailable", "the storage did not answer in time")
	}
	return nil
}

func switchedOff(what, flag string) error {
	return audit.Errorf(audit.Unavailable, "switched_off", "%s are switched off on this server", what).
		WithHint("an operator turns them on by starting it without --%s", flag)
}

func invalid(format string, args ...any) *audit.Error {
	return audit.Errorf(audit.Invalid, "invalid_request", format, args...)
}

// requiredText masks a caller's text, and refuses it if it is blank or too long.
func requiredText(field, text string, maxBytes int) (string, error) {
	if len(text) > maxBytes {
		return "", invalid("%s has %d bytes, and may have %d", audit.Field(field), len(text), maxBytes).WithHint("shorten it")
	}
	if text = strings.TrimSpace(text); text == "" {
		return "", invalid("%s is required", audit.Field(field)).WithHint("give a %s; it goes on the trail", field)
	}
	return redact.Text(text), nil
}

// checkID answers a malformed id as an unknown one, before it reaches a query.
func checkID(noun, id string) error {
	if uuid.Validate(id) != nil {
		return audit.NoSuch(noun, id)
	}
	return nil
}

// tryRecord writes an entry whose loss must not change the caller's answer.
func (s *Service) tryRecord(ctx context.Context, e audit.Entry) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	if err := s.DB.Trail.Record(ctx, e); err != nil {
		s.Log.Warn("an entry is missing from the trail", "action", e.Action, "request_id", e.By.RequestID, "error", err)
	}
}
