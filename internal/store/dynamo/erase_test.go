package dynamo_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
	"exhibit/internal/store"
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

func (s twins) send(id string, details []byte) audit.Key {
	events := []audit.Event{storetest.Event(id, s.at)}
	events[0].Details = details
	_, err := s.Append(s.t.Context(), audit.DefaultTenant, events)
	test.Must(s.t, err)
	return events[0].Key
}

// add stores an event, lets the index show it, and returns what an erasure would keep of it.
func (s twins) add(id string) ledger.ErasedEvents {
	key := s.send(id, largeDetails)
	s.faults.CatchUp()
	view, err := s.Snapshot(s.t.Context(), audit.DefaultTenant)
	test.Must(s.t, err)
	defer view.Close()
	var erasure ledger.Erasure
	for e, err := range view.Scan(s.t.Context(), audit.Query{Tenant: audit.DefaultTenant, Range: audit.AllTime(), Identities: true}) {
		if test.Must(s.t, err); e.Key == key {
			erasure.Add(e)
		}
	}
	return erasure.Days[0].Events
}

func (s twins) remove(event ledger.ErasedEvents) {
	test.Must(s.t, s.Remove(s.t.Context(), audit.DefaultTenant, []audit.Key{event[0].Key}))
	s.faults.CatchUp()
}

func (s twins) deleteParts(event ledger.ErasedEvents) {
	parts, err := s.ErasedParts(s.t.Context(), audit.DefaultTenant, s.at.Day(), event, func() {})
	test.Must(s.t, err)
	for _, key := range parts {
		test.Must(s.t, s.Archive.Delete(s.t.Context(), key))
	}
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
			s.remove(erased)
			s.send(ids.fresh, largeDetails)
			s.deleteParts(erased)
			s.faults.CatchUp()
			s.wantOnly(ids.fresh)
		})
	}
}

func TestErasureDeletesTheObjectOfAResendThatWasMaskedInAnotherWay(t *testing.T) {
	s := newTwins(t)
	erased := s.add("erased")
	s.send("erased", bytes.ToUpper(largeDetails))
	s.add("other")
	s.remove(erased)
	s.deleteParts(erased)
	s.wantOnly("other")
}

func TestErasedRowThatStillShowsHoldsTheErasureUpAndSparesNoObject(t *testing.T) {
	s := newTwins(t)
	if parts, err := s.ErasedParts(t.Context(), audit.DefaultTenant, s.at.Day(), s.add("erased"), func() {}); !errors.Is(err, store.ErrStillVisible) {
		t.Errorf("got %q and %v, want a wait for the index", parts, err)
	}
}

func TestScanSaysThatARowHasLostItsLongTexts(t *testing.T) {
	s := newTwins(t)
	events := []audit.Event{storetest.Event("long", s.at)}
	events[0].Reason = string(largeDetails)
	_, err := s.Append(t.Context(), audit.DefaultTenant, events)
	test.Must(t, err)
	s.faults.CatchUp()
	view, err := s.Snapshot(t.Context(), audit.DefaultTenant)
	test.Must(t, err)
	defer view.Close()
	lost := func() (flags []bool) {
		for e, err := range view.Scan(t.Context(), audit.Query{Tenant: audit.DefaultTenant, Range: audit.AllTime()}) {
			test.Must(t, err)
			flags = append(flags, e.TextsLost)
		}
		return flags
	}
	before := lost()
	test.Must(t, s.Archive.Delete(t.Context(), s.objects()[0]))
	if after := lost(); !slices.Equal(before, []bool{false}) || !slices.Equal(after, []bool{true}) {
		t.Errorf("the texts count as lost: %v with their object, and %v without it", before, after)
	}
}

func TestResendOfALargeEventAddsNoObject(t *testing.T) {
	s := newTwins(t)
	s.add("event")
	s.send("event", largeDetails)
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
	s.send("first", largeDetails) // a resend after the upgrade
	s.faults.CatchUp()

	s.remove(first)
	s.deleteParts(first)
	s.wantOnly("second")
	s.remove(second)
	if s.deleteParts(second); s.objects() != nil {
		t.Errorf("the objects %q are left", s.objects())
	}
}
