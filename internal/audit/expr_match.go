package audit

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Matches reports whether the query selects e, whose details must have been read if the query
// reads them. A nil query selects every event.
func (x *Expr) Matches(e *Event) bool { return x == nil || (&matcher{event: e}).answer(x) == yes }

// Fingerprinted reports whether a term is about a field of which events have only the fingerprint.
func (x *Expr) Fingerprinted() bool { return x.Field == FieldIP || x.Field == FieldUserAgent }

// MayMatch is Matches for an event whose details are withheld: it reports false only if the
// terms that do not read them rule the event out.
func (x *Expr) MayMatch(e *Event) bool {
	return x == nil || (&matcher{event: e, withheld: true}).answer(x) != no
}

// MustMatch is the counterpart of MayMatch: it reports true only if the event matches whatever its details are.
func (x *Expr) MustMatch(e *Event) bool {
	return x == nil || (&matcher{event: e, withheld: true}).answer(x) == yes
}

// answer is ordered so that "and" is the minimum, "or" the maximum, and "not" the negation.
type answer int8

const (
	no answer = iota - 1
	unknown
	yes
)

// matcher answers a query for one event.
type matcher struct {
	event    *Event
	withheld bool
	// folded holds the columns that have been folded so far.
	folded [13]string
}

func (m *matcher) answer(x *Expr) answer {
	switch x.Op {
	case OpNot:
		return -m.answer(x.Of[0])
	case OpAnd:
		all := yes
		for i := 0; i < len(x.Of) && all != no; i++ {
			all = min(all, m.answer(x.Of[i]))
		}
		return all
	case OpOr:
		some := no
		for i := 0; i < len(x.Of) && some != yes; i++ {
			some = max(some, m.answer(x.Of[i]))
		}
		return some
	}
	return m.answerTerm(x)
}

func (m *matcher) answerTerm(x *Expr) answer {
	texts := m.event.Texts()
	for _, i := range x.columns {
		if x.exact[*texts[i]] {
			return yes
		}
		if len(x.patterns) == 0 {
			continue
		}
		if m.folded[i] == "" {
			m.folded[i] = Fold(*texts[i])
		}
		if x.matchesFolded(m.folded[i]) {
			return yes
		}
	}
	if x.Field != FieldSubject && !IsDetails(x.Field) {
		return no
	}
	if m.withheld {
		return unknown
	}
	for text := range DetailTexts(m.event.Details, x.Field) {
		if x.MatchesText(text) {
			return yes
		}
	}
	return no
}

// MatchesText reports whether one of a term's values matches a text of its field.
func (x *Expr) MatchesText(text string) bool {
	return x.exact[text] || len(x.patterns) > 0 && x.matchesFolded(Fold(text))
}

// matchesFolded reports whether one of a term's patterns matches a text that has been folded.
func (x *Expr) matchesFolded(text string) bool {
	return slices.ContainsFunc(x.patterns, func(p Value) bool {
		if x.Field == FieldSubject {
			return containsWord(text, p[0])
		}
		return matchesPattern(text, p)
	})
}

// matchesPattern takes each middle piece where it first occurs, which never needs undoing.
func matchesPattern(text string, p Value) bool {
	text, found := strings.CutPrefix(text, p[0])
	for i := 1; found && i < len(p)-1; i++ {
		_, text, found = strings.Cut(text, p[i])
	}
	return found && strings.HasSuffix(text, p[len(p)-1])
}

// containsWord reports whether word occurs in text with no letter, mark, digit or _ beside it.
func containsWord(text, word string) bool {
	inWord := func(r rune, _ int) bool { return r == '_' || unicode.In(r, unicode.L, unicode.M, unicode.N) }
	for from := 0; from < len(text); from++ {
		i := strings.Index(text[from:], word)
		if i < 0 {
			return false
		}
		from += i
		if !inWord(utf8.DecodeLastRuneInString(text[:from])) && !inWord(utf8.DecodeRuneInString(text[from+len(word):])) {
			return true
		}
	}
	return false
}
