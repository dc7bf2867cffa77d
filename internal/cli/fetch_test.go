package cli

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/evidence/tsa/tsatest"
	"exhibit/internal/server/servertest"
	"exhibit/internal/test/env"
	"exhibit/internal/wire"
)

// exportRig is a server with events, and a folder to save its packages in.
type exportRig struct {
	*servertest.Server
	t                *testing.T
	url, day, folder string
}

func newExportRig(t *testing.T, args ...string) *exportRig {
	t.Parallel()
	r := &exportRig{Server: servertest.Start(t, args...), t: t, folder: t.TempDir(), day: time.Now().UTC().AddDate(0, 0, -1).Format(time.DateOnly)}
	r.url = r.URL
	events := strings.Repeat(`{"time":"`+r.day+`T12:00:00Z","action":"login"}`+"\n", 500)
	if _, err := r.Submit("default", []byte(events)); err != nil {
		t.Fatal(err)
	}
	return r
}

// intercept puts a proxy before the server that may change answers whose path has the suffix.
func (r *exportRig) intercept(suffix string, change func(*http.Response)) {
	target, _ := url.Parse(r.URL)
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(p *httputil.ProxyRequest) { p.SetURL(target) }, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
		ModifyResponse: func(resp *http.Response) error {
			if strings.HasSuffix(resp.Request.URL.Path, suffix) {
				change(resp)
			}
			return nil
		},
	})
	r.t.Cleanup(proxy.Close)
	r.url = proxy.URL
}

func cutAfter(resp *http.Response, n int64) {
	resp.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(io.LimitReader(resp.Body, n), iotest.ErrReader(errors.New("cut"))), resp.Body}
}

func (r *exportRig) run(ctx context.Context, args ...string) (status int, output string) {
	var out strings.Builder
	args = append(args, "--url", r.url, "--token", r.Token, "--data", r.Data, "-o", filepath.Join(r.folder, "p.zip"))
	return Main(ctx, args, nil, &out, &out), out.String()
}

func (r *exportRig) exportArgs() []string {
	return []string{"export", "--from", r.day, "--to", r.day, "--reason", "review"}
}

func (r *exportRig) want(status int, text string, args ...string) {
	r.t.Helper()
	if got, output := r.run(r.t.Context(), args...); got != status || !strings.Contains(output, text) {
		r.t.Fatalf("%v exited %d with\n%swant %d and %q", args, got, output, status, text)
	}
}

// wantFiles takes the patterns of all that the folder may hold.
func (r *exportRig) wantFiles(patterns ...string) {
	r.t.Helper()
	entries, err := os.ReadDir(r.folder)
	if err != nil || !slices.EqualFunc(entries, patterns, func(e os.DirEntry, pattern string) bool {
		ok, _ := filepath.Match(pattern, e.Name())
		return ok
	}) {
		r.t.Fatalf("the folder holds %v (%v), want %v", entries, err, patterns)
	}
}

func (r *exportRig) onlyExport() wire.Export {
	r.t.Helper()
	page, err := r.Service.Exports(r.t.Context(), r.Operator, "default", "", wire.Paging{})
	if err != nil || len(page.Items) != 1 {
		r.t.Fatalf("there are %d exports (%v), want 1", len(page.Items), err)
	}
	return r.Await("default", page.Items[0].ID)
}

func TestExportResumesEachBrokenDownloadWhereItBroke(t *testing.T) {
	r := newExportRig(t)
	r.intercept("/download", func(resp *http.Response) { cutAfter(resp, 4000) })
	r.want(0, "nothing was changed or left out", r.exportArgs()...)
	r.wantFiles("p.zip")
	downloads := r.onlyExport().Downloads
	if len(downloads) < 2 {
		t.Fatalf("the package came in %d downloads", len(downloads))
	}
	for i, d := range downloads {
		if d.Offset != int64(i)*4000 || (d.ConfirmedAt != 0) != (i == len(downloads)-1) {
			t.Errorf("download %d is %+v", i, d)
		}
	}
}

func TestALaterRunResumesAPartialDownloadAndChecksIt(t *testing.T) {
	r := newExportRig(t)
	r.intercept("/download", func(resp *http.Response) { cutAfter(resp, 4000) })
	r.want(1, "To resume: exhibit exports download", append(r.exportArgs(), "--patience=0s")...)
	r.wantFiles("p.zip.*.part")

	r.url = r.URL
	x := r.onlyExport()
	r.want(0, "Resuming at byte 4000", "exports", "download", x.ID)
	r.wantFiles("p.zip")

	part := partName(filepath.Join(r.folder, "p.zip"), x)
	if err := os.WriteFile(part, make([]byte, x.Size+10), 0o600); err != nil {
		t.Fatal(err)
	}
	r.want(0, "Starting again", "exports", "download", x.ID)
	r.wantFiles("p.zip")

	if err := os.Symlink("p.zip", part); err != nil {
		t.Fatal(err)
	}
	r.want(1, "not a file that this command left", "exports", "download", x.ID)
}

func TestAnAlteredDownloadIsNeitherSavedNorConfirmed(t *testing.T) {
	r := newExportRig(t)
	r.intercept("/download", func(resp *http.Response) {
		body, _ := io.ReadAll(resp.Body)
		body[len(body)/2] ^= 1
		resp.Body = io.NopCloser(bytes.NewReader(body))
	})
	r.want(1, "the download has the SHA-256", r.exportArgs()...)
	r.wantFiles()
	if d := r.onlyExport().Downloads; len(d) != 1 || d[0].ConfirmedAt != 0 {
		t.Errorf("the downloads are %+v", d)
	}
}

func TestAPackageOfAnotherQueryThanWasAcceptedIsSetAside(t *testing.T) {
	r := newExportRig(t)
	r.SQL(`
		CREATE FUNCTION narrow() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN UPDATE exports SET filter = '{"query":"action:none"}'; RETURN NULL; END$$;
		CREATE CONSTRAINT TRIGGER narrow AFTER INSERT ON exports INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION narrow()`)
	r.want(1, "not the one that was requested, but action:none", append(r.exportArgs(), "-q", "action:login")...)
	r.wantFiles("*.rejected")
}

func TestARequiredTimestampIsNeverSkipped(t *testing.T) {
	r := newExportRig(t)
	args := append(r.exportArgs(), "--timestamp-roots", tsatest.Start(t).RootsFile)
	r.want(2, "without --identity", append(args, "--recipient", "age1")...)
	r.want(1, "does not verify", args...)
	r.wantFiles("p.zip.*.rejected")
	if d := r.onlyExport().Downloads; len(d) != 1 || d[0].ConfirmedAt != 0 {
		t.Errorf("the downloads are %+v", d)
	}
}

func TestALostAnswerMakesNoSecondExport(t *testing.T) {
	r := newExportRig(t)
	var lost atomic.Int64
	r.intercept("/exports", func(resp *http.Response) {
		if lost.Add(1) <= 2 {
			cutAfter(resp, 10)
		}
	})
	r.want(0, "Trying again", r.exportArgs()...)
	r.onlyExport()
}

func TestExportOutlastsARestartOfTheServer(t *testing.T) {
	listen := "--listen=" + env.FreeAddr(t)
	r := newExportRig(t, listen, "--roles=api", "--redis-url="+env.Redis(t))
	var output string
	var running sync.WaitGroup
	running.Go(func() { _, output = r.run(t.Context(), r.exportArgs()...) })
	env.Eventually(t, "the export is requested", func() bool { return strings.Contains(r.Log(), "status=202") })
	r.Stop()

	// Hang up on the command once, so that it has surely met the outage.
	l, err := net.Listen("tcp", strings.TrimPrefix(listen, "--listen="))
	if err != nil {
		t.Fatal(err)
	}
	conn, err := l.Accept()
	if err != nil {
		t.Fatal(err)
	}
	_, _ = l.Close(), conn.Close()

	servertest.StartWith(t, servertest.Options{Args: []string{listen}, Data: r.Data, DatabaseURL: r.DatabaseURL})
	running.Wait()
	if !strings.Contains(output, "Trying again") || !strings.Contains(output, "500 records") {
		t.Error(output)
	}
	r.wantFiles("p.zip")
}

func TestExportDoesNotWaitForAServerThatNeverAnswered(t *testing.T) {
	r := newExportRig(t, "--listen="+env.FreeAddr(t))
	r.Stop()
	if status, output := r.run(t.Context(), r.exportArgs()...); status != 1 || !strings.HasPrefix(output, "exhibit: no answer from") {
		t.Errorf("exited %d with %s", status, output)
	}
}

func TestAnInterruptedDownloadLeavesNothingUnderTheFinalName(t *testing.T) {
	r := newExportRig(t, "--download-rate=1kB")
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	ended := make(chan int)
	go func() {
		status, _ := r.run(ctx, r.exportArgs()...)
		ended <- status
	}()
	env.Eventually(t, "some of the package has come", func() bool {
		parts, _ := filepath.Glob(filepath.Join(r.folder, "*.part"))
		info, err := os.Stat(strings.Join(parts, ""))
		return err == nil && info.Size() > 0
	})
	interrupt()
	if status := <-ended; status != exitInterrupted {
		t.Errorf("exited %d", status)
	}
	r.wantFiles("p.zip.*.part")
}

func TestVerdictClaimsNoMoreThanThePackageShows(t *testing.T) {
	for _, c := range []struct {
		completeness audit.Completeness
		erased       int64
		want         string
	}{
		{audit.Proven, 0, "nothing was changed or left out"},
		{audit.Proven, 1, "nothing was changed, and nothing else was left out"},
		{audit.Attested, 0, "nothing was changed, and the ledger key attests that no matching event is missing"},
		{audit.Attested, 1, "nothing was changed, and the ledger key attests that no other matching event is missing"},
	} {
		var out strings.Builder
		f := fetch{fetchFlags: &fetchFlags{Key: "keys.pem"}, term: &terminal{stdout: &out}}
		if f.sayVerified(c.completeness, c.erased); out.String() != "Verified with keys.pem: "+c.want+".\n" {
			t.Errorf("got %q, want %q", out.String(), c.want)
		}
	}
}
