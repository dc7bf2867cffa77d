package dynamo

import (
	"context"
	"errors"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"golang.org/x/sync/errgroup"

	"exhibit/internal/audit"
)

// rowsPerSave is how many rows a revisit reads between saves of its progress.
const rowsPerSave = 5000

// Upkeep implements store.EventStore. It makes the revisits that are due: it postpones Expires where a
// hold or a longer retention needs the items, and deletes items that appeared after their day was
// purged.
func (s *Store) Upkeep(ctx context.Context) error {
	revisits, err := s.dueRevisits(ctx)
	errs := []error{err}
	for _, v := range revisits {
		if v.Expires == 0 {
			err = s.purgeAgain(ctx, v)
		} else {
			err = s.postponeExpiries(ctx, v)
		}
		if err == nil {
			err = s.finishRevisit(ctx, v, s.RevisitPause)
		}
		if errs = append(errs, failure("revisit "+v.Tenant+"/"+v.Day.String(), err)); ctx.Err() != nil {
			break
		}
	}
	return errors.Join(errs...)
}

func (s *Store) purgeAgain(ctx context.Context, v revisit) error {
	for {
		if done, err := s.purge(ctx, v.Tenant, v.Day); err != nil || done {
			return err
		}
	}
}

// postponeExpiries makes sure that none of the day's items expires before v.Expires.
func (s *Store) postponeExpiries(ctx context.Context, v revisit) error {
	seconds := v.Expires.UTC().Unix()
	var early []item
	flush := func() error {
		updates, ctx := errgroup.WithContext(ctx)
		updates.SetLimit(inFlight)
		for _, key := range early {
			updates.Go(func() error { return s.postponeExpiry(ctx, key, v.Expires) })
		}
		early = nil
		return updates.Wait()
	}
	rows := 0
	for r, err := range s.indexRows(ctx, audit.Query{Tenant: v.Tenant, Range: audit.Range{From: v.From, To: v.Day.Range().To}}, 0) {
		if err != nil {
			return err
		}
		if expires, ok := r.item[attrExpires].(*types.AttributeValueMemberN); ok {
			if at, err := strconv.ParseInt(expires.Value, 10, 64); err != nil || at < seconds {
				early = append(early, r.item.key())
			}
		}
		if rows++; rows%rowsPerSave == 0 {
			if err := flush(); err != nil {
				return err
			}
			v.From = r.Time
			if err := s.saveRevisit(ctx, v); err != nil {
				return err
			}
		}
	}
	return flush()
}

// postponeExpiry updates one item. Its condition keeps it from making an expiry earlier, and from
// recreating a deleted item.
func (s *Store) postponeExpiry(ctx context.Context, key item, to audit.Micros) error {
	update := "SET " + attrExpires + " = :to"
	if to == audit.MaxTime {
		update = "REMOVE " + attrExpires
	}
	_, err := s.client.UpdateItem(ctx, &dynamodb.UpdateItemInput{
		TableName: &s.client.Table, Key: key, UpdateExpression: &update,
		ConditionExpression: new(attrExpires + " < :to"), ExpressionAttributeValues: item{":to": number(to.UTC().Unix())},
	})
	if _, unchanged := errors.AsType[*types.ConditionalCheckFailedException](err); unchanged {
		return nil
	}
	return err
}
