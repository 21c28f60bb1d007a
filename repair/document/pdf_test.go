package document_test

import (
	"context"
	"errors"
	"fmt"
	"image"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/emend/emend/repair/document"
	made "github.com/emend/emend/repair/document/documenttest"
)

// cells sets texts on one line, 100 points apart.
func cells(y float64, texts ...string) (line []made.Text) {
	for i, text := range texts {
		line = append(line, made.Text{X: 50 + 100*float64(i), Y: y, S: text})
	}
	return line
}

const (
	leftProse  = "The supplier shall deliver all of the\ngoods to the buyer at the address that\nis named in the order, and shall bear\nthe risk of their loss until they are"
	rightProse = "accepted there. The buyer shall pay\nwithin thirty days of the invoice, or\nowe interest at the rate that the law\nof the supplier's country lays down."
)

func TestPDFText(t *testing.T) {
	backwards := slices.Concat(cells(100, "Item", "Count", "Price"), cells(112, "Bolt", "12", "3.50"))
	slices.Reverse(backwards)
	tests := []struct {
		name string
		page made.Page
		want string
	}{
		{"rows come from places, not from the order of drawing", made.Page{Texts: backwards}, "Item\tCount\tPrice\nBolt\t12\t3.50"},
		{"an empty cell keeps its column", made.Page{Texts: slices.Concat(
			cells(100, "Day", "Debit", "Credit"), cells(112, "1 May", "5.00"), cells(124, "2 May", "", "7.00"))},
			"Day\tDebit\tCredit\n1 May\t5.00\n2 May\t\t7.00"},
		{"a wrapped cell stays whole", made.Page{Texts: slices.Concat(
			made.Lines(50, 100, "Hinge set\nin brass"), cells(100, "", "2", "8.00"), cells(124, "Bolt", "1", "0.50"))},
			"Hinge set in brass\t2\t8.00\nBolt\t1\t0.50"},
		{"a line of its own is not pulled into the row above", made.Page{Texts: slices.Concat(
			cells(100, "Hinge", "2", "8.00"), cells(112, "Spare parts"))}, "Hinge\t2\t8.00\nSpare parts"},
		{"close numbers stay two, and a grouped one stays one", made.Page{Texts: []made.Text{
			{X: 50, Y: 100, S: "2"}, {X: 61, Y: 100, S: "150,00"}, {X: 50, Y: 112, S: "2 150,00"}}}, "2\t150,00\n2 150,00"},
		{"digits spaced into two cells", made.Page{Content: "BT /F1 10 Tf 80 Tc 50 700 Td (12) Tj ET"}, "1\t2"},
		{"a raised digit is no part of a number", made.Page{Texts: []made.Text{
			{X: 50, Y: 100, S: "100"}, {X: 66.7, Y: 96, Size: 6, S: "1"}}}, "100 1"},
		{"a hyphen at a line's end stays", made.Page{Texts: made.Lines(50, 100, "by SEPA-\nLastschrift for 5 €")},
			"by SEPA-\nLastschrift for 5 €"},
		{"paragraphs", made.Page{Texts: made.Lines(50, 100, "one\n\ntwo")}, "one\n\ntwo"},
		{"prose in two columns", made.Page{Texts: slices.Concat(
			made.Lines(150, 80, "A heading that runs across both of the columns below"),
			made.Lines(300, 105, rightProse), made.Lines(50, 100, leftProse))},
			"A heading that runs across both of the columns below\n\n" + leftProse + "\n\n" + rightProse},
		{"a table of long cells is no prose", made.Page{Texts: slices.Concat(
			made.Lines(50, 100, strings.Repeat("Stainless steel hinge set\n", 4)),
			made.Lines(300, 100, strings.Repeat("Delivered to the north site\n", 4)))},
			strings.TrimSpace(strings.Repeat("Stainless steel hinge set\tDelivered to the north site\n", 4))},
		{"a page that viewers turn", made.Page{Rotate: 90, Texts: []made.Text{
			{X: 112, Y: 800, Angle: 90, S: "Total due"}, {X: 112, Y: 600, Angle: 90, S: "9"}, {X: 100, Y: 800, Angle: 90, S: "Invoice"}}},
			"Invoice\nTotal due\t9"},
		{"a page that is upside down", made.Page{Rotate: 180, Texts: cells(100, "Total due", "9.50")}, "Total due\t9.50"},
		{"notes in the margin and watermarks stay out of rows", made.Page{Texts: append(cells(400, "Total due", "9.50"),
			made.Text{X: 20, Y: 410, Angle: 90, S: "Form 7"}, made.Text{X: 100, Y: 420, Angle: 45, Size: 40, S: "COPY"})},
			"Total due\t9.50\n\nForm 7\n\nCOPY"},
		{"filled fields", made.Page{Texts: made.Lines(50, 100, "Name\nInsured\nSmoker"), Fields: []made.Field{
			{X: 150, Y: 103, Value: "Example Ltd"}, {X: 150, Y: 115, CheckBox: true, Value: "Yes"},
			{X: 150, Y: 127, CheckBox: true, Value: "Off"}}}, "Name\tExample Ltd\nInsured\t[x]\nSmoker\t[ ]"},
		{"what is cropped off", made.Page{Entries: "/CropBox [0 0 140 842]", Texts: cells(100, "kept", "cut")}, "kept"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			d := read(t, "a.pdf", made.PDF(tt.page))
			wantText(t, d, tt.want)
			if d.Pages[0].Picture {
				t.Error("taken for a picture")
			}
		})
	}
}

func TestPDFPictures(t *testing.T) {
	scan := corners(60, 80)
	prose := made.Lines(50, 200, strings.Repeat(leftProse+"\n", 3))
	outline := "100 100 m " + strings.Repeat("120 130 l 110 100 l ", 10) + "f\n"
	tests := []struct {
		name string
		page made.Page
		want bool
	}{
		{"a scan", made.Page{Image: scan}, true},
		{"a scan with a stamp and a number", made.Page{Image: scan, Texts: append(cells(400, "RECEIVED 4 May"), cells(820, "3")...)}, true},
		{"a scan with a long foot", made.Page{Image: scan, Texts: made.Lines(50, 785, strings.Repeat(strings.Repeat("small print ", 9)+"\n", 4))}, true},
		{"letters drawn as outlines", made.Page{Content: outline}, true},
		{"a font without characters", made.Page{Content: "BT /F3 10 Tf 50 700 Td <002400450046004700480049> Tj ET"}, true},
		{"a blank page", made.Page{}, false},
		{"a rule", made.Page{Content: "50 50 400 1 re f"}, false},
		{"a short text under a logo", made.Page{Image: scan, ImageHeight: 40, Texts: made.Lines(50, 200, leftProse)}, false},
		{"text on a letterhead", made.Page{Image: scan, Texts: prose}, false},
		{"a scan with recognised text", made.Page{Image: scan, Content: "BT 3 Tr /F1 8 Tf 50 500 Td (" + strings.Repeat("words ", 15) + ") Tj ET"}, false},
	}
	for _, tt := range tests {
		if d := read(t, "a.pdf", made.PDF(made.Page{Texts: prose}, tt.page)); len(d.Pages) != 2 || d.Pages[1].Picture != tt.want {
			t.Errorf("%s: want picture %t in %+v", tt.name, tt.want, d.Text[d.Pages[0].End:])
		}
	}
}

func TestBoxIsWhereThePageShowsTheText(t *testing.T) {
	for _, rotate := range []int{0, 90, 180, 270} {
		d := read(t, "a.pdf", made.PDF(made.Page{
			Rotate: rotate, Entries: "/CropBox [20 500 300 800]", Texts: []made.Text{{X: 60, Y: 100, Size: 20, S: "Hg 12"}},
		}))
		box, _ := d.Box(0, len(d.Text))
		picture := render(t, d, 0)
		var ink image.Rectangle
		size := picture.Bounds().Size()
		for i := range size.X * size.Y {
			if red, _, _, _ := picture.At(i%size.X, i/size.X).RGBA(); red < 0x8000 {
				ink = ink.Union(image.Rect(i%size.X, i/size.X, i%size.X+1, i/size.X+1))
			}
		}
		x, y := float64(size.X), float64(size.Y)
		off := max(math.Abs(box.Left-float64(ink.Min.X)/x), math.Abs(box.Right-float64(ink.Max.X)/x),
			math.Abs(box.Top-float64(ink.Min.Y)/y), math.Abs(box.Bottom-float64(ink.Max.Y)/y))
		if off > 0.025 {
			t.Errorf("turned by %d: box %v, ink %v of %v", rotate, box, ink, size)
		}
	}
}

func TestScanIsRenderedInItsColoursAndWithinTheSize(t *testing.T) {
	d := read(t, "a.pdf", made.PDF(made.Page{Width: 14000, Height: 14000, Image: corners(64, 64)}))
	picture := render(t, d, 0)
	if got := cornersOf(picture); got != "RGBW" || picture.Bounds().Dx() > 1568 {
		t.Errorf("corners %s, size %v", got, picture.Bounds())
	}
}

func TestStoppedPDFLeavesTheNextReadable(t *testing.T) {
	heavy := one("a.pdf", made.PDF(made.Page{Content: strings.Repeat("1 1 m 9 9 l S\n", 1_000_000)}))
	t.Run("time limit", func(t *testing.T) {
		document.SetPageTime(t, time.Nanosecond)
		_, err := document.Read(t.Context(), heavy, document.Options{})
		wantRefusal(t, err, "a.pdf", document.TooLarge, "takes more than")
	})
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if _, err := document.Read(ctx, heavy, document.Options{}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("after the caller's deadline: %v", err)
	}
	wantText(t, read(t, "a.pdf", made.TextPDF("next")), "next")
}

func TestWaitingForACoreMakesNoPageTooSlow(t *testing.T) {
	document.SetPageTime(t, 100*time.Microsecond)
	document.Starve(t)
	read(t, "a.pdf", densePDF(2))
}

func TestAPictureOnAPageOfTextIsNamedAsOmitted(t *testing.T) {
	scan := corners(60, 80)
	prose := made.Lines(50, 500, strings.Repeat(leftProse+"\n", 3))
	d := read(t, "a.pdf", made.PDF(
		made.Page{Image: scan, ImageHeight: 10, Texts: prose},
		made.Page{Image: scan, ImageHeight: 400, Texts: prose},
		made.Page{Image: scan},
		made.Page{Image: scan, Content: "BT 3 Tr /F1 8 Tf 50 500 Td (" + strings.Repeat("words ", 15) + ") Tj ET"},
	))
	if !slices.Equal(d.Omitted, []string{"a.pdf/picture on page 2"}) {
		t.Errorf("omitted: %q", d.Omitted)
	}
}

func densePDF(pages int) []byte {
	texts := make([]string, pages)
	for i := range texts {
		texts[i] = strings.Repeat(fmt.Sprintf("Clause %d says that the supplier shall deliver the goods to the buyer's address.\n", i), 45)
	}
	return made.TextPDF(texts...)
}

func TestReadsSideBySideAgree(t *testing.T) {
	data := densePDF(3)
	want := read(t, "a.pdf", data)
	var readers sync.WaitGroup
	for range 8 {
		readers.Go(func() {
			got, err := document.Read(t.Context(), one("a.pdf", data), document.Options{})
			if err != nil || got.Text != want.Text {
				t.Errorf("another text, or %v", err)
				return
			}
			a, _ := got.Box(100, 200)
			if b, _ := want.Box(100, 200); a != b {
				t.Errorf("boxes %v and %v", a, b)
			}
		})
	}
	readers.Wait()
}

func BenchmarkPDF(b *testing.B) {
	read(b, "a.pdf", made.TextPDF("PDFium is compiled before the clock starts"))
	for _, pages := range []int{100, 1000} {
		data := densePDF(pages)
		b.Run(fmt.Sprint(pages), func(b *testing.B) {
			b.ReportAllocs()
			report := document.ReportPages(b)
			for b.Loop() {
				read(b, "a.pdf", data)
			}
			report(b.N * pages)
		})
	}
}
