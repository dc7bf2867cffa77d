// Package teleport reads the audit tables that Teleport keeps in DynamoDB, and
// gives the older ones the date index that reading needs.
package teleport

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"exhibit/internal/audit"
	"exhibit/internal/store/dynamo"
)

// The attributes of Teleport's items.
const (
	attrSession   = "SessionID"
	attrIndex     = "EventIndex"
	attrCreated   = "CreatedAt"
	attrDate      = "CreatedAtDate"
	attrNamespace = "EventNamespace"
	attrType      = "EventType"
	attrMap       = "FieldsMap"
	attrJSON      = "Fields"
)

// OldIndex has the namespace as its hash key. There is only one, so the whole
// index is in one partition.
const OldIndex = "timesearch"

const namespace = "default"

type item = map[string]types.AttributeValue

func text(s string) types.AttributeValue   { return &types.AttributeValueMemberS{Value: s} }
func number(s string) types.AttributeValue { return &types.AttributeValueMemberN{Value: s} }

// scalar returns a string's text or a number's digits.
func scalar(v types.AttributeValue) string {
	switch v := v.(type) {
	case *types.AttributeValueMemberS:
		return v.Value
	case *types.AttributeValueMemberN:
		return v.Value
	}
	return ""
}

// describe returns the table if it is one of Teleport's.
func describe(ctx context.Context, c *dynamo.Client) (*types.TableDescription, error) {
	table, err := c.Describe(ctx)
	if err != nil {
		return nil, err
	}
	if table == nil {
		return nil, audit.Errorf(audit.NotFound, "no_table", "there is no table %s in %s", c.Table, c.Options().Region).
			WithHint("check the name, the region and the AWS account")
	}
	index := dynamo.FindIndex(table, dynamo.DateIndex)
	if !dynamo.HasKeys(table.KeySchema, attrSession, attrIndex) ||
		index != nil && (!dynamo.HasKeys(index.KeySchema, attrDate, attrCreated) || index.Projection.ProjectionType != types.ProjectionTypeAll) {
		return nil, audit.Errorf(audit.Invalid, "foreign_table", "the table %s does not have the keys of Teleport's audit events", c.Table).
			WithHint("name the table of Teleport's audit_events_uri, whose keys are %s and %s", attrSession, attrIndex)
	}
	return table, nil
}
