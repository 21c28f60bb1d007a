package web

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/repairtest"
)

func (b *browser) wantValue(task, id, want string) {
	b.Helper()
	if got := b.decided(task, id); string(got.Value) != want || got.Decision.By != support.Name {
		b.Errorf("%s is %s by %s, want %s", id, got.Value, got.Decision.By, want)
	}
}

func TestReviewByKeyboard(t *testing.T) {
	b := newBrowser(t, `{name: mood, labels: [good, bad]}`)
	b.Fallback("order", "exact", "😀😀\r\n"+document, `{"serial":9007199254740993,"shop":"Corner Shop","lines":[{"what":"total","price":1.10}],"total":0}`)
	b.Fallback("order", "gift", document, wrong)
	b.Fallback("mood", "label", "so-so", "so-so")
	b.Fallback("order", "again", "Kiosk", wrong)
	b.Fallback("order", "junk", "junk", wrong)
	b.enter()
	b.see(".heading", "5 open")

	b.press("s")
	b.see("#verdict", "1 problem")
	b.until(`document.querySelector("mark").textContent === "Corner Shop" && document.querySelector("#form input").dataset.path === "/total"`)
	b.press("e" + kb.End + ".1000000000000000000010")
	b.see("#verdict", "Passes all checks")
	b.press(kb.Escape + "v")
	b.until(`document.querySelector("#raw").value.includes("9007199254740993")`)
	b.press("va")
	b.at("gift")
	b.wantValue("order", "exact", `{"serial":9007199254740993,"shop":"Corner Shop","lines":[{"what":"total","price":1.10}],"total":0.1000000000000000000010}`)

	b.press("a")
	b.see("dialog[open]", "above zero")
	b.press("it was a gift" + kb.Enter)
	b.at("label")
	if d := b.decided("order", "gift").Decision; d.Reason != "it was a gift" || len(d.Overruled) != 1 {
		t.Errorf("got the decision %+v", d)
	}

	b.press("a")
	b.see("#toast", "enter one first")
	b.press("2")
	b.do(chromedp.KeyEvent(kb.Enter, chromedp.KeyModifiers(chromedp.ModifierCtrl)))
	b.see("h1", "again")
	b.wantValue("mood", "label", `"bad"`)

	b.Answer("Kiosk", repairtest.Turn{Text: `{"shop":"Kiosk","total":1}`})
	b.press("rs" + kb.Tab + "2" + kb.Enter)
	b.see("h1", "junk")
	if b.Drain(); b.Outcome("order", "again").Status != repair.FirstTry || len(b.Strong.Calls()) != 1 {
		t.Errorf("the retry gave %+v", b.Outcome("order", "again"))
	}

	b.press("d" + "spam" + kb.Enter)
	b.see("h1", "Nothing to review")
	b.see("#undo", "Discarded junk")
}

func TestTheFormEditsStructure(t *testing.T) {
	b := newBrowser(t)
	it := b.Fallback("order", "1", document, `{"shop":"Corner Shop","__proto__":1,"note":"x","lines":[{"what":"no","price":1},{"what":"Shop","price":2}]}`)
	b.enter()
	b.visit(itemPath(it))
	b.at("1")
	b.press("a")
	b.see("#toast", "cannot be overruled")
	b.click(`[aria-label="Remove __proto__"]`)
	b.click(`[aria-label="Remove lines 0"]`)
	b.click(`[aria-label="Add to lines"]`)
	b.press("total" + kb.Tab + "1e2")
	b.fill("/note", kb.Backspace)
	b.fill("/total", "12,50")
	b.see("#problems", "12,50")
	b.fill("/total", "12.50")
	b.click("[data-path='/paid']")
	b.press("t" + kb.Enter)
	b.see("#verdict", "Passes all checks")

	b.click("[aria-controls=raw]")
	b.do(chromedp.SendKeys(chromedp.CSS("#raw"), ","))
	b.see("#verdict", "Not JSON")
	b.press(kb.Backspace)
	b.click("#approve")
	b.see("h1", "Nothing to review")
	b.wantValue("order", "1", `{"shop":"Corner Shop","note":null,"lines":[{"what":"Shop","price":2},{"what":"total","price":1e2}],"total":12.50,"paid":true}`)
}

func TestTextStaysText(t *testing.T) {
	const markup = `</script></textarea><img id=x src=x>"'{{.}}`
	b := newBrowser(t)
	it := b.Fallback("order", markup, "\n"+markup, fmt.Sprintf(`{"shop":%s,%[1]s:1}`, wire.Text(markup)))
	b.Send("order", markup)
	b.enter()
	for _, path := range []string{"/", itemPath(it), "/items/order/" + wire.MessageKey([]byte(markup))} {
		b.visit(path)
		b.see("main", markup)
		b.until(`!document.getElementById("x")`)
	}
}

func TestAJSONInputIsLaidOutWithItsMarks(t *testing.T) {
	b := newBrowser(t)
	const input = `{"from":["😀, {x}",[]],"name":"Corner Shop"}`
	b.Answer(input, repairtest.Turn{Text: wrong})
	b.Send("order", `{"id":"1","input":`+input+`}`)
	b.enter()
	b.visit("/next")
	b.see("#source", "{\n  \"from\": [\n    \"😀, {x}\",\n    []\n  ],\n")
	b.until(`document.querySelector("mark").textContent === "Corner Shop"`)
}

func TestTheLoserOfARaceIsTold(t *testing.T) {
	b := newBrowser(t)
	it := b.Fallback("order", "1", document, wrong)
	b.enter()
	b.visit(itemPath(it))
	b.see("#verdict", "1 problem")
	_, err := b.Desk.Discard(t.Context(), it, "finance", "")
	b.Must(err)
	b.press("d" + kb.Enter)
	b.see("#alerts", "was not saved: it was already discarded by finance")
}

func TestBadJobsAndBulk(t *testing.T) {
	b := newBrowser(t)
	b.Copy(b.Fallback("order", "1", document, wrong), bulkStep+5)
	b.Send("order", `{"id":"1","input":`+right+`}`)
	b.enter()
	b.visit("/next?reason=id_conflict")
	b.press("e1b" + kb.Enter)
	b.click("#retry .primary")
	b.see("#toast", "Sent again")
	b.has(".queue")
	if b.Drain(); string(b.Outcome("order", "1b").Value) != right {
		t.Errorf("got %+v", b.Outcome("order", "1b"))
	}

	b.visit("/?id=copy")
	b.click("[data-dialog=discard]")
	b.see("dialog[open]", "Discard 205 items?")
	b.click("dialog[open] .danger")
	b.see("#toast", "Discarded: 205 of 205")
	b.Item("order", "1")
}

func TestALongDocumentWithManyLines(t *testing.T) {
	b := newBrowser(t)
	var text strings.Builder
	var lines []string
	for i := range 600 {
		fmt.Fprintf(&text, "part-%d-x\n%s", i, strings.Repeat("𝄞 filler of no account, line upon line of it\n", 37))
		lines = append(lines, fmt.Sprintf(`{"what":"part-%d-x","price":%d}`, i, i))
	}
	lines[599] = `{"what":"nowhere","price":1}`
	value := `{"shop":"filler","total":1,"lines":[` + strings.Join(lines, ",") + `]}`
	b.Stop()
	b.Work(orderTask + "max_output_tokens: 20000")
	it := b.Fallback("order", "long", text.String(), value)
	b.enter()
	b.visit(itemPath(it))
	b.until(`document.querySelector("#form input").dataset.path === "/lines/599/what"`)
	b.fill("/lines/599/what", "part-599-x")
	b.see("#verdict", "Passes all checks")
	b.press(kb.Tab)
	b.do(chromedp.Focus(chromedp.CSS("[data-path='/lines/599/what']")))
	b.see("mark.current", "part-599-x")
	b.until(`(({top}) => top > 0 && top < innerHeight)(document.querySelector("mark.current").getBoundingClientRect())`)
	b.click("#approve")
	b.see("h1", "Nothing to review")
	b.wantValue("order", "long", strings.Replace(value, "nowhere", "part-599-x", 1))
}
