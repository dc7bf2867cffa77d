package keys

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"

	"exhibit/internal/install/atomicfile"
)

// location is where a file is, and what messages call it.
type location struct{ path, what, flag string }

// file is a parsed file that is read again when it changes on disk.
type file[T any] struct {
	location
	parse  func([]byte) (T, error)
	loaded atomic.Pointer[version[T]]
}

type version[T any] struct {
	info  fs.FileInfo
	value T
}

func (f *file[T]) load() (value T, err error) {
	// Stat comes first: a change between it and the read only costs another read.
	info, err := os.Stat(f.path)
	if err != nil {
		return value, f.unreadable(err)
	}
	if v := f.loaded.Load(); v != nil && os.SameFile(v.info, info) && v.info.ModTime().Equal(info.ModTime()) && v.info.Size() == info.Size() {
		return v.value, nil
	}
	text, err := os.ReadFile(f.path)
	if err != nil {
		return value, f.unreadable(err)
	}
	if value, err = f.parse(text); err != nil {
		return value, fmt.Errorf("the %s in %s is not usable: %w; restore it from a backup", f.what, f.path, err)
	}
	f.loaded.Store(&version[T]{info, value})
	return value, nil
}

func (l location) unreadable(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("read the %s: %w; share the installation's --data folder, or name the file with %s", l.what, err, l.flag)
	}
	return fmt.Errorf("read the %s: %w", l.what, err)
}

// write replaces the file durably and in one step. A file that was there keeps
// its owner and mode, so that root can rotate the keys of a service user.
func (l location) write(text []byte, mode fs.FileMode) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("write the %s: %w", l.what, err)
		}
	}()
	path := l.path
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomicfile.WriteWith(path, text, func(f *os.File) error {
		if old, err := os.Stat(path); err == nil {
			if err := keepOwner(f, old); err != nil {
				return err
			}
			mode = old.Mode().Perm()
		}
		return f.Chmod(mode)
	})
}
