package cli

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"exhibit/internal/audit"
	"exhibit/internal/client"
)

// importServer answers the two routes of an import, and can lose its answers.
// It keeps events from 2026 on.
type importServer struct {
	url string

	mu          sync.Mutex
	events      map[string]bool
	statements  []client.Import
	lostAnswers int
}

func startImportServer(t *testing.T) *importServer {
	s := &importServer{events: map[string]bool{}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/tenants/default/events", s.takeEvents)
	mux.HandleFunc("POST /v1/tenants/default/imports", func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		var statement client.Import
		if err := json.NewDecoder(r.Body).Decode(&statement); err != nil {
			t.Error(err)
		}
		s.statements = append(s.statements, statement)
		w.WriteHeader(http.StatusNoContent)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

func (s *importServer) takeEvents(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	body, _ := io.ReadAll(r.Body)
	lines := strings.Split(strings.TrimSpace(string(body)), "\n")
	var refused []audit.EventError
	for i, line := range lines {
		if !strings.HasPrefix(line, `{"time":"2026`) {
			refused = append(refused, audit.EventError{Index: i, Code: audit.CodeBeyondRetention, Message: "too old"})
		}
	}
	if refused != nil {
		w.WriteHeader(http.StatusUnprocessableEntity)
		list, _ := json.Marshal(refused)
		fmt.Fprintf(w, `{"code":%q,"errors":%s}`, audit.CodeBeyondRetention, list)
		return
	}
	before := len(s.events)
	for _, line := range lines {
		s.events[line] = true
	}
	if s.lostAnswers > 0 {
		s.lostAnswers--
		panic(http.ErrAbortHandler)
	}
	fmt.Fprintf(w, `{"accepted":%d,"duplicates":%d}`, len(s.events)-before, len(lines)-len(s.events)+before)
}

type importResult struct {
	status         int
	stdout, stderr string
}

func (s *importServer) run(ctx context.Context, stdin io.Reader, args ...string) importResult {
	var stdout, stderr strings.Builder
	status := Main(ctx, append([]string{"import", "--url", s.url, "--token", "t"}, args...), stdin, &stdout, &stderr)
	s.mu.Lock() // orders the handlers' writes before the test's reads
	defer s.mu.Unlock()
	return importResult{status, stdout.String(), stderr.String()}
}

// want checks the status, and that each text is said exactly once.
func (r importResult) want(t *testing.T, status int, texts ...string) {
	t.Helper()
	if r.status != status {
		t.Errorf("exit status %d, want %d: %+v", r.status, status, r)
	}
	for _, text := range texts {
		if n := strings.Count(r.stdout+r.stderr, text); n != 1 {
			t.Errorf("%q is said %d times in:\n%s%s", text, n, r.stdout, r.stderr)
		}
	}
}

func writeLogs(t *testing.T, files map[string]string) {
	t.Chdir(t.TempDir())
	for name, content := range files {
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

const twinRows = "time,user,action\n2026-03-02 10:15,ops,login\n2026-03-02 10:15,ops,login\n"

func TestImportAddsNothingTwiceAndGoesOnTheTrail(t *testing.T) {
	s := startImportServer(t)
	writeLogs(t, map[string]string{"a.csv": twinRows})
	s.run(t.Context(), nil, "a.csv").want(t, 0, "a.csv: generic, 2 accepted, 0 duplicates, 0 rejected", "read in UTC")
	again := s.run(t.Context(), strings.NewReader(twinRows), "-", "--json")
	if again.want(t, 0, "read in UTC"); again.stdout != `{"accepted":0,"duplicates":2,"rejected":0}`+"\n" {
		t.Errorf("printed %q", again.stdout)
	}
	want := client.Import{
		Name: "a.csv", SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(twinRows))), Format: "generic", Size: int64(len(twinRows)), Accepted: 2,
	}
	if len(s.statements) != 2 || s.statements[0] != want {
		t.Errorf("the trail has %+v, want first %+v", s.statements, want)
	}
}

func TestImportResendsABatchWhoseAnswerWasLost(t *testing.T) {
	s := startImportServer(t)
	s.lostAnswers = 2
	s.run(t.Context(), strings.NewReader(twinRows), "-").want(t, 0, "trying again")
	if len(s.events) != 2 {
		t.Errorf("stored %d events", len(s.events))
	}
}

func TestImportOfAFolderGoesOnPastAFileItCannotRead(t *testing.T) {
	s := startImportServer(t)
	writeLogs(t, map[string]string{"logs/a.csv": "date,action\n03/04/2026,x\n", "logs/.DS_Store": "\x00", "logs/march/b.csv": twinRows})
	if err := os.Symlink("..", "logs/march/up"); err != nil {
		t.Fatal(err)
	}
	s.run(t.Context(), nil, "logs").want(t, 1, "logs/a.csv: ", "with --date-order", "2 files, 1 not read in full: 2 accepted")
}

func TestImportReportsBadRecordsEachAndOldOnesOnce(t *testing.T) {
	s := startImportServer(t)
	writeLogs(t, map[string]string{"a.csv": twinRows + "2026-09-31,ops,\x1b[2J\n2020-01-01,ops,a\n2020-01-02,ops,b\n"})
	for range 2 { // the second run replaces the rejects, and does not import them
		s.run(t.Context(), nil, ".", "--rejects", "rejects.jsonl").want(t, 1, `a.csv:4: time "2026-09-31" is not a date that exists`,
			"2 rejected as older", "`exhibit tenant set default --retention-days 0`", "duplicates, 3 rejected")
	}
	rejects, err := os.ReadFile("rejects.jsonl")
	if first := `{"file":"a.csv","line":4,"record":"2026-09-31,ops,\u001b[2J","code":"invalid_event"`; err != nil ||
		!strings.HasPrefix(string(rejects), first) || strings.Count(string(rejects), "\n") != 3 {
		t.Errorf("the rejects are %s, error %v", rejects, err)
	}
}

func TestImportShowsOnlyTheFirstRejects(t *testing.T) {
	r := startImportServer(t).run(t.Context(), strings.NewReader("time,action\n"+strings.Repeat("x,y\n", maxShownRejects+7)), "-")
	r.want(t, 1, "standard input:101:", "7 more rejected", "--rejects FILE")
}

func TestImportOverwritesNoLogWithRejects(t *testing.T) {
	s := startImportServer(t)
	writeLogs(t, map[string]string{"a.csv": twinRows, "b.csv": twinRows})
	s.run(t.Context(), nil, "--rejects", "a.csv", "b.csv").want(t, 2, "would overwrite a.csv")
	s.run(t.Context(), nil, "--rejects", "a.csv", "a.csv").want(t, 2, "both a file to import and --rejects")
	if kept, _ := os.ReadFile("a.csv"); string(kept) != twinRows {
		t.Errorf("a.csv is now %q", kept)
	}
}

func TestImportSendsNothingAfterAWrongCall(t *testing.T) {
	s := startImportServer(t)
	writeLogs(t, map[string]string{"a.csv": twinRows})
	s.run(t.Context(), nil, "a.csv", "b.csv").want(t, 2, "cannot import b.csv")
	s.run(t.Context(), nil, "a.csv", "--tz", "Berlin").want(t, 2, "--tz")
	if len(s.events) > 0 {
		t.Errorf("stored %v", s.events)
	}
}

func TestImportDryRunShowsHowAFileIsReadAndSendsNothing(t *testing.T) {
	s := startImportServer(t)
	const file = "When;Who;Was\n2026-03-02 10:15;\x1b[2Jops;login\n2026-03-04 09:00;dev;logout\n"
	s.run(t.Context(), strings.NewReader(file), "-", "--dry-run", "--map", "action=Was,actor=Who", "--tz", "Europe/Berlin").want(t, 0,
		"generic, 2 to send", "from 2026-03-02T09:15:00.000000Z to 2026-03-04T08:00:00.000000Z", "action  Was", `\x1b[2Jops  login`, "Europe/Berlin")
	if len(s.events)+len(s.statements) > 0 {
		t.Errorf("sent %v and %v", s.events, s.statements)
	}
}

func TestImportCanBeInterruptedWhileItWaitsForInput(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	stdin, feed := io.Pipe()
	defer feed.Close()
	go func() {
		fmt.Fprint(feed, twinRows) // returns once the import has read it
		cancel()
	}()
	startImportServer(t).run(ctx, stdin, "-").want(t, exitInterrupted, "interrupted")
}
