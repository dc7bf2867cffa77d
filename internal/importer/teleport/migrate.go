package teleport

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"golang.org/x/sync/errgroup"

	"exhibit/internal/audit"
	"exhibit/internal/store/dynamo"
)

const (
	scanSegments = 4
	// updatesInFlight is for each segment.
	updatesInFlight = 8
	// maxPasses is how many times the table is read before giving up on a Teleport
	// that keeps writing items without a date.
	maxPasses = 4
)

// Migration adds the date index to a table. It keeps no state outside the table,
// so if it is interrupted, running it again finishes it.
type Migration struct {
	Client       *dynamo.Client
	DryRun       bool
	DropOldIndex bool
	// Step is told what comes next, and about how many items that reads.
	Step func(what string, items int64)
	// Progress is told of items that have been read. Calls do not overlap.
	Progress func(items int64)
}

// Report says what a migration did or, in a dry run, would do.
type Report struct {
	DryRun     bool  `json:"dry_run"`
	IndexAdded bool  `json:"index_added"`
	Items      int64 `json:"items"`
	Dated      int64 `json:"dated"`
	// Undatable items have no CreatedAt to take a date from.
	Undatable       int64 `json:"undatable"`
	OldIndexDropped bool  `json:"old_index_dropped"`
	OldIndexRemains bool  `json:"old_index_remains"`
}

// Run adds the index, gives every item a date, reads the table until none lacks
// one, and only then drops the old index.
func (m Migration) Run(ctx context.Context) (Report, error) {
	r := Report{DryRun: m.DryRun}
	table, err := describe(ctx, m.Client)
	if err != nil {
		return r, err
	}
	old := dynamo.FindIndex(table, OldIndex)
	r.OldIndexRemains = old != nil && old.IndexStatus != types.IndexStatusDeleting
	if r.IndexAdded = dynamo.FindIndex(table, dynamo.DateIndex) == nil; r.IndexAdded && !m.DryRun {
		m.Step("adding the index "+dynamo.DateIndex, 0)
		if err := m.addIndex(ctx, table); err != nil {
			return r, err
		}
	}
	if err := m.dateAll(ctx, &r, aws.ToInt64(table.ItemCount)); err != nil {
		return r, err
	}
	if !m.DryRun {
		if err := m.awaitIndex(ctx); err != nil {
			return r, err
		}
	}
	if !m.DropOldIndex || !r.OldIndexRemains {
		return r, nil
	}
	if !m.DryRun {
		m.Step("dropping the index "+OldIndex, 0)
		if _, err := m.Client.UpdateTable(ctx, &dynamodb.UpdateTableInput{
			TableName:                   &m.Client.Table,
			GlobalSecondaryIndexUpdates: []types.GlobalSecondaryIndexUpdate{{Delete: &types.DeleteGlobalSecondaryIndexAction{IndexName: new(OldIndex)}}},
		}); err != nil {
			return r, fmt.Errorf("drop the index %s: %w", OldIndex, err)
		}
	}
	r.OldIndexDropped, r.OldIndexRemains = true, false
	return r, nil
}

func (m Migration) addIndex(ctx context.Context, table *types.TableDescription) error {
	index := &types.CreateGlobalSecondaryIndexAction{
		IndexName: new(dynamo.DateIndex), KeySchema: dynamo.KeySchema(attrDate, attrCreated),
		Projection: &types.Projection{ProjectionType: types.ProjectionTypeAll},
	}
	if mode := table.BillingModeSummary; mode == nil || mode.BillingMode != types.BillingModePayPerRequest {
		index.ProvisionedThroughput = &types.ProvisionedThroughput{
			ReadCapacityUnits: table.ProvisionedThroughput.ReadCapacityUnits, WriteCapacityUnits: table.ProvisionedThroughput.WriteCapacityUnits,
		}
	}
	_, err := m.Client.UpdateTable(ctx, &dynamodb.UpdateTableInput{
		TableName: &m.Client.Table, GlobalSecondaryIndexUpdates: []types.GlobalSecondaryIndexUpdate{{Create: index}},
		AttributeDefinitions: []types.AttributeDefinition{
			{AttributeName: new(attrDate), AttributeType: types.ScalarAttributeTypeS},
			{AttributeName: new(attrCreated), AttributeType: types.ScalarAttributeTypeN},
		},
	})
	if err != nil {
		return fmt.Errorf("add the index %s: %w", dynamo.DateIndex, err)
	}
	return nil
}

func (m Migration) awaitIndex(ctx context.Context) error {
	for attempt := range dynamo.Backoff.Attempts(ctx) {
		table, err := describe(ctx, m.Client)
		if err != nil || table.TableStatus == types.TableStatusActive && ready(dynamo.FindIndex(table, dynamo.DateIndex)) {
			return err
		}
		if attempt == 0 {
			m.Step("waiting for DynamoDB to build the index", 0)
		}
	}
	return ctx.Err()
}

func (m Migration) dateAll(ctx context.Context, r *Report, estimate int64) error {
	r.Items = estimate
	for what, passes := "looking for items without a date", 1; ; what, passes = "checking that every item has its date", passes+1 {
		m.Step(what, r.Items)
		found, err := m.pass(ctx)
		r.Items, r.Dated, r.Undatable = found.Items, r.Dated+found.Dated, found.Undatable
		switch {
		case err != nil:
			return fmt.Errorf("date the items of %s: %w", m.Client.Table, err)
		case found.Undatable > 0:
			return audit.Errorf(audit.Conflict, "undatable_items", "%d items have no %s in whole seconds, such as %.200q", found.Undatable, attrCreated, found.example).
				WithHint("fix or delete them, and run this again")
		case found.Dated == 0 || m.DryRun:
			return nil
		case passes == maxPasses:
			return audit.Errorf(audit.Conflict, "undated_items", "new items without a date keep arriving").
				WithHint("upgrade or stop the Teleport that writes them, and run this again")
		}
	}
}

type passResult struct {
	Report
	example string
}

// pass reads the whole table, and gives a date to the items that have none.
func (m Migration) pass(ctx context.Context) (found passResult, err error) {
	var mu sync.Mutex
	segments, ctx := errgroup.WithContext(ctx)
	for segment := range int32(scanSegments) {
		pages := dynamodb.NewScanPaginator(m.Client, &dynamodb.ScanInput{
			TableName: &m.Client.Table, Segment: &segment, TotalSegments: new(int32(scanSegments)), ConsistentRead: new(true),
			FilterExpression: new("attribute_not_exists(" + attrDate + ")"), ProjectionExpression: new(attrSession + ", " + attrIndex + ", " + attrCreated),
		})
		segments.Go(func() error {
			for pages.HasMorePages() {
				page, err := pages.NextPage(ctx)
				if err != nil {
					return err
				}
				undatable, err := m.addDates(ctx, page.Items)
				if err != nil {
					return err
				}
				mu.Lock()
				found.Items += int64(page.ScannedCount)
				found.Dated += int64(len(page.Items) - len(undatable))
				if found.Undatable += int64(len(undatable)); len(undatable) > 0 {
					found.example = recordOf(undatable[0]).Key
				}
				m.Progress(int64(page.ScannedCount))
				mu.Unlock()
			}
			return nil
		})
	}
	err = segments.Wait()
	return found, err
}

// addDates sets each item's date. It neither replaces a date, nor recreates an
// item that has just expired.
func (m Migration) addDates(ctx context.Context, items []item) (undatable []item, err error) {
	updates, ctx := errgroup.WithContext(ctx)
	updates.SetLimit(updatesInFlight)
	for _, it := range items {
		created, ok := createdAt(it)
		if !ok {
			undatable = append(undatable, it)
		}
		if !ok || m.DryRun {
			continue
		}
		updates.Go(func() error {
			_, err := m.Client.UpdateItem(ctx, &dynamodb.UpdateItemInput{
				TableName: &m.Client.Table, Key: item{attrSession: it[attrSession], attrIndex: it[attrIndex]},
				UpdateExpression:          new("SET " + attrDate + " = :date"),
				ConditionExpression:       new("attribute_exists(" + attrSession + ") AND attribute_not_exists(" + attrDate + ")"),
				ExpressionAttributeValues: item{":date": text(created.Format(time.DateOnly))},
			})
			if _, skipped := errors.AsType[*types.ConditionalCheckFailedException](err); skipped {
				return nil
			}
			return err
		})
	}
	return undatable, updates.Wait()
}
