package evidence

import (
	"strings"
	"unicode"
)

// guard keeps spreadsheets from reading any part of a value as a formula. It
// also guards after each semicolon, where many locales start a new cell
// whether or not the value is quoted.
func guard(value string) string {
	if !strings.Contains(value, ";") && !needsGuard(value) {
		return value
	}
	var b strings.Builder
	for part := range strings.SplitAfterSeq(value, ";") {
		if needsGuard(part) {
			b.WriteByte('\'')
		}
		b.WriteString(part)
	}
	return b.String()
}

// unguard reverses guard.
func unguard(cell string) string {
	return strings.ReplaceAll(strings.TrimPrefix(cell, "'"), ";'", ";")
}

func needsGuard(part string) bool {
	if strings.HasPrefix(part, "'") {
		return true
	}
	for _, r := range part {
		switch r {
		case '=', '+', '-', '@', '＝', '＋', '－', '＠':
			return true
		}
		if !overlooked(r) {
			break
		}
	}
	return false
}

// overlooked reports whether a spreadsheet may skip r on its way to a formula.
// The list is part of the format, so it names no Unicode category that grows.
func overlooked(r rune) bool {
	return r == '"' || unicode.IsSpace(r) || r == 0xAD || r == 0x180E || r == 0xFEFF ||
		0x200B <= r && r <= 0x200F || 0x202A <= r && r <= 0x202E || 0x2060 <= r && r <= 0x206F
}
