package compat

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"exhibit/internal/test"
	"exhibit/internal/test/env"
)

var (
	record  = flag.String("record", "", "record the release as testdata/NAME")
	release = flag.String("release", "", "examine this checkout, after `make build` there, in place of the working tree")
)

// observed holds what this run has found, by file name, for -record.
var observed = map[string]facts{}

func TestMain(m *testing.M) {
	flag.Parse()
	dir := filepath.Join("testdata", *record)
	if old, _ := fs.Glob(os.DirFS(dir), "*.txt"); *record != "" && len(old) > 0 {
		fmt.Fprintf(os.Stderr, "%s is recorded already, and a record never changes\n", dir)
		os.Exit(1)
	}
	status := env.Run(m)
	if *record != "" && status == 0 {
		if err := save(dir); err != nil {
			fmt.Fprintln(os.Stderr, err)
			status = 1
		}
	}
	os.Exit(status)
}

func save(dir string) error {
	err := os.MkdirAll(dir, 0o755)
	for name, f := range observed {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(f.String()), 0o644))
	}
	return err
}

// checkReleases fails the test for each fact, in any release's file of this
// name, that today's facts break.
func checkReleases(t *testing.T, name string, today facts) {
	t.Helper()
	observed[name] = today
	releases, err := filepath.Glob("testdata/v*")
	if err != nil || len(releases) == 0 {
		t.Fatalf("found no release: %v", err)
	}
	for _, dir := range releases {
		if filepath.Base(dir) == *record {
			continue
		}
		file := filepath.Join(dir, name)
		released := parseFacts(readFile(t, file))
		if len(released) == 0 {
			t.Errorf("%s is empty", file)
		}
		for _, broken := range released.brokenBy(today) {
			t.Errorf("%s: %s", file, broken)
		}
	}
}

func readFile(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(name)
	test.Must(t, err)
	return string(content)
}

// sourceFiles lists the files of the examined tree, other than hidden ones.
// Listing them also makes `go test` run again, and not reuse its cached result,
// when one changes: this package imports none of the code that it examines.
var sourceFiles = sync.OnceValues(func() (files []string, err error) {
	err = fs.WalkDir(os.DirFS(sourceRoot()), ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case !d.IsDir():
			files = append(files, name)
		case name != "." && strings.HasPrefix(path.Base(name), "."):
			return fs.SkipDir
		}
		return nil
	})
	return files, err
})

func sourceRoot() string { return cmp.Or(*release, env.Root()) }

func listSource(t *testing.T) []string {
	t.Helper()
	files, err := sourceFiles()
	test.Must(t, err)
	return files
}

// program returns the path of one of the examined programs.
func program(t *testing.T, name string) string {
	t.Helper()
	if *release != "" {
		return filepath.Join(*release, "bin", name)
	}
	listSource(t)
	return env.Build(t, "./cmd/"+name)
}

// goTool runs the go command in the examined tree, and returns its output.
func goTool(t *testing.T, args ...string) string {
	t.Helper()
	listSource(t)
	cmd := exec.Command("go", args...)
	cmd.Dir = sourceRoot()
	return output(t, cmd, 0)
}

// output runs cmd, checks its exit status, and returns its standard output.
func output(t *testing.T, cmd *exec.Cmd, wantStatus int) string {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != wantStatus {
		t.Fatalf("%s: got %v, want exit status %d\n%s%s", cmd, err, wantStatus, &stdout, &stderr)
	}
	return stdout.String()
}
