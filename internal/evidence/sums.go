package evidence

import (
	"crypto/sha256"
	"fmt"
	"hash"
	"io"

	"exhibit/internal/ledger"
)

// HashingWriter counts and hashes what passes through it.
type HashingWriter struct {
	w    io.Writer
	hash hash.Hash
	size int64
}

// NewHashingWriter returns a HashingWriter that writes to w.
func NewHashingWriter(w io.Writer) *HashingWriter { return &HashingWriter{w: w, hash: sha256.New()} }

func (t *HashingWriter) Write(p []byte) (int, error) {
	n, err := t.w.Write(p)
	t.hash.Write(p[:n])
	t.size += int64(n)
	return n, err
}

// File describes what has been written so far as an entry of this name.
func (t *HashingWriter) File(name string) File {
	return File{Name: name, Size: t.size, SHA256: ledger.Hash(t.hash.Sum(nil))}
}

// Sums returns the content of SHA256SUMS.
func Sums(files []File) []byte {
	var sums []byte
	for _, f := range files {
		sums = fmt.Appendf(sums, "%s  %s\n", f.SHA256, f.Name)
	}
	return sums
}
