package installtest

import (
	"slices"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
	"exhibit/internal/store/postgres"
	"exhibit/internal/test"
)

// BeginErasure signs and commits an erasure of Tenant's events at these instants. Their rows stay until an eraser deletes them.
func (in *Installation) BeginErasure(instants ...audit.Micros) ledger.Erasure {
	in.t.Helper()
	events, err := in.Events.Search(in.t.Context(), audit.Query{Tenant: Tenant, Range: audit.AllTime(), Identities: true}, 1000)
	test.Must(in.t, err)
	e := ledger.Erasure{Occasion: ledger.Occasion{ID: postgres.NewID(), Tenant: Tenant, At: Noon(0), RequestedBy: Operator.Name, Reason: "Request 114"}}
	for _, event := range events {
		if slices.Contains(instants, event.Time) {
			e.Add(&event)
		}
	}
	key, err := in.Keys.LedgerKey()
	test.Must(in.t, err)
	e, err = e.Sign(key)
	test.Must(in.t, err)
	test.Must(in.t, in.DB.Erasures.Begin(in.t.Context(), Operator, e))
	return e
}
