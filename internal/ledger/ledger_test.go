package ledger_test

import (
	"crypto/ed25519"
	"reflect"
	"slices"
	"testing"

	"github.com/transparency-dev/merkle/rfc6962"
	"github.com/transparency-dev/merkle/testonly"

	"exhibit/internal/audit"
	"exhibit/internal/ledger"
	"exhibit/internal/ledger/ledgertest"
)

func TestTreeIsThatOfRFC6962WhereverAGapFalls(t *testing.T) {
	reference := testonly.New(rfc6962.DefaultHasher)
	var leaves []ledger.Leaf
	for size := range 20 {
		want := ledger.Hash(reference.Hash())
		for begin := range size + 1 {
			for end := begin; end <= size; end++ {
				tree, gap := ledger.NewTree(0), ledger.NewTree(uint64(begin))
				add := func(to ledger.Tree, leaves []ledger.Leaf) {
					for _, l := range leaves {
						to.Append(l.Hash())
					}
				}
				add(tree, leaves[:begin])
				add(gap, leaves[begin:end])
				if tree.Extend(uint64(end), append(gap.Nodes(), ledger.Hash{})) == nil {
					t.Fatal("a gap may have a node too many")
				}
				if err := tree.Extend(uint64(end), gap.Nodes()); err != nil {
					t.Fatal(err)
				}
				if add(tree, leaves[end:]); tree.Root() != want {
					t.Fatalf("%d leaves with a gap from %d to %d have the wrong root", size, begin, end)
				}
			}
		}
		leaf := ledger.Leaf{Key: audit.Key{Time: audit.Micros(size)}, Digest: ledger.Hash{byte(size)}}
		leaves = append(leaves, leaf)
		reference.AppendData(append([]byte{7: byte(size)}, leaf.Digest[:]...))
	}
}

// eachChange calls visit with one field of v changed, for each field. It uses
// reflection so that a field added later is tested too.
func eachChange[T any](t *testing.T, v T, visit func(field string, changed T)) {
	for _, field := range reflect.VisibleFields(reflect.TypeFor[T]()) {
		changed := v
		switch f := reflect.ValueOf(&changed).Elem().FieldByIndex(field.Index); {
		case f.Kind() == reflect.Struct: // the fields of an embedded one are visited themselves
			continue
		case f.CanInt():
			f.SetInt(f.Int() + 1)
		case f.CanUint():
			f.SetUint(f.Uint() + 1)
		case f.Kind() == reflect.Bool:
			f.SetBool(!f.Bool())
		case f.Kind() == reflect.String:
			f.SetString(f.String() + "x")
		case f.Kind() == reflect.Array:
			f.Bytes()[0]++
		case f.Kind() == reflect.Slice:
			f.SetBytes(append(slices.Clone(f.Bytes()), 0)[min(f.Len(), 1):])
		default:
			t.Fatalf("cannot change %s", field.Name)
		}
		visit(field.Name, changed)
	}
}

func TestEveryFieldIsCoveredByAHashOrSignature(t *testing.T) {
	l := ledgertest.Week("acme")
	covered := func(kind, field string, noticed bool) {
		if !noticed {
			t.Errorf("a change to the %s's %s goes unnoticed", kind, field)
		}
	}
	event := l.Rows[0]
	digest := func(tenant string, e audit.Event) ledger.Hash { return ledger.LeafOf(tenant, &e).Digest }
	eachChange(t, event, func(field string, e audit.Event) {
		if !slices.Contains([]string{"Identity", "SourceIP", "UserAgent", "TextsLost"}, field) { // no package has these in a row
			covered("event", field, digest("acme", e) != digest("acme", event) || ledger.Commit(e.Salt, e.Details) != e.Commitment)
		}
	})
	covered("event", "tenant", digest("other", event) != digest("acme", event))
	covered("event", "field boundary", digest("acme", audit.Event{ID: "ab"}) != digest("acme", audit.Event{ID: "a", Actor: "b"}))

	segment, day := l.Days[ledgertest.Start].Segments[0], l.State.Days[0]
	eachChange(t, segment, func(field string, s ledger.Segment) { covered("segment", field, s.Hash() != segment.Hash()) })
	eachChange(t, day, func(field string, d ledger.Day) { covered("day", field, d.Hash() != day.Hash()) })
	eachChange(t, l.State.Head, func(field string, h ledger.Head) { covered("head", field, !h.Signed()) })

	rollback := ledgertest.Signed(ledger.Rollback{Tenant: "acme"}, l.Key)
	eachChange(t, rollback, func(field string, r ledger.Rollback) { covered("rollback", field, !r.Signed()) })
	attestation := ledgertest.Signed(ledger.Attestation{}, l.Key)
	eachChange(t, attestation, func(field string, a ledger.Attestation) { covered("attestation", field, !a.Signed()) })
	eachChange(t, attestation.Matches, func(field string, m ledger.Matches) {
		a := attestation
		a.Matches = m
		covered("attestation", field, !a.Signed())
	})
	secrets := [][]byte{[]byte("new"), []byte("old")}
	batch := ledger.NewBatches(secrets[1], "acme", l.Days[ledgertest.Start].Leaves[0])[0]
	eachChange(t, batch, func(field string, b ledger.Batch) { covered("batch", field, !b.Authentic(secrets)) })
	covered("batch", "secret", !batch.Authentic(secrets[:1]))
	if !l.State.Head.Signed() || !rollback.Signed() || !attestation.Signed() || !batch.Authentic(secrets) {
		t.Error("an unchanged record is refused")
	}
}

func TestStateHoldsExactlyTheDaysThatWereSigned(t *testing.T) {
	state := ledgertest.Week("acme").State
	if err := state.Check(); err != nil {
		t.Fatal(err)
	}
	days := state.Days
	for _, state.Days = range [][]ledger.Day{nil, days[1:], days[:6], slices.Concat(days, days[6:]), slices.Concat(days[1:], days[:1])} {
		if state.Check() == nil {
			t.Errorf("these days pass: %v", state.Days)
		}
	}
}

func TestBatchesSplitByDayAndKeepTheirLeaves(t *testing.T) {
	leaf := func(time audit.Micros, position uint32) ledger.Leaf {
		return ledger.Leaf{Key: audit.Key{Time: time, ReceivedAt: 9, Position: position}, Digest: ledger.Hash{31: byte(position)}}
	}
	batches := ledger.NewBatches([]byte("secret"), "acme", []ledger.Leaf{leaf(5, 0), leaf(-1, 1), leaf(0, 2)})
	want := [][]ledger.Leaf{{leaf(-1, 1)}, {leaf(5, 0), leaf(0, 2)}}
	if len(batches) != len(want) {
		t.Fatalf("got %d batches", len(batches))
	}
	for i, b := range batches {
		if got, err := ledger.DecodeLeaves(b.Leaves); err != nil || b.Day != audit.Day(i-1) || !slices.Equal(got, want[i]) {
			t.Errorf("the batch of %s holds %v: %v", b.Day, got, err)
		}
	}
	if _, err := ledger.DecodeLeaves(batches[0].Leaves[1:]); err == nil {
		t.Error("part of a leaf is accepted")
	}
}

func public(name string) ed25519.PublicKey { return ledgertest.Key(name).Public().(ed25519.PublicKey) }
