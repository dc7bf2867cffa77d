package audit

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// Escaper makes users' text safe to show. It reports which characters to spell out.
type Escaper func(rune) bool

var (
	// EscapeControls spells out what could start a line, begin an escape
	// sequence or reorder the text around it.
	EscapeControls Escaper = func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control) }
	// EscapeUnprintable also spells out every other character that has no visible shape.
	EscapeUnprintable Escaper = func(r rune) bool { return !strconv.IsPrint(r) }
)

// Text returns s with Go's escapes, such as \n and \u202e.
func (e Escaper) Text(s string) string {
	return e.Replace(s, func(b *strings.Builder, r rune) { b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'")) })
}

// JSON returns compact JSON with the escapes that encoding/json leaves out.
func (e Escaper) JSON(s string) string {
	return e.Replace(s, func(b *strings.Builder, r rune) {
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(b, `\u%04x`, unit)
		}
	})
}

// Replace returns s with what spell writes in place of each character to be spelt out.
func (e Escaper) Replace(s string, spell func(*strings.Builder, rune)) string {
	var b strings.Builder
	for _, r := range s {
		if e(r) {
			spell(&b, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}
