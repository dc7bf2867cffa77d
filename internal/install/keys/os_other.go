//go:build !unix

package keys

import (
	"errors"
	"io/fs"
	"os"
)

func lock(*os.File) error { return errors.New("keys are made and rotated only on Unix systems") }

func keepOwner(*os.File, fs.FileInfo) error { return nil }
