package dynamotest

import (
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"exhibit/internal/store/dynamo"
)

// CreateOldTeleport makes the table as Teleport did before it had the date index.
func (table Table) CreateOldTeleport(items ...map[string]types.AttributeValue) {
	table.t.Helper()
	units := &types.ProvisionedThroughput{ReadCapacityUnits: new(int64(10)), WriteCapacityUnits: new(int64(10))}
	in := &dynamodb.CreateTableInput{
		TableName: &table.Direct.Table, KeySchema: dynamo.KeySchema("SessionID", "EventIndex"), ProvisionedThroughput: units,
		GlobalSecondaryIndexes: []types.GlobalSecondaryIndex{{
			IndexName: new("timesearch"), KeySchema: dynamo.KeySchema("EventNamespace", "CreatedAt"), ProvisionedThroughput: units,
			Projection: &types.Projection{ProjectionType: types.ProjectionTypeAll},
		}},
	}
	for name, kind := range map[string]types.ScalarAttributeType{"SessionID": "S", "EventIndex": "N", "EventNamespace": "S", "CreatedAt": "N"} {
		in.AttributeDefinitions = append(in.AttributeDefinitions, types.AttributeDefinition{AttributeName: &name, AttributeType: kind})
	}
	_, err := table.Direct.CreateTable(table.t.Context(), in)
	for chunk := range slices.Chunk(items, 25) {
		var writes []types.WriteRequest
		for _, item := range chunk {
			writes = append(writes, types.WriteRequest{PutRequest: &types.PutRequest{Item: item}})
		}
		if err == nil {
			_, err = table.Direct.BatchWriteItem(table.t.Context(), &dynamodb.BatchWriteItemInput{RequestItems: map[string][]types.WriteRequest{table.Direct.Table: writes}})
		}
	}
	if err != nil {
		table.t.Fatal(err)
	}
}
