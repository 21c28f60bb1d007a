package web

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/store"
	"github.com/emend/emend/repair/repairtest"
)

const invoiceText = `EXAMPLE PRINT WORKS
Unit 4, Foundry Lane

Invoice PW-2291
Issued 4 May 2031, due in 30 days
All amounts in EUR

Letterpress cards, 500         184.00
Embossed envelopes, 500         96.50
Plate making                    45.00
Courier delivery                18.90
                              -------
Total due                      344.40

Please quote the invoice number with
your payment. Thank you for your order.`

const invoiceReply = `{"vendor":"Example Print Works","number":"PW-2291","date":"2031-05-04","currency":"EUR","lines":[
{"description":"Letterpress cards, 500","amount":184.00},{"description":"Embossed envelopes, 500","amount":69.50},
{"description":"Plate making","amount":45.00},{"description":"Courier delivery","amount":18.90}],"total":344.40}`

// look checks that a page fits a phone. With EMEND_TEST_SCREENSHOTS naming a folder, it saves pictures there.
func (b *browser) look(name string) {
	b.Helper()
	dir := os.Getenv("EMEND_TEST_SCREENSHOTS")
	for _, v := range []struct {
		name, scheme  string
		width, height int64
	}{{"phone", "light", 390, 800}, {"dark", "dark", 1280, 780}, {"light", "light", 1280, 780}} {
		if v.scheme == "dark" && dir == "" { // which is laid out as the light one is
			continue
		}
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: v.scheme}},
		})
		b.Must(err)
		b.do(chromedp.EmulateViewport(v.width, v.height))
		b.until(fmt.Sprint("document.documentElement.scrollWidth <= ", v.width))
		b.until(`[...document.querySelectorAll(".dashboard .card")].every((card) => card.scrollWidth <= card.clientWidth)`)
		if dir != "" {
			png, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
			b.Must(err)
			b.Must(os.WriteFile(filepath.Join(dir, name+"-"+v.name+".png"), png, 0o600))
		}
	}
}

func TestEveryPageFits(t *testing.T) {
	invoice, err := os.ReadFile("../../examples/tasks/invoice.yaml")
	if err != nil {
		t.Fatal(err)
	}
	b := newBrowser(t, string(invoice), `{name: mood, labels: [positive, negative, neutral]}`)
	b.visit("/")
	b.look("signin")
	b.enter()
	b.see("h1", "Nothing to review")
	b.look("empty")

	it := b.Fallback("invoice", "inv-1042", invoiceText, invoiceReply)
	for i, change := range [][2]string{{"Print Works", "Printers"}, {`"EUR"`, `"euro"`}, {`,"total":344.40`, ""}, {"2031-05-04", "4 May"}} {
		b.Fallback("invoice", fmt.Sprint("inv-", 1043+i), invoiceText+strings.Repeat(" ", i+1), strings.NewReplacer(change[0], change[1], "69.50", "96.50").Replace(invoiceReply))
	}
	label := b.Fallback("mood", "ticket-88", "The cards are lovely, but they came a week late.", "mixed")
	b.Send("invoice", `{"id":"inv-1050","input":"x","deadline":"2001-01-01T00:00:00Z"}`)
	bad := `{"id":"inv-1051","text":"Invoice PW-2300"}`
	b.Send("invoice", bad)
	b.Answer("fenced", repairtest.Turn{Text: "```json\n" + `{"shop":"fenced","total":1}` + "\n```"})
	for i := range 40 {
		b.Send("order", fmt.Sprintf(`{"input":%s}`, []string{right, right, right, `"fenced"`}[i%4]))
	}

	b.visit("/")
	b.see(".heading", "8 open")
	b.look("queue")
	b.click("[data-dialog=retry]")
	b.look("bulk")
	b.visit(itemPath(it))
	b.see("#verdict", "2 problems")
	b.do(chromedp.Focus(chromedp.CSS("[data-path='/lines/2/description']")))
	b.look("item")
	b.click("[aria-controls=attempts]")
	b.click("[aria-controls=raw]")
	b.look("attempts")
	b.visit(itemPath(label))
	b.look("label")
	b.visit("/items/invoice/" + wire.MessageKey([]byte(bad)))
	b.look("bad")
	b.Must(b.Store.Fleet.Pause(t.Context(), "mood", store.Pause{Hold: store.Hold{Cause: "paused", Cure: "held until its labels are settled", Since: it.Time, Lasting: true}}))
	b.Must(b.Store.Queue.Enqueue(t.Context(), "unknown", &wire.Job{Input: wire.Text("x")}))
	b.visit("/dashboard?period=1h")
	b.see(".legend", "Rescued 10")
	b.see("section:has(.work)", "no worker knows this task")
	b.look("dashboard")
	b.visit("/results")
	b.look("results")
	b.click(".row")
	b.see(".pair", "fenced")
	b.look("result")
}
