//go:build soak

package bundle_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"exhibit/internal/audit"
	"exhibit/internal/bundle"
	"exhibit/internal/bundle/bundletest"
	"exhibit/internal/ledger/ledgertest"
)

func TestRecordsOverFourGiBOpenInOtherPrograms(t *testing.T) {
	l, e := ledgertest.New("acme"), ledgertest.Event(0, 1, "admin")
	e.Details = []byte(`{"a":"` + strings.Repeat("x", 1_000_000) + `"}`)
	l.Append(slices.Repeat([]audit.Event{e}, 4400)...)
	l.Seal()
	spec := bundletest.Spec(l, at(0, 0), at(1, 0))
	spec.Export.IncludeDetails = true
	dir := t.TempDir()
	f, err := os.Create(filepath.Join(dir, "large.zip"))
	must(t, err)
	defer f.Close()
	_, err = bundle.Write(t.Context(), f, spec)
	must(t, err)

	report, err := bundle.Verify(t.Context(), f.Name(), trusted)
	must(t, err)
	if records := report.Manifest.Files[0]; records.Size <= 1<<32 {
		t.Fatalf("%+v needs no ZIP64", records)
	}
	run(t, dir, "unzip", "-t", "large.zip")
	run(t, dir, "python3", "-c", "import sys, zipfile; sys.exit(zipfile.ZipFile('large.zip').testzip())")
}
