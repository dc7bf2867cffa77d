package dynamo

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"exhibit/internal/audit"
)

// remaining returns the part of q's range that its cursor has not passed. It is
// empty if the cursor lies beyond the range, and whole if it lies before it.
func remaining(q audit.Query) audit.Range {
	r := q.Range.Intersect(audit.AllTime())
	switch {
	case q.After == nil:
	case !q.Descending:
		r.From = max(r.From, q.After.Time)
	case q.After.Time < r.To:
		r.To = q.After.Time + 1
	}
	return r
}

// compare orders keys as q does.
func compare(q audit.Query, a, b audit.Key) int {
	if q.Descending {
		return b.Compare(a)
	}
	return a.Compare(b)
}

// inRange reports whether the key lies in q's range and beyond its cursor.
func inRange(q audit.Query, k audit.Key) bool {
	return q.Range.Contains(k.Time) && (q.After == nil || compare(q, k, *q.After) > 0)
}

// shardQuery asks for q's items in one index shard of a day. A bare time sorts before every key that
// starts with it, which makes the end exclusive.
func (s *Store) shardQuery(q audit.Query, day audit.Day, shard int) dynamodb.QueryInput {
	r := remaining(q).Intersect(day.Range())
	from, to := r.From.String(), r.To.String()
	if k := q.After; k != nil && r.Contains(k.Time) {
		if q.Descending {
			to = orderKey(*k)
		} else {
			from = orderKey(*k)
		}
	}
	in := s.query(q, attrDate, dateKey(q.Tenant, day, shard), attrOrder, from, to)
	in.IndexName = new(DateIndex)
	return in
}

// sessionQuery asks the table, which does not lag, for q's items.
func (s *Store) sessionQuery(q audit.Query) dynamodb.QueryInput {
	r := remaining(q)
	in := s.query(q, attrSession, sessionKey(q.Tenant, sessionDigest(q.Filter.SessionID)), attrEvent, r.From.String(), r.To.String())
	in.ConsistentRead = new(true)
	return in
}

func (s *Store) query(q audit.Query, hashName, hash, sortName, from, to string) dynamodb.QueryInput {
	in := dynamodb.QueryInput{
		TableName:                 &s.client.Table,
		KeyConditionExpression:    new(hashName + " = :hash AND " + sortName + " BETWEEN :from AND :to"),
		ExpressionAttributeValues: item{":hash": text(hash), ":from": text(from), ":to": text(to)},
		ScanIndexForward:          new(!q.Descending),
	}
	var terms []string
	names := map[string]string{}
	for _, c := range q.Filter.Conditions() {
		if !filterable(c) {
			continue
		}
		values := make([]string, len(c.Values))
		for i, value := range c.Values {
			values[i] = fmt.Sprintf(":%s%d", c.Column, i)
			in.ExpressionAttributeValues[values[i]] = text(value)
		}
		names["#"+c.Column] = c.Column
		terms = append(terms, fmt.Sprintf("#%s IN (%s)", c.Column, strings.Join(values, ", ")))
	}
	if terms != nil {
		in.FilterExpression, in.ExpressionAttributeNames = new(strings.Join(terms, " AND ")), names
	}
	return in
}

// filterable reports whether DynamoDB can evaluate the condition. It cannot see a long text that was
// moved to the archive, and IN takes at most 100 values.
func filterable(c audit.Condition) bool {
	return len(c.Values) <= 100 && !slices.ContainsFunc(c.Values, func(v string) bool { return len(v) > shortText })
}
