package importer

import (
	"bytes"
	"fmt"
	"io"
)

// lookaheadBytes is how much of a pipe is held, to be read more than once.
const lookaheadBytes = 16 << 20

// Source is a file to import.
type Source struct {
	name string
	// whole is read once, for the import itself.
	whole io.Reader
	// ahead is read as often as it takes to learn how to read the file.
	ahead *io.SectionReader
	// partial says that ahead is only the start of the file.
	partial bool
}

// FileSource returns a source that can be read at will. If the file is growing,
// only its first size bytes are read.
func FileSource(name string, r io.ReaderAt, size int64) Source {
	return Source{name: name, whole: io.NewSectionReader(r, 0, size), ahead: io.NewSectionReader(r, 0, size)}
}

// PipeSource returns a source that can be read only once. It reads the start of it.
func PipeSource(name string, r io.Reader) (Source, error) {
	head, err := io.ReadAll(io.LimitReader(r, lookaheadBytes))
	if err != nil {
		return Source{}, fmt.Errorf("read: %w", err)
	}
	s := FileSource(name, bytes.NewReader(head), int64(len(head)))
	if s.partial = len(head) == lookaheadBytes; s.partial {
		s.whole = io.MultiReader(s.whole, r)
	}
	return s, nil
}

func (s Source) fromStart() io.Reader { return io.NewSectionReader(s.ahead, 0, s.ahead.Size()) }
