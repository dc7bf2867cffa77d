package cli

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"exhibit/internal/audit"
	"exhibit/internal/install/installtest"
	"exhibit/internal/server/servertest"
	"exhibit/internal/test"
	"exhibit/internal/test/env"
)

func TestTailFollowsThroughARestartAndSaysWhenRetentionHasOvertakenIt(t *testing.T) {
	t.Parallel()
	options := servertest.Options{Args: []string{"--listen=" + env.FreeAddr(t), "--roles=api,dispatcher,worker,sealer"}}
	s := servertest.StartWith(t, options)
	send := func(action string, daysAgo int) {
		_, err := s.Submit(audit.DefaultTenant, fmt.Appendf(nil, `{"time":%q,"action":%q}`, installtest.Noon(daysAgo), action))
		test.Must(t, err)
		_, err = s.Service.LedgerHead(t.Context(), s.Operator, audit.DefaultTenant)
		test.Must(t, err)
	}
	args := []string{"tail", "--all", "--url", s.URL, "--token", s.Token, "--cursor-file", filepath.Join(t.TempDir(), "place")}
	var stdout, stderr test.Log
	says := func(log *test.Log, text string) {
		env.Eventually(t, "tail says "+text, func() bool { return strings.Contains(log.String(), text) })
	}
	ctx, interrupt := context.WithCancel(t.Context())
	ended := make(chan int)
	go func() { ended <- Main(ctx, args, nil, &stdout, &stderr) }()
	send("before", 1)
	says(&stdout, "before")
	s.Stop()
	says(&stderr, "Waiting for the server")
	options.DatabaseURL, options.Data = s.DatabaseURL, s.Data
	s = servertest.StartWith(t, options)
	send("after", 2)
	says(&stdout, "after")
	if interrupt(); <-ended != exitInterrupted || strings.Count(stdout.String(), "\n") != 2 {
		t.Errorf("tail printed %q and %q", stdout.String(), stderr.String())
	}

	send("purged", 20)
	send("kept", 1)
	s.SetRetention(audit.DefaultTenant, 10)
	_, err := s.Service.RunMaintenance(t.Context(), s.Operator, false)
	test.Must(t, err)
	var refusal, rest strings.Builder
	status := Main(t.Context(), args, nil, io.Discard, &refusal)
	_, hint, _ := strings.Cut(refusal.String(), "hint: use --cursor ")
	cursor, _, _ := strings.Cut(hint, ";")
	if status != exitFailure || Main(t.Context(), append(args, "--no-follow", "--cursor", cursor), nil, &rest, &refusal) != 0 || !strings.Contains(rest.String(), "kept") {
		t.Errorf("tail exits with %d and %q, and then prints %q", status, refusal.String(), rest.String())
	}
}
