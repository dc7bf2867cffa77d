package compat

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"exhibit/internal/test"
)

// --help leaves out aliases, hidden flags and most defaults, and exhibit-lambda
// has none. So the programs are built with a copy of kong, their flag parser,
// that prints all that it would accept and exits.
func TestCommandsFlagsAndTheirVariablesSurvive(t *testing.T) {
	const kong = "github.com/alecthomas/kong"
	dir := t.TempDir()
	copied := filepath.Join(dir, "kong")
	test.Must(t, os.CopyFS(copied, os.DirFS(strings.TrimSpace(goTool(t, "list", "-f", "{{.Dir}}", kong)))))
	parser := readFile(t, filepath.Join(copied, "kong.go"))
	if !strings.Contains(parser, "*Kong) Parse(") {
		t.Fatal("kong.go no longer declares Kong.Parse, which this test replaces")
	}
	for name, content := range map[string]string{
		"kong/kong.go":     strings.Replace(parser, "*Kong) Parse(", "*Kong) replacedParse(", 1),
		"kong/describe.go": readFile(t, "testdata/describe.go"),
		"go.mod":           readFile(t, filepath.Join(sourceRoot(), "go.mod")) + "\nreplace " + kong + " => " + copied + "\n",
		"go.sum":           readFile(t, filepath.Join(sourceRoot(), "go.sum")),
	} {
		test.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	goTool(t, "build", "-buildvcs=false", "-ldflags=-w", "-modfile", filepath.Join(dir, "go.mod"), "-o", dir, "./cmd/...")

	var described string
	for _, name := range []string{"exhibit", "exhibit-verify", "exhibit-lambda"} {
		described += output(t, exec.Command(filepath.Join(dir, name), "--help"), 0)
	}
	today := parseFacts(described)
	// A server runs every role by default, so that list gains each new one.
	const roles, first = "exhibit serve --roles", "default api,dispatcher,worker,sealer,maintenance"
	if slices.Contains(today[roles], first+",delivery") {
		today.add(roles, first)
	}
	checkReleases(t, "flags.txt", today)
}

// These are read with os.Getenv or the like, so only the source shows them:
// Exhibit's own, or that of the AWS SDK's configuration.
func TestVariablesWithoutAFlagSurvive(t *testing.T) {
	variable := regexp.MustCompile(`"((?:EXHIBIT|AWS|MINIO|XDG)_[A-Z0-9_]+)"`)
	const files = `{{if or (and .Module .Module.Main) (eq .ImportPath "github.com/aws/aws-sdk-go-v2/config")}}` +
		`{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}{{end}}`
	f := facts{}
	for file := range strings.Lines(goTool(t, "list", "-deps", "-f", files, "./cmd/...")) {
		for _, match := range variable.FindAllStringSubmatch(readFile(t, strings.TrimSpace(file)), -1) {
			f.add(match[1], "variable")
		}
	}
	checkReleases(t, "variables.txt", f)
}
