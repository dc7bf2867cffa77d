package evidence_test

import (
	"bytes"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"exhibit/internal/audit"
	"exhibit/internal/evidence"
	"exhibit/internal/evidence/evidencetest"
	"exhibit/internal/evidence/verifier"
	"exhibit/internal/ledger"
	"exhibit/internal/ledger/ledgertest"
	"exhibit/internal/test"
)

var update = flag.Bool("update", false, "write the format vectors again")

const vectors = "testdata/vectors"

// A vector is RESULT/NAME.zip. RESULT is "complete", "filtered" or a Cause.
func TestFormatVectorsGiveTheResultTheyName(t *testing.T) {
	if *update {
		writeVectors(t)
	}
	text, err := os.ReadFile(filepath.Join(vectors, "keys.pem"))
	test.Must(t, err)
	keys, err := ledger.ParseKeyFile(text)
	test.Must(t, err)
	paths, err := filepath.Glob(filepath.Join(vectors, "*", "*.zip"))
	if err != nil || len(paths) < len(evidencetest.Forgeries(key)) {
		t.Fatalf("found %d vectors: %v", len(paths), err)
	}
	for _, path := range paths {
		report, err := verifier.Verify(t.Context(), path, verifier.Options{Keys: keys})
		got := "filtered"
		if r, ok := errors.AsType[*verifier.Refusal](err); ok {
			got = string(r.Cause)
		} else if test.Must(t, err); report.Complete {
			got = "complete"
		}
		if got != filepath.Base(filepath.Dir(path)) {
			t.Errorf("%s gives %s: %v", path, got, err)
		}
	}
}

func TestWriterStillWritesTheVectorsBytes(t *testing.T) {
	data, err := os.ReadFile(filepath.Join(vectors, "complete", "csv.zip"))
	test.Must(t, err)
	want, got := evidencetest.Unzip(t, data), evidencetest.Unzip(t, sample(t, audit.Options{}))
	for _, name := range []string{evidence.CSVName, evidence.DaysName, evidence.SegmentsName, evidence.LeavesName} {
		if !bytes.Equal(got[name], want[name]) {
			t.Errorf("%s has changed, which needs a new version of the format", name)
		}
	}
}

var forgeryCauses = map[verifier.Cause]string{
	verifier.BadRow: "row-edited row-added row-repeated row-moved details-edited details-and-commitment-edited range-narrowed filter-changed",
	verifier.Incomplete: "first-row-removed middle-row-removed first-row-hidden-in-a-gap middle-row-hidden-in-a-gap " +
		"last-row-hidden-in-a-gap first-row-shown-as-neighbour last-row-shown-as-neighbour segment-emptied segment-hidden-in-a-gap " +
		"first-day-hidden-in-a-gap middle-day-hidden-in-a-gap last-day-hidden-in-a-gap last-day-shown-as-neighbour " +
		"range-widened-by-an-event range-widened-by-a-day filter-dropped",
	verifier.BadProof:     "row-edited-and-roots-redone last-row-removed segment-removed day-removed proof-of-another-tenant",
	verifier.BadSignature: "cut-off-moved",
	verifier.UntrustedKey: "head-signed-by-the-package-key",
}

func writeVectors(t *testing.T) {
	test.Must(t, os.RemoveAll(vectors))
	put := func(result verifier.Cause, name string, data []byte) []byte {
		dir := filepath.Join(vectors, string(result))
		test.Must(t, errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(filepath.Join(dir, name+".zip"), data, 0o644)))
		return data
	}
	l := ledgertest.Week("acme")
	filter := midweek(l)
	filter.Export.Filter.Actor = "auditor"
	plain, filtered := put("complete", "csv", sample(t, audit.Options{})), put("filtered", "by-actor", evidencetest.Write(t, filter))
	details := put("complete", "csv-with-details", sample(t, audit.Options{IncludeDetails: true}))
	put("complete", "jsonl-with-details", sample(t, audit.Options{Format: audit.FormatJSONL, IncludeDetails: true}))
	put("complete", "no-events", evidencetest.Write(t, evidencetest.Spec(l, at(3, 6), at(3, 7))))
	put("complete", "signed-again", evidencetest.Open(t, plain).Sign(key).Zip(t))
	for cause, names := range forgeryCauses {
		for _, f := range evidencetest.Forgeries(key) {
			for _, genuine := range [][]byte{plain, details, filtered} {
				if p := evidencetest.Open(t, genuine); slices.Contains(strings.Fields(names), f.Name) && f.Apply(p, evidencetest.Middle) {
					put(cause, f.Name, p.Sign(key).Zip(t))
					break
				}
			}
		}
	}
	files := evidencetest.Unzip(t, plain)
	put(verifier.Unreadable, "cut-short", plain[:len(plain)/2])
	put(verifier.BadEntry, "entry-repeated", files.Zip(t, evidence.CSVName))
	put(verifier.UntrustedKey, "signed-by-a-stranger", files.Sign(t, files.Manifest(t), ledgertest.Key("stranger")).Zip(t))
	put(verifier.BadManifest, "member-repeated", files.SignText(append([]byte(`{"tenant":"other",`), files[evidence.ManifestName][1:]...), key).Zip(t))
	files[evidence.ReadmeName] = []byte("All is well.")
	put(verifier.FileChanged, "readme-edited", files.Zip(t))
	l.Rows[30].Actor = "nobody"
	damaged := midweek(l)
	damaged.Export.AllowDamaged = true
	put(verifier.Damaged, "row-changed-in-the-database", evidencetest.Write(t, damaged))
	keys, err := trusted.Keys.Encode()
	test.Must(t, errors.Join(err, os.WriteFile(filepath.Join(vectors, "keys.pem"), keys, 0o644)))
}
