package service_test

import (
	"context"
	"testing"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/install/installtest"
	"exhibit/internal/maintenance"
	"exhibit/internal/service"
	"exhibit/internal/test"
	"exhibit/internal/test/env"
	"exhibit/internal/wire"
)

func TestMain(m *testing.M) { env.Main(m) }

const tenant = installtest.Tenant

var (
	operator = installtest.Operator
	admin    = audit.Caller{ID: "admin", Name: "admin", Role: audit.Admin, Tenant: tenant}
	reader   = audit.Caller{ID: "reader", Name: "reader", Role: audit.Reader, Tenant: tenant}
	stranger = audit.Caller{ID: "stranger", Name: "stranger", Role: audit.Reader, Tenant: "other"}

	noon, yesterday = installtest.Noon, installtest.DaysBack(1, 1)
)

func newService(t *testing.T) (*service.Service, *installtest.Installation) {
	in := installtest.New(t)
	s := service.New(service.Config{
		DB: service.Database{
			Tenants: in.DB.Tenants, Access: in.DB.Access, Exports: in.DB.Exports, Outbox: in.DB.Outbox, Retention: in.DB.Retention,
			Ledgers: in.DB.Ledgers, Trail: in.DB.Trail, Health: in.DB.Health, Addresses: in.DB.Addresses, Erasures: in.DB.Erasures,
		},
		Events: in.Events, Sealed: in.Backend.Ledger(), Archive: in.Archive, Keys: in.Keys, Intake: in.NewIntake(), Maintenance: maintenance.New(in.MaintenanceConfig()),
		Limits: installtest.Limits, ScanTime: time.Hour, Log: in.Log,
	})
	t.Cleanup(func() { _ = s.Close(context.Background()) }) // a test may leave the trail broken
	return s, in
}

// wantCode ends the test unless a caller would be told this code for err.
func wantCode(t *testing.T, err error, code string) {
	t.Helper()
	if refusal := service.Explain(err); refusal == nil || refusal.Code != code {
		t.Fatalf("got %v, want the refusal %s", err, code)
	}
}

func TestCursorWorksOnlyWithTheQueryThatGaveIt(t *testing.T) {
	t.Parallel()
	s, in := newService(t)
	in.SetRetention("other", 0)
	in.Send(3, noon(1))
	search := wire.Search{Paging: wire.Paging{Limit: 1}}
	first, err := s.Search(t.Context(), operator, tenant, search)
	test.Must(t, err)
	search.Paging = wire.Paging{Cursor: first.NextCursor, Limit: 2} // the limit is no part of the query
	if rest, err := s.Search(t.Context(), operator, tenant, search); err != nil || len(rest.Items) != 2 || rest.Items[0].Time != noon(1)+1e6 || rest.NextCursor != "" {
		t.Errorf("got %+v, %v; want the other two events and no cursor", rest, err)
	}

	_, err = s.Search(t.Context(), operator, "other", search)
	wantCode(t, err, "invalid_cursor")
	for name, change := range map[string]func(*wire.Search){
		"from":      func(q *wire.Search) { q.From = noon(2).String() },
		"to":        func(q *wire.Search) { q.To = noon(0).String() },
		"order":     func(q *wire.Search) { q.Order = "desc" },
		"filter":    func(q *wire.Search) { q.Filter.Action = audit.Values{"file.read"} },
		"cut short": func(q *wire.Search) { q.Cursor = q.Cursor[:20] },
	} {
		changed := search
		change(&changed)
		if _, err := s.Search(t.Context(), operator, tenant, changed); audit.CodeOf(err) != "invalid_cursor" {
			t.Errorf("%s: got %v, want invalid_cursor", name, err)
		}
	}
}

func TestDryRunWorksWhileMaintenanceIsSwitchedOff(t *testing.T) {
	t.Parallel()
	s, _ := newService(t)
	s.Off.Maintenance = true
	if report, err := s.RunMaintenance(t.Context(), operator, true); err != nil || !report.DryRun {
		t.Errorf("got %+v, %v; want a dry run", report, err)
	}
	_, err := s.RunMaintenance(t.Context(), operator, false)
	wantCode(t, err, "switched_off")
}
