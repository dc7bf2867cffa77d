package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"exhibit/internal/audit"
	"exhibit/internal/server/servertest"
	"exhibit/internal/store/dynamo/dynamotest"
	"exhibit/internal/wire"
)

type tableItem = map[string]types.AttributeValue

// teleportItems returns items without a date, from 2021-03-01 on, three to an
// instant and twelve to a day. Those of one instant differ only in their keys,
// which a float cannot tell apart.
func teleportItems(n int) (items []tableItem) {
	s := func(v string) types.AttributeValue { return &types.AttributeValueMemberS{Value: v} }
	for i := range n {
		at := time.Date(2021, 3, 1, i/3*6, 0, 0, 0, time.UTC)
		item := tableItem{
			"SessionID": s(fmt.Sprint("session ", i/6)), "EventIndex": &types.AttributeValueMemberN{Value: fmt.Sprint(math.MaxInt64 - i)},
			"CreatedAt": &types.AttributeValueMemberN{Value: fmt.Sprint(at.Unix())}, "EventNamespace": s("default"), "EventType": s("user.login"),
			"Fields": s(fmt.Sprintf(`{"event":"user.login","time":%q,"user":"auditor"}`, at.Format(time.RFC3339))),
		}
		if i/3%2 == 1 {
			delete(item, "Fields")
			item["FieldsMap"] = &types.AttributeValueMemberM{Value: tableItem{"event": s("user.login"), "time": s(at.Format(time.RFC3339)), "uid": s("reused")}}
		}
		items = append(items, item)
	}
	return items
}

// tableRig is an old table of Teleport's, and a server that keeps events for ever.
type tableRig struct {
	dynamotest.Table
	*testing.T
	server *servertest.Server
	// before, if set, sees each request for the table.
	before atomic.Pointer[func(operation string) error]
}

func newTableRig(t *testing.T, items []tableItem) *tableRig {
	t.Parallel()
	r := &tableRig{T: t, server: servertest.Start(t)}
	r.server.SetRetention(audit.DefaultTenant, 0)
	r.Table = dynamotest.NewTable(t, &dynamotest.Faults{Throttle: 0.05, EmptyPages: 0.2, PageItems: 5, Before: func(operation string, _ []byte) error {
		if before := r.before.Load(); before != nil {
			return (*before)(operation)
		}
		return nil
	}})
	r.CreateOldTeleport(items...)
	return r
}

func (r *tableRig) call(ctx context.Context, status int, want string, args ...string) {
	r.Helper()
	var out strings.Builder
	if got := Main(ctx, args, nil, &out, &out); got != status || !strings.Contains(out.String(), want) {
		r.Fatalf("%q exits with %d, want %d and %q:\n%s", args, got, status, want, &out)
	}
}

func (r *tableRig) migrate(status int, want string, args ...string) {
	r.Helper()
	r.call(r.Context(), status, want, append([]string{"dynamo", "migrate", r.URL}, args...)...)
}

func (r *tableRig) importMarch(status int, want string, args ...string) {
	r.Helper()
	r.call(r.Context(), status, want, append([]string{
		"import", r.URL, "--format=teleport", "--from=2021-03-01", "--to=2021-03-05", "--url=" + r.server.URL, "--token=" + r.server.Token,
	}, args...)...)
}

func (r *tableRig) wantEvents(n int) {
	r.Helper()
	page, err := r.server.Service.Search(r.Context(), r.server.Operator, audit.DefaultTenant, wire.Search{Paging: wire.Paging{Limit: wire.MaxLimit}})
	if err != nil || len(page.Items) != n {
		r.Fatalf("the server has %d events, want %d (%v)", len(page.Items), n, err)
	}
}

func (r *tableRig) forbidWrites() {
	r.before.Store(new(func(operation string) error {
		if !slices.Contains([]string{"DescribeTable", "Query", "Scan"}, operation) {
			return errors.New("the table is read-only")
		}
		return nil
	}))
}

func TestStoppedMigrationFinishesAndImportHasEveryItemOnce(t *testing.T) {
	r := newTableRig(t, teleportItems(48))
	r.forbidWrites()
	r.importMarch(1, "has only the old index timesearch")
	r.migrate(0, "would date 48 of 48 items", "--dry-run", "--drop-old-index")

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var updates atomic.Int64
	r.before.Store(new(func(operation string) error { //nolint:unparam // before takes a function that may refuse
		if operation == "UpdateItem" && updates.Add(1) > 30 {
			stop()
		}
		return nil
	}))
	r.call(ctx, exitInterrupted, "interrupted", "dynamo", "migrate", r.URL, "--drop-old-index")
	r.before.Store(nil)
	r.importMarch(1, "its migration is unfinished")

	r.migrate(0, "dropped the index timesearch", "--drop-old-index")
	r.migrate(0, `"index_added":false,"items":48,"dated":0,"undatable":0,"old_index_dropped":false,"old_index_remains":false`, "--json")
	r.forbidWrites()
	r.importMarch(0, "48 to send", "--dry-run")
	r.wantEvents(0)
	r.importMarch(0, "48 accepted, 0 duplicates, 0 rejected")
	r.importMarch(0, `{"accepted":0,"duplicates":48,"rejected":0}`, "--json")
	r.wantEvents(48)
}

func TestMigrationKeepsTheOldIndexWhileAnItemHasNoDate(t *testing.T) {
	items := teleportItems(3)
	delete(items[1], "CreatedAt")
	r := newTableRig(t, items)
	r.migrate(1, "session 0/9223372036854775806", "--drop-old-index")
	if table, err := r.Direct.Describe(t.Context()); err != nil || len(table.GlobalSecondaryIndexes) != 2 {
		t.Errorf("the table does not have both indexes (%v)", err)
	}
}

func TestTableImportResumesFromItsCheckpointOrTeleports(t *testing.T) {
	items := teleportItems(24)
	// A Teleport west of Greenwich gave this one its local date.
	items[0]["CreatedAtDate"] = &types.AttributeValueMemberS{Value: "2021-02-28"}
	r := newTableRig(t, items)
	r.migrate(0, "dated 23 of 24 items")
	path := filepath.Join(t.TempDir(), "checkpoint.json")
	resume := "--checkpoint=" + path

	r.server.SetRetention(audit.DefaultTenant, 30)
	r.importMarch(1, "24 rejected as older than the retention", resume)
	r.server.SetRetention(audit.DefaultTenant, 0)

	r.before.Store(new(func(string) error {
		if saved, _ := os.ReadFile(path); strings.Contains(string(saved), `"date":"2021-03-01"`) {
			return errors.New("the role has lost its access")
		}
		return nil
	}))
	r.importMarch(1, "stopped after 6 accepted", resume)
	r.before.Store(nil)
	r.importMarch(2, "belongs to the import of", resume, "--tenant=other")
	r.importMarch(0, "18 accepted, 0 duplicates", resume)
	r.importMarch(0, "0 accepted, 0 duplicates", resume)
	r.wantEvents(24)

	for checkpoint, want := range map[string]string{
		`{"date":"2021-03-02"}`: "12 duplicates",
		`{"date":"2020-01-01"}`: "24 duplicates",
		`{"date":"2021-03-02","iterator":{"SessionID":{"S":"gone"},"EventIndex":{"N":"1"},"CreatedAt":{"N":"1614643201"},"CreatedAtDate":{"S":"2021-03-02"}}}`: " 9 duplicates",
	} {
		if err := os.WriteFile(path, []byte(checkpoint), 0o600); err != nil {
			t.Fatal(err)
		}
		r.importMarch(0, want, resume)
	}
}

func TestUsageErrorsForATableSayWhatToDo(t *testing.T) {
	r := &tableRig{T: t}
	for want, args := range map[string][]string{
		"give --format teleport": {"dynamodb://events"},
		"give --from and --to":   {"dynamodb://events", "--format=teleport"},
		"imported by itself":     {"dynamodb://events", "file.json"},
		"apply only to":          {"file.json", "--from=2026-01-01"},
		"is not before":          {"dynamodb://events", "--format=teleport", "--from=2026-02-01", "--to=2026-01-01"},
		"not a known setting":    {"dynamodb://events?x=1", "--format=teleport", "--from=2026-01-01", "--to=2026-01-01"},
	} {
		r.call(t.Context(), exitUsage, want, append([]string{"import"}, args...)...)
	}
}
