package web

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/emend/emend/repair/repairtest"
)

func answer(text string) repairtest.Turn { return repairtest.Turn{Text: text} }

func TestOneOfManyLabelsIsSearchedAndNoShortcutChangesIt(t *testing.T) {
	labels := []string{"age_limit", "atm_fee", "card_arrival", "lost_card"}
	for i := range 73 {
		labels = append(labels, fmt.Sprint("topic_", i))
	}
	list := "[" + strings.Join(labels, ", ") + "]"
	b := newBrowser(t, "{name: one, labels: "+list+"}", "{name: many, multiple: true, labels: "+list+"}",
		"{name: inner, schema: {type: object, required: [topic], properties: {topic: {enum: "+list+"}}}}")
	b.Fallback("one", "1", "Where is my card?", "no idea")
	b.Fallback("inner", "2", "It is gone", `{"topic":"gone"}`)
	b.Fallback("many", "3", "Both", `["topic_72","gone"]`)
	b.enter()
	b.visit("/next")
	b.at("1")
	b.press("e" + "card")
	b.see(".choices", "card_arrivallost_card")
	b.look("pick")
	b.press(kb.Enter + "a")
	b.wantValue("one", "1", `"card_arrival"`)

	b.at("2")
	b.press("e" + "card" + kb.ArrowDown + kb.ArrowDown)
	b.do(chromedp.KeyEvent(kb.Enter))
	b.see(".pick", "lost_card")
	b.press("a")
	b.wantValue("inner", "2", `{"topic":"lost_card"}`)

	b.at("3")
	b.inView(".labels label:has(:checked)")
	b.press("e" + "atm" + kb.Tab + " " + "a")
	b.wantValue("many", "3", `["atm_fee","topic_72"]`)
}

func TestTheFormChangesABranchAndAddsAKey(t *testing.T) {
	b := newBrowser(t, `
name: payment
budget: {attempts: 1}
schema:
  type: object
  required: [method, taxes, reference]
  properties:
    method: {$ref: "#/$defs/method"}
    taxes: {type: object, minProperties: 1, additionalProperties: {type: number}}
    reference: {anyOf: [{type: string, minLength: 3}, {type: number}, {type: "null"}]}
  $defs:
    method:
      oneOf:
        - {type: object, additionalProperties: false, required: [kind, last4], properties: {kind: {const: card}, payer: {type: string}, last4: {type: string}}}
        - {type: object, additionalProperties: false, required: [kind, iban], properties: {kind: {const: bank}, payer: {type: string}, iban: {type: string}}}
`)
	it := b.Fallback("payment", "1", "Paid by transfer", `{"method":{"kind":"card","payer":"Corner Shop","last4":"0000"},"taxes":{},"reference":"x"}`)
	b.enter()
	b.visit(itemPath(it))
	b.click(`[title="Kind of method"]`)
	b.press("bank" + kb.Enter)
	b.fill("/method/iban", "XX00")
	b.click(`[title="Kind of reference"]`)
	b.press("num" + kb.Enter + "42")
	b.do(chromedp.SendKeys(chromedp.CSS(`[aria-label="New key of taxes"]`), "vat"+kb.Enter))
	b.press("1.90")
	b.see("#verdict", "Passes all checks")
	b.click("#approve")
	b.wantValue("payment", "1", `{"method":{"kind":"bank","payer":"Corner Shop","iban":"XX00"},"taxes":{"vat":1.90},"reference":42}`)
}

func TestARowIsRemovedOnceAndPutBackInASteadyForm(t *testing.T) {
	b := newBrowser(t)
	it := b.Fallback("order", "1", document, `{"shop":"Shop","lines":[{"what":"Corner","price":1},{"what":"Shop","price":2},{"what":"total","price":3}],"total":0}`)
	b.enter()
	b.visit(itemPath(it))
	b.see("#verdict", "1 problem")
	const top = `document.querySelector("[data-path='/total']").getBoundingClientRect().top`
	b.run("window.was = " + top)
	b.fill("/total", "6")
	b.see("#verdict", "Passes all checks")
	b.until("window.was === " + top)

	b.click(`[aria-label="Remove lines 0"]`)
	b.clickAgain(`[aria-label="Remove lines 0"]`)
	b.holds("[data-path='/lines/0/what']", "Shop")
	b.fill("/lines/0/price", "5"+kb.Escape+"z")
	b.holds("[data-path='/lines/0/what']", "Corner")
	b.press("a")
	b.wantValue("order", "1", `{"shop":"Shop","lines":[{"what":"Corner","price":1},{"what":"Shop","price":5},{"what":"total","price":3}],"total":6}`)
}

func TestAmountsAreMarkedOnTheirOwnLines(t *testing.T) {
	b := newBrowser(t, `{name: till, grounded: [/lines/*/amount], flag: {when: "true", message: look}, schema: {type: object, properties: {lines: {type: array}}}}`)
	it := b.Fallback("till", "1", "12 High St, Unit 5\nCoffee 5.00\nTea 5.00\nCake 12.00",
		`{"lines":[{"what":"Coffee","amount":5},{"what":"Tea","amount":5},{"what":"Cake","amount":12}]}`)
	b.enter()
	b.visit(itemPath(it))
	b.until(`[...document.querySelectorAll("mark")].map((m) => m.textContent + m.title).join() === "5.00/lines/0/amount,5.00/lines/1/amount,12.00/lines/2/amount"`)
}

func TestTheLeastSureFieldLeadsAndTheExamplesAreAtHand(t *testing.T) {
	b := newBrowser(t, `
name: receipt
confidence: {min: 0.9}
learn: {}
schema: {type: object, required: [shop, town, total], properties: {shop: {type: string}, town: {type: string}, total: {type: number}}}
`)
	const reply = `{"shop":"Kiosk","town":"Graz","total":12}`
	unsure := func(id, text string) {
		b.Answer(text, repairtest.Doubting(reply, map[string]float64{"Kiosk": 0.3, "12": 0.1}))
		b.Send("receipt", fmt.Sprintf(`{"id":%q,"input":%q}`, id, text))
	}
	unsure("taught", "Kiosk in Graz, 21 for the first")
	_, err := b.Desk.Approve(t.Context(), b.Item("receipt", "taught"), "finance", []byte(`{"shop":"Kiosk","town":"Graz","total":21}`), "")
	b.Must(err)
	b.Stop()
	b.Work(b.tasks...) // a worker that starts has learnt all approvals
	unsure("next", "Kiosk in Graz, 12 for the second")

	b.enter()
	b.visit(itemPath(b.Item("receipt", "next")))
	b.see("#verdict", "Passes all checks")
	b.see("#problems", "/total is the least sure")
	b.until(`[...document.querySelectorAll("#form input")].map((e) => e.dataset.path + e.matches(".unsure")).join() === "/totaltrue,/shoptrue,/townfalse"`)
	b.press("x")
	b.see("#examples", "21 for the first")
	b.see("#examples .reply", `"total": 21`)
	b.look("unsure")
	b.click("[aria-controls=transcript]")
	b.see("#transcript", "12 for the second")
	b.see("#transcript .reply", reply)
}

func TestAPhoneShowsTheSourceTheFieldAndTheProblemsTogether(t *testing.T) {
	b := newBrowser(t)
	it := b.Fallback("order", "1", strings.Repeat("a line of no account\n", 80)+document, wrong)
	for i := range 6 {
		b.Fallback("order", fmt.Sprint("other-", i), fmt.Sprint(document, i), fmt.Sprintf(`{"shop":"Shop","total":1,"unknown_member_%d":1}`, i))
	}
	b.do(chromedp.EmulateViewport(390, 700, chromedp.EmulateMobile, chromedp.EmulateTouch))
	b.enter()
	b.visit(itemPath(it))
	b.see("#verdict", "1 problem")
	b.do(chromedp.Focus(chromedp.CSS("[data-path='/shop']")))
	for _, part := range []string{"mark.current", "[data-path='/shop']", "#problems li", "#approve"} {
		b.inView(part)
	}
	b.has("[data-path='/total'][inputmode=decimal]")
	b.visit("/?task=order&reason=attempts&path=/unknown_member_5")
	b.inView(".causes [aria-current=true]")
}
