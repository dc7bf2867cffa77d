package formats_test

import (
	"slices"
	"strings"
	"testing"

	"exhibit/internal/audit"
)

func keysOf(t *testing.T, file string) (keys []string) {
	for _, e := range convertAll(t, file, audit.Reading{}).events {
		keys = append(keys, e.DedupeKey)
	}
	return keys
}

func distinct(keys []string) int { return len(slices.Compact(slices.Sorted(slices.Values(keys)))) }

func TestIdenticalRecordsStayApartAndOverlappingFilesDoNot(t *testing.T) {
	const header, a, b = "time,action\n", "2026-03-02,a\n", "2026-03-02,b\n"
	keys := keysOf(t, header+a+b+a)
	if distinct(keys) != 3 || slices.Contains(keys, "") {
		t.Errorf("three records got the keys %q", keys)
	}
	if overlap := keysOf(t, header+b+a+a); distinct(append(overlap, keys...)) != 3 {
		t.Errorf("the same records got %q in one file and %q in another", keys, overlap)
	}
}

func TestRecordsThatTheServerCannotTellApartGetDifferentKeys(t *testing.T) {
	keys := append(keysOf(t, "time,action,ip\n2026-03-02,a,192.0.2.7:1\n"), keysOf(t, "time,action,ip\n2026-03-02,a,192.0.2.7:2\n")...)
	if distinct(keys) != 2 {
		t.Errorf("got %q", keys)
	}
}

func TestWindowsEventIDDoesNotMergeIdenticalRows(t *testing.T) {
	if keys := keysOf(t, "time,action,Event ID\n"+strings.Repeat("2026-03-02,logon,4625\n", 2)); distinct(keys) != 2 {
		t.Errorf("got %q", keys)
	}
}
