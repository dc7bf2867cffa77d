package cold

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/parquet-go/parquet-go"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
	"exhibit/internal/ledger/check"
)

// row is what has been read of a record.
type row struct {
	check.ColdRow
	segmentRecord string
}

// group is a row group, with the columns that have been fetched.
type group struct {
	file    *file
	index   int
	fetched columns
	bytes   extents
	// all says that a query selects every row, and otherwise selected lists those that it does.
	all      bool
	selected []int32
}

func (f *file) group(index int) *group { return &group{file: f, index: index, bytes: extents{f.tail}} }

func (g *group) chunk(column int) *parquet.FileColumnChunk {
	return g.file.parquet.RowGroups()[g.index].ColumnChunks()[column].(*parquet.FileColumnChunk)
}

func (g *group) rowCount() int { return int(g.file.parquet.RowGroups()[g.index].NumRows()) }

// times returns a range that has all of the group's rows.
func (g *group) times() audit.Range {
	least, greatest, ok := g.chunk(colTime).Bounds()
	if !ok {
		return g.file.Day.Range()
	}
	return audit.Range{From: audit.Micros(least.Int64()), To: audit.Micros(greatest.Int64()) + 1}
}

// fetch gets the columns, with one request for those that lie close together.
func (g *group) fetch(ctx context.Context, wanted columns) error {
	const gapWorthReading = 2 * blockSize
	var spans [][2]int64
	for i, c := range g.file.parquet.Metadata().RowGroups[g.index].Columns {
		if !(wanted &^ g.fetched).has(i) {
			continue
		}
		from := cmp.Or(c.MetaData.DictionaryPageOffset, c.MetaData.DataPageOffset)
		if last := len(spans) - 1; last < 0 || from > spans[last][1]+gapWorthReading {
			spans = append(spans, [2]int64{from})
		}
		spans[len(spans)-1][1] = from + c.MetaData.TotalCompressedSize
	}
	g.fetched |= wanted
	for _, span := range spans {
		if err := g.fetchBytes(ctx, span[0], span[1]); err != nil {
			return err
		}
	}
	return nil
}

func (g *group) fetchBytes(ctx context.Context, from, to int64) error {
	if slices.ContainsFunc(g.bytes, func(e extent) bool { return e.at <= from && to <= e.at+int64(len(e.data)) }) {
		return nil
	}
	e, err := g.file.fetch(ctx, from, to)
	g.bytes = append(g.bytes, e)
	return err
}

// mayMatch reports false if the statistics and bloom filters show that no row matches x.
func (g *group) mayMatch(ctx context.Context, x *audit.Expr) (bool, error) {
	if x == nil || x.Op == audit.OpNot || x.Op == audit.OpTerm && (!audit.IsColumn(x.Field) || len(x.Patterns()) > 0) {
		return true, nil
	}
	if x.Op == audit.OpTerm {
		return g.mayHold(ctx, colTexts+slices.Index(textNames[:], x.Field), x.Exact())
	}
	decisive := x.Op == audit.OpOr
	for _, part := range x.Of {
		if may, err := g.mayMatch(ctx, part); err != nil || may == decisive {
			return may, err
		}
	}
	return !decisive, nil
}

func (g *group) mayHold(ctx context.Context, column int, texts []string) (bool, error) {
	chunk, meta := g.chunk(column), g.file.parquet.Metadata().RowGroups[g.index].Columns[column].MetaData
	if least, greatest, ok := chunk.Bounds(); ok {
		low, high := string(least.ByteArray()), string(greatest.ByteArray())
		texts = slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return text < low || text > high })
	}
	if len(texts) == 0 || meta.BloomFilterOffset == 0 {
		return len(texts) > 0, nil
	}
	if err := g.fetchBytes(ctx, meta.BloomFilterOffset, meta.BloomFilterOffset+int64(meta.BloomFilterLength)); err != nil {
		return false, err
	}
	filter, err := chunk.BloomFilterFrom(g.bytes)
	for i := 0; err == nil && i < len(texts); i++ {
		var may bool
		if may, err = filter.Check(parquet.ByteArrayValue([]byte(texts[i]))); may {
			return true, nil
		}
	}
	return false, g.unreadable(err)
}

// unreadable is for an error of the library, all of whose input has been checked.
func (g *group) unreadable(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", damaged(g.file.ColdFile, "cannot be decoded"), err)
}

// pick works out which rows q selects, reading as little as it can, and then fetches their columns.
func (g *group) pick(ctx context.Context, q audit.Query, wanted columns) error {
	times, r := g.times(), q.Remaining()
	x := q.Filter.Expr()
	if may, err := g.mayMatch(ctx, x); err != nil || !may {
		return err
	}
	var tested columns
	if !q.Erased {
		tested = g.file.erased
	}
	for _, term := range x.Terms() {
		tested |= columnsNamed(audit.ColumnsOf(term.Field))
	}
	divided, atCursor := times.Intersect(r) != times, q.After != nil && times.Contains(q.After.Time)
	if divided {
		tested |= 1 << colTime
	}
	if atCursor {
		tested |= keyColumns
	}
	if g.all = tested == 0; g.all {
		return g.fetch(ctx, wanted)
	}
	if err := g.fetch(ctx, tested); err != nil {
		return err
	}
	rows := g.open(tested, false)
	defer rows.close()
	for i := range g.rowCount() {
		if err := rows.read(i); err != nil {
			return err
		}
		if !q.Erased && rows.row.Erased != (ledger.Hash{}) {
			continue
		}
		if e := &rows.row.Event; (!divided || r.Contains(e.Time)) && (!atCursor || compare(q, e.Key, *q.After) > 0) && q.Filter.Matches(e) {
			g.selected = append(g.selected, int32(i))
		}
	}
	if g.selected == nil {
		return nil
	}
	return g.fetch(ctx, wanted)
}

// compare orders keys as q does.
func compare(q audit.Query, a, b audit.Key) int {
	if q.Descending {
		return b.Compare(a)
	}
	return a.Compare(b)
}

// picked returns how many rows pick has selected.
func (g *group) picked() int {
	if g.all {
		return g.rowCount()
	}
	return len(g.selected)
}

// readPicked calls yield with the picked rows from one up to another, until that returns false.
func (g *group) readPicked(from, to int, wanted columns, yield func(*row) bool) (more bool, err error) {
	rows := g.open(wanted, !g.all || from > 0)
	defer rows.close()
	for i := from; i < to; i++ {
		at := i
		if !g.all {
			at = int(g.selected[i])
		}
		if err := rows.read(at); err != nil || !yield(&rows.row) {
			return false, err
		}
	}
	return true, nil
}

// yieldPicked is readPicked for all of them, in either order.
func (g *group) yieldPicked(descending bool, wanted columns, yield func(*row) bool) (more bool, err error) {
	if !descending {
		return g.readPicked(0, g.picked(), wanted, yield)
	}
	// Pages can only be read forwards.
	var batch []row
	for to, size := g.picked(), 128; to > 0; to, size = to-size, min(4*size, 8192) {
		batch = batch[:0]
		if _, err := g.readPicked(max(to-size, 0), to, wanted, func(r *row) bool { batch = append(batch, *r); return true }); err != nil {
			return false, err
		}
		for i := range slices.Backward(batch) {
			if !yield(&batch[i]) {
				return false, nil
			}
		}
	}
	return true, nil
}

// rowReader reads some columns of a group's rows, forwards.
type rowReader struct {
	group   *group
	indexes []int
	columns []column
	row     row
	texts   [13]*string
}

// open needs the columns to have been fetched. sparse says that many rows will be passed over.
func (g *group) open(wanted columns, sparse bool) *rowReader {
	r := &rowReader{group: g}
	r.texts = r.row.Texts()
	for i := range columnCount {
		if wanted.has(i) {
			c := column{pages: g.chunk(i).PagesFrom(g.bytes)}
			if sparse {
				_, err := g.chunk(i).OffsetIndexFrom(g.bytes)
				c.canSkip = err == nil
			}
			r.indexes, r.columns = append(r.indexes, i), append(r.columns, c)
		}
	}
	return r
}

// read fills the reader's row. Its texts and slices stay valid when the next is read.
func (r *rowReader) read(at int) error {
	out := &r.row
	for n, index := range r.indexes {
		c := &r.columns[n]
		if at >= c.end {
			if err := c.seek(at); err != nil {
				return r.group.unreadable(err)
			}
		}
		switch index {
		case colTime:
			out.Time = audit.Micros(c.number(at))
		case colReceivedAt:
			out.ReceivedAt = audit.Micros(c.number(at))
		case colPosition:
			out.Position = uint32(c.number(at))
		case colSegment:
			out.Segment = c.number(at)
		case colCommitment:
			copy(out.Commitment[:], c.text(at))
		case colSalt:
			copy(out.Salt[:], c.text(at))
		case colDetails:
			out.Details = append([]byte(nil), c.text(at)...)
		case colIdentity:
			out.Identity = append([]byte(nil), c.text(at)...)
		case colSegmentRecord:
			out.segmentRecord = c.text(at)
		case colErased:
			out.Erased = ledger.Hash{}
			copy(out.Erased[:], c.text(at))
		default:
			*r.texts[index-colTexts] = c.text(at)
		}
	}
	return nil
}

func (r *rowReader) close() {
	for i := range r.columns {
		r.columns[i].close()
	}
}
