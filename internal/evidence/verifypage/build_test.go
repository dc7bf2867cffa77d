package verifypage_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"exhibit/internal/evidence/verifypage"
	"exhibit/internal/evidence/verifypage/pagetest"
	"exhibit/internal/test"
	"exhibit/internal/test/env"
)

func TestPageIsAtMostEightMegabytesAndAlwaysTheSameBytes(t *testing.T) {
	page, err := pagetest.Built()
	test.Must(t, err)
	t.Setenv("GOFLAGS", "-gcflags=-N")
	again, err := verifypage.Build(env.Root(), pagetest.Version)
	test.Must(t, err)
	if len(page) > 8e6 || !bytes.Equal(page, again) {
		t.Errorf("the page has %d bytes, and a second build is the same: %t", len(page), bytes.Equal(page, again))
	}
	_, encoded, _ := bytes.Cut(page, []byte(`<script id="program" type="text/plain">`))
	encoded, _, _ = bytes.Cut(encoded, []byte("<"))
	r, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(encoded)))
	test.Must(t, err)
	program, err := io.ReadAll(r)
	test.Must(t, err)
	if bytes.Contains(program, []byte(env.Root()+"/internal")) {
		t.Error("the program names the folder that it was built in")
	}
}

func TestPolicyStopsRequestsOfThePageAndOfItsWorkers(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was requested", r.URL) }))
	defer server.Close()
	p := pagetest.Open(t, regexp.MustCompile("Content Security Policy"))
	p.Eval(`(url => {
		window.ended = 0;
		const end = () => ended++, request = path => "fetch('" + url + path + "', {mode: 'no-cors'}).catch(() => {})";
		fetch(url + "/page", {mode: "no-cors"}).then(end, end);
		Object.assign(new Image(), {onerror: end, src: url + "/image"});
		new Worker(URL.createObjectURL(new Blob([request("/worker") + ".then(() => postMessage(0))"]))).onmessage = end;
	})(%q)`, server.URL)
	p.Await("ended === 3")
}

// watchRequests returns a function that lists what the page has asked for, other than data that it holds itself.
func watchRequests(t *testing.T, p pagetest.Page) func() []string {
	var mu sync.Mutex
	var urls []string
	test.Must(t, chromedp.Listen(p.Ctx, func(event any) {
		mu.Lock()
		defer mu.Unlock()
		if e, ok := event.(*network.EventRequestWillBeSent); ok && !strings.HasPrefix(e.Request.URL, "blob:") && !strings.HasPrefix(e.Request.URL, "data:") {
			urls = append(urls, e.Request.URL)
		}
	}))
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(urls)
	}
}

func emulatePrint(t *testing.T, p pagetest.Page) {
	_, err := chromedp.Call(p.Ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Media: "print"})
	test.Must(t, err)
}
