package service

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
	"exhibit/internal/ledger/anchor"
	"exhibit/internal/ledger/check"
	"exhibit/internal/store/postgres"
	"exhibit/internal/wire"
)

const (
	sampleSize = 10
	// maxErasureReason is short because each day's record has it.
	maxErasureReason = 500
)

// PlanErasure finds the sealed events that match, and checks each against its leaf. It changes nothing. Neither
// the trail's entry nor any refusal has the query.
func (s *Service) PlanErasure(ctx context.Context, by audit.Caller, tenant string, r wire.ErasureRequest) (plan wire.ErasurePlan, err error) {
	sel, naming, err := s.selectToErase(ctx, by, tenant, r)
	if err != nil {
		return plan, err
	}
	e := ledger.Erasure{Occasion: ledger.Occasion{ID: postgres.NewID(), Tenant: tenant, RequestedBy: by.Name}}
	if r.Reason != "" {
		if e.Reason, err = requiredText("reason", r.Reason, maxErasureReason); err != nil {
			return plan, err
		}
	}
	if slices.ContainsFunc(naming.Terms(), func(name *audit.Expr) bool { return name.NamedIn(r.Reason) }) {
		return plan, invalid("%s repeats a value of the query, and would keep it on the trail and in packages for good", audit.Field("reason")).
			WithHint("give a reference that names nobody, such as a ticket's number")
	}
	plan.Query = sel.Filter.Query.String()
	if err := s.findToErase(ctx, sel, &e, &plan); err != nil {
		return wire.ErasurePlan{}, err
	}
	if e.At, err = s.DB.Erasures.Now(ctx); err != nil {
		return wire.ErasurePlan{}, err
	}
	if e.Rejects, err = s.Eraser.Rejects.Naming(ctx, tenant, naming.NamedIn); err != nil {
		return wire.ErasurePlan{}, fmt.Errorf("%w: %w", archiveDown(), err)
	}
	if e.Exports, err = s.DB.Erasures.ExportsAbout(ctx, tenant, naming.NamedIn); err != nil {
		return wire.ErasurePlan{}, err
	}
	if plan.Reach, plan.Obstacles, err = s.DB.Erasures.Survey(ctx, e); err != nil {
		return wire.ErasurePlan{}, err
	}
	if plan.Rejects, plan.Count = e.Rejects, e.Count(); e.Reason != "" && plan.Count > 0 {
		plan.Erasure = &e
	} else {
		plan.Events = nil
	}
	if err := s.DB.Trail.Record(ctx, audit.Entry{
		By: by, Action: "erasure.plan", Target: e.ID, Tenant: tenant, Reason: fmt.Sprintf("%d events match", plan.Count),
		Details: map[string]string{"details_shown": fmt.Sprint(plan.Events != nil && sel.Filter.ReadsDetails())},
	}); err != nil {
		return wire.ErasurePlan{}, err
	}
	return plan, nil
}

// selectToErase resolves a request. It masks no value, since the secret that is to go may be one that masking would change.
func (s *Service) selectToErase(ctx context.Context, by audit.Caller, tenant string, r wire.ErasureRequest) (sel *selection, naming *audit.Expr, err error) {
	sel = &selection{Query: audit.Query{Tenant: tenant, Details: true, Identities: true}, by: by}
	if sel.tenant, err = s.authorizeErasure(ctx, by, tenant); err != nil {
		return nil, nil, err
	}
	if sel.Range, err = audit.ParseRange(r.From, r.To, r.TZ); err != nil {
		return nil, nil, err
	}
	given, err := audit.ParseQuery(r.Query)
	if err != nil {
		return nil, nil, err
	}
	if given == nil {
		return nil, nil, invalid("%s is required", audit.Field("query")).WithHint("to remove all of a tenant's events, delete the tenant")
	}
	keyring, err := s.Keys.Keyring()
	if err != nil {
		return nil, nil, err
	}
	finder := addressFinder{Service: s, ctx: ctx, sel: sel}
	sel.Filter.Query, err = given.WithWordsInDetails().Rewrite(func(term *audit.Expr) (*audit.Expr, error) {
		if !term.Fingerprinted() {
			return term, nil
		}
		return keyring.Query(tenant, term, false, finder.find)
	})
	return sel, given.Naming(), err
}

func (s *Service) authorizeErasure(ctx context.Context, by audit.Caller, tenant string) (audit.Tenant, error) {
	t, err := s.liveTenant(ctx, by, tenant, audit.Operator)
	if err == nil && tenant == audit.TrailTenant {
		err = invalid("%s is the trail, from which nothing is ever erased", tenant)
	}
	return t, err
}

// findToErase adds the matching events to e and to the plan.
func (s *Service) findToErase(ctx context.Context, sel *selection, e *ledger.Erasure, plan *wire.ErasurePlan) error {
	head, err := s.LedgerHead(ctx, sel.by, sel.Tenant)
	if err != nil {
		return err
	}
	state := ledger.State{Head: head.Head, Days: head.Records}
	keys, err := s.Keys.KeyFile()
	if err != nil {
		return err
	}
	if err := anchor.CheckState(sel.Tenant, state, keys); err != nil {
		return audit.LedgerHalted("the ledger is damaged: " + err.Error())
	}
	events, err := s.Events.Snapshot(ctx, sel.Tenant)
	if err != nil {
		return err
	}
	defer events.Close()
	size, readsDetails := 0, sel.Filter.ReadsDetails()
	err = check.Walk{
		State: state, Ledger: s.Sealed, Events: events, Query: sel.Query, Keys: keys,
		Row: func(row *audit.Event, _ int64, _ ledger.Hash) error {
			e.Add(row)
			for _, text := range row.Texts() {
				*text = strings.Clone(*text) // a cold row's is part of a whole page of its column
			}
			planned := wire.PlannedEvent{Event: presented(row, nil), Commitment: row.Commitment}
			if planned.Event.Details = nil; readsDetails {
				planned.Salt, planned.Details = slices.Clone(row.Salt[:]), string(row.Details)
			}
			if len(plan.Sample) < sampleSize {
				plan.Sample = append(plan.Sample, planned.Event)
			}
			plan.Events, size = append(plan.Events, planned), size+row.Size()-len(row.Details)+len(planned.Details)
			if len(plan.Events) > ledger.MaxErased || size > wire.MaxPlanBytes {
				return audit.Errorf(audit.Invalid, "too_many_events", "one erasure takes up to %d events and %d MiB of them, and more match", ledger.MaxErased, wire.MaxPlanBytes>>20).
					WithFix(audit.Fix{Field: "to", Value: row.Time.String(), Note: "then erase the rest"})
			}
			return nil
		},
		Erased:         func(check.Erased, int64, *audit.Event) error { return nil },
		RowWithoutLeaf: func(*audit.Event, bool) error { plan.Unsealed++; return nil },
		Found: func(f check.Finding) error {
			what := "the ledger is damaged"
			if f.Row != nil { // its own message would have the row's id
				what = fmt.Sprintf("the row of %s is %s", f.Row.Time, f.Kind)
			}
			return audit.Errorf(audit.Conflict, audit.CodeLedgerMismatch, "nothing can be erased here, since %s", what).
				WithHint("`exhibit ledger check` names all the damage; repair it, or leave it out of the range")
		},
	}.Run(ctx)
	if audit.CodeOf(err) == audit.CodeLedgerMismatch {
		if now, err := s.DB.Ledgers.Get(ctx, sel.Tenant); err == nil && countTombstones(now.State) > countTombstones(state) {
			return audit.PurgedMeanwhile()
		}
	}
	return err
}
