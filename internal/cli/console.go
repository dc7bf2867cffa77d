package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"exhibit/internal/audit"
)

// console is a command's standard streams. Text from a file or a server goes
// through printable on its way to them.
type console struct {
	stdin          io.Reader
	stdout, stderr io.Writer
}

// sayf prints one line on standard output.
func (c *console) sayf(format string, args ...any) {
	fmt.Fprintln(c.stdout, printable(fmt.Sprintf(format, args...)))
}

// notef prints one line on standard error, out of the way of a pipe.
func (c *console) notef(format string, args ...any) {
	fmt.Fprintln(c.stderr, printable(fmt.Sprintf(format, args...)))
}

// complain prints a message, and its hint if there is one, on standard error.
func (c *console) complain(message, hint string) {
	fmt.Fprintln(c.stderr, "exhibit:", printable(message))
	if hint != "" {
		fmt.Fprintln(c.stderr, "hint:", printable(hint))
	}
}

// report complains of err, with the hint of the refusal in its chain.
func (c *console) report(err error) {
	hint := ""
	if e, ok := errors.AsType[*audit.Error](err); ok {
		hint = e.Hint
	}
	c.complain(err.Error(), hint)
}

// printJSON prints v on one line of standard output.
func (c *console) printJSON(v any) error {
	text, err := encodeJSON(v)
	if err != nil {
		return err
	}
	return c.print(text + "\n")
}

// print writes text, which must be safe for a terminal, to standard output.
func (c *console) print(text string) error {
	if _, err := io.WriteString(c.stdout, text); err != nil {
		return fmt.Errorf("print result: %w", err)
	}
	return nil
}

// encodeJSON returns v as one line that is safe for a terminal.
func encodeJSON(v any) (string, error) {
	var plain, out strings.Builder
	enc := json.NewEncoder(&plain)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		return "", fmt.Errorf("print result: %w", err)
	}
	for _, r := range strings.TrimSuffix(plain.String(), "\n") {
		if !steersTerminal(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String(), nil
}

// printable spells out the characters of s that could start a line, begin an
// escape sequence or reorder what a terminal shows.
func printable(s string) string {
	var b strings.Builder
	for _, r := range s {
		if steersTerminal(r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

func steersTerminal(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control)
}
