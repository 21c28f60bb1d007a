package web

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// browser is Chromium on a site. Any script error or breach of the page's policy fails its test.
type browser struct {
	*site
	ctx context.Context
}

// newBrowser skips the test unless chromium is on the PATH, or EMEND_TEST_CHROMIUM names the program.
func newBrowser(t *testing.T, tasks ...string) *browser {
	program, err := exec.LookPath(cmp.Or(os.Getenv("EMEND_TEST_CHROMIUM"), "chromium"))
	if err != nil {
		t.Skip(err)
	}
	b := &browser{site: newSite(t, tasks...)}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.WindowSize(1280, 800),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	b.ctx = ctx

	messages, ended := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(ended)
		for m, err := range messages {
			if err == nil && m.Source != "network" && (m.IsException() || m.Type == "error") {
				t.Errorf("the console says: %s", m)
			}
		}
	}()
	t.Cleanup(func() { closeTab(); <-ended })
	return b
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	b.Must(chromedp.Do(ctx, steps...))
}

func (b *browser) visit(path string) { b.Helper(); b.do(chromedp.Navigate(b.url + path)) }

// press types as a keyboard does. With chromedp.KeyEvent a shortcut's character would be typed as well.
func (b *browser) press(keys string) {
	b.Helper()
	for _, r := range keys {
		key := kb.Keys[r]
		event := input.DispatchKeyEventParams{Key: key.Key, Code: key.Code, WindowsVirtualKeyCode: key.Windows}
		for _, event.Type = range []input.DispatchKeyEventType{"keyDown", "keyUp"} {
			if event.Text = ""; key.Print && event.Type == "keyDown" {
				event.Text = key.Text
			}
			_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, event)
			b.Must(err)
		}
	}
}

func (b *browser) click(selector string) { b.Helper(); b.do(chromedp.Click(chromedp.CSS(selector))) }

// enter signs in by the link that emend prints.
func (b *browser) enter() {
	b.Helper()
	_, _ = chromedp.Run(b.ctx, chromedp.Evaluate[string]("location.href = '"+b.url+"/signin#"+support.Token+"'"))
	b.see(".who", support.Name)
}

// until waits, across page loads, for an expression to be true.
func (b *browser) until(expression string) {
	b.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		if ok, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("document.readyState === 'complete' && !!("+expression+")")); ok {
			return
		}
		if time.Now().After(deadline) {
			text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("document.body.innerText"))
			b.Fatalf("never true: %s\nThe page says: %.1500s", expression, text)
		}
	}
}

// see waits for an element to hold a text.
func (b *browser) see(selector, text string) {
	b.Helper()
	b.until("document.querySelector(`" + selector + "`).textContent.includes(`" + text + "`)")
}

// fill types over what a field of the form holds.
func (b *browser) fill(path, text string) {
	b.Helper()
	b.until("document.querySelector(`[data-path='" + path + "']`).select() ?? true")
	b.do(chromedp.Focus(chromedp.CSS("[data-path='" + path + "']")))
	b.press(text)
}
