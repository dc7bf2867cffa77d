package cli

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"exhibit/internal/audit"
	"exhibit/internal/wire"
)

// target returns the name under which x's package is to be saved.
func (f *fetchFlags) target(x wire.Export) (string, error) {
	path := cmp.Or(f.Output, ".")
	if isFolder(path) {
		path = filepath.Join(path, filepath.Base(x.FileName()))
	}
	return path, f.checkTarget(path, x.SHA256)
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// checkTarget refuses a file or folder to which the package cannot be saved. sum
// is the package's SHA-256, or empty if it is not built yet.
func (f *fetchFlags) checkTarget(path, sum string) error {
	if path == "-" {
		return usagef("a package cannot go to standard output, since it is checked before it is handed over").WithHint("name a file")
	}
	folder := path
	if !isFolder(path) {
		folder = filepath.Dir(path)
		if _, err := checkOverwrite(path, sum, f.Force); err != nil {
			return err
		}
	}
	probe, err := os.CreateTemp(folder, ".exhibit-*")
	if err != nil {
		return usagef("nothing can be saved in %s: %v", folder, errors.Unwrap(err)).WithHint("name another place with --output")
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}

// checkOverwrite reports whether saving to path would replace other content, and
// refuses that without --force.
func checkOverwrite(path, sum string, force bool) (bool, error) {
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case err != nil:
		return false, usagef("--output: %v", err)
	case !info.Mode().IsRegular():
		return false, usagef("%s is not a regular file", path).WithHint("name another with --output")
	case info.Size() == 0: // as mktemp leaves it
		return false, nil
	}
	if sum != "" {
		if have, err := hashFile(path); err == nil && have == sum {
			return false, nil
		}
	}
	if !force {
		return false, audit.Errorf(audit.Conflict, "file_exists", "%s exists", path).WithHint("name another file with --output, or replace it with --force")
	}
	return true, nil
}

func hashFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, file)
	return hex.EncodeToString(sum.Sum(nil)), err
}

// partName names the partial download. The name includes the package's hash, so
// that a later run resumes it, and never with another package.
func partName(target string, x wire.Export) string {
	sum, _ := hex.DecodeString(x.SHA256) // an invalid hash fails the comparison later
	return fmt.Sprintf("%s.%.6x.part", target, sum)
}

func rejectedName(part string) string { return strings.TrimSuffix(part, ".part") + ".rejected" }

// download returns a file beside target that has the package's size and hash.
func (f *fetch) download(ctx context.Context, x wire.Export, target string) (part, downloadID string, err error) {
	part = partName(target, x)
	for {
		var resumed bool
		if downloadID, resumed, err = f.downloadPart(ctx, x, part); err != nil {
			return "", "", err
		}
		sum, err := hashFile(part)
		if err != nil {
			return "", "", fmt.Errorf("check the download: %w", err)
		}
		if sum == x.SHA256 {
			return part, downloadID, nil
		}
		if err := os.Remove(part); err != nil {
			return "", "", fmt.Errorf("discard a bad download: %w", err)
		}
		if !resumed {
			return "", "", audit.Errorf(audit.BadArchive, "hash_mismatch", "the download has the SHA-256 %s, and the package had %s when it was made", sum, x.SHA256).
				WithHint("nothing was saved; if it happens again, have an operator find out who changed the archive")
		}
		f.term.notef("The earlier partial download does not match the package. Starting again.")
	}
}

// downloadPart downloads what the file part still lacks. resumed reports that it was not empty before.
func (f *fetch) downloadPart(ctx context.Context, x wire.Export, part string) (downloadID string, resumed bool, err error) {
	file, have, err := openPart(part)
	if err != nil {
		return "", false, err
	}
	// At least one byte is fetched, since only a download can be confirmed.
	offset := max(min(have, x.Size-1), 0)
	defer func() {
		if err = errors.Join(err, file.Close()); err != nil && offset == 0 {
			_ = os.Remove(part) // it holds nothing worth keeping
		}
	}()
	if offset > 0 {
		f.term.notef("Resuming at byte %d of %d.", offset, x.Size)
	}
	f.bar = f.term.startProgress("downloading", x.Size, inBytes)
	defer f.bar.finish()
	var o outage
	for {
		d, err := f.client.Download(ctx, x, file, offset, f.bar.set)
		if d.End > offset {
			o, offset = outage{}, d.End
		}
		if err == nil {
			return d.ID, have > 0, errors.Join(file.Truncate(x.Size), file.Sync())
		}
		if err := f.waitToRetry(ctx, &o, err); err != nil {
			return "", false, err
		}
	}
}

// openPart opens the file, or creates it with mode 0600. It refuses a symbolic
// link, which could redirect the write.
func openPart(path string) (file *os.File, size int64, err error) {
	file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if !errors.Is(err, fs.ErrExist) {
		return file, 0, err
	}
	found, err := os.Lstat(path)
	if err != nil {
		return nil, 0, err
	}
	foreign := fmt.Errorf("%s is not a file that this command left; remove it", path)
	if !found.Mode().IsRegular() {
		return nil, 0, foreign
	}
	if file, err = os.OpenFile(path, os.O_WRONLY, 0); err != nil {
		return nil, 0, err
	}
	if opened, err := file.Stat(); err != nil || !os.SameFile(found, opened) {
		return nil, 0, errors.Join(foreign, file.Close())
	}
	return file, found.Size(), nil
}

// moveIntoPlace renames the verified file to its final name.
func (f *fetch) moveIntoPlace(part, target, sum string) error {
	replaced, err := checkOverwrite(target, sum, f.Force)
	if err != nil {
		return err
	}
	if err := os.Rename(part, target); err != nil {
		return fmt.Errorf("save the package: %w", err)
	}
	if replaced {
		f.term.notef("Replaced the earlier %s.", target)
	}
	return nil
}
