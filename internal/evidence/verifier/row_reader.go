package verifier

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"strings"

	"exhibit/internal/evidence"
)

// maxRowSize has room for the largest event, with CSV quotes and formula guards.
const maxRowSize = 8 << 20

// The records are read in blocks, a few ahead of the row that is being checked.
const (
	blockSize   = 256 << 10
	blocksAhead = 8
)

var errLongRow = errors.New("it is longer than any event can be")

// rowReader cuts the records into rows. A second goroutine inflates and hashes
// the file meanwhile.
type rowReader struct {
	format evidence.Codec
	data   string
	blocks chan string
	stop   context.CancelFunc
	// Only the goroutine may use these until blocks is closed.
	tally *evidence.HashingWriter
	err   error
}

func startRows(ctx context.Context, r io.Reader, format evidence.Codec) *rowReader {
	ctx, stop := context.WithCancel(ctx)
	rows := &rowReader{format: format, blocks: make(chan string, blocksAhead), stop: stop, tally: evidence.NewHashingWriter(io.Discard)}
	go func() {
		defer close(rows.blocks)
		rows.err = rows.read(ctx, io.TeeReader(r, rows.tally))
	}()
	return rows
}

// read ends each block at a line end if it can, so that next rarely has to join
// two of them.
func (r *rowReader) read(ctx context.Context, from io.Reader) (err error) {
	buf := make([]byte, 0, blockSize)
	for err == nil && ctx.Err() == nil {
		var n int
		n, err = from.Read(buf[len(buf):cap(buf)])
		if buf = buf[:len(buf)+n]; len(buf) < cap(buf) && err == nil {
			continue
		}
		if n = bytes.LastIndexByte(buf, '\n') + 1; n == 0 || err != nil {
			n = len(buf)
		}
		r.blocks <- string(buf[:n])
		buf = append(buf[:0], buf[n:]...)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return cmp.Or(err, context.Cause(ctx))
}

// skip consumes the header, and reports whether it was there.
func (r *rowReader) skip(header string) (ok bool) {
	r.data, ok = strings.CutPrefix(<-r.blocks, header)
	return ok
}

// next returns a row with its line end, or what is left of the file if that has
// none. After the last row it returns io.EOF.
func (r *rowReader) next() (string, error) {
	for {
		if n := r.format.End(r.data); n > 0 {
			row := r.data[:n]
			r.data = r.data[n:]
			return row, nil
		}
		if len(r.data) > maxRowSize {
			return "", errLongRow
		}
		switch {
		case r.fill():
		case r.err != nil:
			return "", r.err
		case r.data == "":
			return "", io.EOF
		default:
			row := r.data
			r.data = ""
			return row, nil
		}
	}
}

// fill at least doubles data, so that a long row is not copied over and over.
// It reports false once the file has ended.
func (r *rowReader) fill() bool {
	if r.data == "" {
		block, ok := <-r.blocks
		r.data = block
		return ok
	}
	parts, added := []string{r.data}, 0
	for block := range r.blocks {
		if parts, added = append(parts, block), added+len(block); added > len(r.data) {
			break
		}
	}
	r.data = strings.Join(parts, "")
	return len(parts) > 1
}

// close returns once the goroutine has ended.
func (r *rowReader) close() {
	r.stop()
	for range r.blocks { //nolint:revive // draining is all there is to do
	}
}
