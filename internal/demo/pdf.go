package demo

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/emend/emend/repair/document/documenttest"
)

// The layout of a printed invoice, in points.
const (
	pageWidth, pageHeight = 420, 420
	margin                = 40
	lineHeight            = 24
	textSize              = 11

	// All digits of Helvetica are this wide.
	digitWidth = 0.556 * textSize
)

var charge = regexp.MustCompile(`^(.*\S) +(\d+\.\d\d)$`)

// printInvoice sets the text of an invoice as a PDF: its first line as the heading, and its amounts in a column.
func printInvoice(text string) []byte {
	heading, rest, _ := strings.Cut(text, "\n")
	y := margin + lineHeight*1.0
	page := documenttest.Page{
		Width: pageWidth, Height: pageHeight,
		Texts:   []documenttest.Text{{X: margin, Y: y, Size: 20, Bold: true, S: heading}},
		Content: fmt.Sprintf("q 0.2 0.3 0.6 rg 0 %d %d 12 re f Q", pageHeight-12, pageWidth),
	}
	for line := range strings.Lines(rest) {
		y += lineHeight
		label := documenttest.Text{X: margin, Y: y, Size: textSize, S: strings.TrimSpace(line)}
		parts := charge.FindStringSubmatch(label.S)
		if parts == nil {
			page.Texts = append(page.Texts, label)
			y += lineHeight / 2
			continue
		}
		label.S = parts[1]
		label.Bold = strings.HasPrefix(label.S, "Total")
		amount := label
		amount.S = parts[2]
		amount.X = pageWidth - margin - digitWidth*float64(len(amount.S))
		page.Texts = append(page.Texts, label, amount)
	}
	return documenttest.PDF(page)
}
