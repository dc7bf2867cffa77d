// Package mirror writes copies of accepted events as JSON lines, to files or
// to standard output.
package mirror

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/go-json-experiment/json/jsontext"

	"exhibit/internal/audit"
)

// Mirror is one destination. It is not safe for concurrent use.
type Mirror struct {
	name    string
	details bool
	dir     string    // for file://
	stream  io.Writer // for stdout://
}

// Open returns the mirror that a URL names: file:///dir or stdout://, either
// with ?details=true to include the events' details. It touches no file, so a
// broken disk does not keep a server from starting.
func Open(rawURL string, stdout io.Writer) (*Mirror, error) {
	const forms = "write file:///an/absolute/folder or stdout://"
	u, err := url.Parse(rawURL)
	if err != nil {
		return nil, errors.New("the mirror URL is not valid; " + forms)
	}
	m := &Mirror{}
	switch bare := u.Host == "" && u.User == nil && u.Opaque == "" && u.Fragment == ""; {
	case bare && u.Scheme == "stdout" && u.Path == "":
		m.name, m.stream = "stdout://", stdout
		// Otherwise the process dies when the reader of its output does.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	case bare && u.Scheme == "file" && u.Path != "":
		m.name, m.dir = "file://"+u.EscapedPath(), filepath.FromSlash(u.Path)
	default:
		return nil, fmt.Errorf("the mirror URL %q is not supported; %s", u.Redacted(), forms)
	}
	for name, values := range u.Query() {
		if m.details, err = strconv.ParseBool(values[0]); name != "details" || err != nil {
			return nil, fmt.Errorf("mirror %s has an unknown parameter or value; there is only details=true", m)
		}
	}
	return m, nil
}

// String returns the mirror's URL, without parameters.
func (m *Mirror) String() string { return m.name }

// Write appends one line for each event. In a folder they go to
// TENANT/yyyy-mm-dd.jsonl, by the UTC day on which the first was received.
func (m *Mirror) Write(tenant string, events []audit.Event) error {
	if len(events) == 0 {
		return nil
	}
	lines := make([]byte, 0, 512*len(events))
	for i := range events {
		lines = m.appendLine(lines, tenant, &events[i])
	}
	if m.dir == "" {
		_, err := m.stream.Write(lines)
		return err
	}
	return appendFile(filepath.Join(m.dir, audit.TenantFolder(tenant), events[0].ReceivedAt.Day().String()+".jsonl"), lines)
}

func (m *Mirror) appendLine(b []byte, tenant string, e *audit.Event) []byte {
	member := func(name, value string) {
		b = append(append(append(b, `,"`...), name...), `":`...)
		b, _ = jsontext.AppendQuote(b, value) // only invalid UTF-8 fails, and an event has none
	}
	b = append(e.Time.UTC().AppendFormat(append(b, `{"time":"`...), audit.TimeLayout), '"')
	member("tenant", tenant)
	columns := audit.TextColumns()
	for i, text := range e.Texts() {
		if *text != "" {
			member(columns[i], *text)
		}
	}
	member("received_at", e.ReceivedAt.String())
	if m.details && len(e.Details) > 0 {
		b = append(append(b, `,"details":`...), e.Details...)
	}
	return append(b, "}\n"...)
}

// appendFile adds lines in one write, so that processes can share the file. It
// opens the file each time, so that others may move or delete it.
func appendFile(path string, lines []byte) (err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_CREATE|os.O_APPEND|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	// A full disk or a crash may have left half a line, which must not spoil the next.
	var last [1]byte
	if n, _ := f.ReadAt(last[:], info.Size()-1); n == 1 && last[0] != '\n' {
		lines = append([]byte{'\n'}, lines...)
	}
	_, err = f.Write(lines)
	return err
}
