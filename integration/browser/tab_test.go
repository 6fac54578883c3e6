package browser

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const desktopWidth, phoneWidth, viewportHeight = 1000, 375, 700

// A tab is the page, open in a browser of its own.
type tab struct {
	t                    *testing.T
	ctx                  context.Context
	width                int64
	expectsNetworkErrors bool // failed requests are expected
}

// findChromium returns the browser's path, or else skips or fails the test.
func findChromium(t *testing.T) string {
	t.Helper()
	program, err := exec.LookPath("chromium")
	if err != nil {
		stop := t.Skipf
		if os.Getenv("INTERLOCK_REQUIRE_PEERS") != "" {
			stop = t.Fatalf
		}
		stop("needs chromium on PATH: %v", err)
	}
	return program
}

// runAtEachSize runs test as a subtest for the viewport width of a desktop and of a phone.
func runAtEachSize(t *testing.T, test func(t *testing.T, width int64)) {
	t.Helper()
	findChromium(t)
	t.Run("desktop", func(t *testing.T) { test(t, desktopWidth) })
	t.Run("phone", func(t *testing.T) { test(t, phoneWidth) })
}

// openPage starts a service and loads its page.
func openPage(t *testing.T) (*service, *tab) {
	t.Helper()
	findChromium(t)
	s := startService(t)
	return s, openTab(t, s.url)
}

func openTab(t *testing.T, url string) *tab {
	t.Helper()
	return openTabAt(t, url, desktopWidth)
}

// openTabAt loads url in a new browser whose viewport has width. Any console message
// fails the test, a violation of the content security policy among them.
func openTabAt(t *testing.T, url string, width int64, options ...chromedp.ExecAllocatorOption) *tab {
	t.Helper()
	options = append(options,
		chromedp.ExecPath(findChromium(t)), chromedp.DisableGPU, chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-background-networking", true), chromedp.Flag("disable-sync", true))
	ctx, closeAllocator := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:], options...)...)
	ctx, closeTab := chromedp.NewContext(ctx)
	b := &tab{t: t, ctx: ctx, width: width}

	console, collected := chromedp.Console(ctx), make(chan []chromedp.ConsoleMessage)
	go func() {
		var messages []chromedp.ConsoleMessage
		for message, err := range console {
			if err != nil {
				break
			}
			// The service is killed when the test ends, before the browser is closed.
			if message.Source != "network" || t.Context().Err() == nil {
				messages = append(messages, message)
			}
		}
		collected <- messages
	}()
	t.Cleanup(func() {
		closeTab()
		closeAllocator()
		for _, message := range <-collected {
			expected := message.Type == "debug" || b.expectsNetworkErrors && message.Source == "network"
			assert.True(t, expected, "in the console: %s", message)
		}
	})
	b.runActions(chromedp.EmulateViewport(width, viewportHeight), chromedp.Navigate(url))
	return b
}

func (b *tab) runActions(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, waitTimeout)
	defer cancel()
	require.NoError(b.t, chromedp.Do(ctx, steps...))
}

func (b *tab) evaluateScript(format string, args ...any) string {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+fmt.Sprintf(format, args...)+")"))
	require.NoError(b.t, err)
	return value
}

// waitForText waits until an element is shown with the text, and returns all its text.
func (b *tab) waitForText(selector, expected string) string {
	b.t.Helper()
	for start := time.Now(); ; time.Sleep(25 * time.Millisecond) {
		text := b.evaluateScript(`(e => e?.checkVisibility() ? e.innerText : "")(document.querySelector(%q))`, selector)
		if strings.Contains(text, expected) {
			return text
		}
		if time.Since(start) > waitTimeout {
			require.FailNow(b.t, "not shown", "%q in %s; the page shows:\n%s", expected, selector, b.evaluateScript("document.body.innerText"))
		}
	}
}

// waitUntil waits until the JavaScript expression that format and args produce is truthy.
func (b *tab) waitUntil(format string, args ...any) {
	b.t.Helper()
	expression := fmt.Sprintf(format, args...)
	for start := time.Now(); b.evaluateScript("Boolean(%s)", expression) != "true"; time.Sleep(25 * time.Millisecond) {
		if time.Since(start) > waitTimeout {
			require.FailNow(b.t, "timed out", "%s; the page shows:\n%s", expression, b.evaluateScript("document.body.innerText"))
		}
	}
}

func (b *tab) click(selector string) {
	b.t.Helper()
	b.runActions(chromedp.Click(chromedp.CSS(selector)))
}

// replaceText replaces a field's text.
func (b *tab) replaceText(selector, keys string) {
	b.t.Helper()
	b.runActions(chromedp.WaitVisible(chromedp.CSS(selector)))
	b.evaluateScript(`(e => { e.focus(); e.select() })(document.querySelector(%q))`, selector)
	b.runActions(chromedp.KeyEvent(keys))
}

func (b *tab) isFocused(selector string) bool {
	b.t.Helper()
	return b.evaluateScript(`document.activeElement.matches(%q)`, selector) == "true"
}

// activateByKeyboard reaches a control with the Tab key and presses Enter.
func (b *tab) activateByKeyboard(selector string) {
	b.t.Helper()
	for tabs := 0; !b.isFocused(selector); tabs++ {
		require.Less(b.t, tabs, 40, "the keyboard does not reach %s", selector)
		b.runActions(chromedp.KeyEvent(kb.Tab))
	}
	b.runActions(chromedp.KeyEvent(kb.Enter))
}

func (b *tab) signIn(token string) {
	b.t.Helper()
	b.replaceText("#token", token+kb.Enter)
	b.waitForText("#account", "Sign out")
}

// checkLayout checks that a view does not overflow the width of a desktop and of a phone.
func (b *tab) checkLayout(name string) {
	b.t.Helper()
	for _, width := range []int64{phoneWidth, desktopWidth} {
		b.runActions(chromedp.EmulateViewport(width, viewportHeight))
		assert.Empty(b.t, b.evaluateScript(`[...document.querySelectorAll("html, body *")]
			.filter(e => !e.parentElement?.closest(".origin, .progress")) // these clip their content, with an ellipsis
			.filter(e => Math.max(e.getBoundingClientRect().right, e.matches("html") && e.scrollWidth) > innerWidth)
			.map(e => e.tagName + "." + e.className)`), "%s is wider than %d px", name, width)
		if directory := os.Getenv("INTERLOCK_SCREENSHOTS"); directory != "" {
			b.saveScreenshots(filepath.Join(directory, fmt.Sprintf("%s-%d", name, width)))
		}
	}
	b.runActions(chromedp.EmulateViewport(b.width, viewportHeight))
}

func (b *tab) saveScreenshots(pathPrefix string) {
	b.t.Helper()
	scrollOffset := b.evaluateScript("scrollY")
	b.evaluateScript("scrollTo(0, 0)") // or sticky elements would cover the content
	defer b.evaluateScript("scrollTo(0, %s)", scrollOffset)
	for _, scheme := range []string{"dark", "light"} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
		})
		require.NoError(b.t, err)
		image, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		require.NoError(b.t, err)
		require.NoError(b.t, os.WriteFile(pathPrefix+"-"+scheme+".png", image, 0o600))
	}
}
