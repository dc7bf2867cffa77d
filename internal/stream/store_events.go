package stream

import (
	"context"
	"errors"
	"slices"

	"exhibit/internal/audit"
	"exhibit/internal/retry"
)

// recordsPerChunk is how many records are grouped into one write for each tenant.
const recordsPerChunk = 1000

// storeEvents passes the items' events to intake. It works in chunks, in order, so that after a
// failure the earliest records are done and the retry can start further on.
func (r *run) storeEvents(ctx context.Context, items []*item) error {
	for chunk := range slices.Chunk(items, recordsPerChunk) {
		var names []string
		byTenant := map[string][]*item{}
		for _, it := range chunk {
			if it.event != nil && it.refusal == nil {
				if byTenant[it.tenant] == nil {
					names = append(names, it.tenant)
				}
				byTenant[it.tenant] = append(byTenant[it.tenant], it)
			}
		}
		for _, name := range names {
			if err := r.submit(ctx, name, byTenant[name]); err != nil {
				return err
			}
		}
	}
	return nil
}

// submit stores one tenant's events, or gives each its refusal.
func (r *run) submit(ctx context.Context, name string, items []*item) error {
	tenant, err := r.tenants.Get(ctx, name)
	if e, ok := errors.AsType[*audit.Error](err); ok && e.Kind == audit.NotFound {
		for _, it := range items {
			it.refusal = refuse(CauseUnknownTenant, "there is no tenant %s", quoted(name))
		}
		return nil
	}
	if err != nil {
		return err
	}
	if tenant.Deleted() {
		r.discard(name, items)
		return nil
	}
	for {
		throttled, ok := errors.AsType[*audit.Error](r.intake.CheckRate(tenant))
		if !ok {
			break
		}
		if retry.Sleep(ctx, throttled.RetryAfter) != nil { // wait: the stream buffers the burst
			return throttled
		}
	}
	events := make([]audit.Submission, len(items))
	for i, it := range items {
		events[i] = *it.event
	}
	receipt, refused, err := r.intake.SubmitValid(ctx, tenant, events)
	if audit.CodeOf(err) == audit.CodeNoSuchTenant { // it was deleted just now
		r.discard(name, items)
		return nil
	}
	if err != nil {
		return err
	}
	r.result.Events += receipt.Accepted
	r.result.Duplicates += receipt.Duplicates
	for _, bad := range refused {
		items[bad.Index].refusal = refuseEvent(bad)
	}
	for _, it := range items {
		it.done = it.refusal == nil
	}
	return nil
}

// discard ends the items of a deleted tenant. Setting them aside would keep what its deletion is to remove.
func (r *run) discard(tenant string, items []*item) {
	for _, it := range items {
		it.refusal, it.done = refuse(CauseUnknownTenant, "tenant %s is deleted", quoted(tenant)), true
	}
	r.log.Warn("records of a deleted tenant were discarded", "shard", r.Shard, "tenant", tenant, "records", len(items))
}
