package cold

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"sync"

	"exhibit/internal/audit"
	"exhibit/internal/store/postgres"
)

// How far a reader may run ahead. It goes that far only while it finds nothing, so that it holds few rows.
const (
	daysAhead   = 16
	groupsAhead = 8
)

// readRows yields the wanted columns of q's rows in the files, which are in the order of the database's
// list. The row is reused between steps. An error ends the sequence.
func readRows(ctx context.Context, archive audit.Archive, listed []postgres.ColdFile, q audit.Query, wanted columns) iter.Seq2[*row, error] {
	return func(yield func(*row, error) bool) {
		for files, err := range openDays(ctx, archive, listed, q) {
			if err != nil {
				yield(nil, err)
				return
			}
			var each []iter.Seq2[*row, error]
			for _, f := range files {
				if len(files) == 1 {
					each = append(each, f.rows(ctx, q, wanted))
				} else {
					each = append(each, f.rows(ctx, q, wanted|keyColumns))
				}
			}
			for r, err := range merge(q, func(r *row) audit.Key { return r.Key }, each...) {
				if !yield(r, err) || err != nil {
					return
				}
			}
		}
	}
}

// openDays yields the open files of each day that q reaches, in q's order.
func openDays(ctx context.Context, archive audit.Archive, listed []postgres.ColdFile, q audit.Query) iter.Seq2[[]*file, error] {
	var days [][]postgres.ColdFile
	for _, day := range byDay(listed) {
		if !day[0].Day.Range().Intersect(q.Remaining()).Empty() {
			days = append(days, day)
		}
	}
	if q.Descending {
		slices.Reverse(days)
	}
	depth := 0
	return ahead(ctx, days, func([]*file) int { depth = min(depth+1, daysAhead); return depth },
		func(ctx context.Context, day []postgres.ColdFile) (files []*file, err error) {
			files = make([]*file, len(day))
			for i := 0; err == nil && i < len(day); i++ {
				files[i], err = openFile(ctx, archive, day[i])
			}
			return files, err
		})
}

func byDay(listed []postgres.ColdFile) (days [][]postgres.ColdFile) {
	for len(listed) > 0 {
		n := 1
		for n < len(listed) && listed[n].Day == listed[0].Day {
			n++
		}
		days, listed = append(days, listed[:n:n]), listed[n:]
	}
	return days
}

// groupsIn returns the row groups that may have rows in r, in order.
func (f *file) groupsIn(r audit.Range) (indexes []int) {
	for i := range f.parquet.RowGroups() {
		if !f.group(i).times().Intersect(r).Empty() {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// rows is readRows for one file.
func (f *file) rows(ctx context.Context, q audit.Query, wanted columns) iter.Seq2[*row, error] {
	return func(yield func(*row, error) bool) {
		if q.Erased {
			wanted |= f.erased
		}
		indexes, depth := f.groupsIn(q.Remaining()), 1
		if q.Descending {
			slices.Reverse(indexes)
		}
		pick := func(ctx context.Context, i int) (*group, error) {
			g := f.group(i)
			return g, g.pick(ctx, q, wanted)
		}
		howFar := func(last *group) int {
			if depth = min(2*depth, groupsAhead); last.picked() > last.rowCount()/100 {
				depth = 1
			}
			return depth
		}
		for g, err := range ahead(ctx, indexes, howFar, pick) {
			more := true
			if err == nil && g.picked() > 0 {
				more, err = g.yieldPicked(q.Descending, wanted, func(r *row) bool { return yield(r, nil) })
			}
			if err != nil {
				yield(nil, err)
			}
			if err != nil || !more {
				return
			}
		}
	}
}

// ahead yields what do makes of each item, in order, and ends with its first error. While the caller has one
// result, it works on as many more items as depth gives for that.
func ahead[T, R any](ctx context.Context, items []T, depth func(R) int, do func(context.Context, T) (R, error)) iter.Seq2[R, error] {
	type outcome struct {
		result R
		err    error
	}
	return func(yield func(R, error) bool) {
		var working sync.WaitGroup
		defer working.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		var begun []chan outcome
		left := items
		begin := func(n int) {
			for ; len(begun) < n && len(left) > 0; left = left[1:] {
				item, done := left[0], make(chan outcome, 1)
				begun = append(begun, done)
				working.Go(func() {
					result, err := do(ctx, item)
					done <- outcome{result, cmp.Or(ctx.Err(), err)}
				})
			}
		}
		for begin(1); len(begun) > 0; {
			next := <-begun[0]
			if begun = begun[1:]; next.err == nil {
				begin(depth(next.result))
			}
			if !yield(next.result, next.err) || next.err != nil {
				return
			}
		}
	}
}

// merge yields the elements of sequences that are each in q's order, in that order. Of those with
// one key it yields the first sequence's. An error ends it.
func merge[T any](q audit.Query, key func(T) audit.Key, each ...iter.Seq2[T, error]) iter.Seq2[T, error] {
	if len(each) == 1 {
		return each[0]
	}
	return func(yield func(T, error) bool) {
		next, stop := iter.Pull2(merge(q, key, each[1:]...))
		defer stop()
		other, otherErr, ok := next()
		// pass yields the other sequences' elements up to k, or all if k is nil.
		pass := func(k *audit.Key) bool {
			for ; ok; other, otherErr, ok = next() {
				if otherErr != nil {
					yield(other, otherErr)
					return false
				}
				if k != nil && compare(q, key(other), *k) > 0 {
					break
				}
				if (k == nil || key(other) != *k) && !yield(other, nil) {
					return false
				}
			}
			return true
		}
		for first, err := range each[0] {
			if err != nil {
				yield(first, err)
				return
			}
			if k := key(first); !pass(&k) || !yield(first, nil) {
				return
			}
		}
		pass(nil)
	}
}
