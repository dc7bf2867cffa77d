package audit

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Limits on a caller's query.
const (
	MaxQueryBytes = 8 << 10
	MaxQueryDepth = 16
)

// MaxStoredQueryBytes limits a query once its networks have been replaced by fingerprints.
const MaxStoredQueryBytes = 512 << 10

// CodeInvalidQuery is the code of a refusal that has a Position in a query.
const CodeInvalidQuery = "invalid_query"

// InvalidQuery refuses a query for what stands at a position, in characters from 1.
func InvalidQuery(position int, format string, args ...any) *Error {
	e := Errorf(Invalid, CodeInvalidQuery, "the query is not valid at position %d: %s", position, fmt.Sprintf(format, args...))
	e.Position = position
	return e
}

// ParseQuery parses a caller's query. A blank one is nil.
func ParseQuery(text string) (*Expr, error) { return parseQuery(text, MaxQueryBytes, MaxQueryDepth) }

// UnmarshalText parses a query that has been stored, and so has no field that stands for an address.
func (x *Expr) UnmarshalText(text []byte) error {
	// Joining a query to filters, and widening its words to details, each add a level.
	parsed, err := parseQuery(string(text), MaxStoredQueryBytes, MaxQueryDepth+2)
	if err != nil {
		return err
	}
	if parsed == nil {
		return InvalidQuery(1, "it is empty")
	}
	for _, term := range parsed.Terms() {
		if term.Fingerprinted() {
			return InvalidQuery(term.Position, "a stored query names fingerprints, not %s", term.Field)
		}
	}
	*x = *parsed
	return nil
}

func parseQuery(text string, maxBytes, maxDepth int) (*Expr, error) {
	if len(text) > maxBytes {
		return nil, InvalidQuery(len([]rune(text[:maxBytes]))+1, "it is longer than %d KiB", maxBytes>>10).WithHint("split it into several")
	}
	p := &parser{text: []rune(text), maxDepth: maxDepth}
	if p.skipSpace(); p.peek() == end {
		return nil, nil
	}
	x, err := p.alternatives()
	if err == nil && p.peek() == ')' {
		err = p.failAt(p.at, "this ) closes nothing").WithHint("to search for it, put the value in quotes")
	}
	return x, err
}

// parser reads this grammar. What a character means depends on what it follows, so there is no lexer.
//
//	alternatives = sequence { "OR" sequence }
//	sequence     = unit { [ "AND" ] unit }
//	unit         = { "-" | "NOT" } ( "(" alternatives ")" | field ":" value { "," value } | value )
type parser struct {
	text                []rune
	at, depth, maxDepth int
}

// end is what peek returns after the last character.
const end = -1

func (p *parser) peek() rune {
	if p.at == len(p.text) {
		return end
	}
	return p.text[p.at]
}

func (p *parser) take(r rune) bool {
	if p.peek() != r {
		return false
	}
	p.at++
	return true
}

func (p *parser) skipSpace() {
	for unicode.IsSpace(p.peek()) {
		p.at++
	}
}

func (p *parser) failAt(index int, format string, args ...any) *Error {
	return InvalidQuery(index+1, format, args...)
}

// endsTerm reports whether r comes after a term, and is no part of it.
func endsTerm(r rune) bool { return r == end || r == ')' || unicode.IsSpace(r) }

var keywords = []string{"OR", "AND", "NOT"}

// keyword returns the keyword that comes next, or "".
func (p *parser) keyword() string {
	for _, word := range keywords {
		rest := p.text[p.at:]
		if n := len(word); len(rest) >= n && string(rest[:n]) == word && (len(rest) == n || rest[n] == '(' || endsTerm(rest[n])) {
			return word
		}
	}
	return ""
}

func (p *parser) takeKeyword(word string) bool {
	if p.keyword() != word {
		return false
	}
	p.at += len(word)
	p.skipSpace()
	return true
}

func (p *parser) alternatives() (*Expr, error) {
	var alternatives []*Expr
	for more := true; more; more = p.takeKeyword("OR") {
		var sequence []*Expr
		for more := true; more; more = p.takeKeyword("AND") || !endsTerm(p.peek()) && p.keyword() != "OR" {
			x, err := p.unit()
			if err != nil {
				return nil, err
			}
			sequence = append(sequence, x)
			p.skipSpace()
		}
		alternatives = append(alternatives, And(sequence...))
	}
	return Or(alternatives...), nil
}

func (p *parser) unit() (x *Expr, err error) {
	negated := false
	for p.take('-') || p.takeKeyword("NOT") {
		negated = !negated
	}
	switch start := p.at; {
	case endsTerm(p.peek()) || p.keyword() != "":
		return nil, p.failAt(start, "a term is missing here").WithHint(`to search for -, OR, AND or NOT itself, put it in quotes`)
	case p.take('('):
		x, err = p.group(start)
	default:
		if x, err = p.term(); err == nil {
			x.Position = start + 1
		}
	}
	if err == nil && negated {
		x = Not(x)
	}
	return x, err
}

func (p *parser) group(start int) (*Expr, error) {
	if p.depth++; p.depth > p.maxDepth {
		return nil, p.failAt(start, "it is nested more than %d levels deep", p.maxDepth)
	}
	p.skipSpace()
	x, err := p.alternatives()
	if p.depth--; err == nil && !p.take(')') {
		err = p.failAt(start, "this ( is not closed")
	}
	return x, err
}

func (p *parser) term() (*Expr, error) {
	start := p.at
	field, err := p.field()
	if err != nil {
		return nil, err
	}
	var values []Value
	for more := true; more; more = p.take(',') {
		at := p.at
		v, err := p.value(field != FieldWord)
		switch {
		case err != nil:
			return nil, err
		case p.at == at:
			return nil, p.failAt(at, "a value is missing here").WithHint(`write it with no space before it; "" is the empty value`)
		case field == FieldSubject && v.IsPattern():
			return nil, p.failAt(at, "subject takes whole words, and no *").WithHint("put the value in quotes, or use a bare word")
		case (field == FieldSubject || field == FieldWord) && slices.Equal(v, Value{""}):
			return nil, p.failAt(start, "there is nothing between the quotes")
		}
		values = append(values, v)
	}
	return Term(field, values...), nil
}

// field reads a name and its colon. If there is none, it reads nothing and returns FieldWord.
func (p *parser) field() (string, error) {
	start := p.at
	var name []rune
	for r := p.peek(); r != ':' || len(name) == 0; r = p.peek() {
		switch {
		case r == '"' && len(name) > len(FieldDetails) && name[len(name)-1] == '.' && IsDetails(string(name[:len(FieldDetails)+1])):
			quoted, err := p.quoted()
			if err != nil {
				return "", err
			}
			name = append(name, []rune(quoted)...)
		case endsTerm(r) || r == '"' || r == ':':
			p.at = start
			return FieldWord, nil
		default:
			name, p.at = append(name, r), p.at+1
		}
	}
	p.at++
	field := string(name)
	switch {
	case field == "source_ip":
		return FieldIP, nil
	case IsColumn(field), IsDetails(field), field == FieldSubject, field == FieldIP, field == FieldUserAgent:
		return field, nil
	}
	// A refusal may go on the trail, so it does not repeat what could be an address or a key.
	what := "the text before the colon"
	if !strings.ContainsFunc(field, unicode.IsDigit) {
		what = fmt.Sprintf("%.40q", field)
	}
	return "", p.failAt(start, "%s is not a field", what).
		WithHint("to search for text with a colon, put it in quotes; the fields are %s and subject", FieldNames())
}

// FieldNames lists, for a message, the fields that can be searched and counted.
func FieldNames() string {
	columns := TextColumns()
	return strings.Join(append(columns[:], FieldIP, FieldUserAgent, FieldDetails+".NAME"), ", ")
}

// value reads up to a space, a ) that it has not opened itself, or in a list a comma.
func (p *parser) value(inList bool) (Value, error) {
	var v Value
	var piece []rune
	open, quoted := 0, false
	for {
		switch r := p.peek(); {
		case r == ',' && inList, endsTerm(r) && (r != ')' || open == 0):
			return append(v, string(piece)), nil
		case p.take('*'):
			v, piece, quoted = append(v, string(piece)), nil, false
		case quoted:
			return nil, p.failAt(p.at, "text follows the closing quote").WithHint(`put a space after it; inside quotes, write \" for a quote`)
		case r == '"' && len(piece) == 0:
			text, err := p.quoted()
			if err != nil {
				return nil, err
			}
			piece, quoted = []rune(text), true
		default:
			open += strings.Count(string(r), "(") - strings.Count(string(r), ")")
			piece, p.at = append(piece, r), p.at+1
		}
	}
}

// quoted reads from an opening quote to its closing one.
func (p *parser) quoted() (string, error) {
	start := p.at
	var text []rune
	for p.at++; !p.take('"'); p.at++ {
		if p.peek() == end {
			return "", p.failAt(start, "this quote is not closed").WithHint(`inside quotes, write \" for a quote and \\ for a backslash`)
		}
		if next := p.at + 1; p.peek() == '\\' && next < len(p.text) && (p.text[next] == '"' || p.text[next] == '\\') {
			p.at = next
		}
		text = append(text, p.peek())
	}
	return string(text), nil
}
