package cli

import (
	"context"
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"exhibit/internal/test/env"
)

type withServers struct{ *testing.M }

func (m withServers) Run() int { return env.Run(m.M) }

func TestMain(m *testing.M) {
	testscript.Main(withServers{m}, map[string]func(){
		"exhibit": func() { os.Exit(Main(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) },
	})
}
