package writer

import (
	"bytes"
	"cmp"
	"io"
	"runtime"
	"sync"

	"github.com/klauspost/compress/flate"
)

const (
	compressionLevel = 2 // as fast as 1 on rows, and smaller
	pieceSize        = 512 << 10
	maxPieces        = 6
)

// deflater compresses pieces of an entry in parallel, since one core cannot keep
// up with the rows. Each piece is flushed to a byte boundary, so together they
// form one deflate stream.
type deflater struct {
	w      io.Writer
	pieces []piece
	next   int // the piece being filled; those after it, in a ring, are the oldest
	err    error
	yield  func() bool
}

type piece struct {
	in      []byte
	out     bytes.Buffer
	flate   *flate.Writer
	working sync.WaitGroup
	err     error
}

func newDeflater(yield func() bool) *deflater {
	return &deflater{pieces: make([]piece, min(runtime.GOMAXPROCS(0)+2, maxPieces)), yield: yield}
}

// start begins an entry's stream. Close ends it.
func (d *deflater) start(w io.Writer) (io.WriteCloser, error) {
	d.w = w
	return d, nil
}

func (d *deflater) Write(data []byte) (written int, err error) {
	for written < len(data) && d.err == nil {
		p := &d.pieces[d.next]
		n := min(len(data)-written, pieceSize-len(p.in))
		p.in, written = append(p.in, data[written:written+n]...), written+n
		if len(p.in) == pieceSize {
			p.working.Go(func() { p.compress((*flate.Writer).Flush) })
			if d.yield() {
				p.working.Wait()
			}
			d.advance()
		}
	}
	return written, d.err
}

func (d *deflater) Close() error {
	d.pieces[d.next].compress((*flate.Writer).Close)
	for range d.pieces {
		d.advance()
	}
	return d.err
}

// advance moves on to the oldest piece, and writes it out.
func (d *deflater) advance() {
	d.next = (d.next + 1) % len(d.pieces)
	p := &d.pieces[d.next]
	p.working.Wait()
	if d.err = cmp.Or(d.err, p.err); d.err == nil {
		_, d.err = p.out.WriteTo(d.w)
	}
	p.in = p.in[:0]
}

func (p *piece) compress(end func(*flate.Writer) error) {
	if p.flate == nil {
		if p.flate, p.err = flate.NewWriter(nil, compressionLevel); p.err != nil {
			return
		}
	}
	p.flate.Reset(&p.out)
	if _, p.err = p.flate.Write(p.in); p.err == nil {
		p.err = end(p.flate)
	}
}
