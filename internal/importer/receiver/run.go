package receiver

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/importer"
	"exhibit/internal/importer/formats"
	"exhibit/internal/intake/rejects"
)

const (
	// A write has at most this many records, or about this much of their text, whatever the size of the batch.
	recordsPerWrite = 2000
	bytesPerWrite   = 4 << 20
	errorsListed    = 100
)

// run is the state of one call of Receive or Replay.
type run struct {
	*Receiver
	ctx     context.Context
	tenant  audit.Tenant
	reading audit.Reading
	options *importer.Options
	arrival func() (time.Time, error)
	// identity, if set, is that of the only event.
	identity []byte

	// waiting has the records from number done on, and waitingBytes the size of their text.
	waiting            []importer.Record
	done, waitingBytes int
	bad                []rejects.Refused
	badBytes           int
	receipt            audit.BatchReceipt
}

func isShipped(r audit.Reading) bool {
	return r.Format == audit.FormatHEC || r.Format == audit.FormatOTLP
}

// asParameters words the importer's messages for a request.
var asParameters = strings.NewReplacer("--format", "the format", "--map", "map", "--tz", "tz", "--date-order", "date_order", "--repeated-hour", "repeated_hour")

func (r *Receiver) newRun(ctx context.Context, tenant audit.Tenant, reading audit.Reading) (*run, error) {
	s := importer.Settings{Reading: reading}
	if s.Format == audit.FormatAuto || isShipped(reading) {
		s.Format = ""
	}
	options, err := s.Options()
	if err != nil {
		return nil, audit.Errorf(audit.Invalid, "invalid_request", "%.1000s", asParameters.Replace(err.Error()))
	}
	return &run{Receiver: r, ctx: ctx, tenant: tenant, reading: reading, options: options}, r.Intake.CheckRate(tenant)
}

// read stores the records that source gives to a batch, and keeps the bad ones.
func (r *run) read(keyPrefix string, source func(*importer.Batch) error) error {
	var arrivalErr error
	arrival := func() (at time.Time) {
		at, arrivalErr = r.arrival()
		return at
	}
	err := source(importer.NewBatch(r.options, arrival, keyPrefix, func(record importer.Record) error {
		r.waiting, r.waitingBytes = append(r.waiting, record), r.waitingBytes+len(record.Text)
		if arrivalErr != nil || len(r.waiting) < recordsPerWrite && r.waitingBytes < bytesPerWrite {
			return arrivalErr
		}
		return r.write()
	}))
	if err != nil {
		return err
	}
	return r.write()
}

func (r *run) write() error {
	events := make([]audit.Submission, 0, len(r.waiting))
	for _, record := range r.waiting {
		if record.Err == nil {
			events = append(events, *record.Event)
		}
	}
	if len(events) == 1 && r.done == 0 {
		events[0].Identity = r.identity
	}
	receipt, refused, err := r.Intake.SubmitValid(r.ctx, r.tenant, events)
	if err = cmp.Or(err, r.ctx.Err()); err != nil {
		return err
	}
	r.receipt.Accepted += receipt.Accepted
	r.receipt.Duplicates += receipt.Duplicates
	submitted := 0
	for _, record := range r.waiting {
		if record.Err != nil {
			r.reject(record, causeOf(record.Err))
		} else if submitted++; len(refused) > 0 && refused[0].Index == submitted-1 {
			r.reject(record, refused[0])
			refused = refused[1:]
		}
		r.done++
	}
	r.waiting, r.waitingBytes = slices.Delete(r.waiting, 0, len(r.waiting)), 0
	return nil
}

func causeOf(err error) audit.EventError {
	e := audit.EventError{Code: audit.CauseInvalidRecord, Message: err.Error()}
	if errors.Is(err, formats.ErrNotJSON) {
		e.Code = audit.CauseBadJSON
	}
	if refusal, ok := errors.AsType[*audit.Error](err); ok && refusal.Hint != "" {
		e.Message += "; " + refusal.Hint
	}
	e.Message = asParameters.Replace(e.Message)
	return e
}

// reject keeps no more records than a tenant may have set aside.
func (r *run) reject(record importer.Record, cause audit.EventError) {
	if r.receipt.Rejected++; len(r.bad) < audit.MaxRejects && r.badBytes < audit.MaxRejectBytes {
		reading := r.reading
		if isShipped(reading) && !record.Shipped {
			reading.Format = audit.FormatAuto
		}
		r.badBytes += len(record.Text)
		r.bad = append(r.bad, rejects.Refused{Event: record.Event, Reject: audit.Reject{
			Reading: reading, Arrived: time.Now(), Cause: cause.Code, Message: cause.Cause(), Record: record.Text,
		}})
	}
	if len(r.receipt.Errors) < errorsListed {
		cause.Index, cause.Line, cause.Message = r.done, record.Line, rejects.SafeMessage(cause.Message)
		r.receipt.Errors = append(r.receipt.Errors, cause)
	}
}
