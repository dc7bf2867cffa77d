package console_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"exhibit/internal/test"
	"exhibit/internal/test/browsertest"
	"exhibit/internal/test/env"
	"exhibit/internal/wire"
)

// tab is a headless Chromium. Any error that a page logs, but for a refusal's status, fails the test.
type tab struct {
	t         *testing.T
	ctx       context.Context
	base      string
	downloads string
}

func openTab(t *testing.T, s site) *tab {
	t.Helper()
	b := browsertest.Start(t, regexp.MustCompile(`status of (403|409|410|422)`))
	return &tab{t: t, ctx: b.Ctx, base: s.URL, downloads: b.Downloads}
}

// awaitDownload returns the path of the export's package once that is whole. Chromium first puts an empty file there.
func awaitDownload(t *testing.T, folder string, x wire.Export) string {
	t.Helper()
	path := filepath.Join(folder, x.FileName())
	env.Eventually(t, "the package is downloaded", func() bool {
		file, err := os.Stat(path)
		return err == nil && file.Size() == x.Size
	})
	return path
}

func (b *tab) shared() browsertest.Tab { return browsertest.Tab{T: b.t, Ctx: b.ctx} }

// another opens a second tab of the same browser.
func (b *tab) another() *tab {
	ctx, closeTab := chromedp.NewContext(b.ctx, chromedp.WithNewWindow(true))
	b.t.Cleanup(closeTab)
	return &tab{t: b.t, ctx: ctx, base: b.base}
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	b.shared().Do(steps...)
}

func (b *tab) open(path string) {
	b.t.Helper()
	b.do(chromedp.Navigate(b.base + path))
}

func (b *tab) signIn(token string) {
	b.t.Helper()
	b.open("/sign-in")
	b.enterToken(token)
}

func (b *tab) enterToken(token string) {
	b.t.Helper()
	b.fill("[name=token]", token)
	b.follow("form button")
}

func (b *tab) eval(script string, args ...any) string {
	b.t.Helper()
	return b.shared().Eval(script, args...)
}

// fill enters a value as pasting would.
func (b *tab) fill(selector, value string) {
	b.t.Helper()
	literal, _ := json.Marshal(value) // JavaScript lacks some of Go's escapes
	b.eval(`Object.assign(document.querySelector(%q), {value: %s}).dispatchEvent(new Event("input", {bubbles: true}))`, selector, literal)
}

// fillAll fills fields by their names.
func (b *tab) fillAll(fields map[string]string) {
	b.t.Helper()
	for name, value := range fields {
		b.fill("[name="+name+"]", value)
	}
}

func (b *tab) value(name string) string {
	b.t.Helper()
	return b.eval(`document.getElementsByName(%q)[0].value`, name)
}

// values returns what the page has in the same fields.
func (b *tab) values(fields map[string]string) map[string]string {
	b.t.Helper()
	got := map[string]string{}
	for name := range fields {
		got[name] = b.value(name)
	}
	return got
}

func (b *tab) disableScripts() {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
	test.Must(b.t, err)
}

// pauseUpdates lets a live page go stale, as in a tab that is not in front.
func (b *tab) pauseUpdates() {
	b.t.Helper()
	b.eval(`Object.defineProperty(document, "hidden", {value: true})`)
}

func (b *tab) back() {
	b.t.Helper()
	b.leave(func() { b.eval("history.back()") })
}

func (b *tab) reload() {
	b.t.Helper()
	b.leave(func() { b.eval("location.reload()") })
}

func (b *tab) click(selector string) {
	b.t.Helper()
	b.shared().Click(selector)
}

func (b *tab) centre(selector string) (x, y float64) {
	b.t.Helper()
	return b.shared().Centre(selector)
}

// follow clicks, and waits for the next page.
func (b *tab) follow(selector string) {
	b.t.Helper()
	b.leave(func() { b.click(selector) })
}

func (b *tab) leave(act func()) {
	b.t.Helper()
	b.eval("window.left = true")
	act()
	b.await(`!window.left && document.readyState === "complete"`)
}

func (b *tab) await(condition string) {
	b.t.Helper()
	b.shared().Await(condition)
}

func (b *tab) sees(selector, text string) {
	b.t.Helper()
	b.shared().Sees(selector, text)
}

func (b *tab) address() string {
	b.t.Helper()
	return strings.TrimPrefix(b.eval("location.href"), b.base)
}
