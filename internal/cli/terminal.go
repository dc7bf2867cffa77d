package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"exhibit/internal/audit"
)

// terminal is a command's standard streams. Text from a file or a server is
// escaped with printable before it is written to them.
type terminal struct {
	stdin          io.Reader
	stdout, stderr io.Writer
}

// sayf prints one line on standard output.
func (t *terminal) sayf(format string, args ...any) {
	fmt.Fprintln(t.stdout, printable(fmt.Sprintf(format, args...)))
}

// notef prints one line on standard error, so that it stays out of piped output.
func (t *terminal) notef(format string, args ...any) {
	fmt.Fprintln(t.stderr, printable(fmt.Sprintf(format, args...)))
}

// printError prints a message, and its hint if there is one, on standard error.
func (t *terminal) printError(message, hint string) {
	fmt.Fprintln(t.stderr, "exhibit:", printable(message))
	if hint != "" {
		fmt.Fprintln(t.stderr, "hint:", printable(hint))
	}
}

// report prints err, and the hint of the *audit.Error that it wraps, if any. An error of opening storage ends with its hint.
func (t *terminal) report(err error) {
	message, hint, _ := strings.Cut(err.Error(), "\nhint: ")
	if e, ok := errors.AsType[*audit.Error](err); ok {
		message, hint = err.Error(), hintFor(e)
	}
	t.printError(message, hint)
}

// printJSON prints v on one line of standard output.
func (t *terminal) printJSON(v any) error {
	text, err := encodeJSON(v)
	if err != nil {
		return err
	}
	return t.print(text + "\n")
}

// print writes text, which must be safe for a terminal, to standard output.
func (t *terminal) print(text string) error {
	if _, err := io.WriteString(t.stdout, text); err != nil {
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
	return audit.EscapeJSON(strings.TrimSuffix(plain.String(), "\n")), nil
}

// printable escapes what could send commands to a terminal, or deceive its reader.
var printable = audit.Escape
