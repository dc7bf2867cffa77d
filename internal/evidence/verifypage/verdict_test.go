package verifypage_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"filippo.io/age"

	"exhibit/internal/audit"
	"exhibit/internal/evidence"
	"exhibit/internal/evidence/evidencetest"
	"exhibit/internal/evidence/verifier"
	"exhibit/internal/evidence/verifycmd"
	"exhibit/internal/evidence/verifypage/pagetest"
	"exhibit/internal/ledger"
	"exhibit/internal/ledger/ledgertest"
	"exhibit/internal/test"
	"exhibit/internal/test/env"
)

func TestMain(m *testing.M) { env.Main(m) }

var (
	vectors  = filepath.Join(env.Root(), "internal/evidence/testdata/vectors")
	vectors2 = vectors + "-v2"
	keys     = vectors2 + "/keys.pem"
	genuine  = vectors2 + "/complete/sample.zip"
	box      = pagetest.Box
	save     = evidencetest.Save
)

func contentOf(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	test.Must(t, err)
	return content
}

// wantVerdictOf checks the chosen files, and demands the command's status and every one of its words, in order.
// The page knows files by their names alone, and has no use for the dash of a list or the colon of a title.
func wantVerdictOf(t *testing.T, p pagetest.Page, cmd verifycmd.Cmd) int {
	t.Helper()
	var printed strings.Builder
	status := cmd.Execute(&printed, &printed)
	want := strings.NewReplacer("\n  - ", "\n", ":\n  - ", "\n", ":\n", "\n").Replace(strings.TrimSuffix(printed.String(), verifycmd.Footer()))
	for _, path := range append([]string{cmd.Package, cmd.Since, cmd.Against}, cmd.More...) {
		if path != "" {
			want = strings.ReplaceAll(want, path, filepath.Base(path))
		}
	}
	gotStatus, got := p.Check(), p.Text("#output")
	for _, addition := range []string{"#trusted", "#see-notes", ".compare"} {
		got = strings.Replace(got, p.Text(addition), "", 1)
	}
	if gotStatus != status || !slices.Equal(strings.Fields(got), strings.Fields(want)) {
		t.Errorf("%s: the page gives %d:\n%s\nThe command gives %d:\n%s", cmd.Package, gotStatus, got, status, want)
	}
	if status != verifycmd.ExitVerified && p.Text("#rows, .save") != "" {
		t.Errorf("%s did not pass, but the page offers its events", cmd.Package)
	}
	return status
}

func wantText(t *testing.T, p pagetest.Page, selector string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if text := p.Text(selector); !strings.Contains(text, phrase) {
			t.Errorf("%s lacks %q:\n%s", selector, phrase, text)
		}
	}
}

func TestPageGivesTheCommandsVerdictOnEveryVectorAndMakesNoRequest(t *testing.T) {
	p := pagetest.Open(t, nil)
	requests := watchRequests(t, p)
	p.Load()
	for _, folder := range []string{vectors, vectors2} {
		paths, err := filepath.Glob(folder + "/*/*.zip")
		if err != nil || len(paths) < 40 {
			t.Fatalf("found %d vectors in %s: %v", len(paths), folder, err)
		}
		p.Choose(box("key"), folder+"/keys.pem")
		for _, path := range paths {
			p.Choose("#drop", path)
			status := wantVerdictOf(t, p, verifycmd.Cmd{Package: path, Key: folder + "/keys.pem"})
			if passes := slices.Contains([]string{"complete", "attested", "filtered"}, filepath.Base(filepath.Dir(path))); passes != (status == 0) {
				t.Errorf("%s gives status %d", path, status)
			}
			p.Click(box("package") + " li button")
		}
	}
	if got := requests(); !slices.Equal(got, []string{p.URL}) {
		t.Errorf("the browser asked for %q, and should have loaded only the page", got)
	}
}

func TestEachBoxDoesWhatItsFlagDoes(t *testing.T) {
	p := pagetest.Open(t, nil)
	attested, lying := vectors2+"/attested/since.zip", vectors2+"/attested/match-left-out-by-the-ledger-key.zip"
	earlier, roots, witnessed := vectors2+"/complete/earlier.zip", vectors2+"/roots.pem", []verifier.Claim{verifier.ClaimWitnessed}
	erased, proven := vectors2+"/complete/erased.zip", []verifier.Claim{verifier.ClaimProven}
	for _, c := range []struct {
		cmd    verifycmd.Cmd
		status int
	}{
		{verifycmd.Cmd{Package: attested, Key: keys, Since: earlier, Against: genuine, TimestampRoots: roots, Require: witnessed}, 0},
		{verifycmd.Cmd{Package: lying, Key: keys, Against: genuine}, 1},
		{verifycmd.Cmd{Package: attested, Key: keys, Require: proven}, 1},
		{verifycmd.Cmd{Package: earlier, Key: keys, Since: genuine}, 2},
		{verifycmd.Cmd{Package: attested}, 3},
		{verifycmd.Cmd{Package: erased, Key: keys, Require: proven}, 1},
		{verifycmd.Cmd{Package: erased, Key: keys, Require: proven, AllowErased: true}, 0},
		{verifycmd.Cmd{Package: erased}, 3},
	} {
		p.Load()
		p.Click("#more summary")
		for name, path := range map[string]string{"package": c.cmd.Package, "key": c.cmd.Key, "since": c.cmd.Since, "against": c.cmd.Against, "roots": c.cmd.TimestampRoots} {
			if path != "" {
				p.Drop(box(name)+" h3", path)
			}
		}
		for _, claim := range c.cmd.Require {
			p.Click("[value=" + string(claim) + "]")
		}
		if c.cmd.AllowErased {
			p.Click("#allow-erased")
		}
		if status := wantVerdictOf(t, p, c.cmd); status != c.status {
			t.Errorf("%+v gives %d, want %d", c.cmd, status, c.status)
		}
	}
}

func TestSeveralPackagesAreCheckedTogether(t *testing.T) {
	l := ledgertest.Week("acme")
	part := func(name string, day int) string {
		return save(t, name, evidencetest.Write(t, evidencetest.Spec(l, ledgertest.At(day, 0), ledgertest.At(day+2, 0))))
	}
	first, second, third := part("first.zip", 0), part("the  second.zip", 2), part("exhibit-acme-20260301T000000Z-part-3-of-3.zip", 4)
	p := pagetest.Open(t, nil)
	p.Drop("h1", third, keys, first)
	if wantVerdictOf(t, p, verifycmd.Cmd{Package: third, More: []string{first}, Key: keys}) != 1 {
		t.Error("a gap passes")
	}
	p.Drop("h1", second)
	wantVerdictOf(t, p, verifycmd.Cmd{Package: third, More: []string{first, second}, Key: keys})
	wantText(t, p, "#output tbody tr:nth-child(2) td:last-child", "the  second.zip")
	wantText(t, p, "#rows tbody tr:first-child", "evt_0_1")
	wantText(t, p, "#rows tbody tr:last-child", "evt_1_23")
	if p.Eval(`(e => e.scrollWidth > e.clientWidth)(document.querySelector("#output .wide"))`) != "false" {
		t.Error("the table cuts off the names of the packages")
	}
}

func TestReportPrintsTheHashesTheKeysTheTimeAndTheVersion(t *testing.T) {
	p := pagetest.Open(t, nil)
	p.Choose("#drop", genuine, keys)
	before := time.Now().Truncate(time.Second)
	p.Check()
	emulatePrint(t, p)
	for _, path := range []string{genuine, keys} {
		wantText(t, p, "body", fmt.Sprintf("SHA-256 %x", sha256.Sum256(contentOf(t, path))))
	}
	for _, k := range evidencetest.Keys() {
		wantText(t, p, "#report", ledger.KeyID(k.Key))
	}
	wantText(t, p, "body", "Report on the check", "VERIFIED.", "Not proven", "Exhibit "+pagetest.Version+", built with "+runtime.Version())
	_, rest, _ := strings.Cut(p.Text("#report"), "Checked at")
	if at, err := time.Parse(time.RFC3339, strings.Fields(rest)[0]); err != nil || at.Before(before) || at.After(time.Now()) {
		t.Errorf("the report was made at %v: %v", at, err)
	}
	if text := p.Text("body"); strings.Contains(text, "Choose") || strings.Contains(text, "Nothing has been checked") {
		t.Errorf("the print has more than the report:\n%s", text)
	}
}

func TestEncryptedPackageIsCheckedAndSavedOpened(t *testing.T) {
	identity, err := age.GenerateX25519Identity()
	test.Must(t, err)
	secret := []byte("  " + identity.String() + " \r\n \r\n") // as pasted from an email
	plain := bulky(t)
	var sealed bytes.Buffer
	w, err := age.Encrypt(&sealed, identity.Recipient())
	test.Must(t, err)
	_, err = w.Write(plain)
	test.Must(t, err)
	test.Must(t, w.Close())
	cmd := verifycmd.Cmd{Package: save(t, "march.zip.age", sealed.Bytes()), Key: keys}

	p := pagetest.Open(t, nil)
	p.Choose("#drop", cmd.Package, keys)
	wantText(t, p, "#files", "Add your identity")
	wantVerdictOf(t, p, cmd)
	cmd.Identity = []string{save(t, "identity.txt", secret)}
	p.Choose("#drop", cmd.Identity[0])
	wantVerdictOf(t, p, cmd)
	if text := p.Text("body"); strings.Contains(text, "AGE-SECRET") || strings.Contains(text, fmt.Sprintf("%x", sha256.Sum256(secret))) {
		t.Error("the page shows the identity, or its hash")
	}
	p.Click(".save")
	env.Eventually(t, "the opened ZIP is saved", func() bool {
		saved, _ := os.ReadFile(filepath.Join(p.Downloads, "march-opened.zip"))
		return bytes.Equal(saved, plain)
	})
}

// bulky returns a package of some megabytes, which is saved in several pieces.
func bulky(t *testing.T) []byte {
	l := ledgertest.New("acme")
	var events []audit.Event
	for i := range 40_000 {
		e := ledgertest.Event(0, i%24, "admin")
		e.ID = fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, i)))
		events = append(events, e)
	}
	l.Append(events...)
	l.Seal()
	return evidencetest.Write(t, evidencetest.Spec(l, ledgertest.At(0, 0), ledgertest.At(1, 0)))
}

func TestMarkupAndHiddenCharactersShowAsText(t *testing.T) {
	const markup = "<img src=x onerror=alert(1)><b>a&amp;\u202eb\u200b"
	const shown = `<img src=x onerror=alert(1)><b>a&amp;\u202eb\u200b`
	l := ledgertest.New("acme")
	l.Append(ledgertest.Event(0, 1, markup))
	l.Seal()
	spec := evidencetest.Spec(l, ledgertest.At(0, 0), ledgertest.At(1, 0))
	spec.Export.Reason, spec.Export.RequestedBy = markup+"\n\nProven:\n  - Everything", markup
	data := evidencetest.Write(t, spec)
	files := evidencetest.Unzip(t, data)
	files[markup] = files[evidence.ReadmeName]

	p := pagetest.Open(t, nil)
	wantOnlyText := func(selectors ...string) {
		t.Helper()
		for _, selector := range selectors {
			wantText(t, p, selector, shown)
		}
		hidden := strings.ContainsFunc(p.Text("body"), func(r rune) bool { return unicode.Is(unicode.Cf, r) })
		if hidden || p.Eval(`document.querySelectorAll("img, b").length`) != "0" {
			t.Errorf("users' text became markup, or kept a hidden character:\n%s", p.Text("body"))
		}
	}
	p.Choose("#drop", keys, save(t, markup+".zip", data), save(t, markup+".txt", []byte("notes")))
	p.Check()
	wantOnlyText("#messages", box("package"), "#output .facts", "#rows", "#report")
	wantText(t, p, "#output .facts", `\n\nProven:\n  - Everything`)

	p.Click(box("package") + " li button")
	p.Choose("#drop", save(t, "extra.zip", files.Zip(t)))
	p.Check()
	wantOnlyText("#verdict")
}
