package local

import (
	"context"
	"errors"
	"os"
	"syscall"
	"time"

	"exhibit/internal/retry"
)

var errLocked = errors.New("locked")

// lockDir opens and locks a folder, or returns errLocked. The lock lasts until
// every process that has the descriptor has closed it or ended, however it
// ends. Unlike a process id in a file, it is never stale.
func lockDir(path string, how int) (*os.File, error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(dir.Fd()), how|syscall.LOCK_NB); err != nil {
		_ = dir.Close() // it was only read
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, errLocked
		}
		return nil, &os.PathError{Op: "lock", Path: path, Err: err}
	}
	return dir, nil
}

// awaitLock is an exclusive lockDir that retries for as long as wait.
func awaitLock(ctx context.Context, path string, wait time.Duration) (*os.File, error) {
	for deadline := time.Now().Add(wait); ; {
		dir, err := lockDir(path, syscall.LOCK_EX)
		if !errors.Is(err, errLocked) || time.Now().After(deadline) {
			return dir, err
		}
		if err := retry.Sleep(ctx, 20*time.Millisecond); err != nil {
			return nil, err
		}
	}
}
