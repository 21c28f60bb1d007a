package web

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/repair"
)

// chromium is the one program in which all tests have their tabs. It starts at its first use.
var chromium struct {
	once sync.Once
	ctx  context.Context
	err  error
	stop func()
}

func TestMain(m *testing.M) {
	m.Run()
	if chromium.stop != nil {
		chromium.stop()
	}
}

func startChromium(program string) {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.WindowSize(1280, 800),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.StartTimeout(3*time.Minute))
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	chromium.ctx, chromium.stop = ctx, func() { closeTab(); stop() }
	chromium.err = chromedp.Do(ctx)
}

// browser is a tab on a site. Any script error or breach of the page's policy fails its test.
type browser struct {
	*site
	ctx      context.Context
	closeTab func()

	// prompts gets a value when the page asks whether to leave it, to which the answer is yes.
	prompts chan struct{}
}

// newBrowser skips the test unless chromium is on the PATH, or EMEND_TEST_CHROMIUM names the program.
func newBrowser(t *testing.T, tasks ...string) *browser {
	program, err := exec.LookPath(cmp.Or(os.Getenv("EMEND_TEST_CHROMIUM"), "chromium"))
	if err != nil {
		t.Skip(err)
	}
	t.Parallel()
	chromium.once.Do(func() { startChromium(program) })
	b := &browser{site: newSite(t, tasks...), prompts: make(chan struct{}, 100)}
	b.Must(chromium.err)
	ctx, closeTab := chromedp.NewContext(chromium.ctx, chromedp.WithNewWindow(true))
	b.ctx, b.closeTab = ctx, closeTab
	b.Must(chromedp.Do(ctx))
	_, err = chromedp.Call(ctx, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	b.Must(err)

	dialogs := chromedp.Events(ctx, page.JavascriptDialogOpening)
	go func() {
		for _, err := range dialogs {
			if err == nil {
				b.prompts <- struct{}{}
				_, _ = chromedp.Call(ctx, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{Accept: true})
			}
		}
	}()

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
	ctx, cancel := context.WithTimeout(b.ctx, 2*time.Minute)
	defer cancel()
	b.Must(chromedp.Do(ctx, steps...))
}

func (b *browser) visit(path string) { b.Helper(); b.load(chromedp.Navigate(b.url + path)) }

// load takes steps that lead to another page, and waits until that has replaced this one.
func (b *browser) load(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	b.run("window.isLeft = true")
	b.do(steps...)
	b.until("!window.isLeft")
}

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

// click waits for an element to be enabled, and for a verdict that is on its way and might move it.
func (b *browser) click(selector string) {
	b.Helper()
	b.until("!document.querySelector(`" + selector + "`).disabled && !document.querySelector('#verdict.checking')")
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

// enter signs in by the link that emend prints.
func (b *browser) enter() {
	b.Helper()
	b.call(200, "GET /api/items", "", "") // which waits until the queue has been read
	_, _ = chromedp.Run(b.ctx, chromedp.Evaluate[string]("location.href = '"+b.url+"/signin#"+support.Token+"'"))
	b.see(".who", support.Name)
}

// until waits, across page loads, for an expression to be true.
func (b *browser) until(expression string) {
	b.Helper()
	for began := time.Now(); ; time.Sleep(10*time.Millisecond + time.Since(began)/10) {
		if ok, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("document.readyState === 'complete' && !!("+expression+")")); ok {
			return
		}
		if time.Since(began) > 90*time.Second {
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

// run evaluates a script, in which $ finds an element.
func (b *browser) run(script string) {
	b.Helper()
	_, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("(($) => {"+script+"; return true})((s) => document.querySelector(s))"))
	b.Must(err)
}

// has waits for a selector to find an element, and lacks for it to find none.
func (b *browser) has(selector string) {
	b.Helper()
	b.until("document.querySelector(`" + selector + "`)")
}

func (b *browser) lacks(selector string) {
	b.Helper()
	b.until("!document.querySelector(`" + selector + "`)")
}

// holds waits for a control to have a value.
func (b *browser) holds(selector, value string) {
	b.Helper()
	b.until("document.querySelector(`" + selector + "`).value === `" + value + "`")
}

// at waits for an item to be on the screen, and to have been there long enough to be approved.
func (b *browser) at(id string) {
	b.Helper()
	b.until("document.querySelector('h1').textContent === `" + id + "` && document.querySelector('#approve:not([aria-disabled])')")
}

// inView waits for an element to be what a finger at its middle would touch.
func (b *browser) inView(selector string) {
	b.Helper()
	b.until(fmt.Sprintf(`((e) => { const r = e.getClientRects()[0]; return e.contains(document.elementFromPoint(r.x + r.width / 2, r.y + r.height / 2)) })(document.querySelector(%q))`, selector))
}

// clickAgain sends the second click of a double click to an element.
func (b *browser) clickAgain(selector string) {
	b.Helper()
	b.lacks("#verdict.checking")
	middle, err := chromedp.Run(b.ctx, chromedp.Evaluate[[]float64](
		fmt.Sprintf(`((r) => [r.x + r.width / 2, r.y + r.height / 2])(document.querySelector(%q).getBoundingClientRect())`, selector)))
	b.Must(err)
	b.do(chromedp.MouseClickXY(middle[0], middle[1], chromedp.ClickCount(2)))
}

// decided ends the time to undo, and returns a job's outcome once that is a decision.
func (s *site) decided(task, id string) *wire.Outcome {
	s.Helper()
	natstest.Eventually(s, "a decision on "+id, func() bool {
		s.page.pending.flush()
		return s.Outcome(task, id).Status != repair.Fallback
	})
	return s.Outcome(task, id)
}
