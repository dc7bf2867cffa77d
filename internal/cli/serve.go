package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"exhibit/internal/install"
	"exhibit/internal/server"
	"exhibit/internal/service"
)

type serveCmd struct {
	server.Flags
	logFlags
}

func (c *serveCmd) Run(ctx context.Context, term *terminal) error {
	s, err := server.Open(ctx, c.Flags, term.stdout, newLogger(term.stderr, c.LogLevel, c.LogFormat))
	if err != nil {
		return err
	}
	wait := s.Start(ctx)
	if link := s.SignInLink(ctx); link != "" {
		// Not on standard output, to which events may be mirrored.
		fmt.Fprintf(term.stderr, "\nOpen the console (this link works once, within %.0f minutes):\n  %s\n\n", service.LinkLife.Minutes(), link)
	}
	return errors.Join(wait(), s.Close())
}

// newLogger takes the values of --log-level and --log-format.
func newLogger(w io.Writer, level, format string) *slog.Logger {
	var minLevel slog.Level
	_ = minLevel.UnmarshalText([]byte(level)) // the flag's enum allows only valid levels
	options := &slog.HandlerOptions{Level: minLevel}
	if format == "text" || format == "auto" && isTTY(w) {
		return slog.New(slog.NewTextHandler(w, options))
	}
	return slog.New(slog.NewJSONHandler(w, options))
}

type migrateCmd struct {
	Storage install.Flags `embed:""`
}

func (c *migrateCmd) Run(ctx context.Context, term *terminal) error {
	b, err := install.Open(ctx, c.Storage, install.Options{Log: newLogger(term.stderr, "warn", "auto")})
	if err != nil {
		return err
	}
	term.sayf("The database is at schema %d.", b.Schema)
	return b.Close()
}

type adminTokenCmd struct {
	Storage install.Flags `embed:""`
}

func (c *adminTokenCmd) Run(ctx context.Context, term *terminal) error {
	b, err := install.Open(ctx, c.Storage, install.Options{Needs: install.Writing, Log: newLogger(term.stderr, "warn", "auto")})
	if err != nil {
		return err
	}
	if err = b.NewAdminToken(ctx); err == nil {
		term.sayf("A new operator token is in %s. Earlier ones work until they are revoked.", b.AdminTokenPath())
	}
	return errors.Join(err, b.Close())
}

// logFlags is embedded by the commands that run until they are stopped.
type logFlags struct {
	LogLevel  string `default:"info" enum:"debug,info,warn,error" help:"The lowest level that is logged: debug, info, warn or error."`
	LogFormat string `default:"auto" enum:"auto,text,json" help:"text or json; auto is text on a terminal."`
}
