// Package importer turns other systems' audit logs into events, and sends them.
//
// Bytes become text (window), text becomes records (jsonReader, tableReader), a
// format fills a draft from each, and the finished event goes to a Sink.
package importer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"

	"exhibit/internal/audit"
)

// Sink takes what becomes of each record. A Sender is one.
type Sink interface {
	Add(ctx context.Context, event *audit.Submission, origin Origin) error
	Reject(origin Origin, cause error) error
}

// FileError is a fault of one file, which need not stop the import of others.
type FileError struct{ Err error }

func (e *FileError) Error() string { return e.Err.Error() }
func (e *FileError) Unwrap() error { return e.Err }

// file is the state of one import.
type file struct {
	source  Source
	options *Options
	format  *format
	times   timeReader
	keys    keyer
	report  Report
}

// Read hands every record of a file to the sink, as an event or as a reject, and
// writes the file's bytes to progress as it goes. It returns the sink's error, the
// context's, or a *FileError. The report covers what was read before any of them.
func Read(ctx context.Context, source Source, options *Options, sink Sink, progress io.Writer) (*Report, error) {
	f := &file{source: source, options: options, times: options.times}
	if err := f.findFormat(ctx); err != nil {
		return &f.report, fileError(ctx, err)
	}
	f.format = cmp.Or(f.format, options.format, genericFormat)
	f.report.Format = f.format.name

	hash := sha256.New()
	in := io.TeeReader(source.whole, io.MultiWriter(hash, (*byteCount)(&f.report.Size), progress))
	err := f.readAll(ctx, in, sink)
	if _, isFiles := errors.AsType[*FileError](err); err == nil || (isFiles && f.report.Records > 0) {
		if _, rest := io.Copy(io.Discard, in); rest != nil {
			return &f.report, cmp.Or(err, fileError(ctx, rest))
		}
		f.report.SHA256 = hex.EncodeToString(hash.Sum(nil))
	}
	return &f.report, err
}

func fileError(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return &FileError{err}
}

type byteCount int64

func (n *byteCount) Write(p []byte) (int, error) {
	*n += byteCount(len(p))
	return len(p), nil
}

func (f *file) readAll(ctx context.Context, in io.Reader, sink Sink) error {
	records, text, err := openRecords(in, f.options, f.isRecord)
	if err != nil {
		return fileError(ctx, err)
	}
	defer func() { f.report.noteAssumptions(&f.times, text.legacy) }()
	var origin Origin
	for ctx.Err() == nil {
		rec, err := records.next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fileError(ctx, err)
		}
		event, err := f.convert(ctx, rec)
		if _, stop := errors.AsType[*FileError](err); stop {
			return fileError(ctx, errors.Unwrap(err))
		}
		f.report.Records++
		place := 0
		if rec.line == origin.Line {
			place = max(origin.Place, 1) + 1
		}
		origin = Origin{Name: f.source.name, Line: rec.line, Place: place, Record: rec.raw}
		if err != nil {
			err = sink.Reject(origin, err)
		} else {
			err = sink.Add(ctx, event, origin)
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// convert returns a record's event, why it has none, or a *FileError.
func (f *file) convert(ctx context.Context, rec record) (*audit.Submission, error) {
	if rec.err != nil {
		return nil, rec.err
	}
	d, err := f.options.draft(f.format, rec.value)
	if err != nil {
		return nil, err
	}
	event, err := d.event(&f.times)
	if errors.Is(err, errNeedOrder) {
		if err := f.findDateOrder(ctx); err != nil {
			return nil, &FileError{err}
		}
		event, err = d.event(&f.times)
	}
	if err != nil {
		return nil, err
	}
	f.keys.assign(event, d.weakID)
	f.report.noteEvent(d, event.Time)
	return event, nil
}
