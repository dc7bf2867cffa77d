package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"exhibit/internal/audit"
	"exhibit/internal/importer/teleport"
	"exhibit/internal/install/atomicfile"
)

const checkpointVersion = 1

// checkpoint is Teleport's checkpoint format, plus fields that identify the import.
// A file that Teleport wrote has no version, and is accepted for any import.
type checkpoint struct {
	Version int    `json:"version"`
	Table   string `json:"table"`
	Tenant  string `json:"tenant"`
	audit.Range
	Date     audit.Day       `json:"date"`
	Iterator json.RawMessage `json:"iterator"`
}

// load returns the position in the file, or nil if there is none yet.
func (c checkpoint) load(path string) (*teleport.Position, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(bytes.TrimSpace(content)) == 0 {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("--checkpoint: %w", err)
	}
	const hint = "name a new file: reading from the start creates no duplicates"
	var saved checkpoint
	position, err := teleport.ParsePosition(content)
	if err == nil {
		err = json.Unmarshal(content, &saved)
	}
	switch {
	case err != nil:
		return nil, usagef("%s is not a checkpoint file: %v", path, err).WithHint(hint)
	case saved.Version > checkpointVersion:
		return nil, usagef("the checkpoint %s is from a later release", path).WithHint(hint)
	case saved.Version > 0 && (saved.Table != c.Table || saved.Tenant != c.Tenant || saved.Range != c.Range):
		return nil, usagef("the checkpoint %s belongs to the import of table %s into tenant %s, from %s to %s",
			path, saved.Table, saved.Tenant, saved.From, saved.To).WithHint(hint)
	}
	return &position, nil
}

// save replaces the file atomically.
func (c checkpoint) save(path string, p teleport.Position) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("--checkpoint: %w", err)
		}
	}()
	c.Date = p.Date
	if c.Iterator, err = json.Marshal(p.Iterator()); err != nil {
		return err
	}
	content, err := json.Marshal(c)
	if err != nil {
		return err
	}
	return atomicfile.Write(path, append(content, '\n'))
}
