package acceptance

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	traffic "github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

// tab is a page in headless Chromium. A script error, a breach of the content
// policy or a request to another site fails the test.
type tab struct {
	t    testing.TB
	ctx  context.Context
	root string
	mu   sync.Mutex
	// faults are what the browser has complained of; dialogs, what it has asked.
	faults, dialogs []string
}

// console starts a site's console, and returns its link.
func (s *site) console(args ...string) string {
	s.t.Helper()
	return s.start(append([]string{"console", "--no-browser"}, args...)...).await(`console is at (\S+)`)
}

func browse(t testing.TB, link string) *tab {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("needs chromium")
	}
	// The browser's own services find no host but this one.
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.NoSandbox, chromedp.IgnoreCertErrors,
		chromedp.WindowSize(1440, 900), chromedp.WSURLReadTimeout(3*time.Minute), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, stop := context.WithTimeout(context.Background(), 10*time.Minute)
	ctx, quit := chromedp.NewExecAllocator(ctx, options...)
	ctx, _ = chromedp.NewContext(ctx, chromedp.WithErrorf(t.Logf))
	b := &tab{t: t, ctx: ctx}
	b.root, _, _ = strings.Cut(link, "?")
	t.Cleanup(func() {
		quit()
		stop()
		b.mu.Lock()
		defer b.mu.Unlock()
		for _, fault := range b.faults {
			t.Errorf("in the browser: %s", fault)
		}
	})
	must(t, chromedp.Listen(ctx, b.listen))
	b.do(chromedp.Navigate(link))
	return b
}

func (b *tab) listen(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch e := event.(type) {
	case *runtime.EventExceptionThrown:
		b.faults = append(b.faults, fmt.Sprintf("%s %+v", e.ExceptionDetails.Text, e.ExceptionDetails.Exception))
	case *log.EventEntryAdded:
		if e.Entry.Level == log.EntryLevelError && e.Entry.Source != log.EntrySourceNetwork {
			b.faults = append(b.faults, e.Entry.Text)
		}
	case *traffic.EventRequestWillBeSent:
		if url := e.Request.URL; !strings.HasPrefix(url, b.root) && !strings.HasPrefix(url, "data:") {
			b.faults = append(b.faults, "a request for "+url)
		}
	case *page.EventJavascriptDialogOpening:
		b.dialogs = append(b.dialogs, e.Message)
		go func() {
			_, _ = chromedp.Call(b.ctx, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{Accept: true})
		}()
	}
}

func (b *tab) asked() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.Join(b.dialogs, "|")
}

func (b *tab) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	must(b.t, chromedp.Do(b.ctx, actions...))
}

func (b *tab) open(page string) { b.t.Helper(); b.do(chromedp.Navigate(b.root + page)) }

// middle scrolls to the first element that matches, and gives its middle once a click there would reach it.
const middle = `{
	const target = e.querySelector(%q);
	target?.scrollIntoView({block: "center", inline: "nearest"});
	const r = target?.getClientRects()[0];
	if (!r) return "";
	const x = r.x + r.width / 2, y = r.y + r.height / 2;
	return target.contains(document.elementFromPoint(x, y)) ? x + " " + y : "";
}`

// locate asks the page itself. The driver's own copy of the document can stay empty for good after a step back in the history.
func (b *tab) locate(selector string) (x, y float64) {
	b.t.Helper()
	_, err := fmt.Sscan(b.wait("html", fmt.Sprintf(middle, selector), ""), &x, &y)
	must(b.t, err)
	return x, y
}

func (b *tab) click(selector string) {
	b.t.Helper()
	x, y := b.locate(selector)
	b.do(chromedp.MouseClickXY(x, y))
}

func (b *tab) press(keys string) { b.t.Helper(); b.do(chromedp.KeyEvent(keys)) }

// each evaluates an expression for every element e that matches, once the page has loaded.
func (b *tab) each(selector, expression string) (string, error) {
	return chromedp.Run(b.ctx, chromedp.Evaluate[string](fmt.Sprintf(
		`document.readyState != "complete" ? "" : [...document.querySelectorAll(%q)].map(e => %s).join("|")`, selector, expression)))
}

// wait returns what each gives, once that holds the words.
func (b *tab) wait(selector, expression, words string) string {
	b.t.Helper()
	for giveUp := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		text, err := b.each(selector, expression)
		if err == nil && text != "" && strings.Contains(text, words) {
			return text
		} else if time.Now().After(giveUp) {
			whole, _ := b.each("body", "e.innerText")
			b.t.Fatalf("%s of %s never had %q, but %q (%v) in:\n%s", expression, selector, words, text, err, whole)
		}
	}
}

func (b *tab) shows(selector, words string) string {
	b.t.Helper()
	return b.wait(selector, "e.innerText", words)
}

// doubleClick has the browser count both clicks, as it does for a hand.
func (b *tab) doubleClick(selector string, between func()) {
	b.t.Helper()
	x, y := b.locate(selector)
	b.do(chromedp.MouseClickXY(x, y, chromedp.ClickCount(1)))
	between()
	b.do(chromedp.MouseClickXY(x, y, chromedp.ClickCount(2)))
}

// lacks waits until nothing that matches is to be seen.
func (b *tab) lacks(selector string) {
	b.t.Helper()
	b.wait("html", fmt.Sprintf("[...e.querySelectorAll(%q)].some(e => e.checkVisibility())", selector), "false")
}

func (b *tab) back() {
	b.t.Helper()
	_, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("history.back(), true"))
	must(b.t, err)
}

// flaws lists the words that a page breaks in the middle, and on a phone the buttons that are too low for a finger.
const flaws = `{
	const found = [], texts = document.createTreeWalker(e.querySelector("main"), NodeFilter.SHOW_TEXT), range = new Range();
	while (texts.nextNode()) for (const word of texts.currentNode.data.matchAll(/(?<!\S)[A-Za-z]{2,20}(?=[ .,]|$)/g)) {
		range.setStart(texts.currentNode, word.index);
		range.setEnd(texts.currentNode, word.index + word[0].length);
		if (new Set([...range.getClientRects()].map(r => r.top)).size > 1) found.push(word[0]);
	}
	if (innerWidth < 500) for (const b of e.querySelectorAll("button")) {
		if (b.checkVisibility() && b.offsetHeight < 44) found.push(b.innerText);
	}
	return JSON.stringify(found);
}`

// photograph saves the page, wide and narrow. Neither may scroll sideways.
func (b *tab) photograph(path string) {
	b.t.Helper()
	for _, view := range []struct {
		name          string
		width, height int64
	}{{"-narrow", 390, 800}, {"", 1440, 820}} {
		b.do(chromedp.EmulateViewport(view.width, view.height), chromedp.Reload())
		b.shows("body", "")
		if strings.Contains(b.wait("body", "e.innerHTML", ""), `id="map"`) {
			b.wait("#map", "e.className", "leaflet-container")
		}
		equal(b.t, path+view.name+" fits", b.wait("html", "e.scrollWidth <= innerWidth", ""), "true")
		equal(b.t, "the flaws of "+path+view.name, b.wait("html", flaws, ""), "[]")
		image, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		must(b.t, err)
		must(b.t, os.WriteFile(path+view.name+".png", image, 0o644))
	}
}
