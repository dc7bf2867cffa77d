package archive

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"github.com/minio/minio-go/v7"
)

// scrubbedError is an error whose text names no object key. Keys must not reach
// logs, and paths, URLs and the store's own messages all contain them.
type scrubbedError struct {
	text  string
	cause error
}

func (e *scrubbedError) Error() string { return e.text }
func (e *scrubbedError) Unwrap() error { return e.cause }

var urlPath = regexp.MustCompile(`(https?://[^/\s"]+)[^\s"]*`)

// scrub prefixes err with op, and removes key and paths from its text. It returns nil for nil.
func scrub(op, key string, err error) error {
	if err == nil {
		return nil
	}
	text := err.Error()
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		text = strings.ReplaceAll(text, " "+e.Path, "")
	}
	if e, ok := errors.AsType[*os.LinkError](err); ok {
		text = strings.ReplaceAll(text, " "+e.Old+" "+e.New, "")
	}
	if code := errorCode(err); code != "" {
		text = code + ": " + text
	}
	text = urlPath.ReplaceAllString(text, "$1")
	if strings.Contains(key, "/") { // a key of one word might match an ordinary word of the message
		text = strings.ReplaceAll(text, key, "…")
	}
	return &scrubbedError{text: op + ": " + text, cause: err}
}

func errorCode(err error) string {
	e, _ := errors.AsType[minio.ErrorResponse](err)
	return e.Code
}

// scrubbedReader is an open object whose read errors are scrubbed.
type scrubbedReader struct{ io.ReadCloser }

func (b scrubbedReader) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err == io.EOF {
		return n, err
	}
	return n, scrub("read object", "", err)
}
