package dynamo

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"golang.org/x/sync/errgroup"

	"exhibit/internal/audit"
)

const (
	// purgePage is how many items one call deletes from each index shard: one second's write capacity.
	purgePage = 1000
	// deletesPerChunk is DynamoDB's limit for BatchWriteItem.
	deletesPerChunk = 25
)

// Purge implements store.EventStore. The index may show an item late, so it schedules a revisit of the day.
func (s *Store) Purge(ctx context.Context, tenant string, day audit.Day) (done bool, err error) {
	if done, err = s.purge(ctx, tenant, day); err != nil || !done {
		return false, failure("purge events", err)
	}
	err = s.scheduleRevisit(ctx, tenant, day, s.RevisitPause)
	return err == nil, err
}

// purge deletes some of the day's items or, if it finds none, of its objects.
func (s *Store) purge(ctx context.Context, tenant string, day audit.Day) (done bool, err error) {
	t, err := s.Tenants.Get(ctx, tenant)
	if err != nil {
		return false, err
	}
	var found atomic.Bool
	shards, each := errgroup.WithContext(ctx)
	for shard := range t.Shards {
		shards.Go(func() error {
			in := s.shardQuery(audit.Query{Tenant: tenant, Range: day.Range()}, day, shard)
			in.Limit, in.ProjectionExpression = new(int32(purgePage)), new(attrSession+", "+attrEvent)
			for page, err := range s.client.Pages(each, in) {
				if err != nil {
					return err
				}
				if len(page.Items) > 0 {
					found.Store(true)
					return s.deleteItems(each, page.Items)
				}
			}
			return nil
		})
	}
	if err := shards.Wait(); err != nil || found.Load() {
		return false, err
	}
	return s.deleteObjects(ctx, objectPrefix(tenant, day))
}

// Remove implements store.HotStore. An item's key cannot be made from an event's, so it reads the index.
func (s *Store) Remove(ctx context.Context, tenant string, keys []audit.Key) error {
	var items []map[string]types.AttributeValue
	for r, err := range s.indexRows(ctx, audit.Query{Tenant: tenant, Range: audit.Range{From: keys[0].Time, To: keys[len(keys)-1].Time + 1}}, 0) {
		if err != nil {
			return failure("delete moved events", err)
		}
		if _, moved := slices.BinarySearchFunc(keys, r.Key, audit.Key.Compare); moved {
			items = append(items, r.item.key())
		}
	}
	return failure("delete moved events", s.deleteItems(ctx, items))
}

// vacateTime limits how long Vacate holds up late events of its day.
const vacateTime = 5 * time.Second

// Vacate implements store.HotStore. It deletes the day's objects only while no event of the day
// can arrive, since a late one's objects would go with them.
func (s *Store) Vacate(ctx context.Context, tenant string, day audit.Day) error {
	return failure("delete the objects of moved events", s.DB.MarkEmptied(ctx, tenant, day, func(ctx context.Context) (done bool, err error) {
		limited, cancel := context.WithTimeout(ctx, vacateTime)
		defer cancel()
		for !done && err == nil {
			done, err = s.deleteObjects(limited, objectPrefix(tenant, day))
		}
		if limited.Err() != nil {
			return false, ctx.Err()
		}
		return done, err
	}))
}

func (s *Store) deleteItems(ctx context.Context, items []map[string]types.AttributeValue) error {
	for chunk := range slices.Chunk(items, deletesPerChunk) {
		left := make([]types.WriteRequest, len(chunk))
		for i, it := range chunk {
			left[i].DeleteRequest = &types.DeleteRequest{Key: item(it).key()}
		}
		// This loop ends: DynamoDB returns an error if it processes none of the items.
		for attempt := 0; ; attempt++ {
			out, err := s.client.BatchWriteItem(ctx, &dynamodb.BatchWriteItemInput{RequestItems: map[string][]types.WriteRequest{s.client.Table: left}})
			if err != nil {
				return err
			}
			if left = out.UnprocessedItems[s.client.Table]; len(left) == 0 {
				break
			}
			if err := pause(ctx, attempt); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Store) deleteObjects(ctx context.Context, prefix string) (done bool, err error) {
	var keys []string
	for o, err := range s.Archive.List(ctx, prefix) {
		if err != nil {
			return false, err
		}
		if keys = append(keys, o.Key); len(keys) == purgePage {
			break
		}
	}
	var deletes errgroup.Group
	deletes.SetLimit(inFlight / 4)
	for _, key := range slices.Compact(slices.Clone(keys)) {
		deletes.Go(func() error { return s.Archive.Delete(ctx, key) })
	}
	if err := deletes.Wait(); err != nil || len(keys) == purgePage {
		return false, err
	}
	// A crash may have left an incomplete upload.
	for upload, err := range s.Archive.Uploads(ctx, prefix) {
		if err == nil {
			err = s.Archive.Abort(ctx, upload)
		}
		if err != nil {
			return false, err
		}
	}
	return true, nil
}
