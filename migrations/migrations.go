// Package migrations embeds the database schema. Migrations only go forward,
// and one that has been released never changes.
package migrations

import "embed"

// FS holds the migrations, in goose's format.
//
//go:embed *.sql
var FS embed.FS
