// Package browsertest starts a headless Chromium for a test.
package browsertest

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"exhibit/internal/test"
	"exhibit/internal/test/env"
)

// Tab is a tab of the browser.
type Tab struct {
	T   testing.TB
	Ctx context.Context
	// Downloads is the folder that gets what a page saves.
	Downloads string
}

// Start opens a browser. Any error that a page logs fails the test, unless expected is set and matches it.
func Start(t testing.TB, expected *regexp.Regexp) Tab {
	t.Helper()
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.ExecPath(env.Tool(t, "chromium")), chromedp.WindowSize(1360, 900), chromedp.DisableGPU,
		chromedp.WSURLReadTimeout(time.Minute), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		// The defaults turn off background networking and sync. These turn off the
		// rest, and no name resolves, so only the test's own servers can be reached.
		// To a browser, localhost is another site than 127.0.0.1.
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-domain-reliability", true),
		chromedp.Flag("disable-quic", true), chromedp.Flag("no-pings", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("disable-features", "Translate,SpareRendererForSitePerProcess,WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,PreloadTopChromeWebUI,AutofillServerCommunication,OptimizationHints,MediaRouter,NetworkTimeServiceQuerying"),
		// A page that is kept for Back may go on loading for a minute. This makes it longer than any wait of a test.
		chromedp.Flag("enable-features", "NetworkService,NetworkServiceInProcess,LoadingTasksUnfreezable:grace_period_to_finish_loading_in_seconds/600"),
		// Fewer processes start, which saves a fifth of the time.
		chromedp.Flag("disable-software-rasterizer", true), chromedp.Flag("in-process-gpu", true),
		chromedp.Flag("host-resolver-rules", "MAP localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	)
	logged, downloads := &errorLog{expected: expected}, t.TempDir()
	ctx, giveUp := context.WithTimeout(context.Background(), 8*time.Minute)
	ctx, release := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx, chromedp.WithListener(logged.listen))
	t.Cleanup(func() {
		closeTab()
		release()
		giveUp()
		logged.mu.Lock()
		defer logged.mu.Unlock()
		for _, message := range logged.errors {
			t.Errorf("the browser logged: %s", message)
		}
	})
	b := Tab{T: t, Ctx: ctx, Downloads: downloads}
	b.Do()
	_, err := chromedp.CallBrowser(ctx, browser.SetDownloadBehavior,
		browser.SetDownloadBehaviorParams{Behavior: browser.SetDownloadBehaviorBehaviorAllow, DownloadPath: downloads})
	test.Must(t, err)
	return b
}

type errorLog struct {
	expected *regexp.Regexp
	mu       sync.Mutex
	errors   []string
}

func (l *errorLog) listen(event any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch e := event.(type) {
	case *runtime.EventExceptionThrown:
		l.errors = append(l.errors, fmt.Sprintf("%s %+v", e.ExceptionDetails.Text, e.ExceptionDetails.Exception))
	case *runtime.EventConsoleAPICalled:
		l.errors = append(l.errors, "a script called console."+string(e.Type))
	case *log.EventEntryAdded:
		if e.Entry.Level == "error" && (l.expected == nil || !l.expected.MatchString(e.Entry.Text)) {
			l.errors = append(l.errors, e.Entry.Text+" "+e.Entry.URL)
		}
	}
}

// Do runs the steps, and ends the test if one fails.
func (b Tab) Do(steps ...chromedp.Action[chromedp.Void]) {
	b.T.Helper()
	test.Must(b.T, chromedp.Do(b.Ctx, steps...))
}

// Eval returns the value of a script as text. Its verbs are filled with quoted strings.
func (b Tab) Eval(script string, args ...any) string {
	b.T.Helper()
	value, err := chromedp.Run(b.Ctx, chromedp.Evaluate[string]("String("+fmt.Sprintf(script, args...)+")"))
	test.Must(b.T, err)
	return value
}

// Await waits until a script is true.
func (b Tab) Await(condition string) {
	b.T.Helper()
	env.Eventually(b.T, condition, func() bool {
		holds, err := chromedp.Run(b.Ctx, chromedp.Evaluate[bool]("Boolean("+condition+")"))
		return err == nil && holds // a script fails while a page is being left
	})
}

// Sees waits until an element shows the text.
func (b Tab) Sees(selector, text string) {
	b.T.Helper()
	b.Await(fmt.Sprintf("document.querySelector(%q)?.innerText.includes(%q)", selector, text))
}

// Click uses the mouse, so it fails on what is hidden or covered.
func (b Tab) Click(selector string) {
	b.T.Helper()
	b.Do(chromedp.MouseClickXY(b.Centre(selector)))
}

// Centre scrolls to an element, and returns its place in the window.
func (b Tab) Centre(selector string) (x, y float64) {
	b.T.Helper()
	_, err := fmt.Sscan(b.Eval(`(e => {
		e.scrollIntoView({block: "center"});
		const r = e.getBoundingClientRect(), x = r.x + r.width / 2, y = r.y + r.height / 2;
		if (!e.contains(document.elementFromPoint(x, y))) throw new Error("it cannot be clicked");
		return x + " " + y;
	})(document.querySelector(%q))`, selector), &x, &y)
	test.Must(b.T, err)
	return x, y
}
