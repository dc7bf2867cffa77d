package web

import (
	"io"
	"log/slog"
	"mime"
	"net/http"
	"strconv"

	"exhibit/internal/wire"
)

// SendPackage answers with length bytes of a package. If they cannot all be
// sent it aborts the connection, the only way to tell every client that the file is incomplete.
func SendPackage(w http.ResponseWriter, r *http.Request, log *slog.Logger, status int, x wire.Export, body io.Reader, length int64) {
	h := w.Header()
	h.Set("Content-Length", strconv.FormatInt(length, 10))
	h.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": x.FileName()}))
	w.WriteHeader(status)
	source := &watchedReader{Reader: body}
	if _, err := io.CopyN(w, source, length); err != nil {
		if source.err != nil && r.Context().Err() == nil {
			log.Warn("the archive broke off a download", "request_id", RequestID(r), "export", x.ID, "error", source.err)
		}
		panic(http.ErrAbortHandler)
	}
}

// watchedReader remembers its reader's error, so that only read errors are
// logged: a write error includes the client's address.
type watchedReader struct {
	io.Reader
	err error
}

func (w *watchedReader) Read(p []byte) (n int, _ error) {
	n, w.err = w.Reader.Read(p)
	return n, w.err
}
