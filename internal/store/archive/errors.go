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

// scrubbed is an error whose text names no object key. Paths, URLs and the
// store's own messages all would.
type scrubbed struct {
	text  string
	cause error
}

func (e *scrubbed) Error() string { return e.text }
func (e *scrubbed) Unwrap() error { return e.cause }

var urlPath = regexp.MustCompile(`(https?://[^/\s"]+)[^\s"]*`)

// failure describes err, met while doing op on key. It returns nil for nil.
func failure(op, key string, err error) error {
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
	if strings.Contains(key, "/") { // a single word may as well be prose
		text = strings.ReplaceAll(text, key, "…")
	}
	return &scrubbed{text: op + ": " + text, cause: err}
}

func errorCode(err error) string {
	e, _ := errors.AsType[minio.ErrorResponse](err)
	return e.Code
}

// body is an open object.
type body struct{ io.ReadCloser }

func (b body) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err == io.EOF {
		return n, err
	}
	return n, failure("read object", "", err)
}
