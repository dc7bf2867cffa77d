package anchor_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
	"exhibit/internal/ledger/anchor"
	"exhibit/internal/ledger/ledgertest"
	"exhibit/internal/store/archive"
	"exhibit/internal/test"
)

func newArchive(t *testing.T) audit.Archive {
	t.Helper()
	folder, err := archive.Open(t.Context(), archive.FolderURL(t.TempDir()))
	test.Must(t, err)
	return folder
}

// history returns a tenant's heads by sequence, from the zero head to head last.
func history(tenant string, last int) []ledger.Head {
	l, heads := ledgertest.New(tenant), []ledger.Head{{}}
	for range last {
		l.Seal()
		heads = append(heads, l.State.Head)
	}
	return heads
}

// write anchors each head in a shared file of its own, as another process would.
func write(t *testing.T, a audit.Archive, heads ...ledger.Head) {
	t.Helper()
	for _, h := range heads {
		test.Must(t, anchor.NewStore(a).WriteRecent(t.Context(), []*ledger.Head{&h}))
	}
}

func keep(t *testing.T, a audit.Archive, heads ...ledger.Head) {
	t.Helper()
	for _, h := range heads {
		test.Must(t, anchor.NewStore(a).WriteHourly(t.Context(), h, stamp, time.Time{}))
	}
}

func put(t *testing.T, a audit.Archive, key, content string) {
	t.Helper()
	_, err := a.Put(t.Context(), key, strings.NewReader(content), -1)
	test.Must(t, err)
}

func stamp(_ context.Context, data []byte) ([]byte, error) {
	return append([]byte("stamp of "), data...), nil
}

// wantNewest checks the newest anchor of "acme".
func wantNewest(t *testing.T, s *anchor.Store, want *ledger.Head) {
	t.Helper()
	if got, err := s.Newest(t.Context(), "acme"); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v and %v, want %+v", got, err, want)
	}
}

func keysOf(t *testing.T, a audit.Archive) (keys []string) {
	t.Helper()
	for o, err := range a.List(t.Context(), "anchors/") {
		test.Must(t, err)
		keys = append(keys, o.Key)
	}
	return keys
}

func TestTenantWithoutAnchorsHasNoNewestOne(t *testing.T) {
	a, other := newArchive(t), history("acme2", 1)[1]
	write(t, a, other)
	keep(t, a, other)
	wantNewest(t, anchor.NewStore(a), nil)
}

func TestNewestAnchorHasTheHighestSequenceOfSharedAndHourly(t *testing.T) {
	a, heads := newArchive(t), history("acme", 12)
	s := anchor.NewStore(a)
	keep(t, a, heads[2])
	wantNewest(t, s, &heads[2])
	write(t, a, heads[10], heads[9], heads[10])
	wantNewest(t, s, &heads[10])
	keep(t, a, heads[12], heads[11])
	wantNewest(t, s, &heads[12])
}

func TestAnchorOfRelease1CountsUntilThereIsALaterOne(t *testing.T) {
	a, heads := newArchive(t), history("acme", 4)
	for _, h := range heads[2:4] {
		content, err := json.Marshal(h)
		test.Must(t, err)
		put(t, a, fmt.Sprintf("anchors/acme/recent/%019d.json", h.Sequence), string(content))
	}
	keep(t, a, heads[1])
	s := anchor.NewStore(a)
	wantNewest(t, s, &heads[3])
	write(t, a, heads[4])
	wantNewest(t, s, &heads[4])
}

func TestOfTwoHeadsWithOneSequenceTheFirstSignedCounts(t *testing.T) {
	lost := history("acme", 1)[1]
	again := lost
	again.AsOf++
	for _, order := range [][]ledger.Head{{lost, again}, {again, lost}} {
		a := newArchive(t)
		write(t, a, order...)
		wantNewest(t, anchor.NewStore(a), &lost)
	}
}

func TestUnreadableAnchorIsAnErrorAndNotSkipped(t *testing.T) {
	for key, named := range map[string]string{anchor.SharedFolder + "torn.json": "torn.json", "anchors/acme/hourly/0000000000000000002.json": "acme"} {
		a := newArchive(t)
		write(t, a, history("acme", 1)[1])
		put(t, a, key, "[{")
		if head, err := anchor.NewStore(a).Newest(t.Context(), "acme"); head != nil || err == nil || !strings.Contains(err.Error(), named) {
			t.Errorf("with %s torn, got %+v and %v", key, head, err)
		}
	}
}

func TestKeptHeadHasTheTimestampOfItsStoredBytesBesideIt(t *testing.T) {
	a, head := newArchive(t), history("acme", 1)[1]
	keep(t, a, head)
	content, response, err := anchor.NewStore(a).ReadStamped(t.Context(), "acme", 1)
	test.Must(t, err)
	var stored ledger.Head
	test.Must(t, json.Unmarshal(content, &stored))
	if want, _ := stamp(t.Context(), content); !reflect.DeepEqual(stored, head) || !bytes.Equal(response, want) {
		t.Errorf("the archive holds %s and %s", content, response)
	}
}

func TestKeepStoresNothingIfTheTimestampFails(t *testing.T) {
	a, down := newArchive(t), errors.New("the authority is down")
	fail := func(context.Context, []byte) ([]byte, error) { return nil, down }
	if err := anchor.NewStore(a).WriteHourly(t.Context(), history("acme", 1)[1], fail, time.Time{}); !errors.Is(err, down) || keysOf(t, a) != nil {
		t.Errorf("got %v and the objects %q", err, keysOf(t, a))
	}
}

func TestKeepNeedsNoTimestamp(t *testing.T) {
	a := newArchive(t)
	test.Must(t, anchor.NewStore(a).WriteHourly(t.Context(), history("acme", 1)[1], nil, time.Time{}))
	if keys := keysOf(t, a); !slices.Equal(keys, []string{"anchors/acme/hourly/0000000000000000001.json"}) {
		t.Errorf("the archive holds %q", keys)
	}
}

// lockable gives an archive Object Lock, and records the locks by key.
type lockable struct {
	audit.Archive
	locks map[string]time.Time
}

func (a lockable) Lock(_ context.Context, o audit.Object, until time.Time) error {
	a.locks[o.Key] = until
	return nil
}

func TestKeepLocksHeadAndTimestampOnlyIfGivenADate(t *testing.T) {
	locks, heads, until := map[string]time.Time{}, history("acme", 2), ledgertest.At(400, 0).UTC()
	a := lockable{newArchive(t), locks}
	keep(t, a, heads[1])
	test.Must(t, anchor.NewStore(a).WriteHourly(t.Context(), heads[2], stamp, until))
	want := map[string]time.Time{"anchors/acme/hourly/0000000000000000002.json": until, "anchors/acme/hourly/0000000000000000002.tsr": until}
	if !maps.Equal(locks, want) {
		t.Errorf("the locks are %v, want %v", locks, want)
	}
}

func TestATenantWithCapitalsHasAFolderOfItsOwnOnAnyDisk(t *testing.T) {
	a := newArchive(t)
	keep(t, a, history("Acme", 2)[2], history("acme", 1)[1])
	var folders []string
	for o, err := range a.List(t.Context(), "anchors/") {
		test.Must(t, err)
		folders = append(folders, strings.Split(o.Key, "/")[1])
	}
	newest, err := anchor.NewStore(a).Newest(t.Context(), "Acme")
	test.Must(t, err)
	if !slices.Equal(slices.Compact(folders), []string{"%41cme", "acme"}) || newest == nil || newest.Sequence != 2 {
		t.Errorf("the folders are %q, and the newest anchor %+v", folders, newest)
	}
}
