package dynamo

import (
	"container/heap"
	"context"
	"iter"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"exhibit/internal/audit"
)

// rowsInMemory is shared by the pages of a day's shards.
const rowsInMemory = 4096

// indexRows yields q's rows from the index, in q's order. If limit is not zero,
// the caller expects to stop after so many, and little more is read.
func (s *Store) indexRows(ctx context.Context, q audit.Query, limit int) iter.Seq2[row, error] {
	return func(yield func(row, error) bool) {
		days, shards, err := s.extent(ctx, q.Tenant, remaining(q))
		if q.Descending {
			slices.Reverse(days)
		}
		more := true
		for i := 0; err == nil && more && i < len(days); i++ {
			more, err = s.mergeDay(ctx, q, days[i], shards, limit, func(r row) bool { return !wanted(q, r.Key) || yield(r, nil) })
		}
		if err != nil {
			yield(row{}, err)
		}
	}
}

// mergeDay reads a day's shards at once, and visits their rows in order. It
// reports whether visit wants more.
func (s *Store) mergeDay(ctx context.Context, q audit.Query, day audit.Day, shards, limit int, visit func(row) bool) (bool, error) {
	var fetches sync.WaitGroup
	defer fetches.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	pageRows := max(rowsInMemory/shards, 32)
	if limit > 0 && q.Filter.Empty() {
		pageRows = min(pageRows, limit+1, 2*limit/shards+16)
	}
	all := make([]*shardReader, shards)
	for i := range all {
		all[i] = &shardReader{client: s.client, fetches: &fetches, query: s.shardQuery(q, day, i), readAhead: limit == 0}
		all[i].query.Limit = new(int32(pageRows))
		all[i].fetch(ctx)
	}
	open := &shardHeap{query: q}
	for _, r := range all {
		if err := r.fill(ctx); err != nil {
			return false, err
		}
		if len(r.rows) > 0 {
			heap.Push(open, r)
		}
	}
	for open.Len() > 0 {
		r := open.readers[0]
		if !visit(r.rows[0]) {
			return false, nil
		}
		r.rows = r.rows[1:]
		if err := r.fill(ctx); err != nil {
			return false, err
		}
		if len(r.rows) == 0 {
			heap.Pop(open)
		} else {
			heap.Fix(open, 0)
		}
	}
	return true, nil
}

// shardReader pages through one shard.
type shardReader struct {
	client    *Client
	fetches   *sync.WaitGroup
	query     dynamodb.QueryInput
	readAhead bool

	rows   []row
	coming chan page // nil unless a page has been asked for
	ended  bool
}

type page struct {
	rows []row
	next item
	err  error
}

func (r *shardReader) fetch(ctx context.Context) {
	coming, query := make(chan page, 1), r.query
	r.coming = coming
	r.fetches.Go(func() {
		out, err := r.client.Query(ctx, &query)
		if err != nil {
			coming <- page{err: err}
			return
		}
		rows, err := rowsOf(out.Items)
		coming <- page{rows, out.LastEvaluatedKey, err}
	})
}

// fill leaves rows empty only at the shard's end. A page may be empty without
// being the last.
func (r *shardReader) fill(ctx context.Context) error {
	for len(r.rows) == 0 && !r.ended {
		if r.coming == nil {
			r.fetch(ctx)
		}
		p := <-r.coming
		if p.err != nil {
			return p.err
		}
		r.rows, r.coming, r.ended, r.query.ExclusiveStartKey = p.rows, nil, len(p.next) == 0, p.next
		if r.readAhead && !r.ended {
			r.fetch(ctx)
		}
	}
	return nil
}

// shardHeap implements heap.Interface, by each reader's next row.
type shardHeap struct {
	query   audit.Query
	readers []*shardReader
}

func (h *shardHeap) Len() int      { return len(h.readers) }
func (h *shardHeap) Swap(i, j int) { h.readers[i], h.readers[j] = h.readers[j], h.readers[i] }
func (h *shardHeap) Push(r any)    { h.readers = append(h.readers, r.(*shardReader)) }

func (h *shardHeap) Less(i, j int) bool {
	return compare(h.query, h.readers[i].rows[0].Key, h.readers[j].rows[0].Key) < 0
}

func (h *shardHeap) Pop() any {
	last := h.readers[len(h.readers)-1]
	h.readers = h.readers[:len(h.readers)-1]
	return last
}
