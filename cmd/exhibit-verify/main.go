// Command exhibit-verify checks an evidence package offline.
package main

import (
	"fmt"
	"os"

	"github.com/alecthomas/kong"

	"exhibit/internal/audit"
	"exhibit/internal/evidence/verifycmd"
	"exhibit/internal/version"
)

type command struct {
	verifycmd.Cmd
	Version kong.VersionFlag `help:"Print the version."`
}

func main() {
	var cmd command
	parser := kong.Must(&cmd, kong.Name("exhibit-verify"), kong.Description("Check an evidence package."),
		kong.Vars{"version": "exhibit-verify " + version.String()})
	if _, err := parser.Parse(os.Args[1:]); err != nil {
		fmt.Fprintf(os.Stderr, "exhibit-verify: %s\nhint: run `exhibit-verify PACKAGE.zip --key KEYS.pem`, or see --help\n", audit.Escape(err.Error()))
		os.Exit(verifycmd.ExitUsage)
	}
	os.Exit(cmd.Execute(os.Stdout, os.Stderr))
}
