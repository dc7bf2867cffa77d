package dynamo

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"exhibit/internal/audit"
	"exhibit/internal/store/storetest"
)

const instant audit.Micros = 1_772_446_504_000_000

func TestNoIndexKeyTakesMuchMoreThanItsShare(t *testing.T) {
	const total, shards = 100_000, 16
	for name, shape := range map[string]func(e *audit.Event, n int){
		"one second, one session":  func(e *audit.Event, n int) { e.Time, e.SessionID = e.Time+audit.Micros(n*10), "s" },
		"one instant, without ids": func(e *audit.Event, _ int) { e.Identity = nil },
	} {
		t.Run(name, func(t *testing.T) {
			counts := map[string]int{}
			events := make([]audit.Event, 1000)
			for n := 0; n < total; n += len(events) {
				for i := range events {
					events[i] = audit.Event{Key: audit.Key{Time: instant}, Identity: fmt.Append(nil, n+i)}
					shape(&events[i], n+i)
				}
				for _, w := range planIntent("acme", instant+audit.Micros(n), events).Writes {
					it, _ := newItem("acme", &events[w.Position], w, admission{Shards: shards})
					counts[it.text(attrDate)]++
				}
			}
			worst := float64(slices.Max(slices.Collect(maps.Values(counts)))) * shards / total
			if t.Logf("the fullest key has %.3f times its share", worst); len(counts) != shards || worst < 1 || worst > 1.25 || counts["acme#2026-03-02#15"] == 0 {
				t.Errorf("the index keys hold %v", counts)
			}
		})
	}
}

func TestItemsStayUnderFourKilobytes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		events := []audit.Event{storetest.Event("a", instant)}
		e, length := &events[0], rapid.SampledFrom([]int{0, 1, shortText, shortText + 1, 1000, 3400, 3 * audit.MaxFieldBytes})
		for _, value := range e.Texts() {
			*value = strings.Repeat("x", length.Draw(t, "text"))
		}
		e.Details = make([]byte, length.Draw(t, "details"))
		tenant := strings.Repeat("t", 63)
		it, _ := newItem(tenant, e, planIntent(tenant, instant, events).Writes[0],
			admission{Shards: 256, Expires: map[audit.Day]audit.Micros{instant.Day(): instant}})
		if it.size() > maxItemBytes {
			t.Fatalf("the item has %d bytes", it.size())
		}
		for i, value := range e.Texts() {
			if column := audit.TextColumns()[i]; len(*value) <= shortText && it.text(column) != *value {
				t.Fatalf("%s is short, and not in the item where filters look for it", column)
			}
		}
	})
}

func TestOrderKeySortsAsKeysDo(t *testing.T) {
	instants := rapid.Map(rapid.Int64Range(int64(audit.MinTime), int64(audit.MaxTime)), func(n int64) audit.Micros { return audit.Micros(n) })
	keys := rapid.Custom(func(t *rapid.T) audit.Key {
		return audit.Key{Time: instants.Draw(t, "time"), ReceivedAt: instants.Draw(t, "received"), Position: rapid.Uint32().Draw(t, "position")}
	})
	rapid.Check(t, func(t *rapid.T) {
		a, b := keys.Draw(t, "a"), keys.Draw(t, "b")
		for _, b := range []audit.Key{b, {Time: a.Time, ReceivedAt: b.ReceivedAt}, {Time: a.Time, ReceivedAt: a.ReceivedAt, Position: b.Position}} {
			if back, err := parseOrderKey(orderKey(b)); err != nil || back != b || strings.Compare(orderKey(a), orderKey(b)) != a.Compare(b) {
				t.Fatalf("%s and %s: %v", orderKey(a), orderKey(b), err)
			}
		}
	})
}

func TestTenantsThatDifferInCaseKeepTheirObjectsApartOnAnyDisk(t *testing.T) {
	for tenant, want := range map[string]string{"acme": "events/acme/1970-01-01/", "Acme": "events/%41cme/1970-01-01/"} {
		if got := objectPrefix(tenant, 0); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
