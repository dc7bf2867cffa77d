package e2e

import (
	"archive/zip"
	"bytes"
	"encoding/csv"
	"io"
	"slices"
	"testing"

	"exhibit/internal/evidence"
	"exhibit/internal/evidence/verifier"
	"exhibit/internal/test"
)

func (r *rig) verify(path string, o verifier.Options) (report verifier.Report, err error) {
	r.t.Helper()
	o.Keys, err = r.Service.KeyFile()
	test.Must(r.t, err)
	return verifier.Verify(r.t.Context(), path, o)
}

// entries returns the content of each file in a package.
func entries(t testing.TB, path string) map[string][]byte {
	t.Helper()
	z, err := zip.OpenReader(path)
	test.Must(t, err)
	defer z.Close()
	files := map[string][]byte{}
	for _, f := range z.File {
		content, err := f.Open()
		test.Must(t, err)
		files[f.Name], err = io.ReadAll(content)
		test.Must(t, err)
	}
	return files
}

// idsIn returns the ids of a package's rows, in order.
func idsIn(t testing.TB, path string) (ids []string) {
	t.Helper()
	rows, err := csv.NewReader(bytes.NewReader(bytes.TrimPrefix(entries(t, path)[evidence.CSVName], []byte("\ufeff")))).ReadAll()
	test.Must(t, err)
	for _, row := range rows[1:] {
		ids = append(ids, row[1])
	}
	return ids
}

func idsOf(events ...[]event) (ids []string) {
	for _, e := range slices.Concat(events...) {
		ids = append(ids, e.id)
	}
	return ids
}
