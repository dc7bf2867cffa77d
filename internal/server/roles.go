package server

import (
	"context"
	"errors"
	"net/url"
	"time"

	"exhibit/dispatcher"
	"exhibit/internal/audit"
	"exhibit/internal/delivery"
	"exhibit/internal/delivery/feed"
	"exhibit/internal/delivery/sink"
	"exhibit/internal/eraser"
	"exhibit/internal/evidence/tsa"
	"exhibit/internal/importer/receiver"
	"exhibit/internal/install"
	"exhibit/internal/maintenance"
	"exhibit/internal/retry"
	"exhibit/internal/sealer"
	"exhibit/internal/service"
	"exhibit/internal/stream/rollup"
	"exhibit/worker"
)

func (s *Server) openTimestampAuthority() error {
	if s.flags.TimestampURL == "" {
		return nil
	}
	if u, err := url.Parse(s.flags.TimestampURL); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return errors.New("--timestamp-url must be an http:// or https:// address")
	}
	s.stamp = tsa.New(s.flags.TimestampURL).Stamp
	return nil
}

// roles returns the background work of the process.
func (s *Server) roles(ctx context.Context) (runs []func(context.Context) error) {
	f, b := &s.flags, s.Backend
	if f.runs(API) || f.runs(Delivery) {
		runs = append(runs, s.startEraser(ctx))
	}
	if f.runs(Dispatcher) {
		runs = append(runs, dispatcher.New(dispatcher.Config{
			Store: b.DB.Outbox, Queue: s.Queue, Window: f.OutboxRetryWindow, Grace: min(f.Lease, 3*time.Second),
			Log: s.log.With("role", Dispatcher), Metrics: s.metrics,
		}).Run)
	}
	if f.runs(Worker) {
		runs = append(runs, s.newWorker().Run)
	}
	if f.runs(Sealer) {
		runs = append(runs, sealer.New(sealer.Config{
			Sealing: b.DB.Sealing, Ledgers: b.DB.Ledgers, Tenants: b.DB.Tenants, Attestations: b.DB.Attestations, Events: b.EventsOnDemand,
			Sealed: b.Ledger(), Archive: b.Archive, Keys: b.Keys, Interval: f.SealInterval, RoundTime: time.Minute, Lease: f.Lease, Stall: f.StallTimeout,
			Stamp: s.stamp, AnchorLock: f.AnchorLock, Log: s.log.With("role", Sealer), Metrics: s.metrics,
		}).Run)
	}
	if f.runs(Maintenance) && !f.DisableMaintenance {
		runs = append(runs, s.newMaintenance().Run)
	}
	if f.runs(Maintenance) && s.influx != nil {
		runs = append(runs, rollup.New(rollup.Config{
			Rollups: b.DB.Rollups, Ledger: b.Ledger(), Events: b.Events, Influx: s.influx, Interval: f.SealInterval,
			Log: s.log.With("role", Maintenance), Metrics: s.metrics,
		}).Run)
	}
	if f.runs(Delivery) {
		runs = append(runs, s.newDelivery().Run)
	}
	if b.Dynamo != nil && (f.runs(API) || f.runs(Maintenance)) {
		runs = append(runs, b.Dynamo.Run)
	}
	if f.Needs()&install.KeyFile != 0 {
		runs = append(runs, s.followRotations)
	}
	return runs
}

func (s *Server) newWorker() *worker.Worker {
	f, b := &s.flags, s.Backend
	c := worker.Config{
		Store: b.DB.Jobs, Ledgers: b.DB.Ledgers, Sealed: b.Ledger(), Events: b.Events, Archive: b.Archive, Queue: s.Queue, Signer: b.Keys.PackageKey, Stamp: s.stamp,
		Addresses: b.DB.Addresses, Concurrency: f.WorkerConcurrency, Lease: f.Lease, Stall: f.StallTimeout, DownloadTTL: f.DownloadTTL,
		MaxAttempts: f.MaxAttempts, MaxRecords: f.MaxExportRecords, Backoff: min(f.Lease/15, time.Second),
		Log: s.log.With("role", Worker), Metrics: s.metrics,
	}
	if _, err := b.Keys.KeyFile(); err == nil {
		c.KeyFile = b.Keys.KeyFile
	}
	return worker.New(c)
}

func (s *Server) newMaintenance() *maintenance.Maintenance {
	f, b := &s.flags, s.Backend
	return maintenance.New(maintenance.Config{
		Housekeeping: b.DB.Housekeeping, Retention: b.DB.Retention, Outbox: b.DB.Outbox, Ledgers: b.DB.Ledgers,
		Events: b.Events, Archive: b.Archive, Cold: b.Cold, HotDays: f.HotDays, Interval: f.MaintenanceInterval, StepTime: 10 * time.Minute,
		Lease: f.Lease, LifecycleDays: f.lifecycleDays(), KeepExports: f.KeepExports, Log: s.log.With("role", Maintenance),
	})
}

// startEraser has the erasures that a restored database lacks count, before anything is read or sent. If the archive does
// not answer, the process starts all the same.
func (s *Server) startEraser(ctx context.Context) (run func(context.Context) error) {
	b := s.Backend
	s.eraser = eraser.New(eraser.Config{
		Erasures: b.DB.Erasures, Ledgers: b.DB.Ledgers, Addresses: b.DB.Addresses, Events: b.Cold, Archive: b.Archive, Rejects: b.Rejects(),
		Sweep: s.newMaintenance().SweepExports, KeyFile: b.Keys.KeyFile, Lease: s.flags.Lease, Stall: s.flags.StallTimeout, Explain: service.Explain,
		RecallOnly: !s.flags.runs(API), Log: s.log.With("work", "erasures"),
	})
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	recalled := s.eraser.Recall(ctx) == nil
	return func(ctx context.Context) error { return s.eraser.Run(ctx, recalled) }
}

// serviceConfig returns what the API's service and the delivery role's have in common.
func (s *Server) serviceConfig(role Role) service.Config {
	f, b := &s.flags, s.Backend
	return service.Config{
		DB: service.Database{
			Tenants: b.DB.Tenants, Access: b.DB.Access, Exports: b.DB.Exports, Outbox: b.DB.Outbox, Retention: b.DB.Retention,
			Ledgers: b.DB.Ledgers, Trail: b.DB.Trail, Addresses: b.DB.Addresses, Health: b.DB.Health, Sinks: b.DB.Sinks, Schedules: b.DB.Schedules,
			Erasures: b.DB.Erasures,
		},
		Events: b.Events, Sealed: b.Ledger(), Archive: b.Archive, Keys: b.Keys,
		FeedReader: feed.NewReader(feed.Config{DB: b.DB.Feed, Ledgers: b.DB.Ledgers, Sealed: b.Ledger(), Events: b.Events, KeyFile: b.Keys.KeyFile}), Eraser: s.eraser,
		Limits: audit.Limits{
			MaxDays: f.MaxExportDays, MaxRecords: f.MaxExportRecords,
			PerHour: f.ExportsPerHour, ActivePerAdmin: f.ActiveExportsPerAdmin, Active: f.ActiveExports,
		},
		SinkNetworks: prefixes(f.SinkNetworks), Places: f.DeliverTo, Log: s.log.With("role", role),
		Off: service.Switches{Exports: f.DisableExports, Maintenance: f.DisableMaintenance, Outbox: f.DisableOutboxOperations},
	}
}

func (s *Server) newService() *service.Service {
	c, b := s.serviceConfig(API), s.Backend
	c.Intake, c.Maintenance, c.DownloadRate, c.ScanTime = b.NewIntake(), s.newMaintenance(), int64(s.flags.DownloadRate), 5*time.Second
	c.Receiver = receiver.New(receiver.Config{Intake: c.Intake, Rejects: b.Rejects(), Resends: b.DB.Resends, Log: c.Log, Metrics: s.metrics})
	return service.New(c)
}

func (s *Server) newDelivery() *delivery.Delivery {
	f, c := &s.flags, s.serviceConfig(Delivery)
	// Thousands of schedules fall due at one midnight, and must leave room for people's exports.
	c.Unattended, c.Limits.Active = true, max(c.Limits.Active/2, 1)
	return delivery.New(delivery.Config{
		Service: service.New(c), Client: sink.NewClient(c.SinkNetworks, f.SinkTimeout), Poll: min(f.SealInterval, time.Second), Lease: f.Lease,
		Stall: f.StallTimeout, Window: f.OutboxRetryWindow, Pause: min(f.Lease/60, 250*time.Millisecond), Log: c.Log, Metrics: s.metrics,
	})
}

// followRotations tells the database of each new key, also of those made while no server ran.
func (s *Server) followRotations(ctx context.Context) error {
	for registered := ""; retry.Sleep(ctx, time.Second) == nil; {
		// The roles report a file or a database that cannot be read.
		if version, err := s.Backend.KeysVersion(); err == nil && version != registered && s.Backend.RegisterRotations(ctx) == nil {
			registered = version
		}
	}
	return nil
}
