package web

import (
	"fmt"
	"image"
	_ "image/jpeg"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/emend/emend/consumer/wire"
	"github.com/emend/emend/internal/review"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/document/documenttest"
	"github.com/emend/emend/repair/repairtest"
)

// pdfItem is the review item of a PDF with the shop on its first page, and what was bought low on its second.
func (s *site) pdfItem() *review.Item {
	pdf := documenttest.PDF(
		documenttest.Page{Width: 400, Height: 800, Texts: []documenttest.Text{{X: 40, Y: 80, Size: 16, S: "Corner Shop"}}},
		documenttest.Page{Width: 400, Height: 800, Texts: []documenttest.Text{{X: 40, Y: 80, S: "Tea"}, {X: 200, Y: 720, S: "Bread"}}},
	)
	reply := `{"shop":"Corner Shop","lines":[{"what":"Bread","price":2}],"total":0}`
	files := []wire.File{{Name: `<b>"bill".pdf`, Data: pdf}}
	var read repair.State
	s.Must(read.ReadFiles(s.Context(), repair.Input{}, files))
	s.Answer(read.Contents().Text, repairtest.Turn{Text: reply})
	s.SendJob("order", wire.Job{ID: "bill", Files: files})
	return s.Item("order", "bill")
}

func TestPagesAndFilesAreServedOnlyToReviewers(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	it := s.pdfItem()
	link := func(part string) string { return fmt.Sprintf("GET %s/%s?seq=%d", itemPath(it), part, it.Seq) }
	s.fetch(401, link("pages/0"), "")
	s.fetch(401, link("files/0"), "")

	picture, _, err := image.DecodeConfig(strings.NewReader(s.call(200, link("pages/1"), "", "")))
	if err != nil || picture.Height < picture.Width {
		t.Errorf("the page is %+v, %v", picture, err)
	}
	file, header := s.fetch(200, link("files/0"), "", "Authorization", "Bearer "+support.Token)
	if file != string(it.Job.Files[0].Data) || !strings.HasPrefix(header.Get("Content-Disposition"), "attachment;") {
		t.Errorf("the file comes with %v", header)
	}
	s.call(400, link("pages/2"), "", "")
	s.call(400, link("files/1"), "", "")
	s.call(400, link("pages/-1"), "", "")
	if shown := s.call(200, "GET /api"+itemPath(it), "", `"bytes":`); strings.Contains(shown, `"data"`) {
		t.Errorf("the API sends the file's data: %.300s", shown)
	}
}

func TestReviewShowsThePageWithTheFocusedValueMarked(t *testing.T) {
	b := newBrowser(t)
	it := b.pdfItem()
	b.SendJob("order", wire.Job{ID: "cut", Files: []wire.File{{Name: "cut.pdf", Data: []byte("%PDF-1.7")}}})
	link := b.url + itemPath(b.Item("order", "cut")) + "#" + support.Token
	_, _ = chromedp.Run(b.ctx, chromedp.Evaluate[string]("location.href = '"+link+"'"))
	b.see(".badge", "Unreadable")
	b.see(".files", "Download cut.pdf")

	b.visit(itemPath(it))
	b.see(".pager", `<b>"bill".pdf, page 1 of 2`)
	b.see("#verdict", "1 problem")

	// markedAt waits for the current box to be in view, and to start at these shares of the picture.
	markedAt := func(left, top float64) {
		b.Helper()
		b.until(fmt.Sprintf(`(() => {
			const [image, box, pane] = [".sheet img", ".box.current", "#document"].map((s) => document.querySelector(s));
			const [i, b, p] = [image, box, pane].map((e) => e.getBoundingClientRect());
			const near = (a, b) => Math.abs(a - b) < 0.02;
			return image.naturalWidth && near((b.left - i.left) / i.width, %v) && near((b.top - i.top) / i.height, %v) &&
				b.top >= p.top && b.bottom <= p.bottom;
		})()`, left, top))
	}
	b.click("[data-path='/lines/0/what']")
	b.see(".pager", "page 2 of 2")
	markedAt(0.5, 0.89)

	b.fill("/lines/0/what", "Tea")
	b.until(`Math.abs(parseFloat(document.querySelector(".box.current").style.top) - 9) < 2`)
	b.click("[data-path='/shop']")
	b.see(".pager", "page 1 of 2")
	markedAt(0.1, 0.085)
	b.look("document")
}
