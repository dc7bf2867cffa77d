package cold

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/parquet-go/parquet-go"

	"exhibit/internal/audit"
	"exhibit/internal/store/postgres"
)

// maxTailBytes bounds what a changed row of the database can make a reader allocate.
const maxTailBytes = 256 << 20

// file is an open file. It hands the Parquet library no byte that it has not checked against its hashes.
type file struct {
	postgres.ColdFile
	archive audit.Archive
	parquet *parquet.File
	tail    extent
	sums    []byte
	// erased is the column that marks erased events, if the file has any, and otherwise no column.
	erased columns
}

// extent is a part of a file.
type extent struct {
	at   int64
	data []byte
}

// extents is an io.ReaderAt over the parts of a file that have been fetched.
type extents []extent

func (x extents) ReadAt(p []byte, at int64) (n int, _ error) {
	for n < len(p) {
		i := slices.IndexFunc(x, func(e extent) bool { return e.at <= at && at < e.at+int64(len(e.data)) })
		if i < 0 {
			return n, errors.New("that part has not been fetched")
		}
		copied := copy(p[n:], x[i].data[at-x[i].at:])
		n, at = n+copied, at+int64(copied)
	}
	return n, nil
}

// openFile reads a file's tail, which is all of a small one. It takes a file without a TailHash on trust.
func openFile(ctx context.Context, archive audit.Archive, listed postgres.ColdFile) (*file, error) {
	f := &file{ColdFile: listed, archive: archive}
	if f.TailAt < 0 || f.TailAt%blockSize != 0 || f.TailAt >= f.Size || f.Size-f.TailAt > maxTailBytes {
		return nil, damaged(listed, wasChanged)
	}
	f.tail = extent{f.TailAt, make([]byte, f.Size-f.TailAt)}
	if err := f.read(ctx, f.tail); err != nil {
		return nil, err
	}
	if sum := sha256.Sum256(f.tail.data); f.TailHash != nil && !bytes.Equal(sum[:], f.TailHash) {
		return nil, damaged(listed, wasChanged)
	}
	var err error
	f.parquet, err = parquet.OpenFile(extents{f.tail}, f.Size,
		parquet.SkipMagicBytes(true), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true), parquet.FileSchema(schema))
	if err == nil {
		encoded, _ := f.parquet.Lookup(blocksKey)
		f.sums, err = base64.StdEncoding.DecodeString(encoded)
		if _, ok := f.parquet.Lookup(erasedKey); ok {
			f.erased = 1 << colErased
		}
	}
	if err != nil || int64(len(f.sums)) < f.TailAt/blockSize*blockHashSize || len(f.parquet.Metadata().Schema) != 1+columnCount {
		return nil, damaged(listed, wasChanged)
	}
	return f, nil
}

var schema = parquet.SchemaOf(record{})

// findTail sets TailAt for a file of which the database knows nothing, so that the tail has at least the footer.
func findTail(ctx context.Context, archive audit.Archive, f *postgres.ColdFile) error {
	end := extent{max(f.Size-8, 0), make([]byte, 8)}
	err := (&file{ColdFile: *f, archive: archive}).read(ctx, end)
	footerAt := max(end.at-int64(binary.LittleEndian.Uint32(end.data)), 0)
	if err != nil {
		return err
	}
	f.TailAt = footerAt / blockSize * blockSize
	// The hashes end before the page index, which lies between the rows and the footer.
	for f.TailAt > 0 {
		if _, err := openFile(ctx, archive, *f); audit.CodeOf(err) != audit.CodeColdFileDamaged || f.Size-f.TailAt > maxTailBytes {
			return err
		}
		f.TailAt = max(f.TailAt-max((f.Size-f.TailAt)/blockSize, 1)*blockSize, 0)
	}
	return nil
}

func (f *file) read(ctx context.Context, e extent) error {
	size, err := f.archive.ReadAt(ctx, keyOf(f.ColdFile), e.data, e.at)
	if err == nil && size != f.Size {
		return damaged(f.ColdFile, wasChanged)
	}
	return readFailure(f.ColdFile, err)
}

// fetch returns the checked blocks that hold the bytes from one offset up to another, as far as those are not in the tail.
func (f *file) fetch(ctx context.Context, from, to int64) (extent, error) {
	from, to = from/blockSize*blockSize, min((to+blockSize-1)/blockSize*blockSize, f.TailAt)
	if from < 0 || from >= to {
		return extent{}, nil
	}
	e := extent{from, make([]byte, to-from)}
	if err := f.read(ctx, e); err != nil {
		return extent{}, err
	}
	sums := f.sums[from/blockSize*blockHashSize:]
	for block := range slices.Chunk(e.data, blockSize) {
		if !bytes.HasPrefix(sums, blockHash(block)) {
			return extent{}, damaged(f.ColdFile, wasChanged)
		}
		sums = sums[blockHashSize:]
	}
	return e, nil
}

// openWhole is openFile, and first checks every byte.
func openWhole(ctx context.Context, archive audit.Archive, listed postgres.ColdFile) (*file, error) {
	const step = 64 * blockSize
	f, err := openFile(ctx, archive, listed)
	for at := int64(0); err == nil && at < f.TailAt; at += step {
		_, err = f.fetch(ctx, at, at+step)
	}
	return f, err
}
