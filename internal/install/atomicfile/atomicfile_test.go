package atomicfile_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"exhibit/internal/install/atomicfile"
	"exhibit/internal/test"
)

// publicFile returns the path of a file that holds "old", alone in its folder.
func publicFile(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "file")
	test.Must(t, errors.Join(os.WriteFile(path, []byte("old"), 0o600), os.Chmod(path, 0o644)))
	return path
}

func wantOnlyFile(t *testing.T, path, content string, mode fs.FileMode) {
	t.Helper()
	entries, err := os.ReadDir(filepath.Dir(path))
	test.Must(t, err)
	got, err := os.ReadFile(path)
	test.Must(t, err)
	info, err := os.Stat(path)
	test.Must(t, err)
	if len(entries) != 1 || string(got) != content || info.Mode() != mode {
		t.Errorf("the folder has %v, and the file has %q with mode %v", entries, got, info.Mode())
	}
}

func TestNewContentIsPrivateWhateverTheOldFilesMode(t *testing.T) {
	path := publicFile(t)
	test.Must(t, atomicfile.Write(path, []byte("new")))
	wantOnlyFile(t, path, "new", 0o600)
}

func TestNewFileIsPrivateUntilItsAccessIsSet(t *testing.T) {
	path := publicFile(t)
	test.Must(t, atomicfile.WriteWith(path, []byte("new"), func(f *os.File) error {
		if info, err := f.Stat(); err != nil || info.Mode() != 0o600 {
			t.Errorf("got %v and %v, want mode 0600", info, err)
		}
		return f.Chmod(0o640)
	}))
	wantOnlyFile(t, path, "new", 0o640)
}

func TestFailedWriteKeepsTheOldFileAndLeavesNoOther(t *testing.T) {
	path := publicFile(t)
	if err := atomicfile.WriteWith(path, []byte("new"), func(*os.File) error { return fs.ErrPermission }); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("got %v", err)
	}
	wantOnlyFile(t, path, "old", 0o644)
}
