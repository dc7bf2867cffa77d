package verifier

import (
	"archive/zip"
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"
	"sync/atomic"

	"github.com/klauspost/compress/flate"
)

// maxDirectoryRead is enough to find and read the directory of maxEntries.
const maxDirectoryRead = 256 << 10

var errLargeDirectory = errors.New("the directory is too large")

// meteredReader stops archive/zip from loading a directory of any size.
type meteredReader struct {
	io.ReaderAt
	left atomic.Int64
}

func (m *meteredReader) ReadAt(p []byte, offset int64) (int, error) {
	if m.left.Add(-int64(len(p))) < 0 {
		return 0, errLargeDirectory
	}
	return m.ReaderAt.ReadAt(p, offset)
}

func listZIP(r io.ReaderAt, size int64) ([]entry, error) {
	metered := &meteredReader{ReaderAt: r}
	metered.left.Store(maxDirectoryRead)
	z, err := zip.NewReader(metered, size)
	if errors.Is(err, errLargeDirectory) || err == nil && len(z.File) > maxEntries {
		return nil, tooManyEntries()
	}
	if err != nil {
		return nil, refuse(Unreadable, "", "this is not a whole ZIP file (%v)", err).withHint("if it was cut short on the way, get a new copy")
	}
	metered.left.Store(math.MaxInt64)
	z.RegisterDecompressor(zip.Deflate, newInflater)
	if err := checkLayout(r, size, z.File); err != nil {
		return nil, err
	}
	entries := make([]entry, len(z.File))
	for i, f := range z.File {
		entries[i] = entry{name: f.Name, mode: f.Mode(), size: f.UncompressedSize64, stored: f.CompressedSize64, open: f.Open}
	}
	return entries, nil
}

// inflater refuses bytes after the end of the compressed stream, where an entry
// could hide.
type inflater struct {
	io.ReadCloser
	compressed *bufio.Reader
}

func newInflater(r io.Reader) io.ReadCloser {
	compressed := bufio.NewReaderSize(r, 64<<10)
	return inflater{flate.NewReader(compressed), compressed}
}

func (f inflater) Read(p []byte) (int, error) {
	n, err := f.ReadCloser.Read(p)
	if errors.Is(err, io.EOF) {
		if rest, _ := f.compressed.Peek(1); len(rest) > 0 {
			err = errors.New("something follows its compressed data")
		}
	}
	return n, err
}

// The parts of the ZIP format that archive/zip does not expose.
const (
	localMagic      = "PK\x03\x04"
	directoryMagic  = "PK\x01\x02"
	localHeaderSize = 30
	hasDescriptor   = 1 << 3
	unicodePathTag  = 0x7075
)

// checkLayout makes sure that the entries follow each other, under the names
// that the directory gives them. Otherwise a program that ignores the directory
// and unpacks from the start of the file would show files that were never checked.
func checkLayout(r io.ReaderAt, size int64, files []*zip.File) error {
	starts := map[*zip.File]int64{}
	for _, f := range files {
		start, err := f.DataOffset()
		if err != nil {
			return unreadable(f.Name, err)
		}
		starts[f] = start
	}
	peek := func(offset, n int64) []byte {
		b := make([]byte, n)
		_, _ = r.ReadAt(b, offset) // a failed read leaves zeros, which fail the checks below
		return b
	}
	var next int64
	for i, f := range slices.SortedFunc(slices.Values(files), func(a, b *zip.File) int { return cmp.Compare(starts[a], starts[b]) }) {
		header := peek(next, localHeaderSize)
		field := func(at int) int64 { return int64(binary.LittleEndian.Uint16(header[at:])) }
		nameAt, extraAt := next+localHeaderSize, next+localHeaderSize+field(26)
		stored := uint64(binary.LittleEndian.Uint32(header[18:]))
		placed := string(header[:4]) == localMagic && field(8) == int64(f.Method) && extraAt+field(28) == starts[f]
		named := string(peek(nameAt, field(26))) == f.Name && !givesOtherName(f.Extra, f.Name) && !givesOtherName(peek(extraAt, field(28)), f.Name)
		sized := f.CompressedSize64 <= uint64(size) && (!f.Mode().IsDir() || f.CompressedSize64 < localHeaderSize) &&
			(stored == f.CompressedSize64 || stored == math.MaxUint32 || field(6)&hasDescriptor != 0)

		magic, descriptors := localMagic, []int64{0}
		if i == len(files)-1 {
			magic = directoryMagic
		}
		if field(6)&hasDescriptor != 0 {
			descriptors = []int64{16, 24, 12, 20}
		}
		next = starts[f] + int64(f.CompressedSize64)
		n := slices.IndexFunc(descriptors, func(n int64) bool { return string(peek(next+n, 4)) == magic })
		if !placed || !named || !sized || n < 0 {
			return refuse(BadEntry, f.Name, "the ZIP file holds something here that its directory does not list")
		}
		next += descriptors[n]
	}
	return nil
}

// givesOtherName reports whether extra fields rename a file. Folders with
// non-ASCII names are not compared, since the two names may differ in encoding.
func givesOtherName(extra []byte, name string) bool {
	for len(extra) >= 4 {
		tag, end := binary.LittleEndian.Uint16(extra), min(4+int(binary.LittleEndian.Uint16(extra[2:])), len(extra))
		const nameAt = 4 + 1 + 4
		if tag == unicodePathTag && end > nameAt && asciiTail(string(extra[nameAt:end])) != asciiTail(name) {
			return true
		}
		extra = extra[end:]
	}
	return false
}

// asciiTail returns what follows the last folder whose name is not ASCII.
func asciiTail(name string) string {
	tail, foreign := name, false
	for i := range len(name) {
		foreign = foreign || name[i] >= 0x80
		if foreign && name[i] == '/' {
			tail, foreign = name[i+1:], false
		}
	}
	return tail
}
