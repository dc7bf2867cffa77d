package evidence_test

import (
	"bytes"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"exhibit/internal/audit"
	"exhibit/internal/evidence"
	"exhibit/internal/evidence/evidencetest"
	"exhibit/internal/evidence/verifier"
	"exhibit/internal/evidence/verifycmd"
	"exhibit/internal/test"
	"exhibit/internal/version"
)

var update = flag.Bool("update", false, "write the format vectors of version 2 again")

// The vectors of version 1 are released, and never change.
const vectors, vectors2 = "testdata/vectors", "testdata/vectors-v2"

// A vector is RESULT/NAME.zip. RESULT is "complete", "attested", "filtered" or a Cause.
func TestFormatVectorsGiveTheResultTheyName(t *testing.T) {
	if *update {
		writeVectors(t)
	}
	passing := map[audit.Completeness]string{audit.Proven: "complete", audit.Attested: "attested", audit.NotShown: "filtered"}
	for _, folder := range []string{vectors, vectors2} {
		paths, err := filepath.Glob(filepath.Join(folder, "*", "*.zip"))
		if err != nil || len(paths) < 40 {
			t.Fatalf("found %d vectors in %s: %v", len(paths), folder, err)
		}
		trust, err := (&verifycmd.Cmd{Key: filepath.Join(folder, "keys.pem")}).Options()
		test.Must(t, err)
		for _, path := range paths {
			report, err := verifier.Verify(t.Context(), path, trust)
			got := passing[report.Completeness]
			if r, ok := errors.AsType[*verifier.Refusal](err); ok {
				got = string(r.Cause)
			}
			if got != filepath.Base(filepath.Dir(path)) {
				t.Errorf("%s gives %s: %v", path, got, err)
			}
		}
	}
}

func TestVectorsOfVersion2CompareWithTheEarlierPackageAndTheSample(t *testing.T) {
	in := func(name string) string { return filepath.Join(vectors2, name) }
	for name, want := range map[string]int{"attested/since.zip": 0, "attested/match-left-out-by-the-ledger-key.zip": 1, "complete/earlier-day-rewritten.zip": 1} {
		cmd := verifycmd.Cmd{Package: in(name), Key: in("keys.pem"), Since: in("complete/earlier.zip")}
		if strings.HasPrefix(name, "attested/") {
			cmd.Against, cmd.TimestampRoots, cmd.Require = in("complete/sample.zip"), in("roots.pem"), []verifier.Claim{verifier.ClaimWitnessed}
		}
		if got := cmd.Execute(t.Output(), t.Output()); got != want {
			t.Errorf("%s exits with %d, want %d", name, got, want)
		}
	}
}

func TestWriterStillWritesTheVectorsBytes(t *testing.T) {
	for path, written := range map[string][]byte{
		vectors + "/complete/csv.zip":     sample(t, audit.Options{}),
		vectors2 + "/attested/since.zip":  evidencetest.Write(t, evidencetest.NewStory(t).Attested()),
		vectors2 + "/complete/erased.zip": evidencetest.Write(t, evidencetest.MidweekV2(evidencetest.ErasedWeek(), nil)),
	} {
		data, err := os.ReadFile(path)
		test.Must(t, err)
		want, got := evidencetest.Unzip(t, data), evidencetest.Unzip(t, written)
		for name := range want {
			fixed := name == evidence.CSVName || name == evidence.RequestName || strings.HasPrefix(name, "proof/") && name != evidence.WitnessStampName
			if fixed && !bytes.Equal(got[name], want[name]) {
				t.Errorf("%s of %s has changed, which needs a new version of the format", name, path)
			}
		}
	}
}

func TestOnlyAManifestOfVersion2NamesTheReleaseThatWroteIt(t *testing.T) {
	second := evidencetest.Unzip(t, evidencetest.Write(t, evidencetest.MidweekV2(evidencetest.ErasedWeek(), nil)))
	if got := second.Manifest(t).ExhibitVersion; got != version.String() {
		t.Errorf("version 2 names %q, want %q", got, version.String())
	}
	for name, content := range evidencetest.Unzip(t, sample(t, audit.Options{})) {
		if bytes.Contains(content, []byte(version.String())) {
			t.Errorf("%s of version 1 names the release", name)
		}
	}
}
