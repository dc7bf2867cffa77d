package e2e

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"exhibit/internal/audit"
	"exhibit/internal/ledger/check"
	"exhibit/internal/server/servertest"
	"exhibit/internal/store/dynamo/dynamotest"
	"exhibit/internal/test"
	"exhibit/internal/test/env"
	"exhibit/internal/wire"
)

// inDynamoDB throttles, loses answers, leaves items unprocessed and lags.
var inDynamoDB = eventStore{"dynamodb", func(t *testing.T) []string {
	return []string{"--events-url=" + newTable(t, dynamotest.Rough()).URL}
}}

// tableFaults maps a test to the faults of its table.
var tableFaults sync.Map

func newTable(t *testing.T, f *dynamotest.Faults) dynamotest.Table {
	tableFaults.Store(t, f)
	return dynamotest.NewTable(t, f)
}

// catchUp ends the lag of the test's index, if it has one. A search does not
// wait for the index as an export does.
func catchUp(t *testing.T) {
	if f, ok := tableFaults.Load(t); ok {
		f.(*dynamotest.Faults).CatchUp()
	}
}

// concernsItems reports whether failing a write tests more on DynamoDB than on Postgres.
func concernsItems(write string) bool {
	return slices.ContainsFunc([]string{"arrivals", "intents", "INTO item_days"},
		func(part string) bool { return strings.Contains(write, part) })
}

type item = map[string]types.AttributeValue

// startOnTable returns a rig whose maintenance runs only when it is asked to.
func startOnTable(t *testing.T, f *dynamotest.Faults, settings string, args ...string) (*rig, dynamotest.Table) {
	t.Helper()
	table := newTable(t, f)
	return newRig(t, append(args, "--events-url="+table.URL+settings), servertest.Options{Args: []string{"--roles=api,dispatcher,worker,sealer"}}), table
}

func itemOf(t *testing.T, table dynamotest.Table, id string) item {
	t.Helper()
	for _, it := range table.Items() {
		if v, ok := it["id"].(*types.AttributeValueMemberS); ok && v.Value == id {
			return it
		}
	}
	t.Fatalf("no item has the id %s", id)
	return nil
}

func (r *rig) objects() (keys []string) {
	for o, err := range r.Backend.Archive.List(r.t.Context(), "events/") {
		test.Must(r.t, err)
		keys = append(keys, o.Key)
	}
	return keys
}

func (r *rig) sendLarge(id string, at audit.Micros) {
	r.t.Helper()
	line, err := json.Marshal(audit.Submission{Time: at.UTC(), ID: id, Action: "file.read", Details: []byte(`{"list":[` + strings.Repeat("1,", 5000) + `1]}`)})
	test.Must(r.t, err)
	_, err = r.Submit(tenant, line)
	test.Must(r.t, err)
}

func TestExportWaitsForTheIndex(t *testing.T) {
	t.Parallel()
	f := &dynamotest.Faults{Lag: 1000 * time.Hour}
	r, _ := startOnTable(t, f, "")
	r.send(3, noon(1))
	f.CatchUp()
	r.send(1, noon(1)+1)
	x := r.request(requestFor(daysBack(1, 1)))
	r.eventually("the export has missed the event several times", func() bool { return f.Injected("lag") >= 3 })
	f.CatchUp()
	if x = r.ready(x); x.RecordCount != 4 || x.Attempts != 1 {
		t.Errorf("got %d records in %d attempts, want 4 in 1", x.RecordCount, x.Attempts)
	}
}

func TestTamperingWithTheTableOrItsObjectsIsNamed(t *testing.T) {
	t.Parallel()
	r, table := startOnTable(t, &dynamotest.Faults{}, "", "--index-lag=100ms")
	events := r.send(1, noon(3), noon(2), noon(1))
	r.sendLarge("acme/large", noon(4))
	r.seal()

	changed := itemOf(t, table, events[0].id)
	changed["actor"] = &types.AttributeValueMemberS{Value: "someone else"}
	table.Put(changed)
	table.Delete(itemOf(t, table, events[1].id))
	forged := itemOf(t, table, events[2].id)
	forged["id"] = &types.AttributeValueMemberS{Value: "acme/forged"}
	for _, name := range []string{"EventKey", "OrderKey"} {
		forged[name] = &types.AttributeValueMemberS{Value: forged[name].(*types.AttributeValueMemberS).Value + "1"}
	}
	table.Put(forged)
	_, err := r.Backend.Archive.Put(t.Context(), r.objects()[0], bytes.NewReader([]byte("{}")), 2)
	test.Must(t, err)

	report := r.checkLedger()
	wantFinding(t, report, check.Changed, events[0].id)
	wantFinding(t, report, check.Removed, events[1].time.String())
	wantFinding(t, report, check.Inserted, "acme/forged")
	wantFinding(t, report, check.Changed, "has had its details changed")
	r.failed(r.request(requestFor(daysBack(3, 3))), audit.CodeLedgerMismatch)
	r.failed(r.request(requestFor(daysBack(2, 2))), audit.CodeLedgerMismatch)
	if got := idsIn(t, r.download(r.export(daysBack(1, 1)))); !slices.Equal(got, idsOf(events[2:])) {
		t.Errorf("got the rows %v, want only the genuine one", got)
	}
}

func TestPurgeDeletesObjectsAndItemsThatReachTheIndexLate(t *testing.T) {
	t.Parallel()
	f := &dynamotest.Faults{Lag: 1000 * time.Hour}
	r, table := startOnTable(t, f, "")
	r.sendLarge("acme/old", noon(100))
	r.sendLarge("acme/new", noon(1))
	f.CatchUp()
	r.send(2, noon(100))
	r.SetRetention(tenant, 30)
	r.maintain()
	if objects := r.objects(); len(table.Items()) != 3 || len(objects) != 1 || !strings.Contains(objects[0], (today-1).String()) {
		t.Fatalf("%d items and the objects %v are left, want the new event and the two that lag", len(table.Items()), objects)
	}
	f.CatchUp()
	r.SQL(`UPDATE item_days SET sweep_at = now()`)
	if r.maintain(); len(table.Items()) != 1 || r.value(`SELECT count(*) FROM item_days`) != "0" {
		t.Errorf("%d items are left after the second pass over the day, want 1 and no further pass", len(table.Items()))
	}
	r.checkInvariants()
}

func TestExpiryStaysThirtyDaysBehindRetentionAndHolds(t *testing.T) {
	t.Parallel()
	f := dynamotest.Rough()
	f.Lag = 1000 * time.Hour
	r, table := startOnTable(t, f, "&ttl=true")
	const never = -1
	// want takes each event's time to live in days, counted from the end of its day.
	want := func(lives map[event]int) {
		t.Helper()
		got := map[event]int{}
		for e := range lives {
			got[e] = never
			if expires, ok := itemOf(t, table, e.id)["Expires"].(*types.AttributeValueMemberN); ok {
				seconds, err := strconv.ParseInt(expires.Value, 10, 64)
				test.Must(t, err)
				got[e] = int(audit.Micros(seconds*1e6).Day() - e.time.Day() - 1)
			}
		}
		if !maps.Equal(got, lives) {
			t.Fatalf("the events live for %v days, want %v", got, lives)
		}
	}
	forEver := r.send(1, noon(3))[0]
	r.SetRetention(tenant, 10)
	events := r.send(1, noon(2), noon(1))
	want(map[event]int{forEver: never, events[0]: 40, events[1]: 40})

	_, err := r.Service.PlaceHold(t.Context(), r.Operator, tenant, wire.HoldRequest{From: noon(2).String(), To: (noon(2) + 1).String(), Reason: "Litigation"})
	test.Must(t, err)
	held := r.send(1, noon(2))[0]
	f.CatchUp()
	lagging := r.send(1, noon(1))[0]
	r.SetRetention(tenant, 100)
	r.maintain()
	want(map[event]int{forEver: never, events[0]: never, held: never, events[1]: 130, lagging: 40})

	f.CatchUp()
	r.SQL(`UPDATE item_days SET sweep_at = now()`)
	r.maintain()
	want(map[event]int{events[1]: 130, lagging: 130})

	r.SetRetention(tenant, 50) // maintenance purges, so no item need be written
	r.maintain()
	want(map[event]int{events[1]: 130})
	r.SetRetention(tenant, 0)
	r.maintain()
	want(map[event]int{events[1]: never, lagging: never})
	r.checkInvariants()
}

func TestEventsDoNotMoveBetweenStores(t *testing.T) {
	t.Parallel()
	r, table := startOnTable(t, &dynamotest.Faults{}, "")
	r.send(1, noon(1))
	join := func(args ...string) error {
		_, err := servertest.Try(t, servertest.Options{DatabaseURL: r.DatabaseURL, Data: r.Data, Args: args})
		return err
	}
	wantCode(t, join(), "wrong_event_store")
	wantCode(t, join("--events-url="+dynamotest.NewTable(t, &dynamotest.Faults{}).URL), "wrong_event_store")
	wantCode(t, join("--events-url="+strings.Replace(table.URL, env.Region, "eu-west-1", 1)), "no_table")
}
