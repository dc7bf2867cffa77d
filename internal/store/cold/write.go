package cold

import (
	"crypto/sha256"
	"encoding/base64"
	"hash"
	"io"
	"slices"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	parquetzstd "github.com/parquet-go/parquet-go/compress/zstd"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
	"exhibit/internal/ledger/check"
	"exhibit/internal/store/postgres"
)

const (
	// A row group is what a writer and a reader hold in memory. It ends at the first of these limits.
	groupRows  = 32 << 10
	groupBytes = 16 << 20
	pageBytes  = 64 << 10
	// bloomBits for each different value let through one in a hundred that a row group lacks.
	bloomBits = 10
)

// bloomColumns are those that people search for a rare value.
var bloomColumns = []string{"id", "actor", "action", "target_id", "session_id", "request_id", audit.ColumnIP}

// oneEncoder is Parquet's zstd with an encoder that lasts. Parquet's own come from a pool, and
// making one costs more than compressing a small day.
type oneEncoder struct {
	*parquetzstd.Codec
	encoder *zstd.Encoder
}

func (c oneEncoder) Encode(dst, src []byte) ([]byte, error) {
	return c.encoder.EncodeAll(src, dst[:0]), nil
}

// compression is not the default level, which stores a page of random ids as it is, though hex digits take half as much.
var compression = func() oneEncoder {
	encoder, _ := zstd.NewWriter(nil, // the options are valid, and its tables are made at the first use
		zstd.WithEncoderLevel(zstd.SpeedBetterCompression), zstd.WithEncoderConcurrency(1), zstd.WithZeroFrames(true), zstd.WithEncoderCRC(false))
	return oneEncoder{&parquetzstd.Codec{}, encoder}
}()

// fileWriter writes one file.
type fileWriter struct {
	out     *blockHasher
	parquet *parquet.GenericWriter[record]
	batch   []record
	// rows and bytes are those of the open row group.
	rows, bytes int
}

func newFileWriter(w io.Writer) *fileWriter {
	options := []parquet.WriterOption{parquet.Compression(compression), parquet.PageBufferSize(pageBytes), parquet.WriteBufferSize(0)}
	var filters []parquet.BloomFilterColumn
	for _, name := range bloomColumns {
		filters = append(filters, parquet.SplitBlockFilter(bloomBits, name))
	}
	// The least and greatest of these would only make the footer large.
	for _, name := range []string{"reason", "error_preview", "commitment", "salt", "details", "identity", "segment_record", "erased"} {
		options = append(options, parquet.SkipPageBounds(name), parquet.SkipPageStatistics(name))
	}
	out := &blockHasher{w: w}
	return &fileWriter{out: out, parquet: parquet.NewGenericWriter[record](out, append(options, parquet.BloomFilters(filters...))...)}
}

// add takes the rows in key order.
func (w *fileWriter) add(row *check.ColdRow, segmentRecord []byte) error {
	e := &row.Event
	w.batch = append(w.batch, record{
		Time: int64(e.Time), ID: e.ID, Actor: e.Actor, Action: e.Action, Status: e.Status, TargetType: e.TargetType, TargetID: e.TargetID,
		SessionID: e.SessionID, RequestID: e.RequestID, Reason: e.Reason, ErrorCode: e.ErrorCode, ErrorPreview: e.ErrorPreview,
		IPFingerprint: e.IPFingerprint, UserAgentFingerprint: e.UserAgentFingerprint, ReceivedAt: int64(e.ReceivedAt), Position: int64(e.Position),
		Segment: row.Segment, Commitment: e.Commitment, Salt: e.Salt, Details: string(e.Details), Identity: slices.Clone(e.Identity), SegmentRecord: segmentRecord,
	})
	if row.Erased != (ledger.Hash{}) {
		w.batch[len(w.batch)-1].Erased = slices.Clone(row.Erased[:])
		w.parquet.SetKeyValueMetadata(erasedKey, "true")
	}
	w.rows, w.bytes = w.rows+1, w.bytes+e.Size()
	if full := w.rows == groupRows || w.bytes >= groupBytes; full || len(w.batch) == 64 {
		return w.flush(full)
	}
	return nil
}

func (w *fileWriter) flush(endGroup bool) error {
	_, err := w.parquet.Write(w.batch)
	if w.batch = w.batch[:0]; err != nil || !endGroup {
		return err
	}
	w.rows, w.bytes = 0, 0
	return w.parquet.Flush()
}

// close ends the file, and gives f its size and its tail.
func (w *fileWriter) close(f *postgres.ColdFile) error {
	if err := w.flush(true); err != nil {
		return err
	}
	w.parquet.SetKeyValueMetadata(blocksKey, base64.StdEncoding.EncodeToString(w.out.sums))
	f.TailAt = w.out.startTail()
	err := w.parquet.Close()
	f.Size, f.TailHash = w.out.size, w.out.tail.Sum(nil)
	return err
}

// blockHasher hashes what passes through it: in whole blocks, and from startTail on as one.
type blockHasher struct {
	w     io.Writer
	size  int64
	block []byte
	sums  []byte
	tail  hash.Hash
}

func (h *blockHasher) Write(p []byte) (int, error) {
	h.size += int64(len(p))
	if h.tail != nil {
		h.tail.Write(p)
	}
	for rest := p; h.tail == nil && len(rest) > 0; {
		n := min(len(rest), blockSize-len(h.block))
		if h.block, rest = append(h.block, rest[:n]...), rest[n:]; len(h.block) == blockSize {
			h.sums, h.block = append(h.sums, blockHash(h.block)...), h.block[:0]
		}
	}
	return h.w.Write(p)
}

// startTail returns where the last whole block ends.
func (h *blockHasher) startTail() int64 {
	h.tail = sha256.New()
	h.tail.Write(h.block)
	return h.size - int64(len(h.block))
}
