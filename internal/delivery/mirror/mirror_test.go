package mirror_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"exhibit/internal/audit"
	"exhibit/internal/delivery/mirror"
	"exhibit/internal/test"
)

var events = []audit.Event{{
	Key: audit.Key{Time: 1, ReceivedAt: audit.Day(1).Start()}, Actor: `a"\é`, Action: "user.login", Status: "unknown",
	IPFingerprint: "k1:00", Details: []byte(`{"n":1.10}`), Salt: [16]byte{1}, Identity: []byte("identity"),
}}

const line = `{"time":"1970-01-01T00:00:00.000001Z","tenant":"acme","actor":"a\"\\é","action":"user.login","status":"unknown",` +
	`"ip_fingerprint":"k1:00","received_at":"1970-01-02T00:00:00.000000Z"}` + "\n"

func TestDetailsAreWrittenOnlyOnRequest(t *testing.T) {
	for url, want := range map[string]string{
		"stdout://":              line,
		"stdout://?details=true": strings.Replace(line, "}", `,"details":{"n":1.10}}`, 1),
	} {
		var out bytes.Buffer
		m, err := mirror.Open(url, &out)
		test.Must(t, err)
		test.Must(t, m.Write("acme", events))
		if out.String() != want {
			t.Errorf("%s\n got %swant %s", url, &out, want)
		}
	}
}

func TestAFolderGetsAPrivateFilePerTenantAndDayAndRecoversFromAPartialLine(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "my mirror")
	m, err := mirror.Open("file://"+strings.ReplaceAll(dir, " ", "%20"), nil)
	test.Must(t, err)
	path := filepath.Join(dir, "acme", "1970-01-02.jsonl")
	test.Must(t, m.Write("acme", events))
	test.Must(t, m.Write("other", events))
	test.Must(t, m.Write("acme", events))
	test.Must(t, os.Truncate(path, int64(len(line)+10)))
	test.Must(t, m.Write("acme", events))
	got, err := os.ReadFile(path)
	test.Must(t, err)
	if want := line + line[:10] + "\n" + line; string(got) != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("got %v, %v; want mode 0600", info, err)
	}
}

func TestABrokenFolderFailsItsWritesUntilItIsFixed(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "mirror")
	test.Must(t, os.WriteFile(dir, nil, 0o600))
	m, err := mirror.Open("file://"+dir, nil)
	test.Must(t, err)
	if m.Write("acme", events) == nil {
		t.Error("a write below a plain file succeeded")
	}
	test.Must(t, os.Remove(dir))
	test.Must(t, m.Write("acme", events))
}

func TestAnUnusableURLIsRefusedWithoutItsPassword(t *testing.T) {
	for _, url := range []string{
		"", "/var/log", "file://", "file://relative/dir", "file:relative", "stdout://x", "stdout://?detail=true",
		"stdout://?details=perhaps", "https://a:hunter2@example.com", "file://a:hunter2@%zz",
	} {
		if _, err := mirror.Open(url, nil); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gave %v", url, err)
		}
	}
}

func TestATenantWithCapitalsHasAFolderOfItsOwnOnAnyDisk(t *testing.T) {
	dir := t.TempDir()
	m, err := mirror.Open("file://"+dir, nil)
	test.Must(t, err)
	test.Must(t, m.Write("Acme", events))
	got, err := os.ReadFile(filepath.Join(dir, "%41cme", "1970-01-02.jsonl"))
	if want := strings.Replace(line, "acme", "Acme", 1); err != nil || string(got) != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}
