package teleport

import (
	"context"
	"fmt"
	"iter"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"exhibit/internal/audit"
	"exhibit/internal/store/dynamo"
)

// Page is some records, and the position after them.
type Page struct {
	Records []Record
	End     Position
}

// Read yields the items whose CreatedAt, a whole second, overlaps r. It starts
// after from, which may be nil. It never writes to the table.
func Read(ctx context.Context, c *dynamo.Client, r audit.Range, from *Position) iter.Seq2[Page, error] {
	return func(yield func(Page, error) bool) {
		w := window{client: c, first: r.From.UTC().Unix(), last: (r.To - 1).UTC().Unix()}
		// A day more on each side finds items that were dated in a local zone.
		first, last := r.FirstDay()-1, min(r.LastDay(), audit.MicrosOf(time.Now()).Day()+1)+1
		err := w.checkIndexed(ctx)
		if err == nil && from != nil && from.Date > last {
			err = audit.Errorf(audit.Invalid, "invalid_checkpoint", "the checkpoint is at %s, after the end of the range", from.Date).
				WithHint("give a later --to, or start without the checkpoint")
		}
		if err != nil {
			yield(Page{}, err)
			return
		}
		for day := first; day <= last; day++ {
			in := w.query(dynamo.DateIndex, attrDate, day.String())
			if from != nil && (day < from.Date || day == from.Date && !w.resume(&in, from.after)) {
				continue
			}
			for out, err := range c.Pages(ctx, in) {
				if err != nil {
					yield(Page{}, fmt.Errorf("read %s of the table %s: %w", day, c.Table, err))
					return
				}
				if len(out.Items) > 0 && !yield(pageOf(day, out.Items), nil) {
					return
				}
			}
		}
	}
}

func pageOf(day audit.Day, items []item) Page {
	p := Page{End: Position{Date: day}}
	for _, it := range items {
		p.Records = append(p.Records, recordOf(it))
	}
	// After a key that Teleport would not write, the day is read again from its start.
	p.End.after, _ = parseKey(func(name string) string { return scalar(items[len(items)-1][name]) })
	return p
}

// window is the seconds to read, both included.
type window struct {
	client      *dynamo.Client
	first, last int64
}

func (w window) query(index, hashName, hash string) dynamodb.QueryInput {
	return dynamodb.QueryInput{
		TableName: &w.client.Table, IndexName: &index,
		KeyConditionExpression: new(hashName + " = :hash AND " + attrCreated + " BETWEEN :first AND :last"),
		ExpressionAttributeValues: item{
			":hash": text(hash), ":first": number(strconv.FormatInt(w.first, 10)), ":last": number(strconv.FormatInt(w.last, 10)),
		},
	}
}

// resume starts the query after a key, and reports whether anything can follow
// it. DynamoDB refuses a start that lies outside the query's bounds.
func (w window) resume(in *dynamodb.QueryInput, after *indexKey) bool {
	if after == nil || after.CreatedAt < w.first {
		return true
	}
	in.ExclusiveStartKey = after.item()
	return after.CreatedAt <= w.last
}

// checkIndexed refuses a table whose date index would leave out items of the window.
func (w window) checkIndexed(ctx context.Context) error {
	table, err := describe(ctx, w.client)
	if err != nil {
		return err
	}
	unready := func(format string, args ...any) error {
		return audit.Errorf(audit.Conflict, "table_not_migrated", "the table %s %s", w.client.Table, fmt.Sprintf(format, args...)).
			WithHint("run `exhibit dynamo migrate` on it, which changes the table; --dry-run shows how")
	}
	index, old := dynamo.FindIndex(table, dynamo.DateIndex), dynamo.FindIndex(table, OldIndex)
	switch {
	case index == nil && old != nil:
		return unready("has only the old index %s, and not %s", OldIndex, dynamo.DateIndex)
	case index == nil:
		return unready("lacks the index %s", dynamo.DateIndex)
	case !ready(index):
		return unready("is still building the index %s", dynamo.DateIndex)
	case old == nil || !ready(old): // the old index is dropped only once every item has its date
		return nil
	}
	in := w.query(OldIndex, attrNamespace, namespace)
	in.FilterExpression, in.Select = new("attribute_not_exists("+attrDate+")"), types.SelectCount
	for out, err := range w.client.Pages(ctx, in) {
		if err != nil {
			return fmt.Errorf("look for items without a date in the table %s: %w", w.client.Table, err)
		}
		if out.Count > 0 {
			return unready("has items in the range that lack %s, so its migration is unfinished", attrDate)
		}
	}
	return nil
}

func ready(index *types.GlobalSecondaryIndexDescription) bool {
	return index != nil && index.IndexStatus != types.IndexStatusCreating && index.IndexStatus != types.IndexStatusDeleting
}
