package verifycmd_test

import (
	"strings"
	"testing"

	"exhibit/internal/evidence/verifycmd"
	"exhibit/internal/version"
)

func report(cmd verifycmd.Cmd) string {
	var out strings.Builder
	cmd.Execute(&out, &out)
	return out.String()
}

const vectors = "../testdata/vectors-v2/"

func TestEveryVerdictNamesTheVerifierOnce(t *testing.T) {
	const genuine, keys = vectors + "complete/sample.zip", vectors + "keys.pem"
	for verdict, cmd := range map[string]verifycmd.Cmd{
		"VERIFIED":             {Package: genuine, Key: keys},
		"NOT VERIFIED":         {Package: genuine},
		"FAILED. Do not":       {Package: vectors + "bad_row/row-edited.zip", Key: keys},
		"FAILED. Each package": {Package: genuine, More: []string{vectors + "complete/earlier.zip"}, Key: keys},
	} {
		if out := report(cmd); !strings.HasPrefix(out, verdict) || !strings.HasSuffix(out, "\n\nChecked by "+version.Describe()+".\n") {
			t.Errorf("want %s and the verifier's version:\n%s", verdict, out)
		}
		cmd.JSON = true
		if out := report(cmd); strings.Count(out, `"verifier_version":"`+version.String()+`"`) != 1 {
			t.Errorf("%s should name the verifier once: %s", verdict, out)
		}
	}
}

func TestManifestsVersionIsShownAsQuotedTextAndOnlyIfThere(t *testing.T) {
	cmd := verifycmd.Cmd{Package: vectors + "attested/exhibit-version-of-any-text.zip", Key: vectors + "keys.pem"}
	if out := report(cmd); !strings.Contains(out, `Exhibit "v2\"\nVERIFIED:\x1b[2J\u202e  <img src=x>", says the sender`) {
		t.Errorf("the text is not quoted:\n%s", out)
	}
	cmd.JSON = true
	if out := report(cmd); !strings.Contains(out, `"exhibit_version":"v2\"\nVERIFIED:\u001b[2J\u202e`) {
		t.Errorf("the text is not escaped: %s", out)
	}
	cmd.Package, cmd.JSON = vectors+"attested/no-exhibit-version.zip", false
	if out := report(cmd); !strings.HasPrefix(out, "VERIFIED") || strings.Contains(out, "Made with") {
		t.Errorf("a package without a version should pass, and show none:\n%s", out)
	}
}
