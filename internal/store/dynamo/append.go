package dynamo

import (
	"context"
	"errors"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"golang.org/x/sync/errgroup"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
	"exhibit/internal/store/lease"
)

// Append implements store.EventStore.
func (s *Store) Append(ctx context.Context, tenant string, events []audit.Event) ([]bool, error) {
	return s.AppendCompared(ctx, tenant, events, nil)
}

// AppendCompared implements store.HotStore.
func (s *Store) AppendCompared(ctx context.Context, tenant string, events []audit.Event, compared audit.Compared) ([]bool, error) {
	stored := make([]bool, len(events))
	if len(events) == 0 {
		return stored, nil
	}
	received, err := s.nextReceivedAt(ctx, tenant)
	if err != nil {
		return nil, err
	}
	in := planIntent(tenant, received, events)
	admitted, err := s.openIntent(ctx, in, events, compared)
	if err != nil {
		return nil, err
	}
	// A crash from here on leaves an open intent and perhaps some of its items, for Recover to settle.
	holders, err := s.settle(ctx, in, func(ctx context.Context, w write) (audit.Key, error) {
		it, objects := newItem(tenant, &events[w.Position], w, admitted)
		for _, o := range objects {
			if err := s.writeObject(ctx, tenant, w.Time.Day(), o); err != nil {
				return audit.Key{}, err
			}
		}
		holder, fenced, err := s.put(ctx, it, received)
		if fenced {
			err = audit.ErrLeaseLost
		}
		return holder, err
	}, true)
	if errors.Is(err, audit.ErrLeaseLost) {
		err = unavailable("the batch took too long to store, and was abandoned")
	}
	if err != nil {
		if ctx.Err() == nil { // the sender is not told the cause
			s.Log.Warn("a batch was not stored in full", "tenant", tenant, "error", err)
		}
		return nil, failure("store events", err)
	}
	var originals []audit.Key
	for i, w := range in.Writes {
		if stored[w.Position] = holders[i] == w.Key; !stored[w.Position] {
			originals = append(originals, holders[i])
		}
	}
	// A duplicate is acknowledged too, so first make sure that the original will be sealed.
	if err := s.awaitSettled(ctx, tenant, originals); err != nil {
		return nil, failure("store events", err)
	}
	return stored, nil
}

// planIntent gives the events their keys, and returns an intent with one write for each distinct event.
func planIntent(tenant string, received audit.Micros, events []audit.Event) intent {
	type place struct {
		time audit.Micros
		at   address
	}
	in := intent{Tenant: tenant, ReceivedAt: received, Writes: make([]write, 0, len(events))}
	taken := make(map[place]bool, len(events))
	for i := range events {
		e := &events[i]
		e.ReceivedAt, e.Position = received, uint32(i)
		if p := (place{e.Time, addressOf(e)}); !taken[p] {
			taken[p] = true
			in.Writes = append(in.Writes, write{Leaf: ledger.LeafOf(tenant, e), Address: p.at})
		}
	}
	return in
}

// settle completes an intent. It calls fill for each write, which puts an item or a fence at the
// address and returns the key of the event that is there. It then gives the sealer the leaves of the
// events that this intent wrote. Once an address is filled, whether this intent wrote it never
// changes, so every process that settles the intent finds the same leaves. own says that the caller
// opened the intent.
func (s *Store) settle(ctx context.Context, in intent, fill func(context.Context, write) (audit.Key, error), own bool) ([]audit.Key, error) {
	held, stop := lease.Keep(ctx, s.Lease, func(ctx context.Context) error { return s.renewIntent(ctx, in) })
	holders := make([]audit.Key, len(in.Writes))
	puts, putting := errgroup.WithContext(held)
	puts.SetLimit(inFlight)
	begun := 0
	for ; begun < len(in.Writes) && putting.Err() == nil; begun++ {
		i := begun
		puts.Go(func() (err error) {
			holders[i], err = fill(putting, in.Writes[i])
			return err
		})
	}
	err := puts.Wait()
	if held.Err() != nil && (err != nil || begun < len(in.Writes)) {
		err = context.Cause(held)
	}
	stop()

	// Settle what was written even if the caller has cancelled.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	if err == nil {
		var written []ledger.Leaf
		for i, w := range in.Writes {
			if holders[i] == w.Key {
				written = append(written, w.Leaf)
			}
		}
		err = s.settleIntent(ctx, in, written)
	}
	if err != nil && own {
		in.Writes = in.Writes[:begun]
		_ = s.abandonIntent(ctx, in) // if this fails, the lease expires
	}
	return holders, err
}

// put writes an item of the batch that was received at the given time, unless the key holds an event,
// or a fence against this batch or a later one. It returns the key of the event now there, if any.
func (s *Store) put(ctx context.Context, it item, received audit.Micros) (holder audit.Key, fenced bool, err error) {
	_, err = s.client.PutItem(ctx, &dynamodb.PutItemInput{
		TableName: &s.client.Table, Item: it,
		ConditionExpression:                 new("attribute_not_exists(" + attrEvent + ") OR " + attrFence + " < :received"),
		ExpressionAttributeValues:           item{":received": number(int64(received))},
		ReturnValuesOnConditionCheckFailure: types.ReturnValuesOnConditionCheckFailureAllOld,
	})
	// If the SDK repeated the put after a lost response, the existing item is the one that it wrote.
	if taken, ok := errors.AsType[*types.ConditionalCheckFailedException](err); ok {
		it = taken.Item
	} else if err != nil {
		return holder, false, err
	}
	if it[attrFence] != nil {
		return holder, true, nil
	}
	holder, err = parseOrderKey(it.text(attrOrder))
	return holder, false, err
}

// awaitSettled returns once the batches that wrote these events are settled. It settles any whose
// lease has expired.
func (s *Store) awaitSettled(ctx context.Context, tenant string, originals []audit.Key) error {
	receivedAt := make([]audit.Micros, len(originals))
	for i, k := range originals {
		receivedAt[i] = k.ReceivedAt
	}
	deadline := time.Now().Add(2 * s.Lease)
	for attempt := 0; len(receivedAt) > 0; attempt++ {
		open, unknown, err := s.batchStatus(ctx, tenant, originals)
		if unknown {
			return audit.Errorf(audit.Unavailable, "table_ahead_of_ledger", "the table holds some of these events, but the ledger does not know them").
				WithHint("if Postgres was restored, restore the table to the same moment; `exhibit ledger check` names the events")
		}
		if err != nil || !open {
			return err
		}
		found, err := s.recoverOne(ctx, tenant, receivedAt)
		switch {
		case err != nil:
			return err
		case found:
		case time.Now().After(deadline):
			return unavailable("an earlier request with some of these events is still in progress")
		default:
			if err := pause(ctx, min(attempt, 4)); err != nil {
				return err
			}
		}
	}
	return nil
}
