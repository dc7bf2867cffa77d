package cli

import (
	"testing"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
	"exhibit/internal/wire"
)

func TestEraseSignsOnlyForEventsThatMatch(t *testing.T) {
	t.Parallel()
	planFor := func(actor, details string) wire.ErasurePlan {
		planned := wire.PlannedEvent{Event: wire.Event{Time: 1e15, Actor: actor}, Salt: []byte("0123456789abcdef"), Details: details}
		planned.Commitment = ledger.Commit([16]byte(planned.Salt), []byte(details))
		e := ledger.Erasure{Occasion: ledger.Occasion{Tenant: audit.DefaultTenant}}
		e.Add(planned.Stored())
		return wire.ErasurePlan{Query: "actor:*", Count: 1, Erasure: &e, Events: []wire.PlannedEvent{planned}}
	}
	cmd := eraseCmd{Query: "subject:zelda"}
	cmd.Tenant = audit.DefaultTenant
	for _, p := range []wire.ErasurePlan{planFor("zelda", ""), planFor("other", `{"to":"Zelda"}`)} {
		if err := cmd.checkPlan(p); err != nil {
			t.Error(err)
		}
	}
	for name, change := range map[string]func(*wire.ErasurePlan){
		"another's event":     func(*wire.ErasurePlan) {},
		"a changed actor":     func(p *wire.ErasurePlan) { p.Events[0].Actor = "zelda" },
		"changed details":     func(p *wire.ErasurePlan) { p.Events[0].Details = `{"to":"zelda"}` },
		"an event not shown":  func(p *wire.ErasurePlan) { p.Events, p.Count = nil, 0 },
		"another tenant's":    func(p *wire.ErasurePlan) { *p = planFor("zelda", ""); p.Erasure.Tenant = "other" },
		"a count that is off": func(p *wire.ErasurePlan) { *p = planFor("zelda", ""); p.Count = 0 },
	} {
		p := planFor("other", "{}")
		if change(&p); cmd.checkPlan(p) == nil {
			t.Errorf("%s would be signed for", name)
		}
	}
}
