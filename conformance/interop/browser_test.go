//go:build interop

package interop

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"

	"wsrgate/conformance/rig"
)

// A browser is one tab of a real Chromium.
type browser struct {
	t   *testing.T
	ctx context.Context
}

// startBrowser fails the test if a page throws, or breaks its Content-Security-Policy.
func startBrowser(t *testing.T) *browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(rig.Must(exec.LookPath("chromium"))(t)), chromedp.WindowSize(1440, 900),
		chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, stopChromium := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	messages := chromedp.Console(ctx)
	var listening sync.WaitGroup
	listening.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			// A refusal by the API is logged as a network error, and is the page's to show.
			if (m.IsException() || m.Type == "error") && m.Source != "network" {
				t.Errorf("the browser reports: %v", m)
			}
		}
	})
	t.Cleanup(func() {
		_ = chromedp.Cancel(ctx) // a graceful exit, so that the profile's folder can be removed
		closeTab()
		stopChromium()
		listening.Wait()
	})
	return &browser{t, ctx}
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, rig.Patience)
	defer cancel()
	rig.Check(b.t, chromedp.Do(ctx, steps...))
}

// eval returns a script's value as text.
func (b *browser) eval(format string, args ...any) string {
	b.t.Helper()
	return rig.Must(chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+fmt.Sprintf(format, args...)+")")))(b.t)
}

func (b *browser) await(what string, done func() bool) {
	b.t.Helper()
	if err := rig.Await(what, func() (bool, error) { return done(), nil }); err != nil {
		b.t.Fatalf("%v; the page says:\n%s", err, b.eval("document.body.innerText"))
	}
}

// sees waits until the elements that a selector finds have each text among them.
func (b *browser) sees(selector string, texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.await(fmt.Sprintf("%q in %s", text, selector), func() bool {
			return strings.Contains(b.eval(`[...document.querySelectorAll(%q)].map((e) => e.textContent).join("\n")`, selector), text)
		})
	}
}

// click uses the mouse on the first element that a selector finds with this text, once nothing covers it.
func (b *browser) click(selector, text string) {
	b.t.Helper()
	var x, y float64
	b.await(fmt.Sprintf("%s %q to click", selector, text), func() bool {
		n, _ := fmt.Sscan(b.eval(`(() => {
			const e = [...document.querySelectorAll(%q)].find((e) => e.textContent.includes(%q));
			if (!e) return "";
			e.scrollIntoView({block: "center"});
			const box = e.getBoundingClientRect(), x = box.x + box.width / 2, y = box.y + box.height / 2;
			return e.contains(document.elementFromPoint(x, y)) ? x + " " + y : "";
		})()`, selector, text), &x, &y)
		return n == 2
	})
	b.do(chromedp.MouseClickXY(x, y))
}

// enter replaces a field's text, and presses Enter.
func (b *browser) enter(selector, text string) {
	b.t.Helper()
	b.click(selector, "")
	b.eval(`document.activeElement.select()`)
	b.do(chromedp.KeyEvent(text + "\r"))
}
