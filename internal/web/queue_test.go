package web

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/review"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair/task"
)

func TestTheFilterThatIsShownIsTheOneThatIsApplied(t *testing.T) {
	b := newBrowser(t)
	first := b.Fallback("order", "1", document, wrong)
	b.Copy(first, 3)
	b.Stop()
	_, err := b.Desk.Retry(t.Context(), first, "finance", review.Changes{})
	b.Must(err)
	b.enter()
	b.load(chromedp.SendKeys(chromedp.CSS("[name=older]"), "1"))
	b.see(".heading", "0 open")
	b.run("history.back()")
	b.until("!window.isLeft") // a page that the browser has kept loads itself again
	b.see(".heading", "4 open")
	b.holds("[name=older]", "")
	const open = `$("[data-dialog=discard]").click()` // the notice that no worker runs may move the button at any time
	b.run(open)
	b.see("#discard", "All items in the whole queue: no filter is set")
	b.see("#discard .warning", "a retry is under way for 1 of these")

	b.visit("/?task=order&reason=attempts&newer=1h&id=copy")
	b.run(open)
	b.see("#discard", "All items of the task order, with the reason “Failed its checks”, whose id contains “copy”, newer than 1h.")
}

func TestDiscardAllLeavesAnItemThatItsDialogDidNotCount(t *testing.T) {
	b := newBrowser(t, noteTask)
	first := b.notes(3)[0]
	b.enter()
	b.call(202, "POST /api"+itemPath(first)+"/approve", `{"undoable":true}`, "seq")
	b.has("#discard progress[max='2']")
	b.click("[data-dialog=discard]")
	b.see("#discard[open]", "Discard 2 items?")
	b.Must(b.page.pending.undo(first.Seq, support.Name))
	b.click("#discard .danger")
	b.see("#toast", "Discarded: 2 of 2")
	b.Item("note", "0")
}

func TestARetryWarnsOfATaskFileThatWorkersHaveNotRead(t *testing.T) {
	b := newBrowser(t)
	it := b.Fallback("order", "1", document, wrong)
	file := func(text string) {
		read, err := task.Parse("order.yaml", []byte(text), review.Env(b.Store))
		b.Must(err)
		b.Desk.Files = func() ([]*task.Task, error) { return []*task.Task{read}, nil }
	}
	file(orderTask)
	b.call(200, "POST /warnings/retry", "", `"warnings":[]`)
	file(orderTask + "instructions: Copy the total.")
	b.enter()
	for _, path := range []string{"/", itemPath(it)} {
		b.visit(path)
		b.run(`$("[data-dialog=retry]").click(); $("#retry form").requestSubmit()`)
		b.see("#retry .warning[role=alert]", "the file of task order has changed")
		b.has("#retry[open] .primary:enabled")
	}
	if calls := len(b.Fast.Calls()); calls != 1 || b.Item("order", "1").Retrying != nil {
		t.Errorf("it was retried unwarned: %d calls", calls)
	}
	b.click("#retry .primary")
	b.see("#toast", "Sent again")
}

func TestAHoldIsOnEveryScreenInPlainWords(t *testing.T) {
	b := newBrowser(t)
	b.enter()
	b.has(".seal")
	hold := store.Hold{Cause: "bad_key", Cure: "mend the key, then run `emend resume`", Since: time.Now(), Lasting: true}
	b.Must(b.Store.Fleet.Pause(t.Context(), "order", store.Pause{Hold: hold}))
	b.see("h1", "work is waiting")
	b.lacks(".seal")
	const bad = "no job"
	b.Send("inline", bad)
	for _, path := range []string{"/", "/items/inline/" + wire.MessageKey([]byte(bad)), "/results", "/dashboard"} {
		b.visit(path)
		b.see("#notices", "Work waits on order. The provider refuses the API key: mend the key, then run emend resume.")
		b.until("!/bad_key|`/.test(document.body.innerText)")
	}

	b.visit("/")
	mend := b.cut(func(*http.Request) bool { return true })
	b.see("#offline", "emend cannot be reached")
	mend()
	b.has("#offline[hidden]")
	b.Must(b.Store.Fleet.Resume(t.Context(), "order"))
	b.lacks("#notices p")
}

func TestTheQueueKeepsItselfTrue(t *testing.T) {
	b := newBrowser(t)
	b.enter()
	b.see("h1", "Nothing to review")
	first := b.Fallback("order", "first", document, wrong)
	b.see(".heading", "1 open")
	b.Copy(first, pageSize+1)
	b.see(".heading", "52 open")

	// An erased item leaves no trace in the stream, and this one is on another page.
	_, err := b.Store.Cleanup.Forget(t.Context(), "order", fmt.Sprint("copy-", pageSize))
	b.Must(err)
	b.see(".heading", "51 open")
	b.see(".causes .all", "51")

	b.click(".paging .button")
	b.see(".paging", "51–51 of 51")
	b.Answer(document, answer(right))
	_, err = b.Desk.Retry(t.Context(), b.Item("order", fmt.Sprint("copy-", pageSize-1)), "finance", review.Changes{})
	b.Must(err)
	b.see(".paging", "1–50 of 50")
	b.see("#open", "50")
}

func TestEachCauseOpensAsManyAsItCounts(t *testing.T) {
	b := newBrowser(t)
	b.Fallback("order", "batch/2031/05/04/a-folder-with-a-long-name/another-such-folder/INV-C042", document, `{"shop":"Shop","total":1,"lines":7}`)
	b.Fallback("order", "2", document+".", `{"shop":"Shop","total":1,"lines":[{"what":"nowhere","price":1}]}`)
	b.Fallback("order", "3", document+"!", `{"shop":"Shop","total":1,"a":1,"b":1,"c":1,"d":1,"e":1,"f":1,"g":1,"h":1,"z":1}`)
	b.enter()
	const lines = `.causes a[href*="path=%2Flines&"]`
	b.see(lines+" b", "2")
	b.click(lines)
	b.see(".heading", "2 open")
	b.until(`[...document.querySelectorAll(".row strong")].every((id) => id.scrollWidth <= id.clientWidth)`)

	b.click(".causes summary")
	b.click(`.causes a[href*="path=%2Fz&"]`)
	b.see(".heading", "1 open")
	b.inView(".causes [aria-current=true]")

	b.visit("/")
	b.press("/inv-c042 " + kb.Enter)
	b.see(".heading", "1 open")
	b.see(".row", "INV-C042")

	b.visit("/dashboard")
	b.see(`.dashboard a[href*="path=%2Flines&"]`, "2")
}

func TestABulkDecisionThatStopsSaysHowFarItGot(t *testing.T) {
	b := newBrowser(t)
	b.Copy(b.Fallback("order", "1", document, wrong), 2*bulkStep+9)
	isStep := func(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, "/api/discard") }
	b.cut(func(r *http.Request) bool { return isStep(r) && r.FormValue("after") != "0" })
	b.enter()
	b.see(".heading", "410 open")
	b.click("[data-dialog=discard]")
	b.click("#discard .danger")
	b.see("#alerts", "Stopped: emend cannot be reached")
	b.see("#alerts", "Discarded: 200 of 410 · 210 left.")
	b.see(".heading", "210 open")
	b.has("#discard progress[max='210']") // a dialog is renewed only once it is closed

	release := b.stall(isStep)
	b.click("[data-dialog=discard]")
	b.click("#discard .danger")
	b.see("#alerts", "0 of 210")
	b.click("#discard [data-close]")
	release()
	b.see("#alerts", "Cancelled. Discarded: 200 of 210 · 10 left.")
	b.see(".paging", "1–10 of 10")
}
