// Command droprow plays the forger in the demo: it copies a package and leaves
// out the first event. The copy is a sound ZIP file.
package main

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
)

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: droprow PACKAGE.zip COPY.zip")
		os.Exit(2)
	}
	if err := dropRow(os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, "droprow:", err)
		os.Exit(1)
	}
}

func dropRow(from, to string) error {
	original, err := zip.OpenReader(from)
	if err != nil {
		return err
	}
	defer original.Close()
	var forged bytes.Buffer
	w := zip.NewWriter(&forged)
	for _, entry := range original.File {
		content, err := fs.ReadFile(original, entry.Name)
		if err != nil {
			return err
		}
		if entry.Name == "records.csv" {
			lines := bytes.SplitAfterN(content, []byte("\r\n"), 3)
			if len(lines) < 3 {
				return errors.New("the package has no events")
			}
			content = slices.Concat(lines[0], lines[2])
		}
		out, err := w.Create(entry.Name)
		if err != nil {
			return err
		}
		if _, err := out.Write(content); err != nil {
			return err
		}
	}
	if err := w.Close(); err != nil {
		return err
	}
	return os.WriteFile(to, forged.Bytes(), 0o600)
}
