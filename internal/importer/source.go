package importer

import (
	"bytes"
	"fmt"
	"io"
)

// lookaheadBytes is how much of a pipe is kept in memory, so that it can be read more than once.
const lookaheadBytes = 16 << 20

// Source is a file to import.
type Source struct {
	name string
	// content is read once, for the import itself.
	content io.Reader
	// lookahead is read repeatedly, to find the format and the order of dates.
	lookahead *io.SectionReader
	// partial says that lookahead is only the start of the file.
	partial bool
}

// FileSource returns a source that can be read repeatedly. If the file is growing,
// only its first size bytes are read.
func FileSource(name string, r io.ReaderAt, size int64) Source {
	return Source{name: name, content: io.NewSectionReader(r, 0, size), lookahead: io.NewSectionReader(r, 0, size)}
}

// PipeSource returns a source for a reader that can be read only once. It reads
// the first lookaheadBytes at once.
func PipeSource(name string, r io.Reader) (Source, error) {
	head, err := io.ReadAll(io.LimitReader(r, lookaheadBytes))
	if err != nil {
		return Source{}, fmt.Errorf("read: %w", err)
	}
	s := FileSource(name, bytes.NewReader(head), int64(len(head)))
	if s.partial = len(head) == lookaheadBytes; s.partial {
		s.content = io.MultiReader(s.content, r)
	}
	return s, nil
}

func (s Source) fromStart() io.Reader { return io.NewSectionReader(s.lookahead, 0, s.lookahead.Size()) }
