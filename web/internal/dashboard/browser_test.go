package dashboard_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/sluice/sluice/internal/testbed"
)

// A browser is one tab of a headless Chromium. It fails its test if a script
// throws, or if a page does anything that its security policy forbids.
type browser struct {
	t   testing.TB
	ctx context.Context
}

func newBrowser(t testing.TB) *browser {
	t.Helper()
	testbed.Slow(t)
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testbed.Program(t, "chromium")),
		chromedp.StartTimeout(2*time.Minute),
		chromedp.DisableGPU,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // Chromium will not start as root without it
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	)
	ctx, timeOut := context.WithTimeout(context.Background(), 10*time.Minute)
	ctx, stop := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	var listeners sync.WaitGroup
	t.Cleanup(func() { closeTab(); stop(); timeOut(); listeners.Wait() })

	b := &browser{t, ctx}
	b.resize(1360, 900)
	b.refreshOften()
	messages, dialogs := chromedp.Console(ctx), chromedp.Events(ctx, page.JavascriptDialogOpening)
	listeners.Go(func() {
		for m, err := range messages {
			if err == nil && (m.IsException() || m.Source == "security") {
				t.Errorf("the browser's console says %s", m)
			}
		}
	})
	listeners.Go(func() {
		for dialog, err := range dialogs {
			if err != nil {
				return
			}
			if dialog.Type != page.DialogTypeConfirm {
				t.Errorf("the page raised a dialog: %s", dialog.Message)
			}
			_, _ = chromedp.Call(ctx, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{Accept: true})
		}
	})
	return b
}

// refreshOften makes pages refresh as often as they do on a quiet site. On a loaded
// machine, or under the race detector, the daemon would have them wait for up to 15 s.
func (b *browser) refreshOften() {
	b.t.Helper()
	const script = `{
		const original = setTimeout;
		setTimeout = (call, milliseconds) => original(call, Math.min(milliseconds, 1000));
	}`
	params := page.AddScriptToEvaluateOnNewDocumentParams{Source: script}
	if _, err := chromedp.Call(b.ctx, page.AddScriptToEvaluateOnNewDocument, params); err != nil {
		b.t.Fatal(err)
	}
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

// evaluate runs a script, in which each %s stands for one of texts as a string.
func evaluate[T any](b *browser, script string, texts ...string) (T, error) {
	for _, text := range texts {
		quoted, _ := json.Marshal(text)
		script = strings.Replace(script, "%s", string(quoted), 1)
	}
	return chromedp.Run(b.ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
}

func must[T any](b *browser, script string, texts ...string) T {
	b.t.Helper()
	result, err := evaluate[T](b, script, texts...)
	if err != nil {
		b.t.Fatalf("%s: %v", script, err)
	}
	return result
}

// until waits for a script to be true, through any navigation.
func (b *browser) until(script string, texts ...string) {
	b.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		if holds, _ := evaluate[bool](b, "Boolean("+script+")", texts...); holds {
			return
		}
		if time.Now().After(deadline) {
			b.t.Fatalf("gave up waiting for %s %q on a page that says:\n%s", script, texts, b.text("body"))
		}
	}
}

func (b *browser) open(address string) {
	b.t.Helper()
	b.do(chromedp.Navigate(address))
}

// sees waits until a visible element that matches selector holds text.
func (b *browser) sees(selector, text string) {
	b.t.Helper()
	b.until(`[...document.querySelectorAll(%s)].some(e => e.checkVisibility() && e.textContent.includes(%s))`, selector, text)
}

func (b *browser) text(selector string) string {
	b.t.Helper()
	return must[string](b, `document.querySelector(%s).innerText`, selector)
}

func (b *browser) count(selector string) int {
	b.t.Helper()
	return must[int](b, `document.querySelectorAll(%s).length`, selector)
}

// middle scrolls to an element and says where it is, once scripts are listening.
func (b *browser) middle(selector string) (x, y float64) {
	b.t.Helper()
	b.until(`document.readyState === "complete" && document.querySelector(%s)?.checkVisibility()`, selector)
	at := must[[2]float64](b, `(e => {
		e.scrollIntoView({block: "center"});
		const box = e.getBoundingClientRect();
		return [box.x + box.width / 2, box.y + box.height / 2];
	})(document.querySelector(%s))`, selector)
	return at[0], at[1]
}

// A refresh may show what a form has done before its answer comes, and until then the page takes no other.
const unoccupied = "!document.body.ariaBusy"

// click wants the element to be where a pointer would hit it. It aims and
// presses in one step, since a refresh between the two could move the element.
func (b *browser) click(selector string) {
	b.t.Helper()
	b.middle(selector)
	b.until(unoccupied)
	hit := must[bool](b, `(e => {
		e.scrollIntoView({block: "center"});
		const box = e.getClientRects()[0];
		if (!e.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2))) return false;
		e.focus();
		e.click();
		return true;
	})(document.querySelector(%s))`, selector)
	if !hit {
		b.t.Fatalf("something covers %s", selector)
	}
}

func (b *browser) press(keys string) {
	b.t.Helper()
	b.until(unoccupied)
	b.do(chromedp.KeyEvent(keys))
}

// fill types text over whatever a field holds.
func (b *browser) fill(name, text string) {
	b.t.Helper()
	selector := fmt.Sprintf("[name=%q]", name)
	b.click(selector)
	must[string](b, `document.querySelector(%s).value = ""`, selector)
	b.press(text)
}

// refreshed waits until the page has brought itself up to date once more.
func (b *browser) refreshed() {
	b.t.Helper()
	const drawn = `document.getElementById("page").dataset.drawn`
	b.until(drawn+" !== %s", must[string](b, drawn))
}

func (b *browser) resize(width, height int64) {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(width, height))
	b.until(fmt.Sprint("innerWidth === ", width))
}

// prefer sets the system's choice of "light" or "dark".
func (b *browser) prefer(scheme string) {
	b.t.Helper()
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}); err != nil {
		b.t.Fatal(err)
	}
}

// inspect checks that the page fits a phone. If SLUICE_SCREENSHOTS names a
// directory, it also leaves pictures of the page there for people to look at.
func (b *browser) inspect(name string) {
	b.t.Helper()
	b.resize(375, 740)
	if width := must[int](b, `document.documentElement.scrollWidth`); width > 375 {
		b.t.Errorf("%s is %d pixels wide on a screen of 375", name, width)
	}
	if cut := must[string](b, `[...document.querySelectorAll(".scroll:not(.graph)")].find(e => e.scrollWidth > e.clientWidth)?.innerText ?? ""`); cut != "" {
		b.t.Errorf("%s cuts off a table on a phone:\n%s", name, cut)
	}
	b.photograph(name+"-phone", "light")
	b.resize(1360, 900)
	b.photograph(name+"-dark", "dark")
	b.photograph(name+"-light", "light")
}

func (b *browser) photograph(name, scheme string) {
	b.t.Helper()
	dir := os.Getenv("SLUICE_SCREENSHOTS")
	if dir == "" {
		return
	}
	b.prefer(scheme)
	picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, name+".png"), picture, 0o644)
	}
	if err != nil {
		b.t.Fatal(err)
	}
}
