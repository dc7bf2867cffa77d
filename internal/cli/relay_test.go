package cli

import (
	"context"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"exhibit/internal/server/servertest"
	"exhibit/internal/test/env"
)

func runRelay(t *testing.T, args ...string) importResult {
	var stdout, stderr strings.Builder
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second) // it only ends a failing test
	defer cancel()
	status := Main(ctx, append([]string{"relay"}, args...), nil, &stdout, &stderr)
	return importResult{status, stdout.String(), stderr.String()}
}

func TestRelayOnceDrainsTheTableAndFailsIfItSetRowsAside(t *testing.T) {
	t.Parallel()
	s, source := servertest.Start(t), env.Postgres(t)
	args := []string{"--source-url", source, "--url", s.URL, "--token", s.Token}
	runRelay(t, args...).want(t, exitFailure, "no table exhibit_outbox", "--print-schema")

	env.SQL(t, source, runRelay(t, "--print-schema").stdout+
		`INSERT INTO exhibit_outbox (tenant, event) VALUES ('default', '{"action":"a"}'), ('nobody', '{"action":"a"}')`)
	args = append(args, "--once")
	runRelay(t, append(args, "--only-tenant=default")...).want(t, 0, "1 accepted, 0 duplicates, 0 rejected")
	runRelay(t, args...).want(t, exitFailure, "0 accepted, 0 duplicates, 1 rejected", "set aside 1 row", "WHERE cause IS NOT NULL")
	runRelay(t, args...).want(t, 0, "0 accepted, 0 duplicates, 0 rejected")
}

func TestRelayNeverPrintsTheSourcesPassword(t *testing.T) {
	t.Parallel()
	closed := env.FreeAddr(t)
	_, port, _ := strings.Cut(closed, ":")
	for source, want := range map[string]string{
		regexp.MustCompile(`:\w+@`).ReplaceAllString(env.Postgres(t), ":hunter2@"): "password authentication failed",
		"postgres://app:hunter2@" + closed + "/app":                                "connection refused",
		"postgres://app:hunter2@" + closed + "/app?sslmode=x":                      "URL is not valid",
		"postgres://app:%hunter2@" + closed + "/app":                               "URL is not valid",
		"postgres://" + closed + "/hunter2@" + closed + "/app":                     "URL is not valid",
		"host=127.0.0.1 port=" + port + " password='hunter2":                       "URL is not valid",
	} {
		r := runRelay(t, "--once", "--source-url", source, "--url", "http://"+closed, "--token", "exh_unused")
		if r.status == 0 || strings.Contains(r.stdout+r.stderr, "hunter2") || !strings.Contains(r.stderr, want) {
			t.Errorf("%s: got %+v, want %q and no password", source, r, want)
		}
	}
	runRelay(t, "postgres://app:hunter2@"+closed+"/app").want(t, exitUsage, "unexpected argument postgres://app:[REDACTED]@")
}

func TestRelayNamesAWrongSettingInTheSourcesURLAndExits(t *testing.T) {
	t.Parallel()
	source, _, _ := strings.Cut(env.Postgres(t), "?")
	missing := filepath.Join(t.TempDir(), "ca.pem")
	for setting, want := range map[string]struct {
		status int
		words  string
	}{
		"schema=public":  {exitFailure, `parameter "schema"`},
		"timezone=Moon":  {exitFailure, `"Moon"`},
		"sslmode=requre": {exitUsage, "settings after the ?"},
		"sslmode=verify-full&sslrootcert=" + missing: {exitUsage, missing},
	} {
		runRelay(t, "--source-url", source+"?"+setting, "--url", "http://"+env.FreeAddr(t), "--token", "exh_unused").want(t, want.status, want.words)
	}
}

func TestRelayRefusesAWrongCall(t *testing.T) {
	runRelay(t).want(t, exitUsage, "--source-url is missing")
	for _, flag := range []string{"--poll-interval=0s", "--batch-timeout=0s", "--only-tenant=_acme"} {
		name, _, _ := strings.Cut(flag, "=")
		runRelay(t, "--source-url=postgres://"+env.FreeAddr(t), flag).want(t, exitUsage, name)
	}
}
