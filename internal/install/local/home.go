package local

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// home is the folder "postgres" in the data folder. Only its owner can enter
// it, and the running Exhibit holds its lock.
type home string

func homeIn(dataDir string) home { return home(filepath.Join(dataDir, "postgres")) }

func (h home) password() string { return filepath.Join(string(h), "password") }
func (h home) url() string      { return filepath.Join(string(h), "url") }
func (h home) log() string      { return filepath.Join(string(h), "log") }

// server returns a path in the folder that belongs to the user Postgres runs as.
// It holds the socket and "data", and Postgres's processes hold its lock.
func (h home) server(names ...string) string {
	return filepath.Join(append([]string{string(h), "server"}, names...)...)
}

func removeFile(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
