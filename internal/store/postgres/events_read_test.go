package postgres_test

import (
	"testing"

	"exhibit/internal/audit"
	"exhibit/internal/install/installtest"
	"exhibit/internal/test"
)

func TestPostgresSendsNoDetailsFarBeyondASearchsBytes(t *testing.T) {
	t.Parallel()
	in := installtest.New(t)
	in.Send(10, installtest.Noon(1))
	q := audit.Query{Tenant: installtest.Tenant, Range: installtest.DaysBack(1, 1), Details: true}
	all, err := in.Events.Search(t.Context(), q, 100)
	test.Must(t, err)
	q.MaxBytes = 2 * len(all[0].Details)
	if rows, err := in.DB.Events.RowsSent(t.Context(), q, 100); err != nil || rows != 3 {
		t.Errorf("Postgres sent %d rows (%v), want 3", rows, err)
	}
}
