package postgres

import (
	"context"

	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/errgroup"

	"exhibit/internal/audit"
)

// InEachSession runs a statement in the pools of intake and of search.
func (s *Events) InEachSession(ctx context.Context, sql string) error {
	var both errgroup.Group
	for _, pool := range []*pgxpool.Pool{s.events, s.searches} {
		both.Go(func() error { _, err := pool.Exec(ctx, sql); return err })
	}
	return both.Wait()
}

// RowsSent counts the rows of a search's statement on q's first day, wanted or not.
func (s *Events) RowsSent(ctx context.Context, q audit.Query, limit int) (n int, _ error) {
	for _, err := range readRows(ctx, s.searches, tableOf(q.Tenant, q.Range.FirstDay()), q, limit) {
		if err != nil {
			return n, err
		}
		n++
	}
	return n, nil
}
