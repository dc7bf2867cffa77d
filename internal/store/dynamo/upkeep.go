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

// rowsPerSave is how much of a revisit an interruption can cost.
const rowsPerSave = 5000

// Upkeep implements store.EventStore. It moves Expires where a
// hold or a raised retention needs the items for longer, and deletes what has
// turned up on days that were purged.
func (s *Store) Upkeep(ctx context.Context) error {
	revisits, err := s.dueRevisits(ctx)
	errs := []error{err}
	for _, w := range revisits {
		if w.Expires == 0 {
			err = s.purgeAgain(ctx, w)
		} else {
			err = s.postpone(ctx, w)
		}
		if err == nil {
			err = s.finishRevisit(ctx, w, s.RevisitPause)
		}
		if errs = append(errs, failure("revisit "+w.Tenant+"/"+w.Day.String(), err)); ctx.Err() != nil {
			break
		}
	}
	return errors.Join(errs...)
}

func (s *Store) purgeAgain(ctx context.Context, w revisit) error {
	for {
		if done, err := s.purge(ctx, w.Tenant, w.Day); err != nil || done {
			return err
		}
	}
}

// postpone makes sure that none of the day's items expires before w.Expires.
func (s *Store) postpone(ctx context.Context, w revisit) error {
	seconds := w.Expires.UTC().Unix()
	var early []item
	flush := func() error {
		updates, ctx := errgroup.WithContext(ctx)
		updates.SetLimit(inFlight)
		for _, key := range early {
			updates.Go(func() error { return s.moveExpiry(ctx, key, w.Expires) })
		}
		early = nil
		return updates.Wait()
	}
	rows := 0
	for r, err := range s.indexRows(ctx, audit.Query{Tenant: w.Tenant, Range: audit.Range{From: w.From, To: w.Day.Range().To}}, 0) {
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
			w.From = r.Time
			if err := s.saveRevisit(ctx, w); err != nil {
				return err
			}
		}
	}
	return flush()
}

// moveExpiry never brings an expiry forward, nor a deleted item back.
func (s *Store) moveExpiry(ctx context.Context, key item, to audit.Micros) error {
	update := "SET " + attrExpires + " = :to"
	if to == audit.MaxTime {
		update = "REMOVE " + attrExpires
	}
	_, err := s.client.UpdateItem(ctx, &dynamodb.UpdateItemInput{
		TableName: &s.client.Table, Key: key, UpdateExpression: &update,
		ConditionExpression: new(attrExpires + " < :to"), ExpressionAttributeValues: item{":to": number(to.UTC().Unix())},
	})
	if _, needless := errors.AsType[*types.ConditionalCheckFailedException](err); needless {
		return nil
	}
	return err
}
