package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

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
		hint = hintFor(e)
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
	var plain strings.Builder
	enc := json.NewEncoder(&plain)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		return "", fmt.Errorf("print result: %w", err)
	}
	return audit.EscapeControls.JSON(strings.TrimSuffix(plain.String(), "\n")), nil
}

// printable returns s as it may be written to a terminal.
var printable = audit.EscapeControls.Text
