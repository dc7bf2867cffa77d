package formats

import (
	"slices"
	"strconv"
	"testing"

	"exhibit/internal/audit"
)

func TestIdenticalRecordsStayApartBeyondTheExactCount(t *testing.T) {
	run := func() (keys []string) {
		k := dedupeKeys{copies: make(map[uint64]int, exactRecords)}
		for i := range exactRecords {
			k.copies[uint64(i)] = 1
		}
		for i := range 30 {
			e := audit.Submission{Action: strconv.Itoa(i % 10)}
			k.assign(&e, false)
			keys = append(keys, e.DedupeKey)
		}
		if len(k.copies) != exactRecords {
			t.Errorf("the table grew to %d", len(k.copies))
		}
		return keys
	}
	if keys := run(); len(slices.Compact(slices.Sorted(slices.Values(keys)))) != 30 || !slices.Equal(keys, run()) {
		t.Errorf("the keys are not distinct and repeatable: %q", keys)
	}
}
