package web

import (
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/rs/zerolog"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/natstest"
	"github.com/emend/emend/internal/review"
)

// noteTask sends every value to review, where it passes all checks.
const noteTask = `
name: note
schema: {type: object, required: [amount], properties: {amount: {type: number}}}
clean: [{path: /amount, round: 2}]
flag: {when: "true", message: have a look}
`

// notes makes n items that can be approved as they are, with the ids 0 and onward.
func (s *site) notes(n int) (items []*review.Item) {
	for i := range n {
		items = append(items, s.Fallback("note", fmt.Sprint(i), fmt.Sprint("note ", i), fmt.Sprintf(`{"amount":%d}`, i)))
	}
	return items
}

// atFirstNote makes n notes, and returns a tab that has the first one ready to be approved.
func atFirstNote(t *testing.T, n int) *browser {
	b := newBrowser(t, noteTask)
	b.notes(n)
	b.enter()
	b.visit("/next")
	b.at("0")
	return b
}

func isApproval(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/approve") }

func TestADoublePressApprovesOneItem(t *testing.T) {
	b := atFirstNote(t, 3)
	b.run(`const press = () => document.dispatchEvent(new KeyboardEvent("keydown", {key: "a"}));
		new MutationObserver((_, self) => { press(); self.disconnect() }).observe(document.body, {childList: true});
		press(); press()`)
	b.at("1")
	b.see("#verdict", "Passes")
	b.clickAgain("#approve")
	b.press("j")
	b.at("2")
	b.press("q")
	b.see(".heading", "2 open")
	b.wantValue("note", "0", `{"amount":0}`)
	b.Item("note", "1")
}

func TestTwentyItemsAreClearedWithoutLoadingAPage(t *testing.T) {
	b := newBrowser(t, noteTask)
	b.notes(21)
	b.enter()
	b.visit("/next")
	b.run(`window.isSamePage = true`)
	release := b.stall(isApproval)
	for i := range 20 {
		if i == 3 { // the first ones went on with no answer at all
			release()
		}
		b.at(fmt.Sprint(i))
		b.press("a")
	}
	b.at("20")
	b.see("#place", "1 of 1")
	b.until(`window.isSamePage`)
	for i := range 20 {
		b.wantValue("note", fmt.Sprint(i), fmt.Sprintf(`{"amount":%d}`, i))
	}
}

func TestADecisionIsUndoneWithItsEdits(t *testing.T) {
	b := atFirstNote(t, 2)
	b.fill("/amount", "7"+kb.Escape+"a")
	b.at("1")
	b.press("u")
	b.at("0")
	b.holds("[data-path='/amount']", "7")

	b.press("j")
	b.at("1")
	b.press("d" + kb.Enter)
	b.see(".heading", "1 open")
	b.press("u")
	b.at("1")
	b.closeTab()
	b.page.Close()
	b.Item("note", "0")
	b.Item("note", "1")
}

func TestOtherNewsLeavesTheOfferToUndo(t *testing.T) {
	b := atFirstNote(t, 2)
	b.press("a")
	b.at("1")
	b.run(`const field = $("[data-path='/amount']"); field.value = "2.675"; field.dispatchEvent(new Event("input")); $("#approve").click()`)
	b.see("#toast", "clean-ups change this value")
	b.inView("#undo button")
	b.press("u")
	b.at("0")
	b.has("#undo[hidden]")
	b.page.Close()
	b.Item("note", "0")
}

func TestDismissTakesOnlyItsOwnNotice(t *testing.T) {
	b := newBrowser(t, noteTask)
	for _, it := range b.notes(3) {
		b.call(202, "POST /api"+itemPath(it)+"/approve", `{"undoable":true}`, "seq")
		_, err := b.Desk.Discard(t.Context(), it, "finance", "")
		b.Must(err)
		b.page.pending.flush()
	}
	b.enter()
	const failed = `[...document.querySelectorAll("#notices a")].map((a) => a.textContent).join()`
	b.until(failed + ` === "0,1,2"`)
	b.click("#notices p:nth-child(2) button")
	b.until(failed + ` === "0,2"`)
}

func TestAnUndoCallsOffAnApprovalThatWaitsForItsVerdict(t *testing.T) {
	b := atFirstNote(t, 3)
	b.press("a")
	b.at("1")
	release := b.stall(func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/undo") })
	b.run(`const field = $("[data-path='/amount']"); field.value = "7"; field.dispatchEvent(new Event("input"));
		$("#approve").click(); $("#undo button").click()`)
	b.see("#verdict", "Passes")
	release()
	b.at("0")
	b.page.Close()
	b.call(200, "GET /api/items", "", `"total":3`)
}

func TestAnUndoAtTheLastMomentSaysWhatHappened(t *testing.T) {
	t.Parallel()
	s := newSite(t, noteTask)
	for _, it := range s.notes(10) {
		s.call(202, "POST /api"+itemPath(it)+"/approve", `{"undoable":true}`, "seq")
		if err := s.page.pending.undo(it.Seq, "finance"); err == nil {
			t.Fatal("another reviewer has undone it")
		}
		var timeUp sync.WaitGroup
		timeUp.Go(s.page.pending.flush)
		runtime.Gosched()
		err := s.page.pending.undo(it.Seq, support.Name)
		timeUp.Wait()
		if published := s.Outcome("note", it.ID).Status == wire.StatusApproved; published == (err == nil) {
			t.Errorf("the undo gave %v, and published is %v", err, published)
		}
	}
}

func TestADecisionOutlivesItsTab(t *testing.T) {
	b := newBrowser(t, noteTask)
	first := b.notes(2)[0]
	b.enter()
	b.visit("/next")
	b.at("0")
	b.press("a")
	b.see("#open", "1")
	b.closeTab()
	b.call(409, "GET "+itemPath(first), "", "just been approved by support")
	b.call(409, "POST /api"+itemPath(first)+"/discard", "", "just been approved by support")
	b.Item("note", "0")
	b.page.Close()
	if o := b.Outcome("note", "0"); o.Status != wire.StatusApproved {
		t.Errorf("got %+v", o)
	}
}

func TestADecisionIsPublishedWhenItsTimeIsUp(t *testing.T) {
	t.Parallel()
	s := newSite(t, noteTask)
	s.serve(pace{undo: time.Millisecond})
	it := s.notes(1)[0]
	s.call(202, "POST /api"+itemPath(it)+"/approve", `{"undoable":true}`, "seq")
	natstest.Eventually(t, "the approval", func() bool { return s.Outcome("note", "0").Status == wire.StatusApproved })
	s.call(409, "POST /api"+itemPath(it)+"/undo", fmt.Sprintf(`{"seq":%d}`, it.Seq), "too late")
}

func TestAWorkerThatStopsTakesNoDecisionThatItCouldNotPublish(t *testing.T) {
	t.Parallel()
	s := newSite(t, noteTask)
	it := s.notes(1)[0]
	s.page.Close()
	s.call(503, "POST /api"+itemPath(it)+"/approve", `{"undoable":true}`, "emend is stopping")
	s.call(200, "GET /api/items", "", `"total":1`)
}

func TestADecisionThatFailsAsTheWorkerStopsIsLogged(t *testing.T) {
	t.Parallel()
	s := newSite(t, noteTask)
	var log strings.Builder
	s.page.pending.log = zerolog.New(&log)
	it := s.notes(1)[0]
	s.call(202, "POST /api"+itemPath(it)+"/approve", `{"undoable":true}`, "seq")
	_, err := s.Desk.Discard(t.Context(), it, "finance", "")
	s.Must(err)
	s.page.Close()
	if said := log.String(); !strings.Contains(said, "was not published") || !strings.Contains(said, it.Key) {
		t.Errorf("the log says %q", said)
	}
}

func TestADecisionThatFailsIsToldOf(t *testing.T) {
	b := newBrowser(t, noteTask)
	items := b.notes(3)
	b.enter()
	b.visit("/next")
	b.at("0")
	b.press("a")
	b.see("#open", "2")
	_, err := b.Desk.Discard(t.Context(), items[0], "finance", "")
	b.Must(err)
	b.page.pending.flush()
	b.see("#notices", "Your decision on 0 was not published: it was already discarded by finance")
	b.click("#notices button")
	b.lacks("#notices p")

	b.at("1")
	b.cut(isApproval)
	b.press("a")
	b.see("#alerts", "Your decision on 1 may not have been saved: emend cannot be reached")
	b.visit("/dashboard")
	b.click("#alerts a")
	b.at("1")
}

func TestACleanUpIsSeenBeforeItIsApproved(t *testing.T) {
	b := atFirstNote(t, 1)
	b.run(`const field = $("[data-path='/amount']"); field.value = "2.675"; field.dispatchEvent(new Event("input")); $("#approve").click()`)
	b.see("#toast", "clean-ups change this value")
	b.see("#problems", "/amount 2.675 is published as 2.68")
	b.page.pending.flush()
	b.Item("note", "0")
	b.at("0")
	b.press("a")
	b.wantValue("note", "0", `{"amount":2.68}`)
}

func TestWhatWasTypedIsKept(t *testing.T) {
	b := newBrowser(t)
	b.Fallback("order", "1", document, wrong)
	bad := `{"id":"2","text":"x"}`
	b.Send("order", bad)
	b.enter()
	b.visit("/next")
	b.at("1")
	b.fill("/shop", "Shop"+kb.Escape+"a")
	b.has("#overrule[open]")
	b.press("a gift" + kb.Escape)
	b.lacks("dialog[open]")
	b.press("r")
	b.inView("#unsent")
	b.press(kb.Escape)
	b.lacks("dialog[open]")
	b.press("j")
	b.has("#refile")
	b.do(chromedp.SendKeys(chromedp.CSS("#refile textarea"), "mended"))
	b.load(chromedp.Reload())
	<-b.prompts
	b.until(`document.querySelector("#refile textarea").value.includes("mended")`)

	b.press("k")
	b.at("1")
	b.holds("[data-path='/shop']", "Shop")
	b.holds("#overrule input", "a gift")
	b.press("v")
	b.load(chromedp.SendKeys(chromedp.CSS("#raw"), "half"), chromedp.Reload())
	b.see("#verdict", "Not JSON")
	b.until(`document.querySelector("#raw:not([hidden])").value.includes("half")`)
	b.click("#kept button")
	b.holds("[data-path='/shop']", "Corner Shop")
}

func TestARetryThatCannotRunIsRefusedInItsDialog(t *testing.T) {
	b := newBrowser(t)
	b.Stop()
	b.Fast.Price = nil
	b.Work(orderTask)
	it := b.Fallback("order", "1", document, wrong)
	b.enter()
	for _, path := range []string{"/", itemPath(it)} {
		b.visit(path)
		b.click("[data-dialog=retry]")
		b.do(chromedp.SendKeys(chromedp.CSS("[name=usd]"), "1"+kb.Enter))
		b.see("#retry .error", "the model fast has no price")
	}
	b.Answer(document, answer(right))
	b.do(chromedp.SendKeys(chromedp.CSS("[name=model]"), "s"), chromedp.SendKeys(chromedp.CSS("[name=timeout]"), "10"+kb.Enter))
	b.see("#toast", "Sent again")
	b.Drain()
	b.see("h1", "Nothing to review")
	if calls := len(b.Fast.Calls()) + len(b.Strong.Calls()); calls != 2 {
		t.Errorf("%d calls were made", calls)
	}
}
