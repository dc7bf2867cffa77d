package writer

import (
	"bytes"
	"fmt"
	"io"
	"os"
)

const spoolInMemory = 2 << 20

// spool holds a proof file until the records are written. Beyond spoolInMemory
// it goes to a temporary file that is unlinked at once, so that a crash cannot
// leave it behind.
type spool struct {
	buf  []byte
	file *os.File
	size int64
	err  error // the first failure
}

// spill moves buf to the file once it is large. Call it after each append to buf.
func (s *spool) spill() {
	if len(s.buf) < spoolInMemory {
		return
	}
	if s.file == nil && s.err == nil {
		if s.file, s.err = os.CreateTemp("", "exhibit-proof-"); s.err == nil {
			_ = os.Remove(s.file.Name()) // where an open file cannot be removed, close does it
		}
	}
	if s.err == nil {
		_, s.err = s.file.Write(s.buf)
	}
	s.size += int64(len(s.buf))
	s.buf = s.buf[:0]
}

func (s *spool) failure() error {
	if s.err != nil {
		return fmt.Errorf("spool the proof: %w", s.err)
	}
	return nil
}

func (s *spool) reader() io.Reader {
	if s.file == nil {
		return bytes.NewReader(s.buf)
	}
	return io.MultiReader(io.NewSectionReader(s.file, 0, s.size), bytes.NewReader(s.buf))
}

func (s *spool) close() {
	if s.file != nil {
		s.file.Close()
		_ = os.Remove(s.file.Name())
	}
}
