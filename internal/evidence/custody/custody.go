// Package custody renders an export's custody record: one printable HTML page
// that runs no script and loads nothing.
package custody

import (
	"crypto/sha256"
	_ "embed" // the page and its style
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"strings"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/wire"
)

var (
	//go:embed record.html
	source string
	//go:embed record.css
	style string

	page = template.Must(template.New("record").Funcs(template.FuncMap{
		"plain": plain, "join": strings.Join,
		"second": func(m audit.Micros) string { return m.UTC().Format(time.DateTime) },
		"exact":  func(m audit.Micros) string { return m.UTC().Format(time.DateTime + ".999999") },
	}).Parse(source))
)

// StyleHash returns the source, with its quotes, by which a
// Content-Security-Policy admits the page's style.
func StyleHash() string {
	sum := sha256.Sum256([]byte(style))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// Policy returns a Content-Security-Policy that admits the page and nothing else.
func Policy() string {
	return "default-src 'none'; style-src " + StyleHash() + "; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
}

// Write renders the record of x as it stands at now.
func Write(w io.Writer, x wire.Export, now time.Time) error {
	err := page.Execute(w, struct {
		wire.Export
		Style     template.CSS
		PrintedAt audit.Micros
	}{x, template.CSS(style), audit.MicrosOf(now)})
	if err != nil {
		return fmt.Errorf("write the custody record: %w", err)
	}
	return nil
}

// plain spells out the characters that would reorder or hide what the page says.
func plain(s string) string {
	return audit.EscapeControls.Replace(s, func(b *strings.Builder, r rune) { fmt.Fprintf(b, "[%U]", r) })
}
