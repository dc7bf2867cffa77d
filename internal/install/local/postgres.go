package local

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"exhibit/internal/install/atomicfile"
	"exhibit/internal/retry"
)

// Postgres is the private database of local mode.
type Postgres struct {
	// URL holds the password. It stays the same until Stop.
	URL string

	stop func() error
}

// StartPostgres starts the Postgres in dataDir, making it first if need be,
// and returns once it takes connections. ctx bounds only the start. The server
// then runs until Stop, and is started again should it die.
func StartPostgres(ctx context.Context, dataDir string, log *slog.Logger) (*Postgres, error) {
	dataDir, err := filepath.Abs(dataDir)
	if err != nil {
		return nil, fmt.Errorf("find the data folder: %w", err)
	}
	home := homeIn(dataDir)
	if err := errors.Join(os.MkdirAll(string(home), 0o700), os.Chmod(string(home), 0o700)); err != nil {
		return nil, fmt.Errorf("prepare the data folder: %w\nhint: name a folder that you can write to with --data", err)
	}
	// Wait, because an Exhibit that is exiting, or RunningPostgres, may hold the lock briefly.
	lock, err := awaitLock(ctx, string(home), time.Second)
	if errors.Is(err, errLocked) {
		return nil, fmt.Errorf("another Exhibit is already running on the data folder %s\nhint: stop it, or give this one a folder of its own with --data", dataDir)
	}
	if err != nil {
		return nil, fmt.Errorf("lock the data folder: %w", err)
	}
	c, first, err := startCluster(ctx, home, log)
	if err != nil {
		_ = lock.Close() // it was only read
		return nil, err
	}

	life, end := context.WithCancel(context.WithoutCancel(ctx))
	ended := make(chan error, 1)
	go func() { ended <- supervise(life, c, first, log) }()
	return &Postgres{URL: c.url, stop: sync.OnceValue(func() error {
		end()
		return errors.Join(<-ended, removeFile(home.url()), lock.Close())
	})}, nil
}

// Stop shuts the server down cleanly, and unlocks the data folder.
func (p *Postgres) Stop() error { return p.stop() }

// RunningPostgres returns the URL of the Postgres that another process has
// started in dataDir, if there is one.
func RunningPostgres(dataDir string) (url string, ok bool) {
	home := homeIn(dataDir)
	lock, err := lockDir(string(home), syscall.LOCK_SH)
	if !errors.Is(err, errLocked) {
		if err == nil {
			_ = lock.Close() // it was only read
		}
		return "", false
	}
	text, err := os.ReadFile(home.url())
	return string(text), err == nil
}

func startCluster(ctx context.Context, home home, log *slog.Logger) (*cluster, *server, error) {
	if err := removeFile(home.url()); err != nil {
		return nil, nil, err
	}
	c, err := prepareCluster(ctx, home, log)
	if err != nil {
		return nil, nil, err
	}
	s, err := c.start(ctx)
	if err != nil {
		return nil, nil, err
	}
	if err := atomicfile.Write(home.url(), []byte(c.url)); err != nil {
		return nil, nil, errors.Join(err, s.stop())
	}
	log.Info("the private Postgres is running", "version", c.programs.Major, "folder", string(home))
	return c, s, nil
}

// supervise keeps a server running until ctx ends.
func supervise(ctx context.Context, c *cluster, s *server, log *slog.Logger) error {
	backoff := retry.Backoff{First: time.Second, Max: 30 * time.Second}
	for {
		select {
		case <-ctx.Done():
			return s.stop()
		case <-s.exited:
		}
		log.Error("the private Postgres has ended; starting it again", "how", s.cmd.ProcessState.String(), "log", c.home.log())
		for n := 0; ; n++ {
			var err error
			if s, err = c.start(ctx); err == nil {
				break
			}
			if ctx.Err() == nil {
				log.Error("the private Postgres does not start", "error", err)
			}
			if retry.Sleep(ctx, backoff.Delay(n)) != nil {
				return nil
			}
		}
	}
}
