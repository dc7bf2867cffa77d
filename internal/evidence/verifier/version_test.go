package verifier_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"exhibit/internal/audit"
	"exhibit/internal/evidence"
	"exhibit/internal/evidence/evidencetest"
	"exhibit/internal/evidence/verifier"
)

func TestUnknownFormatAsksForANewerVerifierBeforeAnyRuleOfVersion1(t *testing.T) {
	files := evidencetest.Unzip(t, sample(t, audit.Options{}))
	files[evidence.ManifestName] = bytes.Replace(files[evidence.ManifestName], []byte(`"exhibit.package.v1"`), []byte(`"exhibit.package.v99", "new_member": 1`), 1)
	files["new-file"] = nil
	_, err := verify(t, files.Zip(t), trusted)
	wantRefusal(t, err, verifier.BadManifest, `manifest.json: its format is "exhibit.package.v99", and this program reads "exhibit.package.v1"`)
	if r, _ := errors.AsType[*verifier.Refusal](err); !strings.Contains(r.Hint, "newer exhibit-verify") {
		t.Errorf("the hint is %q", r.Hint)
	}

	delete(files, evidence.SignatureName)
	refused(t, files.Zip(t), trusted, verifier.BadEntry, "manifest.sig: it is missing")
}

func TestManifestWithoutAReadableFormatIsRefused(t *testing.T) {
	files := evidencetest.Unzip(t, sample(t, audit.Options{}))
	for manifest, words := range map[string]string{
		``:                                   "manifest.json: it is not JSON",
		`{"format":"exhibit.package.v99"} 1`: "manifest.json: it is not JSON",
		`{"format":1}`:                       "cannot unmarshal number",
		`[]`:                                 "cannot unmarshal array",
		`{}`:                                 `its format is ""`,
		`null`:                               `its format is ""`,
	} {
		refused(t, files.SignText([]byte(manifest), key).Zip(t), trusted, verifier.BadManifest, words)
	}
}
