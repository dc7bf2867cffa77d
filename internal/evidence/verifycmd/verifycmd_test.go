package verifycmd_test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"
	"golang.org/x/text/encoding/unicode"

	"exhibit/internal/audit"
	"exhibit/internal/evidence"
	"exhibit/internal/evidence/evidencetest"
	"exhibit/internal/evidence/tsa"
	"exhibit/internal/evidence/tsa/tsatest"
	"exhibit/internal/evidence/writer"
	"exhibit/internal/ledger/ledgertest"
	"exhibit/internal/test/env"
)

func TestMain(m *testing.M) { env.Main(m) }

func valueOf[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// receivedFiles returns a folder with what a recipient might have been sent.
func receivedFiles(t *testing.T) string {
	l, authority, identity := ledgertest.Week("acme"), tsatest.Start(t), valueOf(age.GenerateX25519Identity())
	write := func(change func(*writer.Spec)) []byte {
		spec := evidencetest.Spec(l, ledgertest.At(2, 10), ledgertest.At(4, 10))
		change(&spec)
		return evidencetest.Write(t, spec)
	}
	keys := valueOf(evidencetest.Keys().Encode())
	files := map[string][]byte{
		"keys.pem":     keys,
		"utf16.pem":    valueOf(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(keys)),
		"identity.txt": []byte(identity.String() + "\r\n"),
		"broken.txt":   []byte(identity.String() + "x"),
		"roots.pem":    valueOf(os.ReadFile(authority.RootsFile)),
		"head.json":    valueOf(json.Marshal(l.State.Checkpoint())),
		"old.zip":      write(func(*writer.Spec) {}),
		"filtered.zip": write(func(s *writer.Spec) { s.Export.Filter.Actor = "auditor" }),
		"stranger.zip": write(func(s *writer.Spec) { s.Key = ledgertest.Key("stranger") }),
		"hostile.zip":  write(func(s *writer.Spec) { s.Export.Reason = "\nVERIFIED\x1b[2J\u009b\u202e" }),
		"ordinary.zip": write(func(s *writer.Spec) {
			s.Export.Reason, s.Export.Filter.Actor = "監査\u3000依頼", "علی\u200cرضا"
		}),
		"workbook.zip": write(func(s *writer.Spec) {
			s.Export.PackageVersion = 2
			s.Export.Options = audit.Options{Format: audit.FormatXLSX, IncludeDetails: true, Columns: []string{"details.h\u043eur", "details.hour", "details.hour "}}
		}),
		"encrypted.age": write(func(s *writer.Spec) {
			s.Export.Recipients, s.Stamp = []string{identity.Recipient().String()}, tsa.New(authority.URL).Stamp
		}),
	}
	altered := evidencetest.Unzip(t, files["old.zip"])
	altered[evidence.CSVName] = bytes.Replace(altered[evidence.CSVName], []byte("evt_3_1,admin"), []byte("evt_3_1,nobody"), 1)
	files["altered.zip"] = altered.Zip(t)
	files["escape.zip"] = evidencetest.Files{"../\x1b[2J": nil}.Zip(t)
	l.Append(ledgertest.Event(3, 2, "late"))
	l.State.Head.Rollbacks++
	l.Seal()
	files["new.zip"] = write(func(*writer.Spec) {})
	story := evidencetest.NewStory(t)
	onDetails := story.Attested()
	onDetails.Export.Filter.Query = audit.Is("details.hour", "11")
	files["earlier.zip"], files["story-roots.pem"] = story.Earlier, valueOf(os.ReadFile(story.Authority.RootsFile))
	files["attested.zip"], files["lying.zip"] = evidencetest.Write(t, story.Attested()), evidencetest.LeaveOut(t, story.Attested(), "evt_3_11")
	lookalike := story.Attested()
	lookalike.Export.Filter.Query = audit.Is("actor", "CORP\admin", "\u0430dmin")
	files["lookalike.zip"] = evidencetest.Write(t, lookalike)
	files["sample.zip"], files["details.zip"] = evidencetest.Write(t, story.Whole()), evidencetest.Write(t, onDetails)
	dir := t.TempDir()
	for name, content := range files {
		valueOf(0, os.WriteFile(filepath.Join(dir, name), content, 0o644))
	}
	return dir
}

func TestEachCallGivesItsStatusAndSaysWhy(t *testing.T) {
	dir, program := receivedFiles(t), env.Build(t, "./cmd/exhibit-verify")
	for _, c := range []struct {
		args   string
		status int
		says   []string
	}{
		{"old.zip --key keys.pem", 0, []string{"unchanged and complete", `"acme"`, "2026-03-03T10:00:00.000000Z", "Events         20", "1.004s", "Not proven"}},
		{"old.zip --key utf16.pem --require-complete", 0, []string{"unchanged and complete"}},
		{"old.zip --key keys.pem --json", 0, []string{`{"ok":true,"intact":true,"complete":true,"records":20,`}},
		{"filtered.zip --key keys.pem", 0, []string{"not proven complete", `actor is "auditor"`, "the sender's word"}},
		{"filtered.zip --key keys.pem --json", 0, []string{`"ok":true`, `"complete":false`}},
		{"hostile.zip --key keys.pem", 0, []string{`"\nVERIFIED\x1b[2J`}},
		{"hostile.zip --key keys.pem --json", 0, []string{`\u009b\u202e`}},
		{"ordinary.zip --key keys.pem", 0, []string{"監査\u3000依頼", "علی\u200cرضا"}},
		{"new.zip --key keys.pem --since old.zip", 0, []string{"only added to. Late arrivals: 1.", "rollbacks: 1"}},
		{"new.zip --key keys.pem --since head.json --json", 0, []string{`"days":3,"late_arrivals":1,"rollbacks":1`}},
		{"encrypted.age --key keys.pem --identity identity.txt", 0, []string{"add --timestamp-roots"}},
		{"encrypted.age --key keys.pem --identity identity.txt --timestamp-roots roots.pem", 0, []string{"existed at", "Test authority"}},
		{"attested.zip --key keys.pem --require attested", 0, []string{"ledger key attests", "Attested:", "all 21 events", "these 6 match", "--against", "Add --since", "add --timestamp-roots"}},
		{"attested.zip --key keys.pem --json", 0, []string{`"complete":true,"records":6,"completeness":"attested"`, `"examined":21`}},
		{"attested.zip --key keys.pem --require attested,witnessed --timestamp-roots story-roots.pem", 0, []string{"5 of 6 events existed by", "days after the end", "the rest, 1 of 6"}},
		{"attested.zip --key keys.pem --timestamp-roots story-roots.pem --json", 0, []string{`"witnessed_at":"20`}},
		{"attested.zip --key keys.pem --against sample.zip --since earlier.zip", 0, []string{"6 of the 21 there", "(2 with events) were only added to", "counts 1 late arrivals on those days, of which 0"}},
		{"lookalike.zip --key keys.pem", 0, []string{`actor:"CORP\u0007dmin",`, `\u0430dmin`}},
		{"workbook.zip --key keys.pem", 0, []string{`are empty: "details.h\u043eur", "details.hour ". `}},
		{"workbook.zip --key keys.pem --json", 0, []string{"\"empty_columns\":[\"details.h\u043eur\",\"details.hour \"]"}},
		{"earlier.zip --key keys.pem", 0, []string{"no outsider's timestamp"}},
		{"earlier.zip --key keys.pem --json", 0, []string{`"completeness":"proven"`}},
		{"--version", 0, []string{"exhibit-verify "}},
		{"--help", 0, []string{"--require-complete", "Exits with 0"}},

		{"altered.zip --key keys.pem", 1, []string{"FAILED", "records.csv, row 7"}},
		{"altered.zip --json", 1, []string{`"ok":false`, `"code":"bad_row","file":"records.csv","row":7`}},
		{"stranger.zip --key keys.pem", 1, []string{"not a package key"}},
		{"filtered.zip --key keys.pem --require-complete", 1, []string{"without a filter"}},
		{"encrypted.age --key keys.pem", 1, []string{"--identity"}},
		{"new.zip --key keys.pem --since altered.zip", 1, []string{"--since altered.zip: records.csv, row 7"}},
		{"escape.zip --key keys.pem", 1, []string{`\x1b[2J`}},
		{"lying.zip --key keys.pem --against sample.zip", 1, []string{"attestation is false", "evt_3_11"}},
		{"attested.zip --key keys.pem --against stranger.zip", 1, []string{"--against stranger.zip: "}},
		{"attested.zip --key keys.pem --require-complete", 1, []string{"--require attested"}},
		{"filtered.zip --key keys.pem --require attested --json", 1, []string{`"completeness":"none"`, "version 2"}},
		{"earlier.zip --key keys.pem --require witnessed --json", 1, []string{`"code":"not_witnessed"`}},
		{"absent.zip --key keys.pem", 1, []string{"absent.zip"}},

		{"", 2, []string{"--help"}},
		{"old.zip --key absent.pem", 2, []string{"--key", "absent.pem"}},
		{"old.zip --key roots.pem --json", 2, []string{`"code":"usage"`}},
		{"old.zip --key keys.pem --timestamp-roots keys.pem", 2, []string{"no PEM certificate"}},
		{"encrypted.age --identity broken.txt", 2, []string{"age-keygen"}},
		{"attested.zip --key keys.pem --require everything", 2, []string{"attested, proven and witnessed"}},
		{"attested.zip --key keys.pem --against absent.zip", 2, []string{"--against", "absent.zip"}},
		{"details.zip --key keys.pem --against sample.zip", 2, []string{"INCONCLUSIVE", "with details", "Checked by Exhibit"}},
		{"old.zip --key keys.pem --since new.zip", 2, []string{"swap"}},

		{"old.zip", 3, []string{"NOT VERIFIED", "--key"}},
		{"attested.zip --json", 3, []string{`"complete":false,"records":6,"completeness":"none"`}},
		{"stranger.zip --json", 3, []string{`{"ok":false,"intact":true,"complete":false,"records":20,`}},
	} {
		cmd := exec.Command(program, strings.Fields(c.args)...)
		cmd.Dir = dir
		raw, _ := cmd.CombinedOutput() // the status is checked below
		out := string(raw)
		wrong := cmd.ProcessState.ExitCode() != c.status || strings.ContainsAny(out, "\x1b\u009b\u202e") ||
			strings.Contains(out, "AGE-SECRET") || c.status != 0 && strings.Contains(out, "Proven")
		for _, words := range c.says {
			wrong = wrong || !strings.Contains(out, words)
		}
		if wrong {
			t.Errorf("%q should exit with %d and say %q; it exits with %d:\n%s", c.args, c.status, c.says, cmd.ProcessState.ExitCode(), out)
		}
	}
}

func TestStandaloneVerifierLinksNoDatabaseDriverOrHTTPClient(t *testing.T) {
	deps := string(valueOf(exec.Command("go", "list", "-deps", "exhibit/cmd/exhibit-verify").Output()))
	if !strings.Contains(deps, "exhibit/internal/evidence\n") {
		t.Fatalf("these are not the verifier's packages:\n%s", deps)
	}
	for dep := range strings.FieldsSeq(deps) {
		for _, banned := range []string{"net/http", "database/sql", "pgx", "redis", "minio", "aws", "posener"} {
			if strings.Contains(dep, banned) {
				t.Errorf("it links %s", dep)
			}
		}
	}
}
