package archive

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"iter"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/test"
	"exhibit/internal/test/env"
)

func TestMain(m *testing.M) { env.Main(m) }

const (
	key  = "exports/e1/attempts/secret-token.zip"
	part = 5 << 20
)

// eachArchive runs a test on every kind of archive.
func eachArchive(t *testing.T, run func(*testing.T, audit.Archive)) {
	t.Run("folder", func(t *testing.T) { run(t, open(t, FolderURL(t.TempDir()+"/an archive?"))) })
	t.Run("bucket", func(t *testing.T) { run(t, open(t, env.Bucket(t))) })
	t.Run("locking bucket with prefix", func(t *testing.T) { run(t, open(t, under(env.Bucket(t), "a/b")+"&object_lock=true")) })
}

func under(url, prefix string) string { return strings.Replace(url, "?", "/"+prefix+"?", 1) }

func open(t *testing.T, url string) audit.Archive {
	t.Helper()
	a, err := Open(t.Context(), url)
	test.Must(t, err)
	return a
}

func put(t *testing.T, a audit.Archive, key, content string) audit.Object {
	t.Helper()
	o, err := a.Put(t.Context(), key, strings.NewReader(content), int64(len(content)))
	test.Must(t, err)
	return o
}

func read(t *testing.T, a audit.Archive, key, version string, offset int64) (string, int64) {
	t.Helper()
	r, size, err := a.Open(t.Context(), key, version, offset)
	test.Must(t, err)
	defer r.Close()
	content, err := io.ReadAll(r)
	test.Must(t, err)
	return string(content), size
}

func all[T any](t *testing.T, seq iter.Seq2[T, error]) (items []T) {
	t.Helper()
	for item, err := range seq {
		test.Must(t, err)
		items = append(items, item)
	}
	return items
}

func keys(t *testing.T, a audit.Archive, prefix string) (keys []string) {
	t.Helper()
	for _, o := range all(t, a.List(t.Context(), prefix)) {
		keys = append(keys, o.Key)
	}
	return keys
}

func noise(size int64) io.Reader { return io.LimitReader(rand.NewChaCha8([32]byte{}), size) }

func zeros(size int) io.Reader { return bytes.NewReader(make([]byte, size)) }

func TestContentOfUnknownSizeComesBackWhole(t *testing.T) {
	eachArchive(t, func(t *testing.T, a audit.Archive) {
		for _, size := range []int64{0, 1, part, 2*part + 1} {
			sent := sha256.New()
			o, err := a.Put(t.Context(), key, io.TeeReader(noise(size), sent), -1)
			test.Must(t, err)
			content, stated := read(t, a, o.Key, o.Version, 0)
			if got := sha256.Sum256([]byte(content)); o.Size != size || stated != size || !bytes.Equal(got[:], sent.Sum(nil)) {
				t.Errorf("sent %d bytes: stored %d, stated %d, read %d with hash %x", size, o.Size, stated, len(content), got)
			}
		}
	})
}

func TestPutNeedsLittleMemoryWhateverTheSize(t *testing.T) {
	eachArchive(t, func(t *testing.T, a audit.Archive) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := a.Put(t.Context(), key, io.LimitReader(endless{}, 10*part), -1)
		test.Must(t, err)
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 7*part {
			t.Errorf("allocated %d MiB in all", allocated>>20)
		}
	})
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestFailedPutLeavesWhatWasThere(t *testing.T) {
	eachArchive(t, func(t *testing.T, a audit.Archive) {
		put(t, a, key, "old")
		for _, size := range []int{10, part + 10} {
			_, err := a.Put(t.Context(), key, io.MultiReader(zeros(size), iotest.ErrReader(io.ErrUnexpectedEOF)), -1)
			if !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("a reader that fails after %d bytes: got %v", size, err)
			}
			for _, announced := range []int{size - 1, size + 1} {
				if _, err := a.Put(t.Context(), key, zeros(size), int64(announced)); err == nil {
					t.Errorf("stored %d bytes announced as %d", size, announced)
				}
			}
			ctx, cancel := context.WithCancel(t.Context())
			_, err = a.Put(ctx, key, io.MultiReader(zeros(size), onRead(cancel), endless{}), -1)
			if !errors.Is(err, context.Canceled) {
				t.Errorf("cancelled after %d bytes: got %v", size, err)
			}
		}
		if content, _ := read(t, a, key, "", 0); content != "old" || len(keys(t, a, "")) != 1 {
			t.Errorf("the archive has %q, and the object %d bytes", keys(t, a, ""), len(content))
		}
		if left := all(t, a.Uploads(t.Context(), "exports/")); len(left) > 0 {
			t.Errorf("uploads are left: %v", left)
		}
	})
}

// onRead is an empty reader that runs when it is reached.
type onRead func()

func (f onRead) Read([]byte) (int, error) { f(); return 0, io.EOF }

func TestOpenStartsAtTheOffsetAndStatesTheWholeSize(t *testing.T) {
	eachArchive(t, func(t *testing.T, a audit.Archive) {
		put(t, a, key, "0123456789")
		for offset, want := range map[int64]string{0: "0123456789", 7: "789", 10: ""} {
			if got, size := read(t, a, key, "", offset); got != want || size != 10 {
				t.Errorf("from %d: %q of %d", offset, got, size)
			}
		}
		for _, offset := range []int64{-1, 11} {
			if _, _, err := a.Open(t.Context(), key, "", offset); !errors.Is(err, errOffset) {
				t.Errorf("from %d: got %v", offset, err)
			}
		}
	})
}

func TestMissingObjectFailsToOpenButNotToDelete(t *testing.T) {
	eachArchive(t, func(t *testing.T, a audit.Archive) {
		put(t, a, key, "x")
		for _, missing := range []string{"exports/e2/a.zip", "exports/e1", key + "/below"} {
			if _, _, err := a.Open(t.Context(), missing, "", 0); !errors.Is(err, audit.ErrNoObject) {
				t.Errorf("open %s: got %v", missing, err)
			}
			test.Must(t, a.Delete(t.Context(), missing))
		}
		if _, _, err := a.Open(t.Context(), key, "0b0e8f1c-6a55-4c4e-9d6e-3f2f1a7c9b10", 0); !errors.Is(err, audit.ErrNoObject) {
			t.Errorf("open a missing version: got %v", err)
		}
		read(t, a, key, "", 0)
	})
}

func TestListIsSortedByKeyUnderAnyPrefix(t *testing.T) {
	eachArchive(t, func(t *testing.T, a audit.Archive) {
		sorted := []string{"a-b/1", "a.json", "a/1", "a/2/x é+%", "ab", "b/1"}
		for _, k := range slices.Backward(sorted) {
			put(t, a, k, k)
		}
		for prefix, want := range map[string][]string{"": sorted, "a": sorted[:5], "a/": sorted[2:4], "a/2/x": sorted[3:4], "c/": nil} {
			if got := keys(t, a, prefix); !slices.Equal(got, want) {
				t.Errorf("under %q: %q, want %q", prefix, got, want)
			}
		}
		for o, err := range a.List(t.Context(), "") {
			if err != nil || o.Size != int64(len(o.Key)) || time.Since(o.Modified).Abs() > time.Hour {
				t.Errorf("got %+v, %v", o, err)
			}
			break
		}
	})
}

func TestReadAtGivesExactlyThoseBytesOrSaysWhyNot(t *testing.T) {
	eachArchive(t, func(t *testing.T, a audit.Archive) {
		put(t, a, key, "0123456789")
		p := make([]byte, 3)
		for _, offset := range []int64{0, 7} {
			if size, err := a.ReadAt(t.Context(), key, p, offset); err != nil || size != 10 || string(p) != "0123456789"[offset:][:3] {
				t.Errorf("at %d: got %q of %d bytes, %v", offset, p, size, err)
			}
		}
		for _, offset := range []int64{8, 10, 50} {
			if _, err := a.ReadAt(t.Context(), key, p, offset); !errors.Is(err, audit.ErrShortObject) {
				t.Errorf("at %d: got %v", offset, err)
			}
		}
		if _, err := a.ReadAt(t.Context(), key+"-other", p, 0); !errors.Is(err, audit.ErrNoObject) {
			t.Errorf("a missing object gives %v", err)
		}
	})
}

func TestListAfterStartsAboveAKeyThatNeedNotExist(t *testing.T) {
	eachArchive(t, func(t *testing.T, a audit.Archive) {
		sorted := []string{"a/1.json", "a/1.tsr", "a/2/x", "a/3.json", "b/1"}
		for _, k := range sorted {
			put(t, a, k, k)
		}
		for after, want := range map[string][]string{"a/0": sorted[:4], "a/1.json": sorted[1:4], "a/1.txt": sorted[2:4], "a/2/x": sorted[3:4], "a/3.tsr": nil} {
			var got []string
			for _, o := range all(t, a.ListAfter(t.Context(), "a/", after)) {
				got = append(got, o.Key)
			}
			if !slices.Equal(got, want) {
				t.Errorf("after %q: %q, want %q", after, got, want)
			}
		}
	})
}

func TestATenantsEncodedFolderIsTakenLiterally(t *testing.T) {
	eachArchive(t, func(t *testing.T, a audit.Archive) {
		folder := audit.TenantFolder("Acme") + "/"
		for _, k := range []string{folder + "1", folder + "2", "acme/1", "acme/3"} {
			put(t, a, k, k)
		}
		later := all(t, a.ListAfter(t.Context(), folder, folder+"1"))
		if content, _ := read(t, a, folder+"1", "", 0); content != folder+"1" || len(later) != 1 || later[0].Key != folder+"2" {
			t.Errorf("read %q, and listed %+v", content, later)
		}
		test.Must(t, a.Delete(t.Context(), folder+"1"))
		if got, want := keys(t, a, ""), []string{folder + "2", "acme/1", "acme/3"}; !slices.Equal(got, want) {
			t.Errorf("%q are left, want %q", got, want)
		}
	})
}

func TestCancelledListEndsWithAnError(t *testing.T) {
	eachArchive(t, func(t *testing.T, a audit.Archive) {
		put(t, a, key, "x")
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		var last error
		for _, last = range a.List(ctx, "") { //nolint:revive // only the end matters
		}
		if !errors.Is(last, context.Canceled) {
			t.Errorf("got %v", last)
		}
	})
}

func TestDeleteRemovesEveryVersionOfOnlyThatKey(t *testing.T) {
	eachArchive(t, func(t *testing.T, a audit.Archive) {
		put(t, a, key, "first")
		put(t, a, key, "second")
		put(t, a, key+".other", "stays")
		test.Must(t, a.Delete(t.Context(), key))
		if got := keys(t, a, ""); !slices.Equal(got, []string{key + ".other"}) {
			t.Errorf("left: %q", got)
		}
	})
}

func TestUnfinishedUploadCanBeFoundAndAborted(t *testing.T) {
	eachArchive(t, func(t *testing.T, a audit.Archive) {
		_, err := a.Put(t.Context(), key, io.MultiReader(zeros(part+1), onRead(func() {
			found := all(t, a.Uploads(t.Context(), "exports/"))
			if len(found) != 1 || time.Since(found[0].Started).Abs() > time.Hour {
				t.Fatalf("uploads: %+v", found)
			}
			if objects, elsewhere := keys(t, a, ""), all(t, a.Uploads(t.Context(), "anchors/")); len(objects)+len(elsewhere) > 0 {
				t.Errorf("it also shows as %q and %v", objects, elsewhere)
			}
			test.Must(t, a.Abort(t.Context(), found[0]))
			test.Must(t, a.Abort(t.Context(), found[0]))
		})), -1)
		if err == nil || strings.Contains(err.Error(), "secret-token") {
			t.Errorf("the aborted Put gave %v", err)
		}
		if objects, uploads := keys(t, a, ""), all(t, a.Uploads(t.Context(), "exports/")); len(objects)+len(uploads) > 0 {
			t.Errorf("left: %q and %v", objects, uploads)
		}
	})
}

func TestKeysCannotLeaveTheArchive(t *testing.T) {
	eachArchive(t, func(t *testing.T, a audit.Archive) {
		for _, bad := range []string{"", ".", "../x", "a/../../x", "/x", "a//b", "a" + partialMark + "1"} {
			_, putErr := a.Put(t.Context(), bad, zeros(1), 1)
			_, _, openErr := a.Open(t.Context(), bad, "", 0)
			for _, err := range []error{putErr, openErr, a.Delete(t.Context(), bad)} {
				if !errors.Is(err, errBadKey) {
					t.Errorf("%q: got %v", bad, err)
				}
			}
		}
	})
}

func TestLockWorksOnlyWhereCanLockSaysSo(t *testing.T) {
	eachArchive(t, func(t *testing.T, a audit.Archive) {
		can, err := a.CanLock(t.Context())
		test.Must(t, err)
		if want := strings.Contains(t.Name(), "locking"); can != want {
			t.Errorf("CanLock is %v", can)
		}
		if err := a.Lock(t.Context(), put(t, a, key, "x"), time.Now().Add(time.Hour)); (err == nil) != can {
			t.Errorf("Lock gave %v", err)
		}
		test.Must(t, a.ExpireAfter(t.Context(), "exports/", 2))
	})
}
