package importer

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"exhibit/internal/audit"
	"exhibit/internal/test"
)

// Each NAME.sent holds the lines that release 1's binary submitted for NAME. A
// change to any byte would have a second import of such a file add its events again.
func TestRecordsThatRelease1MappedRightlyAreSubmittedAsThen(t *testing.T) {
	maps := map[string][]string{
		"mapped-keycloak.json":    {"action=type"},
		"mapped-eventbridge.json": {"action=detail.eventName", "actor=detail.userIdentity.arn"},
	}
	sent, err := filepath.Glob("testdata/release1/*.sent")
	if err != nil || len(sent) == 0 {
		t.Fatalf("no fixtures: %v", err)
	}
	for _, path := range sent {
		name := strings.TrimSuffix(path, ".sent")
		want, err := os.ReadFile(path)
		test.Must(t, err)
		file, err := os.ReadFile(name)
		test.Must(t, err)
		var got []byte
		for _, event := range readClean(t, string(file), Settings{Reading: audit.Reading{Map: maps[filepath.Base(name)], TZ: "Europe/Berlin"}}).events {
			line, err := encodeEvent(&event)
			test.Must(t, err)
			got = append(got, line...)
		}
		if string(got) != string(want) {
			t.Errorf("%s gave\n%swant\n%s", name, got, want)
		}
	}
}
