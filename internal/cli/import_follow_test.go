package cli

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/minio/minio-go/v7"

	"exhibit/internal/audit"
	"exhibit/internal/test"
	"exhibit/internal/test/env"
)

// followRig runs followers of the folder logs as processes of their own.
type followRig struct {
	*logBucket
	server *importServer
	data   string
}

func newFollowRig(t *testing.T, onAnswer func(*http.Response) error) followRig {
	t.Parallel()
	return followRig{newLogBucket(t), startImportServer(t, onAnswer), t.TempDir()}
}

type followProcess struct {
	followRig
	cmd *exec.Cmd
	log string
}

func (r followRig) args(more ...string) []string {
	return append([]string{r.url("logs"), "--follow", "--interval", "10ms", "--data", r.data}, more...)
}

func (r followRig) start(more ...string) followProcess {
	out, err := os.CreateTemp(r.t.TempDir(), "")
	test.Must(r.t, err)
	defer out.Close()
	cmd := exec.Command(env.Build(r.t, "./cmd/exhibit"), append([]string{"import", "--url", r.server.proxyURL, "--token", r.server.Token}, r.args(more...)...)...)
	cmd.Stdout, cmd.Stderr = out, out
	test.Must(r.t, cmd.Start())
	p := followProcess{r, cmd, out.Name()}
	r.t.Cleanup(func() {
		if p.kill(); r.t.Failed() {
			r.t.Logf("the follower said:\n%s", p.output())
		}
	})
	p.await("Following")
	return p
}

func (p followProcess) kill() {
	_ = p.cmd.Process.Signal(syscall.SIGKILL) // it may have ended
	_ = p.cmd.Wait()
}

func (p followProcess) output() string {
	text, err := os.ReadFile(p.log)
	test.Must(p.t, err)
	return string(text)
}

func (p followProcess) await(text string) {
	p.t.Helper()
	env.Eventually(p.t, "the follower says "+text, func() bool { return strings.Contains(p.output(), text) })
}

func (p followProcess) wantSaidOnce(texts ...string) {
	p.t.Helper()
	importResult{stdout: p.output()}.want(p.t, 0, texts...)
}

// awaitPolls returns when n polls have run from their start to their end.
func (r followRig) awaitPolls(n int) {
	r.t.Helper()
	_, before := r.requests("")
	env.Eventually(r.t, "the follower polls", func() bool {
		_, now := r.requests("")
		return now > before+n
	})
}

func TestAFollowerFindsLateAndOverwrittenObjectsAndFetchesNoneTwiceAfterAKill(t *testing.T) {
	r, ctx := newFollowRig(t, nil), t.Context()
	// This upload has the earliest name, and starts before all others.
	upload, err := r.core.NewMultipartUpload(ctx, r.name, "logs/a.csv", minio.PutObjectOptions{})
	test.Must(t, err)
	late := logOf("late")
	part, err := r.core.PutObjectPart(ctx, r.name, "logs/a.csv", upload, 1, strings.NewReader(late), int64(len(late)), minio.PutObjectPartOptions{})
	test.Must(t, err)
	p := r.start()
	r.put("logs/m.csv", logOf("one"))
	r.put("logs/z.csv", logOf("last"))
	r.awaitPolls(1)
	r.server.wantActions(t, "last", "one")
	p.kill()

	p = r.start("--json")
	_, err = r.core.CompleteMultipartUpload(ctx, r.name, "logs/a.csv", upload, []minio.CompletePart{{PartNumber: 1, ETag: part.ETag}}, minio.PutObjectOptions{})
	test.Must(t, err)
	r.put("logs/m.csv", logOf("two")) // of the same size
	r.awaitPolls(2)
	r.server.wantActions(t, "last", "late", "one", "two")
	p.wantSaidOnce(`/logs/a.csv","outcome":"imported","accepted":1,"duplicates":0,"rejected":0}`)
	r.wantGets("logs/a.csv", 1)
	r.wantGets("logs/m.csv", 2)
	r.wantGets("logs/z.csv", 1)
}

func TestAnObjectIsNotDoneUntilTheServerHasAnsweredAndItsRejectsAreKept(t *testing.T) {
	var down atomic.Bool
	r := newFollowRig(t, func(*http.Response) error {
		if down.Load() {
			return io.ErrUnexpectedEOF
		}
		return nil
	})
	rejects := filepath.Join(r.data, "rejects.jsonl")
	r.put("logs/a.csv", logOf("a")+"never,ops,first\n")
	p := r.start("--rejects", rejects)
	p.await("--retry partial")
	down.Store(true)
	r.put("logs/b.csv", logOf("b")+"never,ops,second\n")
	p.await("trying again")
	p.kill()
	appendTo(t, rejects, `{"file":"s3://cut short`)

	p = r.start("--rejects", rejects)
	p.await("trying again")
	down.Store(false)
	p.await("--retry partial.")
	p.kill()
	r.wantGets("logs/a.csv", 1)
	r.wantGets("logs/b.csv", 2)
	kept, err := os.ReadFile(rejects)
	test.Must(t, err)
	if lines := strings.Split(string(kept), "\n"); len(lines) != 3 || !strings.Contains(lines[0], "first") ||
		!strings.Contains(lines[1], "second") || strings.Contains(lines[1], "cut short") {
		t.Errorf("the rejects are %s", kept)
	}
}

func appendTo(t *testing.T, path, text string) {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	test.Must(t, err)
	_, err = f.WriteString(text)
	test.Must(t, errors.Join(err, f.Close()))
}

func TestAnUnreadableObjectIsReportedOnceAndReadAgainOnRequest(t *testing.T) {
	r := newFollowRig(t, nil)
	r.put("logs/a.csv", "time,user,Was\n2026-03-02T10:15:00Z,ops,mapped\n")
	r.put("logs/b.csv", logOf("b")+"never,ops,x\n")
	p := r.start()
	r.awaitPolls(3)
	p.wantSaidOnce("logs/a.csv: ", "a.csv is read again only if it changes, or with --retry failed.")
	p.kill()

	p = r.start("--map", "action=Was")
	r.awaitPolls(1)
	p.wantSaidOnce("1 failed and 1 are imported in part")
	p.kill()
	r.wantGets("logs/a.csv", 1)

	p = r.start("--map", "action=Was", "--retry", "failed")
	r.awaitPolls(1)
	p.kill()
	r.server.wantActions(t, "b", "mapped")
	r.wantGets("logs/b.csv", 1)

	r.start("--retry", "partial")
	r.awaitPolls(1)
	r.wantGets("logs/a.csv", 2)
	r.wantGets("logs/b.csv", 2)
}

func TestAnObjectThatCannotBeFetchedIsTriedEverLessOftenUntilItCan(t *testing.T) {
	r := newFollowRig(t, nil)
	r.put("logs/cold.csv", logOf("cold"))
	r.put("logs/warm.csv", logOf("warm"))
	r.on(func(w http.ResponseWriter, req *http.Request) bool {
		return r.keyOf(req) == "logs/cold.csv" && refuse(w, http.StatusForbidden, "InvalidObjectState")
	})
	p := r.start()
	r.awaitPolls(30)
	if gets, listings := r.requests("logs/cold.csv"); gets < 2 || gets > listings/2 {
		t.Errorf("it was tried %d times in %d polls", gets, listings)
	}
	r.server.wantActions(t, "warm")
	r.intercept.Store(nil)
	p.await("cold.csv: generic, 1 accepted")
	p.wantSaidOnce("Glacier")
}

func TestAnObjectThatAFirewallRefusesHoldsUpNoOther(t *testing.T) {
	var refused atomic.Bool
	r := newFollowRig(t, func(answer *http.Response) error {
		if refused.Swap(true) {
			return nil
		}
		answer.StatusCode = http.StatusForbidden // with a body that is no refusal of Exhibit's
		return nil
	})
	r.put("logs/a.csv", logOf("a"))
	r.put("logs/b.csv", logOf("b"))
	p := r.start()
	p.await("b.csv: generic, 1 accepted")
	p.await("a.csv: generic")
	p.wantSaidOnce("logs/a.csv: " + r.server.proxyURL + " answered 403")
}

func TestAFollowerWaitsOutAnOutageOfTheBucketAndBlamesNoObject(t *testing.T) {
	r := newFollowRig(t, nil)
	r.put("logs/a.csv", logOf("a"))
	var down, dropped atomic.Bool
	var refusals atomic.Int32
	r.on(func(w http.ResponseWriter, req *http.Request) bool {
		if r.keyOf(req) == "logs/b.csv" && !dropped.Swap(true) {
			down.Store(true)
		}
		return down.Load() && refusals.Add(1) > 0 && refuse(w, http.StatusForbidden, "InvalidAccessKeyId")
	})
	recoverAfter := func(n int32) {
		env.Eventually(t, "the follower keeps trying", func() bool { return refusals.Load() >= n })
		down.Store(false)
	}
	p := r.start()
	r.awaitPolls(1)
	down.Store(true) // between two listings
	recoverAfter(3)
	p.await("can be read again")
	p.wantSaidOnce("the bucket cannot be read")
	r.put("logs/b.csv", logOf("b")) // between a listing and a get
	recoverAfter(refusals.Load() + 5)
	p.await("b.csv: generic, 1 accepted")
	if r.wantGets("logs/a.csv", 1); strings.Contains(p.output(), "cannot be fetched") {
		t.Error("an object is blamed")
	}
}

func TestAFollowerWaitsForABucketThatIsDownAtItsStartAndExitsWithZeroWhenStopped(t *testing.T) {
	r := newFollowRig(t, nil)
	r.put("logs/a.csv", logOf("a"))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var requests atomic.Int32
	r.on(func(w http.ResponseWriter, _ *http.Request) bool {
		if _, listings := r.requests(""); listings == 2 {
			stop()
		}
		return requests.Add(1) <= 4 && refuse(w, http.StatusServiceUnavailable, "SlowDown") // minio-go itself tries four times
	})
	r.server.run(ctx, nil, r.args()...).want(t, 0, "SlowDown", "Stopped after 1 accepted")
}

func TestOnlyAFollowerWaitsADayForTheServer(t *testing.T) {
	for _, follow := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			run := importRun{importCmd: &importCmd{followFlags: followFlags{Follow: follow}}, term: &terminal{stderr: io.Discard}}
			back := time.Now().Add(24 * time.Hour)
			err := run.newSender().Retry(t.Context(), func(context.Context) error {
				if time.Now().Before(back) {
					return audit.Errorf(audit.Unavailable, "down", "down")
				}
				return nil
			})
			if waited := err == nil; waited != follow {
				t.Errorf("with --follow=%t the wait ends in %v", follow, err)
			}
		})
	}
}

func TestACheckpointServesOneFollowerOfOneSourceServerAndTenant(t *testing.T) {
	r := newFollowRig(t, nil)
	r.put("logs/a.csv", logOf("a"))
	path, link, rejects := filepath.Join(r.data, "c"), filepath.Join(r.data, "link"), filepath.Join(r.data, "rejects")
	p := r.start("--checkpoint", path, "--rejects", rejects)
	r.awaitPolls(1)
	test.Must(t, os.Symlink(path, link))
	for _, more := range [][]string{{"--checkpoint", path}, {"--checkpoint", link}, {"--rejects", rejects}} {
		r.server.run(t.Context(), nil, r.args(more...)...).want(t, 1, "in use by another follower")
	}
	p.kill()

	for _, args := range [][]string{
		r.args("--tenant", "other"), r.args("--url", r.server.URL), {r.url("other"), "--follow"},
		{strings.Replace(r.url("logs"), r.endpoint, r.core.EndpointURL().String(), 1), "--follow"},
	} {
		r.server.run(t.Context(), nil, append(args, "--checkpoint", path)...).want(t, 2, "belongs to the import of s3://"+r.name+"/logs at")
	}
	// By default each has its own. A refusal that concerns every object ends the follower.
	r.server.run(t.Context(), nil, r.args("--tenant", "other")...).want(t, 1, "exhibit tenant set NAME")
}
