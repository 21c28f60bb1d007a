package document

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"math"
	"slices"
)

// Constants of PDFium's interface.
const (
	errorPassword, errorSecurity = 4, 5
	formNone, formDynamic        = 0, 2
	formInfoBytes                = 256 // more than an FPDF_FORMFILLINFO has
	drawAnnotations, drawRGB     = 0x01, 0x10
)

// A pdf is an open file.
type pdf struct {
	*engine
	document, form uint64
	pages          int
	hasImages      bool
}

func withPDF(ctx context.Context, data []byte, use func(*pdf) error) error {
	// PDFium would show what it can find of a file that is cut off, and say nothing of the rest.
	if !hasEnd(data) {
		return damaged("PDF")
	}
	return withEngine(ctx, func(e *engine) error {
		file := e.allocate(len(data))
		copy(e.bytes(file, len(data)), data)
		p := &pdf{engine: e, document: e.call("FPDF_LoadMemDocument", file, uint64(len(data)), 0)}
		if p.document == 0 {
			if code := e.int("FPDF_GetLastError"); code == errorPassword || code == errorSecurity {
				return refuse(Locked, "the PDF is locked with a password or a certificate")
			}
			return damaged("PDF")
		}
		if p.pages = e.int("FPDF_GetPageCount", p.document); p.pages < 1 {
			return refuse(Broken, "the PDF has no pages")
		}
		if err := p.openForm(); err != nil {
			return err
		}
		return use(p)
	})
}

// hasEnd reports whether a trailer follows the last object.
func hasEnd(data []byte) bool {
	tail := data[max(0, bytes.LastIndex(data, []byte(" obj"))):]
	return bytes.Contains(tail, []byte("%%EOF")) || bytes.Contains(tail, []byte("trailer"))
}

func (p *pdf) openForm() error {
	switch p.int("FPDF_GetFormType", p.document) {
	case formNone:
		return nil
	case formDynamic:
		return refuse(Unknown, "a dynamic XFA form has no pages of its own: print it to PDF")
	}
	info := p.allocate(formInfoBytes)
	copy(p.bytes(info, 1), []byte{1}) // its version; it has no callbacks
	p.form = p.call("FPDFDOC_InitFormFillEnvironment", p.document, info)
	return nil
}

func readPDF(ctx context.Context, f *fileReader) error {
	return withPDF(ctx, f.Data, func(p *pdf) error {
		if err := f.expect(p.pages, 0); err != nil {
			return err
		}
		embedded := p.int("FPDFDoc_GetAttachmentCount", p.document)
		if embedded > 0 && p.pages == 1 && bytes.Contains(f.Data, []byte("/Collection")) {
			return refuse(Unknown, "a PDF portfolio is only a cover for other files: take them out")
		}
		for i := range min(embedded, f.options.MaxPages) {
			f.omit(p.text("FPDFAttachment_GetName", p.call("FPDFDoc_GetAttachment", p.document, uint64(i))))
		}
		p.hasImages = imageObject.Match(f.Data)
		for i := range p.pages {
			if err := p.withPage(i+1, func(page *pdfPage) error { return page.read(f) }); err != nil {
				return err
			}
		}
		return nil
	})
}

// A pdfPage is an open page.
type pdfPage struct {
	*pdf
	handle        uint64
	bounds        rect // in the PDF's own space, where y grows upwards
	turns         int  // clockwise quarter turns from there to upright
	width, height float32
}

func (p *pdf) withPage(number int, use func(*pdfPage) error) error {
	p.watch.restart()
	page := &pdfPage{pdf: p, handle: p.call("FPDF_LoadPage", p.document, uint64(number-1))}
	if page.handle == 0 {
		return refuse(Broken, "page %d is damaged or missing", number)
	}
	defer p.call("FPDF_ClosePage", page.handle)
	if p.form != 0 {
		p.call("FORM_OnAfterLoadPage", page.handle, p.form)
		defer p.call("FORM_OnBeforeClosePage", page.handle, p.form)
	}
	page.bounds = p.rect("FPDF_GetPageBoundingBox", page.handle)
	if area := float64(page.bounds.area()); area <= 0 || math.IsNaN(area) || math.IsInf(area, 0) {
		return refuse(Broken, "page %d has no size", number)
	}
	page.turns = p.int("FPDFPage_GetRotation", page.handle) & 3
	page.width, page.height = page.bounds.width(), page.bounds.height()
	if page.turns%2 == 1 {
		page.width, page.height = page.height, page.width
	}
	return use(page)
}

// upright gives a rectangle of the PDF's own space in points from the top left corner of the page as it is shown.
func (p *pdfPage) upright(r rect) rect {
	shown := rect{r.left, -r.bottom, r.right, -r.top}.turned(p.turns)
	page := rect{p.bounds.left, -p.bounds.bottom, p.bounds.right, -p.bounds.top}.turned(p.turns)
	return rect{shown.left - page.left, shown.top - page.top, shown.right - page.left, shown.bottom - page.top}
}

func (p *pdfPage) size(side int) image.Point {
	const maxScale = 300.0 / 72 // dots to a point
	return fit(float64(p.width), float64(p.height), maxScale, side)
}

func (p *pdfPage) read(f *fileReader) error {
	size := p.size(f.options.Side)
	page := Page{Width: size.X, Height: size.Y}
	content := p.readText()
	if content.garbled {
		page.Picture = true
		return f.add(page, "")
	}
	notes, drawn := p.readAnnotations()
	pieces := slices.Concat(content.pieces, notes)
	if _, isCropped := p.sides("FPDFPage_GetCropBox", p.handle); isCropped {
		visible := rect{0, 0, p.width, p.height}
		pieces = slices.DeleteFunc(pieces, func(w piece) bool { return !w.touches(visible) })
	}
	page.Picture = p.isPicture(pieces, drawn)
	if !page.Picture && p.hasUnreadPicture() {
		f.omit(fmt.Sprintf("picture on page %d", f.number+1))
	}
	if p.err != nil {
		return p.err
	}
	text, words := layOut(pieces, p.width, p.height)
	page.words = words
	return f.add(page, text)
}

func renderPDF(ctx context.Context, s *source, number int) (Image, error) {
	var picture *image.RGBA
	err := withPDF(ctx, s.Data, func(p *pdf) error {
		if number > p.pages {
			return ErrNoImage
		}
		return p.withPage(number, func(page *pdfPage) error {
			picture = page.draw(page.size(s.side))
			return nil
		})
	})
	if err != nil {
		return Image{}, err
	}
	return encode(picture)
}

func (p *pdfPage) draw(size image.Point) *image.RGBA {
	const white, flags = 0xFFFFFFFF, drawAnnotations | drawRGB
	width, height := uint64(size.X), uint64(size.Y)
	bitmap := p.call("FPDFBitmap_Create", width, height, 0)
	if bitmap == 0 {
		p.fail(outOfMemory())
	}
	p.call("FPDFBitmap_FillRect", bitmap, 0, 0, width, height, white)
	p.call("FPDF_RenderPageBitmap", bitmap, p.handle, 0, 0, width, height, 0, flags)
	if p.form != 0 {
		p.call("FPDF_FFLDraw", p.form, bitmap, p.handle, 0, 0, width, height, 0, flags)
	}
	picture := image.NewRGBA(image.Rectangle{Max: size})
	copy(picture.Pix, p.bytes(p.call("FPDFBitmap_GetBuffer", bitmap), len(picture.Pix)))
	return picture
}
