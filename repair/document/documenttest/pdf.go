// Package documenttest writes small PDF, Word and Excel files, for tests and demos.
// The same arguments give the same bytes.
package documenttest

import (
	"bytes"
	"cmp"
	"fmt"
	"image"
	"image/jpeg"
	"math"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
)

// A Page is a page of a PDF. Lengths are in points, and places are from the top left corner.
type Page struct {
	Width, Height float64 // zero means A4
	Rotate        int     // clockwise degrees by which viewers turn the page
	Image         image.Image
	ImageHeight   float64 // Image fills the page's width, and this much from the top; zero means all
	Texts         []Text
	Fields        []Field
	Content       string // more drawing operators; the fonts are /F1, /F2 (bold) and /F3 (no Unicode)
	Entries       string // more entries of the page's dictionary
}

// A Text is one line in Helvetica. It may use the characters of Windows-1252.
type Text struct {
	X, Y  float64 // where its baseline starts
	Size  float64 // zero means 10
	Bold  bool
	Angle float64 // degrees, anticlockwise
	S     string
}

// A Field is a filled field of a form.
type Field struct {
	X, Y     float64 // its bottom left corner
	Value    string  // of a check box, "Yes" or "Off"
	CheckBox bool
}

// Lines sets the lines of a text one below the other, from x and y.
func Lines(x, y float64, text string) []Text {
	var lines []Text
	for i, line := range strings.Split(text, "\n") {
		lines = append(lines, Text{X: x, Y: y + 12*float64(i), S: line})
	}
	return lines
}

// TextPDF makes a PDF with a page for each text. A page has room for 60 lines of about 90 characters.
func TextPDF(texts ...string) []byte {
	pages := make([]Page, len(texts))
	for i, text := range texts {
		pages[i].Texts = Lines(56, 64, text)
	}
	return PDF(pages...)
}

const fonts = `/Font <<
/F1 << /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>
/F2 << /Type /Font /Subtype /Type1 /BaseFont /Helvetica-Bold /Encoding /WinAnsiEncoding >>
/F3 << /Type /Font /Subtype /Type0 /BaseFont /Glyphs /Encoding /Identity-H /DescendantFonts [
  << /Type /Font /Subtype /CIDFontType2 /BaseFont /Glyphs /DW 500 >> ] >> >>`

// PDF makes a PDF of the pages.
func PDF(pages ...Page) []byte {
	w := &pdfWriter{objects: make([]string, 2)} // the catalog and the list of pages come first
	var kids []string
	for _, page := range pages {
		kids = append(kids, w.page(page))
	}
	form := ""
	if len(w.fields) > 0 {
		form = fmt.Sprintf("/AcroForm << /Fields %v /DA (/F1 10 Tf) /DR << %s >> >>", w.fields, fonts)
	}
	w.objects[0] = fmt.Sprintf("<< /Type /Catalog /Pages 2 0 R %s >>", form)
	w.objects[1] = fmt.Sprintf("<< /Type /Pages /Count %d /Kids %v >>", len(kids), kids)

	var file, table bytes.Buffer
	file.WriteString("%PDF-1.4\n%\xe2\xe3\xcf\xd3\n")
	for i, object := range w.objects {
		fmt.Fprintf(&table, "%010d 00000 n \n", file.Len())
		fmt.Fprintf(&file, "%d 0 obj\n%s\nendobj\n", i+1, object)
	}
	size := len(w.objects) + 1
	start := file.Len()
	fmt.Fprintf(&file, "xref\n0 %d\n0000000000 65535 f \n%s", size, table.Bytes())
	fmt.Fprintf(&file, "trailer\n<< /Size %d /Root 1 0 R >>\nstartxref\n%d\n%%%%EOF\n", size, start)
	return file.Bytes()
}

type pdfWriter struct {
	objects []string
	fields  []string
}

// add returns a reference to the new object.
func (w *pdfWriter) add(format string, args ...any) string {
	w.objects = append(w.objects, fmt.Sprintf(format, args...))
	return fmt.Sprintf("%d 0 R", len(w.objects))
}

func (w *pdfWriter) stream(entries string, data []byte) string {
	return w.add("<< %s /Length %d >>\nstream\n%s\nendstream", entries, len(data), data)
}

func (w *pdfWriter) page(p Page) string {
	width, height := cmp.Or(p.Width, 595), cmp.Or(p.Height, 842)
	var content bytes.Buffer
	images := ""
	if p.Image != nil {
		images = "/XObject << /I " + w.image(p.Image) + " >>"
		imageHeight := cmp.Or(p.ImageHeight, height)
		fmt.Fprintf(&content, "q %.2f 0 0 %.2f 0 %.2f cm /I Do Q\n", width, imageHeight, height-imageHeight)
	}
	for _, t := range p.Texts {
		font := "/F1"
		if t.Bold {
			font = "/F2"
		}
		sin, cos := math.Sincos(t.Angle * math.Pi / 180)
		fmt.Fprintf(&content, "BT %s %.2f Tf %.4f %.4f %.4f %.4f %.2f %.2f Tm %s Tj ET\n",
			font, cmp.Or(t.Size, 10), cos, sin, -sin, cos, t.X, height-t.Y, literal(t.S))
	}
	content.WriteString(p.Content)
	first := len(w.fields)
	for _, f := range p.Fields {
		w.fields = append(w.fields, w.field(f, height))
	}
	return w.add("<< /Type /Page /Parent 2 0 R /MediaBox [0 0 %.2f %.2f] /Rotate %d /Contents %s\n"+
		"/Annots %v /Resources << %s %s >> %s >>",
		width, height, p.Rotate, w.stream("", content.Bytes()), w.fields[first:], fonts, images, p.Entries)
}

func (w *pdfWriter) field(f Field, pageHeight float64) string {
	width, value := 150.0, "/FT /Tx /V "+literal(f.Value)
	if f.CheckBox {
		empty := w.stream("/Subtype /Form /BBox [0 0 12 12]", nil)
		width, value = 12, fmt.Sprintf("/FT /Btn /V /%s /AS /%[1]s /AP << /N << /Yes %s >> >>", f.Value, empty)
	}
	bottom := pageHeight - f.Y
	return w.add("<< /Type /Annot /Subtype /Widget /F 4 /T (field%d) /Rect [%.2f %.2f %.2f %.2f] %s >>",
		len(w.fields), f.X, bottom, f.X+width, bottom+12, value)
}

func (w *pdfWriter) image(picture image.Image) string {
	var data bytes.Buffer
	if err := jpeg.Encode(&data, picture, nil); err != nil {
		panic(err)
	}
	colours := "/DeviceRGB"
	if _, isGray := picture.(*image.Gray); isGray {
		colours = "/DeviceGray"
	}
	size := picture.Bounds().Size()
	return w.stream(fmt.Sprintf("/Subtype /Image /Width %d /Height %d /ColorSpace %s /BitsPerComponent 8 "+
		"/Filter /DCTDecode", size.X, size.Y, colours), data.Bytes())
}

func literal(text string) string {
	encoded, _ := encoding.ReplaceUnsupported(charmap.Windows1252.NewEncoder()).String(text)
	return "(" + strings.NewReplacer(`\`, `\\`, "(", `\(`, ")", `\)`).Replace(encoded) + ")"
}
