package cli

import (
	"context"
	"errors"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/cli/client"
	"exhibit/internal/retry"
	"exhibit/internal/wire"
)

// wait returns the export once it has a package.
func (f *fetch) wait(ctx context.Context, x wire.Export) (wire.Export, error) {
	const longQueue = 30 * time.Second
	started, shown, lastError, warned, stalledAt := time.Now(), audit.Progress{Total: -1}, "", false, audit.Micros(0)
	defer func() { f.bar.finish() }()
	for x.Status.Active() {
		if x.Progress.Total != shown.Total || x.Progress.Attesting != shown.Attesting {
			f.bar.finish()
			shown = x.Progress
			doing := "exporting"
			if shown.Attesting {
				doing = "attesting"
			}
			f.bar = f.term.startProgress(doing, shown.Total, inEvents)
		}
		f.bar.set(x.Progress.Done)
		if x.ErrorMessage != "" && x.ErrorMessage != lastError {
			lastError = x.ErrorMessage
			f.notef("The server will try again: %s", lastError)
		}
		if x.StalledAt != 0 && x.StalledAt != stalledAt {
			stalledAt, warned = x.StalledAt, true
			f.notef("%s", audit.Stalled)
		}
		if !warned && x.Attempts == 0 && lastError == "" && time.Since(started) > longQueue {
			warned = true
			f.notef("No worker has taken the export yet. An operator can see why with `exhibit status`.")
		}
		// Polling adds at most a tenth to the wait.
		if err := retry.Sleep(ctx, min(max(time.Since(started)/10, 20*time.Millisecond), 500*time.Millisecond)); err != nil {
			return x, err
		}
		if err := f.retryWhileDown(ctx, func(ctx context.Context) error {
			now, err := f.client.Export(ctx, x.Tenant, x.ID)
			if err == nil {
				x = now
			}
			return err
		}); err != nil {
			return x, err
		}
	}
	return x, whyNoPackage(x)
}

// whyNoPackage explains why an export that has ended has nothing to download.
func whyNoPackage(x wire.Export) error {
	again := "`" + exportCommand("retry", x) + "` queues it again"
	switch x.Status {
	case audit.ExportCancelled:
		return audit.Errorf(audit.Conflict, "cancelled", "export %s was cancelled", x.ID).WithHint("%s", again)
	case audit.ExportFailed:
		switch x.ErrorCode {
		case audit.CodeEventsErased, audit.CodeManifestTooLarge:
			again = "add --package-version 2"
		case audit.CodeLedgerMismatch:
			again = "`exhibit ledger check` names the rows; --allow-damaged exports them as they are"
		case audit.CodeTooManyRecords, audit.CodeWorkbookTooLarge:
			again = "export a shorter range, or use --split-records"
		}
		return audit.Errorf(audit.Conflict, x.ErrorCode, "export %s failed (%s): %s", x.ID, x.ErrorCode, x.ErrorMessage).WithHint("%s", again)
	}
	return nil // the server itself refuses an expired package, and records that
}

// retryWhileDown repeats a call, which must be safe to repeat, while the server is unavailable, for up to --patience.
func (f *fetch) retryWhileDown(ctx context.Context, call func(context.Context) error) error {
	var o outage
	for {
		limited, cancel := context.WithTimeout(ctx, time.Minute)
		err := call(limited)
		cancel()
		if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
			err = audit.Errorf(audit.Unavailable, client.CodeUnreachable, "the server did not answer within a minute")
		}
		if err == nil {
			return nil
		}
		if err := f.waitToRetry(ctx, &o, err); err != nil {
			return err
		}
	}
}

// outage tracks consecutive failed calls. The zero value means that none has failed.
type outage struct{ since time.Time }

// waitToRetry waits and returns nil if the call that gave err is worth repeating.
func (f *fetch) waitToRetry(ctx context.Context, o *outage, err error) error {
	first := o.since.IsZero()
	if first {
		o.since = time.Now()
	}
	left := f.Patience - time.Since(o.since)
	if !transient(err) || left <= 0 {
		return err
	}
	if first {
		f.notef("Trying again for up to %s: %v", f.Patience, err)
	}
	delay := min(100*time.Millisecond+time.Since(o.since)/4, 3*time.Second)
	if e, ok := errors.AsType[*audit.Error](err); ok {
		delay = max(delay, e.RetryAfter)
	}
	return retry.Sleep(ctx, min(delay, left))
}

// transient reports whether err is temporary, so that a retry may succeed.
func transient(err error) bool {
	e, ok := errors.AsType[*audit.Error](err)
	return ok && (e.Code == "archive_unavailable" || e.Kind == audit.Unavailable && e.Code != "switched_off" && e.Code != "internal")
}

func noServerAnswered(err error) bool {
	code := audit.CodeOf(err)
	return code == client.CodeUnreachable || code == client.CodeUnexpectedAnswer
}

func (f *fetch) notef(format string, args ...any) {
	f.bar.clear()
	f.term.notef(format, args...)
}
