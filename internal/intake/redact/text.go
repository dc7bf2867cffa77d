// Package redact keeps secrets and raw addresses out of storage: it masks the
// first and fingerprints the second.
package redact

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Mask replaces a secret.
const Mask = "[REDACTED]"

// span is the bytes of a secret, from start up to end.
type span struct{ start, end int }

// Text returns s as it may be stored: valid UTF-8, with secrets masked and control characters replaced
// by their symbols. It is idempotent, so a value copied from a search result finds its event again.
func Text(s string) string {
	plain := printableASCII(s)
	if !plain {
		s = strings.Map(symbol, s) // also turns each invalid byte into U+FFFD
	}
	// Repeat until nothing changes: masking one secret can make the text next to it match.
	for range 8 {
		var secrets []span
		if plain || !strings.ContainsFunc(s, invisible) {
			secrets = findSecrets(s)
		} else {
			secrets = findSecretsAmongInvisible(s)
		}
		if secrets == nil {
			return s
		}
		masked := mask(s, secrets)
		if masked == s {
			return s
		}
		s = masked
	}
	return Mask
}

// Named is Text for a value that has a name, which may mark all of it as secret.
func Named(name, value string) string {
	if value != "" && secrecyOf(name) != public {
		return Mask
	}
	return Text(value)
}

func printableASCII(s string) bool {
	for i := range len(s) {
		if s[i]-' ' > '~'-' ' {
			return false
		}
	}
	return true
}

// symbol returns the Control Picture of a control character, and any other
// character as it is.
func symbol(r rune) rune {
	switch {
	case r < ' ':
		return '␀' + r
	case r == 0x7f:
		return '␡'
	case r == 0x85:
		return '␤'
	case 0x80 <= r && r <= 0x9f: // these have no symbols of their own
		return '␦'
	}
	return r
}

// invisible reports whether r stands for a control character or has no width.
func invisible(r rune) bool {
	return r >= 0xad && ('␀' <= r && r <= '␦' || unicode.Is(unicode.Cf, r))
}

// findSecretsAmongInvisible finds the secrets of a text that has invisible characters. Each may
// separate two words or lie inside a secret, so the text is scanned three times: treating all of them
// as white space, only tabs and line ends, and none.
func findSecretsAmongInvisible(s string) []span {
	var secrets []span
	view, origin := make([]byte, 0, len(s)), make([]int32, 0, len(s))
	for _, separates := range [...]func(rune) bool{
		func(rune) bool { return true },
		func(r rune) bool { return '␉' <= r && r <= '␍' },
		func(rune) bool { return false },
	} {
		view, origin = view[:0], origin[:0]
		for i, r := range s {
			switch {
			case !invisible(r):
				for j := i; j < i+utf8.RuneLen(r); j++ {
					view, origin = append(view, s[j]), append(origin, int32(j))
				}
			case !separates(r):
			case r == '␊' || r == '␍':
				view, origin = append(view, '\n'), append(origin, int32(i))
			default:
				view, origin = append(view, ' '), append(origin, int32(i))
			}
		}
		for _, found := range findSecrets(string(view)) {
			end := int(origin[found.end-1]) + 1
			for end < len(s) && !utf8.RuneStart(s[end]) {
				end++
			}
			secrets = append(secrets, span{int(origin[found.start]), end})
		}
	}
	slices.SortFunc(secrets, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	return secrets
}

// mask replaces secrets, which are in order of their starts and may overlap.
func mask(s string, secrets []span) string {
	var b strings.Builder
	done := 0
	for i, secret := range secrets {
		if i == 0 || secret.start > done {
			b.WriteString(s[done:secret.start])
			b.WriteString(Mask)
		}
		done = max(done, secret.end)
	}
	b.WriteString(s[done:])
	return b.String()
}
