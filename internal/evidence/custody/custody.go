// Package custody renders an export's custody record: one printable HTML page
// that loads nothing, and whose only script is its Print button.
package custody

import (
	"crypto/sha256"
	_ "embed" // the page, its style and its script
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"time"

	"exhibit/internal/audit"
	"exhibit/internal/evidence"
	"exhibit/internal/wire"
)

var (
	//go:embed record.html
	source string
	//go:embed record.css
	style string
	//go:embed record.js
	script string

	page = template.Must(template.New("record").Funcs(template.FuncMap{
		"text":   func(s string) template.HTML { return template.HTML(audit.MarkHTML(s)) },
		"claims": Claims,
		"erased": evidence.DescribeErased,
		"second": func(m audit.Micros) string { return m.UTC().Format(time.DateTime) },
		"exact":  func(m audit.Micros) string { return m.UTC().Format(time.DateTime + ".999999") },
	}).Parse(source))
)

// hashSource returns the source, with its quotes, by which a
// Content-Security-Policy admits an inline style or script.
func hashSource(inline string) string {
	sum := sha256.Sum256([]byte(inline))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// Policy returns a Content-Security-Policy that admits the page and nothing else. frameAncestors is the
// value of that directive.
func Policy(frameAncestors string) string {
	return "default-src 'none'; style-src " + hashSource(style) + "; script-src " + hashSource(script) +
		"; base-uri 'none'; form-action 'none'; frame-ancestors " + frameAncestors
}

// Write renders the record of x as it stands at now.
func Write(w io.Writer, x wire.Export, now time.Time) error {
	err := page.Execute(w, struct {
		wire.Export
		Style     template.CSS
		Script    template.JS
		PrintedAt audit.Micros
	}{x, template.CSS(style), template.JS(script), audit.MicrosOf(now)})
	if err != nil {
		return fmt.Errorf("write the custody record: %w", err)
	}
	return nil
}
