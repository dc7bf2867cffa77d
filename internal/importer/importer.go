// Package importer reads files of other systems' audit logs, and sends their
// events to a server.
//
// Read decompresses and decodes a file, splits its text into JSON objects or
// table rows, has package formats convert each to an event, and hands that to a Sink.
package importer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"strings"
	"sync"

	"exhibit/internal/audit"
	"exhibit/internal/importer/formats"
)

// Sink receives each record, as an event or as a reject. Sender implements it.
type Sink interface {
	Add(ctx context.Context, event *audit.Submission, origin Origin) error
	Reject(origin Origin, cause error) error
}

// FileError is a problem with one file, which need not stop the import of others.
type FileError struct{ Err error }

func (e *FileError) Error() string { return e.Err.Error() }
func (e *FileError) Unwrap() error { return e.Err }

// file is the state of one call of Read.
type file struct {
	source    Source
	options   *Options
	converter *formats.Converter
	report    Report
}

// Read hands every record of a file to the sink, as an event or as a reject, and
// writes the file's bytes to progress as it goes. It returns the sink's error, the
// context's, or a *FileError. The report covers what was read before any of them.
func Read(ctx context.Context, source Source, options *Options, sink Sink, progress io.Writer) (*Report, error) {
	converter := *options.converter
	f := &file{source: source, options: options, converter: &converter, report: Report{converter: &converter}}
	if err := f.prescan(ctx, func(scan formats.Scan) (err error) {
		f.report.Format, err = converter.FindFormat(scan)
		return err
	}); err != nil {
		return &f.report, fileError(ctx, err)
	}

	hash := sha256.New()
	in := io.TeeReader(source.content, io.MultiWriter(hash, (*byteCount)(&f.report.Size), progress))
	err := f.readAll(ctx, in, sink)
	if _, isFileError := errors.AsType[*FileError](err); err == nil || (isFileError && f.report.Records > 0) {
		if _, readErr := io.Copy(io.Discard, in); readErr != nil {
			return &f.report, cmp.Or(err, fileError(ctx, readErr))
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
	records, text, err := openRecords(in, f.options)
	if err != nil {
		return fileError(ctx, err)
	}
	defer func() { f.report.noteAssumptions(text.usedWindows1252) }()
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
	event, err := f.converter.Convert(rec.value, func() error {
		if err := f.prescan(ctx, func(scan formats.Scan) error { return f.converter.FindDateOrder(scan, f.source.partial) }); err != nil {
			return &FileError{err}
		}
		return nil
	})
	if err == nil {
		f.report.noteTime(event.Time)
	}
	return event, err
}

// prescan lets learn read the file from its start, separately from the import.
func (f *file) prescan(ctx context.Context, learn func(formats.Scan) error) error {
	records, _, err := openRecords(f.source.fromStart(), f.options)
	if err != nil {
		return err
	}
	err = learn(func(visit func(int, *formats.Value) bool) error {
		for {
			rec, err := records.next()
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil || ctx.Err() != nil || !visit(rec.line, rec.value) {
				return err
			}
		}
	})
	return cmp.Or(ctx.Err(), err)
}

// Teleport turns one Teleport audit record, a JSON object, into the event that
// importing it from a file would give. A record without a uid gets a dedupe key
// made from its content. The error says why the record is rejected.
func Teleport(record []byte) (*audit.Submission, error) {
	blank, err := teleportConverter()
	if err != nil {
		return nil, err
	}
	value, err := formats.Parse(strings.ToValidUTF8(string(record), "\uFFFD"))
	if err != nil {
		return nil, err
	}
	converter := *blank // a copy, so that no record's dedupe key depends on another
	return converter.Convert(value, nil)
}

var teleportConverter = sync.OnceValues(func() (*formats.Converter, error) {
	return formats.NewConverter(formats.Settings{Format: "teleport"})
})
