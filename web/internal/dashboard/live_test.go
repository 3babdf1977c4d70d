package dashboard_test

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
)

func TestAPageSaysWhenItIsOfflineAndRecovers(t *testing.T) {
	t.Parallel()
	s, b := newSite(t, "10MB", 2), newBrowser(t)
	files := smallFiles(t, 3)
	s.signIn(b, s.token, "/")
	s.addDataset("before", files)
	b.sees("table", "before")
	must[bool](b, `window.neverReloaded = true`)

	s.kill()
	b.sees("#offline", "Offline")
	b.sees("table", "before")
	b.inspect("offline")

	s.start()
	s.addDataset("after", files)
	b.sees("table", "after")
	b.until(`document.getElementById("offline").hidden && window.neverReloaded`)
}

// tabTo presses Tab until the focus matches selector.
func tabTo(b *browser, selector string) {
	b.t.Helper()
	b.until(`document.readyState === "complete" && document.querySelector(%s)`, selector)
	for range 60 {
		b.press(kb.Tab)
		if must[bool](b, `document.activeElement.matches(%s)`, selector) {
			return
		}
	}
	b.t.Fatalf("Tab never reaches %s", selector)
}

func TestKeyboardAndPointer(t *testing.T) {
	t.Parallel()
	s, b := newSite(t, "10MB", 2), newBrowser(t)
	s.addDataset("survey", smallFiles(t, 5))
	s.run("survey", model.JobSpec{Name: "held", Lease: true})
	s.signIn(b, s.token, "/")

	b.until(`document.querySelector(".frame").dataset.readings.split("\n").length > 3`)
	tabTo(b, ".frame")
	b.press(kb.End)
	b.sees(".reading", "survey")
	last := b.text(".reading th")
	b.press(kb.Home)
	if first := b.text(".reading th"); first == last {
		t.Errorf("Home and End both read %s", first)
	}
	b.press(kb.Escape)
	b.until(`document.querySelector(".reading").hidden`)
	testbed.Await(t, "a pointer on a chart reads it", func() bool { // a refresh may move the chart from under it
		x, y := b.middle(".lead > :last-child .frame")
		b.do(chromedp.MouseEvent("mouseMoved", x, y))
		return must[bool](b, `[...document.querySelectorAll(".reading tr:last-child")].some(e => e.checkVisibility() && e.textContent.includes("Slots2"))`)
	})

	tabTo(b, `[href="/jobs/held"]`)
	b.refreshed()
	b.press(kb.Enter)
	tabTo(b, "[value=pause]")
	b.press(kb.Enter)
	b.sees("#state", "paused")
	b.press(kb.Enter)
	b.sees("#state", "running")

	tabTo(b, `[href="?range=30d"]`)
	b.press(kb.Enter)
	b.sees(".windows [aria-current]", "30d")

	const background = `getComputedStyle(document.body).backgroundColor`
	b.prefer("dark")
	dark := must[string](b, background)
	b.prefer("light")
	if light := must[string](b, background); light == dark || !strings.HasPrefix(light, "rgb(2") {
		t.Errorf("the page is %s in the light and %s in the dark", light, dark)
	}
	tabTo(b, "#theme")
	b.press(kb.Enter)
	b.open(s.url)
	b.until(background+" === %s", dark)
}
