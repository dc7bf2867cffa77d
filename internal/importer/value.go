package importer

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"exhibit/internal/audit"
)

type kind uint8

const (
	null    kind = iota
	literal      // a number, true or false, spelt as in the file
	text
	array
	object
)

// value is a record or a part of one. Unlike a map it keeps every digit of a
// number, and both members where a name is repeated. A row of a table is an
// object of texts. The methods that only read accept a nil value.
type value struct {
	name    string // as a member of an object
	text    string
	members []value
	kind    kind
	// taken marks what must not go into the details.
	taken bool
}

var errTooDeep = fmt.Errorf("the record is nested more than %d levels deep", audit.MaxDetailsDepth)

// parseObject reads one JSON object.
func parseObject(raw string) (*value, error) {
	if err := checkJSON(raw); err != nil {
		return nil, err
	}
	return buildObject(raw)
}

func checkJSON(raw string) error {
	// gjson is the faster, but neither says what is wrong nor limits its recursion.
	if len(raw) <= headBytes && gjson.Valid(raw) {
		return nil
	}
	if err := json.Unmarshal([]byte(raw), new(json.RawMessage)); err != nil {
		return fmt.Errorf("not valid JSON: %w", err)
	}
	return nil
}

// buildObject is parseObject for JSON that is known to be valid.
func buildObject(raw string) (*value, error) {
	v, err := build(gjson.Parse(raw), 0)
	if err == nil && v.kind != object {
		err = errors.New("not a JSON object")
	}
	return &v, err
}

func build(r gjson.Result, depth int) (value, error) {
	switch r.Type {
	case gjson.Null:
		return value{}, nil
	case gjson.String:
		return value{kind: text, text: r.Str}, nil
	case gjson.Number, gjson.True, gjson.False:
		return value{kind: literal, text: r.Raw}, nil
	}
	if depth > audit.MaxDetailsDepth {
		return value{}, errTooDeep
	}
	v := value{kind: array}
	if r.IsObject() {
		v.kind = object
	}
	var err error
	members := make([]value, 0, 24)
	r.ForEach(func(name, r gjson.Result) bool {
		var member value
		member, err = build(r, depth+1)
		member.name = name.Str
		members = append(members, member)
		return err == nil
	})
	v.members = slices.Clone(members)
	return v, err
}

// find follows a dotted path. A name may itself hold dots, and an array stands
// for its first element.
func (v *value) find(path string) *value {
	if found := v.member(path); found != nil {
		return found
	}
	for i := range len(path) {
		if path[i] != '.' {
			continue
		}
		if inner := v.member(path[:i]); inner != nil {
			if found := inner.first().find(path[i+1:]); found != nil {
				return found
			}
		}
	}
	return nil
}

// member returns the member of that very name, or else one spelt nearly so.
func (v *value) member(name string) *value {
	if v == nil || v.kind != object {
		return nil
	}
	var near *value
	for i := range v.members {
		if m := &v.members[i]; m.name == name {
			return m
		} else if near == nil && sameName(m.name, name) {
			near = m
		}
	}
	return near
}

func (v *value) has(paths ...string) bool {
	return !slices.ContainsFunc(paths, func(path string) bool { return v.find(path) == nil })
}

func (v *value) first() *value {
	if v != nil && v.kind == array && len(v.members) > 0 {
		return &v.members[0]
	}
	return v
}

// scalar returns a text or literal as text, and "" for anything else.
func (v *value) scalar() string {
	if v == nil {
		return ""
	}
	return v.text
}

func (v *value) children() []value {
	if v == nil {
		return nil
	}
	return v.members
}

// sameName compares names without regard to case, spaces and punctuation.
func sameName(a, b string) bool {
	for {
		var x, y rune
		x, a = nextLetter(a)
		y, b = nextLetter(b)
		if x != y || x == 0 {
			return x == y
		}
	}
}

// foldName returns the one spelling of all the names that sameName holds equal.
func foldName(name string) string {
	folded := make([]byte, 0, 32)
	for r, rest := nextLetter(name); r != 0; r, rest = nextLetter(rest) {
		folded = utf8.AppendRune(folded, r)
	}
	return string(folded)
}

// nextLetter returns the next letter or digit in lower case, or 0 at the end.
func nextLetter(s string) (rune, string) {
	for i, r := range s {
		switch {
		case 'a' <= r && r <= 'z', '0' <= r && r <= '9':
			return r, s[i+1:]
		case 'A' <= r && r <= 'Z':
			return r + 'a' - 'A', s[i+1:]
		case r >= utf8.RuneSelf && unicode.In(r, unicode.L, unicode.N, unicode.M):
			return unicode.ToLower(r), s[i+utf8.RuneLen(r):]
		}
	}
	return 0, ""
}

// appendJSON writes the value, less what is taken. With sorted, the order in
// which a file lists an object's members makes no difference to the result.
func (v *value) appendJSON(b []byte, sorted bool) []byte {
	switch v.kind {
	case null:
		return append(b, "null"...)
	case literal:
		return append(b, v.text...)
	case text:
		return appendString(b, v.text)
	}
	members := v.kept(make([]*value, 0, 24))
	brackets := "[]"
	if v.kind == object {
		brackets = "{}"
		if sorted {
			slices.SortStableFunc(members, func(a, b *value) int { return strings.Compare(a.name, b.name) })
		}
	}
	b = append(b, brackets[0])
	for i, m := range members {
		if i > 0 {
			b = append(b, ',')
		}
		if v.kind == object {
			b = append(appendString(b, m.name), ':')
		}
		b = m.appendJSON(b, sorted)
	}
	return append(b, brackets[1])
}

// kept appends the members that are not taken.
func (v *value) kept(to []*value) []*value {
	for i := range v.members {
		if !v.members[i].taken {
			to = append(to, &v.members[i])
		}
	}
	return to
}

func appendString(b []byte, s string) []byte {
	b = append(b, '"')
	for i := range len(s) {
		switch c := s[i]; {
		case c == '"' || c == '\\':
			b = append(b, '\\', c)
		case c < ' ':
			b = fmt.Appendf(b, `\u%04x`, c)
		default:
			b = append(b, c)
		}
	}
	return append(b, '"')
}
