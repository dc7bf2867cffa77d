package worker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"runtime"
	"slices"
	"sync/atomic"

	"exhibit/internal/audit"
	"exhibit/internal/evidence/writer"
	"exhibit/internal/ledger"
	"exhibit/internal/store/lease"
	"exhibit/internal/store/postgres"
)

// fewCores is the size of a machine that one export fills. There it leaves a core to intake while that is busy.
const fewCores = 2

// attempt is one try at one export, under one lease.
type attempt struct {
	*Worker
	lease  audit.Lease
	export audit.Export
	seal   postgres.SealRequest
	log    *slog.Logger

	done, total atomic.Int64
	attesting   atomic.Bool
	// yielding has the package written on one core.
	yielding atomic.Bool
	// alive tells the watchdog that the attempt has not stalled.
	alive func()
	// object is the package, once it is in the archive.
	object audit.Object
}

// build puts the package into the archive, under the attempt's own key. It
// stops the moment that the lease is lost or progress has stalled.
func (a *attempt) build(ctx context.Context) (audit.Result, error) {
	ctx, stop := lease.Keep(ctx, a.Lease, func(ctx context.Context) error {
		done := a.done.Load()
		err := a.Store.Renew(ctx, a.lease, a.Lease, audit.Progress{Done: done, Total: max(done, a.total.Load()), Attesting: a.attesting.Load()})
		if err == nil {
			a.yieldToIntake(ctx)
		}
		return err
	})
	defer stop()
	ctx, alive, stopWatching := lease.Watch(ctx, a.Stall, describeAs(fmt.Sprintf("the attempt made no progress for %s", a.Stall), context.DeadlineExceeded))
	defer stopWatching()
	a.alive = alive

	result, err := a.assemble(ctx)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return result, err
}

func (a *attempt) yieldToIntake(ctx context.Context) {
	if runtime.GOMAXPROCS(0) <= fewCores {
		busy, _ := a.Store.IntakeIsBusy(ctx) // the next renewal meets the same failure
		a.yielding.Store(busy)
	}
}

func (a *attempt) progress(done int64) {
	a.done.Store(done)
	a.alive()
}

func (a *attempt) assemble(ctx context.Context) (audit.Result, error) {
	spec := writer.Spec{Export: a.export, Ledger: a.Sealed, MaxRecords: a.MaxRecords, Progress: a.progress, Yield: a.yielding.Load}
	var err error
	if spec.Key, err = a.Signer(); err != nil {
		return audit.Result{}, describeAs("the worker cannot use its package key", err)
	}
	if a.KeyFile != nil {
		if spec.Keys, err = a.KeyFile(); err != nil {
			return audit.Result{}, describeAs("the worker cannot read the key file", err)
		}
	}
	if a.Stamp != nil {
		spec.Stamp = func(ctx context.Context, data []byte) ([]byte, error) {
			token, err := a.Stamp(ctx, data)
			return token, describeAs("the timestamp authority gave no timestamp", err)
		}
	}
	if a.export.IncludeAddresses {
		spec.Addresses = a.lookUpAddresses
		if _, err := a.lookUpAddresses(ctx, nil); err != nil { // so that a missing keyring fails before the rows are read
			return audit.Result{}, err
		}
	}
	if spec.State, spec.Damage, err = a.awaitHead(ctx); err != nil {
		return audit.Result{}, err
	}
	if a.export.Completeness() == audit.Attested && len(spec.Damage) == 0 {
		if err := a.attest(ctx, &spec); err != nil {
			return audit.Result{}, err
		}
	}
	spec.Witnesses = a.witnesses(ctx, spec.State)
	// Opened after the head was read, the snapshot holds every event under it.
	if spec.Events, err = a.Events.Snapshot(ctx, a.export.Tenant); err != nil {
		return audit.Result{}, err
	}
	defer spec.Events.Close()
	if spec.SnapshotAt, err = a.Store.Now(ctx); err != nil {
		return audit.Result{}, err
	}
	total, err := a.count(ctx, spec)
	if err != nil {
		return audit.Result{}, err
	}
	if total > a.MaxRecords {
		return audit.Result{}, audit.TooManyRecords(total, a.MaxRecords)
	}
	a.total.Store(total)
	a.progress(0)
	a.yieldToIntake(ctx)
	result, err := a.upload(ctx, spec)
	if audit.CodeOf(err) == audit.CodeLedgerMismatch && a.purgedMeanwhile(ctx, spec.State) {
		err = describeAs("retention purged a day of the earlier package meanwhile", errors.New(err.Error()))
	}
	return result, err
}

// purgedMeanwhile reports whether a day that the export covers for an earlier package has become a
// tombstone since state. Those days do not hold retention back, and the next attempt shows the tombstone.
func (a *attempt) purgedMeanwhile(ctx context.Context, state ledger.State) bool {
	if a.export.Since == nil {
		return false
	}
	l, err := a.Ledgers.Get(ctx, a.export.Tenant)
	return err == nil && slices.ContainsFunc(ledger.DaysIn(state.Days, a.export.Since.DaySpan), func(d ledger.Day) bool {
		return d.PurgedAt != ledger.FindDay(l.Days, d.Day).PurgedAt
	})
}

func (a *attempt) lookUpAddresses(ctx context.Context, fingerprints []string) (map[string]string, error) {
	values, err := a.Addresses.Lookup(ctx, a.export.Tenant, fingerprints)
	return values, describeAs("the worker cannot read the kept addresses; for those it needs the server's --keyring", err)
}

// count returns how many records the package will have, so that one which is too large is refused
// before any of it is written. The ledger knows the count of a whole day, erased events included.
func (a *attempt) count(ctx context.Context, spec writer.Spec) (total int64, _ error) {
	if spec.Attestation.Signature != nil {
		return spec.Attestation.Matches.Count, nil
	}
	x := a.export
	ranges := []audit.Range{x.Range}
	if x.Filter.Empty() {
		var whole audit.Range
		whole, ranges = x.SplitDays()
		for _, d := range spec.State.Days {
			if whole.Contains(d.Day.Start()) {
				total += d.Count
			}
		}
		erased, err := spec.CountErased(ctx, whole)
		if err != nil {
			return 0, err
		}
		total = max(total-erased, 0)
	}
	for _, r := range ranges {
		n, err := spec.Events.Count(ctx, audit.Query{Tenant: x.Tenant, Range: r, Filter: x.Filter})
		if err != nil && audit.CodeOf(err) != audit.CodeColdFileDamaged { // the walk reports that, as it does all damage
			return 0, err
		}
		total += n
	}
	return total, nil
}

var errUploadEnded = errors.New("the upload has ended")

// upload streams the package into the archive. A crash leaves an object or an
// unfinished upload that no export names, and the sweep removes it.
func (a *attempt) upload(ctx context.Context, spec writer.Spec) (audit.Result, error) {
	const refused = "the archive did not take the package"
	r, w := io.Pipe()
	var result audit.Result
	written := make(chan error, 1)
	go func() {
		var err error
		result, err = writer.Write(ctx, w, spec)
		w.CloseWithError(err)
		written <- err
	}()
	preserved := a.export.PreserveUntil != 0
	object, err := a.Archive.Put(ctx, a.lease.ObjectKey(preserved), r, -1)
	r.CloseWithError(errUploadEnded)
	if writeErr := <-written; writeErr != nil && (err == nil || !errors.Is(writeErr, errUploadEnded)) {
		return result, writeErr
	}
	if err != nil {
		return result, describeAs(refused, err)
	}
	if object.Size != result.Size {
		return result, describeAs(refused, fmt.Errorf("it stored %d of %d bytes", object.Size, result.Size))
	}
	if preserved {
		if err := a.Archive.Lock(ctx, object, a.export.PreserveUntil.UTC()); err != nil {
			return result, describeAs("the archive did not lock the package", err)
		}
	}
	a.object = object
	return result, nil
}
