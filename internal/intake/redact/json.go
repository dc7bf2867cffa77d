package redact

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"exhibit/internal/audit"
)

// The errors of JSON. Neither quotes the value.
var (
	ErrNotJSON = errors.New("is not valid JSON")
	ErrTooDeep = fmt.Errorf("is nested more than %d levels deep", audit.MaxDetailsDepth)
)

// LenientJSON accepts repeated names and invalid Unicode, so that neither costs an event.
var LenientJSON = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// JSON returns a JSON value without white space, with every name and string
// passed through Text, and with the values of sensitive names masked. Numbers,
// the order of members and repeated names are kept as they are.
func JSON(value []byte) ([]byte, error) {
	m := maskers.Get().(*masker)
	m.source = *bytes.NewBuffer(value)
	m.dec.Reset(&m.source, LenientJSON...)
	m.text, m.out = string(value), make([]byte, 0, len(value))
	_, err := m.value(1)
	if err == nil {
		if _, end := m.dec.ReadToken(); !errors.Is(end, io.EOF) {
			err = ErrNotJSON
		}
	}
	out := m.out
	m.text, m.out = "", nil
	maskers.Put(m)
	switch {
	case errors.Is(err, ErrTooDeep):
		return nil, err
	case err != nil:
		return nil, ErrNotJSON
	}
	return out, nil
}

type masker struct {
	source bytes.Buffer
	dec    jsontext.Decoder
	text   string // what source holds, to take strings from without copying
	out    []byte
}

var maskers = sync.Pool{New: func() any { return new(masker) }}

// value copies the next value. If it is a string, it is also returned.
func (m *masker) value(depth int) (string, error) {
	switch next := m.dec.PeekKind(); next {
	case '{', '[':
		return "", m.container(depth, next)
	case '"':
		return m.string()
	}
	raw, err := m.dec.ReadValue()
	m.out = append(m.out, raw...)
	return "", err
}

func (m *masker) string() (string, error) {
	raw, err := m.dec.ReadValue()
	if err != nil {
		return "", err
	}
	end := int(m.dec.InputOffset())
	text := m.text[end-len(raw)+1 : end-1]
	escaped := strings.IndexByte(text, '\\') >= 0
	if escaped {
		unquoted, _ := jsontext.AppendUnquote(nil, raw) // its only error is invalid Unicode, which it replaces
		text = string(unquoted)
	}
	masked := Text(text)
	if !escaped && masked == text {
		m.out = append(m.out, raw...)
		return masked, nil
	}
	m.out, err = jsontext.AppendQuote(m.out, masked)
	return masked, err
}

func (m *masker) container(depth int, open jsontext.Kind) error {
	if depth > audit.MaxDetailsDepth {
		return ErrTooDeep
	}
	if _, err := m.dec.ReadToken(); err != nil {
		return err
	}
	closing := open + 2 // in ASCII, ']' is '['+2 and '}' is '{'+2
	m.out = append(m.out, byte(open))
	var seen siblings
	for n := 0; m.dec.PeekKind() != closing; n++ {
		if n > 0 {
			m.out = append(m.out, ',')
		}
		var err error
		if open == '{' {
			err = m.member(depth, &seen)
		} else {
			err = m.element(depth, &seen)
		}
		if err != nil {
			return err
		}
	}
	m.out = append(m.out, byte(closing))
	_, err := m.dec.ReadToken()
	return err
}

// siblings tracks a name that is a sibling of its value and not its key:
// {"name":"password","value":"…"}, in either order, or ["--password","…"].
type siblings struct {
	name  secrecy
	value span // in the output
}

func (m *masker) member(depth int, seen *siblings) error {
	name, err := m.string()
	if err != nil {
		return err
	}
	m.out = append(m.out, ':')
	start := len(m.out)
	text, err := m.value(depth + 1)
	if err != nil {
		return err
	}
	m.hide(span{start, len(m.out)}, secrecyOf(name))
	switch name {
	case "name", "Name", "key", "Key":
		seen.name = secrecyOf(text)
	case "value", "Value", "values", "Values":
		seen.value = span{start, len(m.out)}
	}
	if seen.name != public && seen.value.end > 0 {
		m.hide(seen.value, seen.name)
		seen.value = span{}
	}
	return nil
}

func (m *masker) element(depth int, seen *siblings) error {
	start := len(m.out)
	text, err := m.value(depth + 1)
	if err != nil {
		return err
	}
	m.hide(span{start, len(m.out)}, seen.name)
	seen.name = public
	if strings.HasPrefix(text, "-") && !strings.HasPrefix(text, "--no-") && nameChars.skip(text, 0) == len(text) {
		seen.name = secrecyOf(text)
	}
	return nil
}

// hide masks a value of the output whose name is of the given kind, unless the
// value is one that cannot hold a secret.
func (m *masker) hide(value span, kind secrecy) {
	if kind == public {
		return
	}
	switch text := m.out[value.start:value.end]; string(text) {
	case "null", "true", "false", `""`, "{}", "[]":
	default:
		if kind != tokens || !digits[text[0]] {
			m.out = slices.Replace(m.out, value.start, value.end, []byte(`"`+Mask+`"`)...)
		}
	}
}
