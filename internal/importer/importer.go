// Package importer reads files of other systems' audit logs, and sends their
// events to a server.
//
// Members opens an archive or a workbook. Read decompresses and decodes a file, splits its text into JSON objects or
// table rows, has package formats convert each to an event, and hands that to a Sink.
package importer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"

	"exhibit/internal/audit"
	"exhibit/internal/importer/formats"
)

// Sink receives each record, as an event or as a reject. Sender implements it.
type Sink interface {
	Add(ctx context.Context, event *audit.Submission, origin Origin) error
	Reject(origin Origin, cause error) error
	// Flush is called while a pipe stays open, so that no event waits for later ones.
	Flush(ctx context.Context) error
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
	// headSize is how much text the format was told by. Every later reading looks at
	// the same, so that it decides alike and does not wait on a pipe for more.
	headSize int
	// sinkErr is what the sink's Flush returned.
	sinkErr error
}

// Read hands every record of a file to the sink, as an event or as a reject, and
// writes the file's bytes to progress as it goes. It returns the sink's error, the
// context's, or a *FileError. The report covers what was read before any of them.
func Read(ctx context.Context, source Source, options *Options, sink Sink, progress io.Writer) (*Report, error) {
	converter := *options.converter
	f := &file{source: source, options: options, converter: &converter, report: Report{converter: &converter}}
	defer func() {
		if f.report.Records == 0 && f.report.PassedOver != nil {
			f.report.Format = "none"
		}
	}()
	if source.stored != nil {
		f.report.SHA256, f.report.Size = source.stored.sha256, source.stored.size
	}
	if source.passedOver != "" {
		f.report.PassedOver = []string{source.passedOver}
		return &f.report, nil
	}
	if source.pipe != nil {
		source.pipe.flush = func() error {
			f.sinkErr = sink.Flush(ctx)
			return f.sinkErr
		}
	}
	if err := f.prescan(ctx, func(scan formats.Scan, _ bool) (err error) {
		f.report.Format, err = converter.FindFormat(scan)
		return err
	}); err != nil {
		return &f.report, f.fail(ctx, err)
	}
	if source.stored != nil {
		return &f.report, f.readAll(ctx, source.content, sink)
	}

	hash := sha256.New()
	in := io.TeeReader(source.content, io.MultiWriter(hash, (*byteCount)(&f.report.Size), progress))
	err := f.readAll(ctx, in, sink)
	if _, isFileError := errors.AsType[*FileError](err); err == nil || (isFileError && f.report.Records > 0) {
		if _, readErr := io.Copy(io.Discard, in); readErr != nil {
			return &f.report, cmp.Or(f.sinkErr, err, f.fail(ctx, readErr))
		}
		f.report.SHA256 = hex.EncodeToString(hash.Sum(nil))
	}
	return &f.report, err
}

// fail blames the file for an error in reading it, unless the reading was stopped.
func (f *file) fail(ctx context.Context, err error) error {
	return cmp.Or(f.sinkErr, fileError(ctx, err))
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
	records, text, err := f.open(in, f.headSize)
	if err != nil {
		return f.fail(ctx, err)
	}
	defer func() { f.report.noteAssumptions(text.usedWindows1252) }()
	var origin Origin
	for ctx.Err() == nil {
		rec, err := records.next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil, f.sinkErr != nil, ctx.Err() != nil:
			return f.fail(ctx, err)
		case rec.passedOver != "":
			if !slices.Contains(f.report.PassedOver, rec.passedOver) {
				f.report.PassedOver = append(f.report.PassedOver, rec.passedOver)
			}
			continue
		}
		event, err := f.convert(ctx, rec)
		if _, stop := errors.AsType[*FileError](err); stop {
			return f.fail(ctx, errors.Unwrap(err))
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
		if err := f.prescan(ctx, f.converter.FindDateOrder); err != nil {
			return &FileError{err}
		}
		return nil
	})
	if err == nil {
		f.report.noteEvent(event)
	}
	return event, err
}

func (f *file) open(in io.Reader, headSize int) (recordReader, *textBuffer, error) {
	text, err := openText(in, f.options.encoding, headSize, f.source.share)
	if err != nil {
		return nil, nil, err
	}
	records, err := openRecords(text, f.options.converter)
	return &unwrapper{records: records, converter: f.options.converter}, text, err
}

// prescan lets learn read the file from its start, separately from the import. Of
// an open pipe it gets what has come, and is called again with more if it fails.
func (f *file) prescan(ctx context.Context, learn func(scan formats.Scan, partial bool) error) error {
	for {
		start, err := f.source.fromStart()
		if err != nil {
			return err
		}
		records, text, err := f.open(start, maxHeadBytes)
		if err == nil {
			f.headSize = text.headSize
			err = learn(scanOf(ctx, records), f.source.pipe.partial())
		}
		if err == nil || ctx.Err() != nil || !f.source.pipe.mayGrow() {
			return cmp.Or(ctx.Err(), err)
		}
		if err := f.source.pipe.gather(); err != nil {
			return err
		}
	}
}

func scanOf(ctx context.Context, records recordReader) formats.Scan {
	return func(visit func(int, *formats.Value) bool) error {
		for {
			rec, err := records.next()
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil || ctx.Err() != nil || (rec.passedOver == "" && !visit(rec.line, rec.value)) {
				return err
			}
		}
	}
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
	return formats.NewConverter(audit.Reading{Format: "teleport"})
})
