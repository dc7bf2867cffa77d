package evidence

import (
	"strings"
	"unicode"
)

// guard puts an apostrophe before a value that a spreadsheet could read as a
// formula. It does the same after each semicolon, where many locales start a new
// cell whether or not the value is quoted.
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
		if !skippedBySpreadsheets(r) {
			break
		}
	}
	return false
}

// skippedBySpreadsheets reports whether a spreadsheet may ignore r before a
// formula. The list is part of the format, so it uses no Unicode category that a
// later version of Unicode could extend.
func skippedBySpreadsheets(r rune) bool {
	return r == '"' || unicode.IsSpace(r) || r == 0xAD || r == 0x180E || r == 0xFEFF ||
		0x200B <= r && r <= 0x200F || 0x202A <= r && r <= 0x202E || 0x2060 <= r && r <= 0x206F
}
