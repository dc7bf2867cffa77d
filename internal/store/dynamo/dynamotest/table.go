package dynamotest

import (
	"crypto/rand"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"exhibit/internal/store/dynamo"
	"exhibit/internal/test/env"
)

// Table names a table that does not exist yet, and says how to reach it.
type Table struct {
	// URL goes through a proxy that injects the faults, so other processes can use it too. It has a query,
	// so more settings are added with "&".
	URL string
	// Direct reaches the table without faults.
	Direct *dynamo.Client
	t      testing.TB
}

// NewTable returns a table on the emulator that the tests of this process share.
func NewTable(t testing.TB, f *Faults) Table {
	t.Helper()
	emulator := env.DynamoDB(t)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.URL.Scheme, r.URL.Host = "http", strings.TrimPrefix(emulator, "http://")
		response, err := f.Do(r)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer response.Body.Close()
		w.Header().Set("Content-Type", response.Header.Get("Content-Type"))
		w.WriteHeader(response.StatusCode)
		_, _ = io.Copy(w, response.Body) // the caller has gone
	}))
	t.Cleanup(proxy.Close)

	name := "test-" + rand.Text()
	direct, err := dynamo.Connect(t.Context(), dynamo.Location{Table: name, Region: env.Region, Endpoint: emulator}, &Faults{})
	if err != nil {
		t.Fatal(err)
	}
	return Table{URL: dynamo.Scheme + name + "?region=" + env.Region + "&endpoint=" + proxy.URL, Direct: direct, t: t}
}

// Items returns all that the table holds.
func (table Table) Items() (items []map[string]types.AttributeValue) {
	table.t.Helper()
	for pages := dynamodb.NewScanPaginator(table.Direct, &dynamodb.ScanInput{TableName: &table.Direct.Table}); pages.HasMorePages(); {
		page, err := pages.NextPage(table.t.Context())
		if err != nil {
			table.t.Fatal(err)
		}
		items = append(items, page.Items...)
	}
	return items
}

// Put writes an item as anyone with access to the table could.
func (table Table) Put(item map[string]types.AttributeValue) {
	table.t.Helper()
	if _, err := table.Direct.PutItem(table.t.Context(), &dynamodb.PutItemInput{TableName: &table.Direct.Table, Item: item}); err != nil {
		table.t.Fatal(err)
	}
}

// Delete removes one of Exhibit's items.
func (table Table) Delete(item map[string]types.AttributeValue) {
	table.t.Helper()
	key := map[string]types.AttributeValue{"SessionKey": item["SessionKey"], "EventKey": item["EventKey"]}
	if _, err := table.Direct.DeleteItem(table.t.Context(), &dynamodb.DeleteItemInput{TableName: &table.Direct.Table, Key: key}); err != nil {
		table.t.Fatal(err)
	}
}
