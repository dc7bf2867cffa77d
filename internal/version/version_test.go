package version

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"exhibit/internal/test"
)

func TestLinkersVersionWinsOverGos(t *testing.T) {
	if got := String(); got != "(devel)" {
		t.Errorf("a test's program has no version, but gives %q", got)
	}
	linked = "v2.0.0"
	defer func() { linked = "" }()
	if got := String(); got != linked {
		t.Errorf("got %q, want %q", got, linked)
	}
}

func TestScriptNamesTheTagOrElseTheCommit(t *testing.T) {
	script, err := filepath.Abs("../../scripts/version.sh")
	test.Must(t, err)
	const commit, untagged = "git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m a", `20260301100000-[0-9a-f]{12}`
	dir := t.TempDir()
	for _, step := range []struct{ do, version string }{
		{"true", ""},
		{"git init -q && " + commit, "v0.0.0-" + untagged},
		{"git worktree add -q --detach .git/w && cd .git/w", "v0.0.0-" + untagged},
		{"git tag v1.0.0 && git tag very-good", "v1.0.0"},
		{commit + " && git tag v2.0.0-rc.1 && " + commit, "v2.0.0-rc.1.0." + untagged},
		{"git tag v2.0.0 && git tag v2.0.0-rc.2", "v2.0.0"},
		{"touch edited", `v2.0.0\+dirty`},
		{"rm edited && " + commit, "v2.0.1-0." + untagged},
	} {
		cmd := exec.Command("bash", "-c", step.do+` && "$0"`, script)
		cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_COMMITTER_DATE=2026-03-01T12:00:00+02:00"}
		out, err := cmd.CombinedOutput()
		if want := "^" + step.version + `\n?$`; err != nil || !regexp.MustCompile(want).Match(out) {
			t.Errorf("after %q it prints %q, want %s: %v", step.do, out, want, err)
		}
	}
}
