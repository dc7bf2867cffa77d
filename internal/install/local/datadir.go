// Package local lets Exhibit run on one machine with nothing set up: a
// data folder, and a private Postgres inside it.
package local

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
)

// DefaultDataDir returns the user's data folder for Exhibit, without making it.
func DefaultDataDir() (string, error) {
	if dir := os.Getenv("XDG_DATA_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "exhibit"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", errors.New("there is no home folder to keep data in\nhint: name a folder with --data or EXHIBIT_DATA")
	}
	if runtime.GOOS == "darwin" {
		return filepath.Join(home, "Library", "Application Support", "exhibit"), nil
	}
	return filepath.Join(home, ".local", "share", "exhibit"), nil
}
