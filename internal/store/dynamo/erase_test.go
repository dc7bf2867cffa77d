package dynamo_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"exhibit/internal/audit"
	"exhibit/internal/store/archive"
	"exhibit/internal/store/dynamo"
	"exhibit/internal/store/dynamo/dynamotest"
	"exhibit/internal/store/storetest"
	"exhibit/internal/test"
)

var largeDetails = fmt.Appendf(nil, `{"policy":"%s"}`, bytes.Repeat([]byte("x"), 5000))

// twins holds events of one instant that all have largeDetails.
type twins struct {
	*dynamo.Store
	t      *testing.T
	table  dynamotest.Table
	faults *dynamotest.Faults
	at     audit.Micros
}

func newTwins(t *testing.T) twins {
	t.Parallel()
	s := twins{t: t, faults: &dynamotest.Faults{Lag: time.Hour}, at: audit.MicrosOf(time.Now())}
	s.table = dynamotest.NewTable(t, s.faults)
	db := storetest.OpenDB(t)
	folder, err := archive.Open(t.Context(), archive.FolderURL(t.TempDir()))
	test.Must(t, err)
	s.Store, err = dynamo.Open(t.Context(), dynamo.Config{Location: s.table.Direct.Location, HTTPClient: s.faults, DB: db.External, Tenants: db.Tenants, Archive: folder})
	test.Must(t, err)
	return s
}

func (s twins) add(id string) audit.Key {
	events := []audit.Event{storetest.Event(id, s.at)}
	events[0].Details = largeDetails
	_, err := s.Append(s.t.Context(), audit.DefaultTenant, events)
	test.Must(s.t, err)
	return events[0].Key
}

// erase deletes an event's parts, and then its item.
func (s twins) erase(key audit.Key) {
	noColdEvents := func(func(*audit.Event, error) bool) {}
	test.Must(s.t, s.DropParts(s.t.Context(), audit.DefaultTenant, s.at.Day(), func(k audit.Key) bool { return k == key }, noColdEvents))
	test.Must(s.t, s.Remove(s.t.Context(), audit.DefaultTenant, []audit.Key{key}))
	s.faults.CatchUp()
}

func (s twins) objects() (keys []string) {
	for o, err := range s.Archive.List(s.t.Context(), "events/") {
		test.Must(s.t, err)
		keys = append(keys, o.Key)
	}
	return keys
}

func (s twins) wantOnly(id string) {
	s.t.Helper()
	found, err := s.Search(s.t.Context(), audit.Query{Tenant: audit.DefaultTenant, Range: audit.AllTime(), Details: true}, 10)
	if err != nil || len(found) != 1 || found[0].ID != id || !bytes.Equal(found[0].Details, largeDetails) || len(s.objects()) != 1 {
		s.t.Errorf("got %d events, %v and the objects %q; want %s with its details in one object", len(found), err, s.objects(), id)
	}
}

func TestErasureLeavesTheSameDetailsToAnEventThatTheIndexDoesNotShowYet(t *testing.T) {
	t.Parallel()
	for name, ids := range map[string]struct{ erased, fresh string }{"with ids": {"erased", "fresh"}, "without ids": {}} {
		t.Run(name, func(t *testing.T) {
			s := newTwins(t)
			erased := s.add(ids.erased)
			s.faults.CatchUp()
			s.add(ids.fresh)
			s.erase(erased)
			s.wantOnly(ids.fresh)
		})
	}
}

func TestErasureOfAColdEventDeletesTheObjectThatHasOutlastedItsItem(t *testing.T) {
	s, ctx := newTwins(t), t.Context()
	key := s.add("cold")
	s.faults.CatchUp()
	view, err := s.Snapshot(ctx, audit.DefaultTenant)
	test.Must(t, err)
	var moved audit.Event
	for e, err := range view.Scan(ctx, audit.Query{Tenant: audit.DefaultTenant, Range: audit.AllTime(), Details: true, Identities: true}) {
		test.Must(t, err)
		moved = *e
	}
	test.Must(t, s.Remove(ctx, audit.DefaultTenant, []audit.Key{key}))
	s.add("hot")
	s.faults.CatchUp()
	cold := func(yield func(*audit.Event, error) bool) { yield(&moved, nil) }
	test.Must(t, s.DropParts(ctx, audit.DefaultTenant, s.at.Day(), func(k audit.Key) bool { return k == key }, cold))
	s.wantOnly("hot")
}

func TestResendOfALargeEventAddsNoObject(t *testing.T) {
	s := newTwins(t)
	s.add("event")
	s.add("event")
	s.faults.CatchUp()
	s.wantOnly("event")
}

func TestObjectThatEventsOfRelease1ShareGoesWithTheLastOfThem(t *testing.T) {
	s := newTwins(t)
	first, second := s.add("first"), s.add("second")
	for _, key := range s.objects() {
		test.Must(t, s.Archive.Delete(t.Context(), key))
	}
	sum := sha256.Sum256(largeDetails)
	_, err := s.Archive.Put(t.Context(), fmt.Sprintf("events/default/%s/%x", s.at.Day(), sum), bytes.NewReader(largeDetails), -1)
	test.Must(t, err)
	for _, it := range s.table.Items() {
		it["details_object"] = &types.AttributeValueMemberB{Value: sum[:]}
		s.table.Put(it)
	}
	s.add("first") // a resend after the upgrade
	s.faults.CatchUp()

	s.erase(first)
	s.wantOnly("second")
	if s.erase(second); s.objects() != nil {
		t.Errorf("the objects %q are left", s.objects())
	}
}
