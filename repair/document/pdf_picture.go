package document

import (
	"regexp"
	"unicode/utf8"
)

// Constants of PDFium's interface.
const (
	objectText, objectPath, objectImage, objectForm = 1, 2, 3, 5

	textInvisible = 3
)

// minDrawn is the share of a page's area below which a picture is a logo.
const minDrawn = 0.02

// imageObject spares the pages of a file without images their survey. Such an object's entries are never compressed.
var imageObject = regexp.MustCompile(`/Subtype\s*/Image`)

// hasUnreadPicture reports whether a page that is read as text has images, whose words no scanner has recognised.
func (p *pdfPage) hasUnreadPicture() bool {
	if !p.hasImages {
		return false
	}
	found := p.survey("FPDFPage_CountObjects", "FPDFPage_GetObject", p.handle)
	return found.recognised == 0 && found.images > minDrawn*p.bounds.area()
}

// isPicture reports whether a page says what it has to say in images or outlines: it has little text
// outside its head and foot, where stamps and page numbers go, and they take far more room than that text.
func (p *pdfPage) isPicture(pieces []piece, annotated float32) bool {
	const margin = 0.1 // of the height
	chars, written := 0, float32(0)
	for _, w := range pieces {
		if w.heading != slanted { // a watermark's box is mostly empty
			written += w.area()
		}
		if w.bottom > margin*p.height && w.top < (1-margin)*p.height {
			chars += utf8.RuneCountInString(w.text)
		}
	}
	if chars >= littleText {
		return false
	}
	found := p.survey("FPDFPage_CountObjects", "FPDFPage_GetObject", p.handle)
	drawn := found.images + found.outlines + annotated
	switch {
	case len(pieces) == 0:
		return drawn > 0 || found.texts > 0
	case found.recognised > found.texts && chars >= littleText/5:
		return false
	}
	return drawn > 10*written && drawn > minDrawn*p.bounds.area()
}

// A survey sums up the objects of a page or of a group.
type survey struct {
	images     float32 // their area
	outlines   float32 // the area of paths that may be letters
	texts      int
	recognised int // invisible texts, which a scanner has laid over its image
}

func (p *pdfPage) survey(count, get string, parent uint64) survey {
	const minSegments = 10 // a rule, a frame or a shaded cell has fewer
	var s survey
	for i := range p.int(count, parent) {
		object := p.call(get, parent, uint64(i))
		switch kind := p.int("FPDFPageObj_GetType", object); {
		case kind == objectText && p.int("FPDFTextObj_GetTextRenderMode", object) == textInvisible:
			s.recognised++
		case kind == objectText:
			if box, _ := p.sides("FPDFPageObj_GetBounds", object); box.area() > 0 { // a space has none
				s.texts++
			}
		case kind == objectImage:
			box, _ := p.sides("FPDFPageObj_GetBounds", object)
			s.images += box.area()
		case kind == objectPath && p.int("FPDFPath_CountSegments", object) > minSegments:
			box, _ := p.sides("FPDFPageObj_GetBounds", object)
			s.outlines += box.area()
		case kind == objectForm:
			inner := p.survey("FPDFFormObj_CountObjects", "FPDFFormObj_GetObject", object)
			scale := p.areaScale(object)
			s.images += inner.images * scale
			s.outlines += inner.outlines * scale
			s.texts += inner.texts
			s.recognised += inner.recognised
		}
	}
	return s
}

// areaScale is how much larger a group's content is drawn than it is defined.
func (p *pdfPage) areaScale(group uint64) float32 {
	p.call("FPDFPageObj_GetMatrix", group, p.scratch)
	m := p.floats()
	determinant := m[0]*m[3] - m[1]*m[2]
	return max(determinant, -determinant)
}
