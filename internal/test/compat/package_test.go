package compat

import (
	"archive/zip"
	"crypto/sha256"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"filippo.io/age"
	"github.com/tidwall/gjson"

	"exhibit/internal/test"
)

// packageRules is what a released verifier demands of a package. Nothing may be
// added here either: that verifier refuses what it does not know.
type packageRules struct {
	// Requests holds flags of `exhibit export`. RANGE stands for innerRange, and
	// RECIPIENT for an age key.
	Requests []string
	Format   string
	// Signed are the entries that the manifest lists, besides the records.
	Signed, Unsigned []string
	// Optional are those that it lists if they are there.
	Optional []string
	// Members maps each member that a JSON entry may have to its spelling. It
	// must be there if its parent is, unless that starts with "optional".
	Members map[string]string
	// Columns are "name spelling", in order. DetailColumns follow if asked for.
	Columns, DetailColumns []string
	// Spellings are regular expressions for a value's JSON text.
	Spellings map[string]string
}

func checkPackages(t *testing.T, s *server) {
	files, err := filepath.Glob("testdata/v*/package.json")
	if err != nil || len(files) == 0 {
		t.Fatalf("found no rules for packages: %v", err)
	}
	identity, err := age.GenerateX25519Identity()
	test.Must(t, err)
	s.write(t, "identity.txt", identity.String())
	fill := strings.NewReplacer("RANGE", innerRange, "RECIPIENT", identity.Recipient().String())
	for _, file := range files {
		var rules packageRules
		test.Must(t, json.Unmarshal([]byte(readFile(t, file)), &rules))
		for _, request := range rules.Requests {
			t.Run(filepath.Base(filepath.Dir(file))+" "+request, func(t *testing.T) {
				s.run(t, "exhibit export --reason test --force -o requested "+fill.Replace(request))
				s.run(t, "exhibit-verify requested --key keys.pem --identity identity.txt")
				content := readFile(t, filepath.Join(s.dir, "requested"))
				if strings.Contains(request, "RECIPIENT") {
					plain, err := age.Decrypt(strings.NewReader(content), identity)
					test.Must(t, err)
					zipped, err := io.ReadAll(plain)
					test.Must(t, err)
					content = string(zipped)
				}
				rules.check(t, request, unzip(t, content))
			})
		}
	}
}

func unzip(t *testing.T, content string) map[string]string {
	archive, err := zip.NewReader(strings.NewReader(content), int64(len(content)))
	test.Must(t, err)
	entries := map[string]string{}
	for _, f := range archive.File {
		entry, err := fs.ReadFile(archive, f.Name)
		test.Must(t, err)
		entries[f.Name] = string(entry)
	}
	return entries
}

func (r packageRules) check(t *testing.T, request string, entries map[string]string) {
	records, checkRows, columns := "records.csv", r.checkCSV, r.Columns
	if strings.Contains(request, "--format jsonl") {
		records, checkRows = "records.jsonl", r.checkJSONL
	}
	if strings.Contains(request, "--include-details") {
		columns = slices.Concat(columns, r.DetailColumns)
	}
	manifest := gjson.Parse(entries["manifest.json"])
	if got := manifest.Get("format").Str; got != r.Format {
		t.Errorf("the format is %q, want %q", got, r.Format)
	}

	var listed, sums []string
	for _, name := range manifest.Get("files.#.name").Array() {
		listed = append(listed, name.Str)
	}
	for name, content := range entries {
		if name != "SHA256SUMS" {
			sums = append(sums, fmt.Sprintf("%x  %s\n", sha256.Sum256([]byte(content)), name))
		}
	}
	signed := append(slices.Clone(r.Signed), records)
	for _, name := range r.Optional {
		if _, there := entries[name]; there {
			signed = append(signed, name)
		}
	}
	wantSameSet(t, "the package", slices.Collect(maps.Keys(entries)), slices.Concat(signed, r.Unsigned))
	wantSameSet(t, "the manifest's list of files", listed, signed)
	wantSameSet(t, "SHA256SUMS", slices.Collect(strings.Lines(entries["SHA256SUMS"])), sums)

	for name, content := range entries {
		if strings.HasSuffix(name, ".json") {
			r.checkMembers(t, name, content)
		}
	}
	if got, want := checkRows(t, entries[records], columns), manifest.Get("record_count").Int(); int64(got) != want {
		t.Errorf("%s has %d rows, and the manifest counts %d", records, got, want)
	}
}

func wantSameSet(t *testing.T, what string, got, want []string) {
	t.Helper()
	slices.Sort(got)
	if want = slices.Sorted(slices.Values(want)); !slices.Equal(got, want) {
		t.Errorf("%s has %q, want %q", what, got, want)
	}
}

func (r packageRules) checkMembers(t *testing.T, entry, content string) {
	walkJSON(entry, gjson.Parse(content), func(path string, v gjson.Result) {
		spelling, known := r.Members[path]
		if !known {
			t.Errorf("%s is a member that the released verifier refuses", path)
			return
		}
		r.checkSpelling(t, path, strings.TrimPrefix(spelling, "optional "), v.Raw)
		for member, spelling := range r.Members {
			name, ok := strings.CutPrefix(member, path+".")
			if ok && !strings.ContainsAny(name, ".[") && !strings.HasPrefix(spelling, "optional ") && !v.Get(name).Exists() {
				t.Errorf("the member %s is gone", member)
			}
		}
	})
}

func (r packageRules) checkSpelling(t *testing.T, what, spelling, text string) {
	if !regexp.MustCompile(`(?s)^(` + r.Spellings[spelling] + `)$`).MatchString(strings.TrimSpace(text)) {
		t.Errorf("%s is %#q, want the spelling %q", what, text, spelling)
	}
}

// checkCSV returns the number of rows.
func (r packageRules) checkCSV(t *testing.T, content string, columns []string) int {
	names, spellings := splitColumns(columns)
	body, ok := strings.CutPrefix(content, "\uFEFF"+strings.Join(names, ",")+"\r\n")
	if !ok {
		header, _, _ := strings.Cut(content, "\n")
		t.Fatalf("records.csv starts with %q, want a BOM, the columns %q and CRLF", header, names)
	}
	reader := csv.NewReader(strings.NewReader(body))
	reader.FieldsPerRecord = len(columns)
	rows, err := reader.ReadAll()
	test.Must(t, err)
	for _, row := range rows {
		for i, cell := range row {
			if spellings[i] != "count" && spellings[i] != "object" {
				cell = strconv.Quote(cell)
			}
			r.checkSpelling(t, "the column "+names[i], spellings[i], cell)
		}
	}
	return len(rows)
}

// checkJSONL returns the number of rows.
func (r packageRules) checkJSONL(t *testing.T, content string, columns []string) (rows int) {
	names, spellings := splitColumns(columns)
	for line := range strings.Lines(content) {
		var members []string
		for i, name := range names {
			value := gjson.Get(line, name).Raw
			r.checkSpelling(t, "the member "+name+" of a row", spellings[i], value)
			members = append(members, `"`+name+`":`+value)
		}
		if want := "{" + strings.Join(members, ",") + "}\n"; line != want {
			t.Fatalf("records.jsonl has the row\n%swant exactly these members, in this order:\n%s", line, want)
		}
		rows++
	}
	return rows
}

func splitColumns(columns []string) (names, spellings []string) {
	for _, column := range columns {
		name, spelling, _ := strings.Cut(column, " ")
		names, spellings = append(names, name), append(spellings, spelling)
	}
	return names, spellings
}
