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

// server names things in the folder that belongs to the user Postgres runs as.
// It holds the socket and "data", and Postgres's processes hold its lock.
func (h home) server(names ...string) string {
	return filepath.Join(append([]string{string(h), "server"}, names...)...)
}

// WriteFile replaces a private file, whole or not at all.
func WriteFile(path, text string) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".new-")
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return renameDurably(file.Name(), path)
}

func renameDurably(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(to))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func removeFile(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
