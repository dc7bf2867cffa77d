package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"exhibit/internal/test/env"
)

func TestCompletionOffersCommandsFlagsAndChoicesAndLeavesFilesToTheShell(t *testing.T) {
	for line, want := range map[string]string{
		"exhibit exp":                     "export exports",
		"exhibit ledger ":                 "acknowledge check head",
		"exhibit export --reas":           "--reason",
		"exhibit serve --log-format ":     "auto json text",
		"exhibit serve --log-format=j":    "--log-format=json",
		"exhibit serve --log-format = j":  "json",
		"exhibit serve --log-format =":    "auto json text",
		"bin/exhibit-verify a.zip --agai": "--against",
		"exhibit-verify --vers":           "--version",
		"exhibit-verify ":                 "",
		"exhibit-verify a.zip --key ":     "",
		"exhibit import ":                 "",
		"exhibit export -o ":              "",
		"exhibit":                         "",
	} {
		var out strings.Builder
		status := Main(t.Context(), append([]string{completeCommand}, strings.Split(line, " ")...), nil, &out, &out)
		if got := strings.Join(strings.Fields(out.String()), " "); status != 0 || got != want {
			t.Errorf("%q offers %q and exits with %d, want %q", line, got, status, want)
		}
	}
}

func TestBashScriptCompletesTheWordAtTheCursor(t *testing.T) {
	t.Setenv("PATH", filepath.Dir(env.Build(t, "./cmd/exhibit"))+string(filepath.ListSeparator)+os.Getenv("PATH"))
	bash := exec.Command("bash", "-c", `. ../../deploy/completion/exhibit.bash
		COMP_WORDS=(exhibit ledger he --json) COMP_CWORD=2; _exhibit; echo "${COMPREPLY[@]}"`)
	bash.Stderr = os.Stderr
	if out, err := bash.Output(); err != nil || string(out) != "head\n" {
		t.Errorf("bash offers %q: %v", out, err)
	}
}
