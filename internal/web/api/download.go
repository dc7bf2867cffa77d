package api

import (
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"exhibit/internal/audit"
	"exhibit/internal/service"
	"exhibit/internal/web"
	"exhibit/internal/wire"
)

const headerDownloadID = "Exhibit-Download-Id"

func (a *api) routeDownload(path string) {
	rt := route{
		pattern: "POST " + path, id: "downloadExport", summary: "Download a package; the trail records it first",
		role: audit.Auditor, status: http.StatusOK, recordsRefusals: true,
		header: []param{text("Range", "One range of bytes."), text("If-Range", "The ETag of the part that the client has.")},
	}
	file := &huma.MediaType{Schema: &huma.Schema{Type: huma.TypeString, Format: "binary"}}
	op := a.describe(rt, nil, content{"application/zip": file, "application/octet-stream": file})
	whole := op.Responses["200"]
	whole.Headers = map[string]*huma.Param{
		"ETag":           {Description: "The package's SHA-256, quoted.", Schema: &huma.Schema{Type: huma.TypeString}},
		headerDownloadID: {Description: "Names this download when it is confirmed.", Schema: &huma.Schema{Type: huma.TypeString}},
	}
	op.Responses["206"] = &huma.Response{Description: "The range", Headers: whole.Headers, Content: whole.Content}
	a.serve(rt, a.download)
}

func (a *api) download(c *call) error {
	first, last, partial := parseRange(c.r.Header.Get("Range"))
	if have := c.r.Header.Get("If-Range"); partial && have != "" {
		x, err := a.svc.Export(c.ctx, c.by, c.tenant, c.id)
		if err == nil && have != etag(x) { // on an error, Download below fails the same way and records it
			first, last, partial = 0, math.MaxInt64, false
		}
	}
	h := c.w.Header()
	d, err := a.svc.Download(c.ctx, c.by, c.tenant, c.id, first)
	if err != nil {
		if e := service.Explain(err); e != nil && e.Kind == audit.Unsatisfiable {
			if x, err := a.svc.Export(c.ctx, c.by, c.tenant, c.id); err == nil {
				h.Set("Content-Range", fmt.Sprintf("bytes */%d", x.Size))
			}
		}
		return err
	}
	defer d.Body.Close()

	x, status := d.Export, http.StatusOK
	last = min(last, x.Size-1)
	if partial {
		status = http.StatusPartialContent
		h.Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", d.Offset, last, x.Size))
	}
	h.Set("Content-Type", "application/zip")
	if len(x.Recipients) > 0 {
		h.Set("Content-Type", "application/octet-stream")
	}
	h.Set("Accept-Ranges", "bytes")
	h.Set("ETag", etag(x))
	h.Set(headerDownloadID, d.ID)
	web.SendPackage(c.w, c.r, a.log, status, x, d.Body, last-d.Offset+1)
	return nil
}

func etag(x wire.Export) string { return `"` + x.SHA256 + `"` }

// parseRange reads a single range of bytes. A negative first counts from the
// end. Any other Range asks for everything, as RFC 9110 allows.
func parseRange(header string) (first, last int64, partial bool) {
	const end = math.MaxInt64
	spec, ok := strings.CutPrefix(strings.ToLower(header), "bytes=")
	from, to, dashed := strings.Cut(strings.TrimSpace(spec), "-")
	a, errFrom := strconv.ParseUint(from, 10, 63)
	b, errTo := strconv.ParseUint(to, 10, 63)
	switch {
	case !ok || !dashed:
	case from == "" && errTo == nil && b == 0:
		return end, end, true // the last 0 bytes, which cannot be satisfied
	case from == "" && errTo == nil:
		return -int64(b), end, true
	case errFrom == nil && to == "":
		return int64(a), end, true
	case errFrom == nil && errTo == nil && a <= b:
		return int64(a), int64(b), true
	}
	return 0, end, false
}
