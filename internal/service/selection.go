package service

import (
	"context"
	"fmt"
	"slices"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/store/postgres"
	"exhibit/internal/wire"
)

// selection is a caller's choice of events, authorised and with its values as they are stored.
// Searches, counts and exports all start from one.
type selection struct {
	audit.Query
	by     audit.Caller
	tenant audit.Tenant
	// addresses says that the caller is shown kept addresses, and byAddress that those chose the events.
	addresses, byAddress bool
	// erased describes the erased events of the range.
	erased postgres.Erased
}

// The actions under which the trail records a reading.
const (
	actionReadDetails   = "tenant.read_details"
	actionReadAddresses = "tenant.read_addresses"
	actionSearch        = "tenant.search"
)

// selectEvents resolves all of a search but its order and paging, for a caller who reads the stores.
func (s *Service) selectEvents(ctx context.Context, by audit.Caller, tenant string, search wire.Search) (*selection, error) {
	sel, err := s.resolveSearch(ctx, by, tenant, search)
	if err == nil {
		sel.erased, err = s.DB.Ledgers.ErasedIn(ctx, tenant, sel.Range)
	}
	if err != nil {
		return nil, err
	}
	return sel, sel.refuseIfErasedAreBack()
}

func (s *Service) resolveSearch(ctx context.Context, by audit.Caller, tenant string, search wire.Search) (*selection, error) {
	sel := &selection{Query: audit.Query{Tenant: tenant, Details: search.IncludeDetails}, by: by, addresses: search.IncludeAddresses}
	var err error
	if sel.Details {
		err = s.authorizeDetails(ctx, sel)
	}
	if err == nil && sel.addresses {
		err = s.authorizeAddresses(ctx, sel, "include_addresses")
	}
	if err == nil && sel.tenant.Name == "" {
		sel.tenant, err = s.authorizedTenant(ctx, by, tenant, audit.Reader)
	}
	if err != nil {
		return nil, err
	}
	if sel.Range, err = parseRange(search.Range, search.From, search.To, search.TZ); err != nil {
		return nil, err
	}
	return sel, s.resolveFilter(ctx, sel, search.Filter, search.Query)
}

// parseRange resolves a named range, or else the bounds.
func parseRange(name, from, to, tz string) (_ audit.Range, err error) {
	if name != "" && from+to != "" {
		return audit.Range{}, audit.Errorf(audit.Invalid, "invalid_range", "a named range takes the place of from and to").WithHint("give one or the other")
	}
	if name != "" {
		if from, to, err = audit.NamedRange(name, tz, time.Now()); err != nil {
			return audit.Range{}, err
		}
	}
	return audit.ParseRange(from, to, tz)
}

// resolveFilter sets sel's filter. It refuses a query that needs a right which the caller lacks.
func (s *Service) resolveFilter(ctx context.Context, sel *selection, given audit.FilterInput, text string) error {
	keyring, err := s.Keys.Keyring()
	if err != nil {
		return err
	}
	if sel.Filter, err = keyring.Filter(sel.Tenant, given); err != nil {
		return err
	}
	query, err := audit.ParseQuery(text)
	if err != nil {
		return err
	}
	finder := addressFinder{Service: s, ctx: ctx, sel: sel}
	if query, err = keyring.Query(sel.Tenant, query, sel.Details, finder.find); err != nil {
		return err
	}
	if sel.Filter.Query = audit.And(sel.Filter.Query, query); len(sel.Filter.Expr().String()) > audit.MaxStoredQueryBytes {
		return invalid("the filters have too many values").WithHint("split them over several requests")
	}
	if sel.Filter.ReadsDetails() && !sel.Details {
		return s.authorizeDetails(ctx, sel)
	}
	return nil
}

// Limits on the terms of one query that are looked up among the kept addresses.
const (
	maxAddressTerms   = 16
	maxAddressMatches = 10_000
)

// addressFinder looks up the networks and patterns of one query.
type addressFinder struct {
	*Service
	ctx            context.Context
	sel            *selection
	terms, matches int
}

// find implements redact.FindKept.
func (f *addressFinder) find(term *audit.Expr, match func(string) bool) (found []string, err error) {
	if !f.sel.tenant.KeepAddresses {
		cause := audit.AddressesNotKept(f.sel.Tenant, "a network or a pattern in "+term.Field)
		return nil, audit.InvalidQuery(term.Position, "%s", cause.Message).WithFix(*cause.Fix)
	}
	if f.terms++; f.terms > maxAddressTerms {
		return nil, audit.InvalidQuery(term.Position, "more than %d terms have a network or a pattern of addresses", maxAddressTerms).
			WithHint("list them in one term, with commas between")
	}
	if err := f.authorizeAddresses(f.ctx, f.sel, ""); err != nil {
		return nil, err
	}
	f.sel.byAddress = true
	err = f.DB.Addresses.Each(f.ctx, f.sel.Tenant, term.Field, f.sel.Range, func(fingerprint, value string) error {
		if !match(value) {
			return nil
		}
		if f.matches++; f.matches > maxAddressMatches {
			return audit.InvalidQuery(term.Position, "it matches more than %d addresses", maxAddressMatches).WithHint("use a smaller network or a shorter range")
		}
		found = append(found, fingerprint)
		return nil
	})
	return found, err
}

// authorizeDetails refuses a caller who may not read the tenant's details, and puts that on the trail.
func (s *Service) authorizeDetails(ctx context.Context, sel *selection) (err error) {
	if sel.tenant, err = s.authorizedTenant(ctx, sel.by, sel.Tenant, audit.Auditor); err == nil && !sel.tenant.AllowDetails {
		err = audit.DetailsNotAllowed(sel.Tenant)
	}
	s.recordRefusal(ctx, sel.entry(actionReadDetails), err)
	return err
}

// authorizeAddresses is authorizeDetails for the kept addresses, which what needs.
func (s *Service) authorizeAddresses(ctx context.Context, sel *selection, what string) (err error) {
	if sel.tenant, err = s.authorizedTenant(ctx, sel.by, sel.Tenant, audit.Auditor); err == nil && !sel.tenant.KeepAddresses {
		err = audit.AddressesNotKept(sel.Tenant, what)
	}
	s.recordRefusal(ctx, sel.entry(actionReadAddresses), err)
	return err
}

func (sel *selection) entry(action string) audit.Entry {
	return audit.Entry{By: sel.by, Action: action, Target: sel.Tenant, Tenant: sel.Tenant}
}

// record puts a reading on the trail, once for each reason that it belongs there: it read details, it read
// addresses, or else the tenant records all searches. The caller may be answered only if that succeeds.
// events names those whose details or addresses are shown.
func (s *Service) record(ctx context.Context, sel *selection, reason, events string) error {
	var actions []string
	if sel.Details || sel.Filter.ReadsDetails() {
		actions = append(actions, actionReadDetails)
	}
	if sel.addresses || sel.byAddress {
		actions = append(actions, actionReadAddresses)
	}
	if actions == nil && sel.tenant.RecordSearches {
		actions = append(actions, actionSearch)
	}
	for _, action := range actions {
		e := sel.entry(action)
		e.Reason, e.Details = reason, map[string]string{"from": sel.Range.From.String(), "to": sel.Range.To.String()}
		if !sel.Filter.Empty() {
			e.Details["query"] = sel.Filter.ForTrail()
		}
		if events != "" {
			e.Details["events"] = events
		}
		if err := s.DB.Trail.Record(ctx, e); err != nil {
			return err
		}
	}
	return nil
}

// notes returns what the caller should know of an answer. It is told if nothing at all matched.
func (sel *selection) notes(given audit.FilterInput, query string, nothing bool) (n wire.Notes) {
	n.Erased = sel.erased.Events
	if parsed, err := audit.ParseQuery(query); nothing && err == nil {
		n.Hint, n.SuggestedQuery = given.Suggestion(parsed)
	}
	if since := sel.tenant.AddressesSince; n.Hint == "" && since != 0 && (sel.addresses || sel.byAddress) {
		n.Hint = fmt.Sprintf("addresses have been kept since %s; an event that arrived earlier may be shown without its address, and be missed by a network or a pattern",
			since.UTC().Format(time.RFC3339))
	}
	return n
}

// lookUp returns what the fingerprints stand for, as far as that is kept, if the caller has asked to see it.
func (s *Service) lookUp(ctx context.Context, sel *selection, fingerprints []string) (map[string]string, error) {
	if !sel.addresses {
		return nil, nil
	}
	slices.Sort(fingerprints)
	return s.DB.Addresses.Lookup(ctx, sel.Tenant, slices.Compact(fingerprints))
}
