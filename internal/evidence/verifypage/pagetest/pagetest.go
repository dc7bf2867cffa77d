// Package pagetest uses exhibit-verify.html in Chromium as a recipient does.
package pagetest

import (
	"net/url"
	"regexp"
	"strconv"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"exhibit/internal/evidence/evidencetest"
	"exhibit/internal/evidence/verifypage"
	"exhibit/internal/test"
	"exhibit/internal/test/browsertest"
	"exhibit/internal/test/env"
)

// Version is the version that the page is built with.
const Version = "v2.3.4"

// Built returns the page, which is built once in a process.
var Built = sync.OnceValues(func() ([]byte, error) { return verifypage.Build(env.Root(), Version) })

// Page is a tab that has opened the page from a file.
type Page struct {
	browsertest.Tab
	URL string
}

// Open starts a browser as browsertest.Start does, and loads the page.
func Open(t testing.TB, expected *regexp.Regexp) Page {
	t.Helper()
	html, err := Built()
	test.Must(t, err)
	address := url.URL{Scheme: "file", Path: evidencetest.Save(t, "exhibit-verify.html", html)}
	p := Page{browsertest.Start(t, expected), address.String()}
	p.Load()
	return p
}

// Load starts the page afresh.
func (p Page) Load() {
	p.T.Helper()
	p.Do(chromedp.Navigate(p.URL))
	p.Await(`!document.querySelector("#files").hidden`)
}

// Box returns the selector of a box, such as "key".
func Box(name string) string { return "[data-box=" + name + "]" }

// Choose picks files for an element, which is "#drop" or a Box, and waits until they are placed.
func (p Page) Choose(selector string, paths ...string) {
	p.T.Helper()
	p.Do(chromedp.SetUploadFiles(chromedp.CSS(selector+" input"), paths))
	p.awaitPlaced()
}

// Drop is Choose by dragging, onto any element. Without paths, it drags text.
func (p Page) Drop(selector string, paths ...string) {
	p.T.Helper()
	x, y := p.Centre(selector)
	p.Eval(`window.dropped = false, addEventListener("drop", () => dropped = true, {once: true})`)
	data := &input.DragData{Items: []*input.DragDataItem{}, Files: paths, DragOperationsMask: 1}
	if len(paths) == 0 {
		data.Items = append(data.Items, &input.DragDataItem{MimeType: "text/plain", Data: "april.zip"})
	}
	for _, step := range []input.DispatchDragEventType{"dragEnter", "dragOver", "drop"} {
		_, err := chromedp.Call(p.Ctx, input.DispatchDragEvent, input.DispatchDragEventParams{Type: step, X: x, Y: y, Data: data})
		test.Must(p.T, err)
	}
	p.Await("dropped")
	p.awaitPlaced()
}

func (p Page) awaitPlaced() {
	p.T.Helper()
	p.Await(`!document.querySelector("#check").disabled`)
}

// Check presses the button, and returns the exit status that the verdict stands for.
func (p Page) Check() int {
	p.T.Helper()
	p.Click("#check")
	p.Await(`document.querySelector("#verdict, #trouble p")`)
	status, err := strconv.Atoi(p.Eval(`document.querySelector("#verdict")?.dataset.status ?? document.querySelector("#trouble").innerText`))
	test.Must(p.T, err)
	return status
}

// Text returns what an element shows, or "" if there is none.
func (p Page) Text(selector string) string {
	p.T.Helper()
	return p.Eval(`document.querySelector(%q)?.innerText ?? ""`, selector)
}
