// Package document turns files into one text, its pages, and pictures of them.
//
// [Read] takes PDFs, images, mail, Word and Excel files, HTML and plain text.
// The same bytes always give the same result. No page is left out: one without
// usable text is marked as a picture, and a file that cannot be read whole is an
// [Error]. The package touches neither the disk nor the network.
package document

import (
	"slices"
	"sort"
	"strings"
)

// PageBreak stands between two pages of a [Document]'s text, and nowhere else.
const PageBreak = "\f"

// A File is a document's bytes. They decide its format; the name only tells apart formats that are text.
type File struct {
	Name string
	Data []byte
}

// A Document is what [Read] made of some files. It keeps their bytes, needs no closing,
// and is safe for concurrent use.
type Document struct {
	// Text is valid UTF-8 with LF line ends. If there are several files, attachments
	// included, each starts with a line that names it. That line is on no page.
	Text string

	// Pages are in the order of Text. A format without pages has one, and a workbook has one for each sheet.
	Pages []Page

	// Omitted names what is inside the files and was not read: logos and other small pictures, pictures on a
	// PDF's pages of text, a mail's signature, hidden sheets, and files embedded in a PDF, Word or Excel file.
	Omitted []string
}

// A Page is a part of a [Document].
type Page struct {
	// File is unique among the document's files. An attachment is named like "mail.eml/invoice.pdf".
	File string

	// Number counts from 1 in the file.
	Number int

	// Start and End are the page's bytes in [Document.Text], End excluded.
	Start, End int

	// Picture says that the page has to be looked at: it is an image or a scan, and its text is empty
	// or only a part, such as a stamp. A blank page is no picture.
	Picture bool

	// Width and Height are the pixels that [Document.Render] gives. They are zero for a page
	// that cannot be rendered, which is any but a PDF's or an image's.
	Width, Height int

	words  []word
	source *source
}

// A Box is a rectangle on an upright page, in fractions of its width and height from the top left corner.
type Box struct {
	Left, Top, Right, Bottom float64
}

// A word is a range of a page's text, counted from the page's start, and its place as in a [Box].
type word struct {
	rect
	start, end int32
}

// PageAt returns the index in Pages of the page that has the byte of Text at offset.
// It reports false for a heading and a page break.
func (d *Document) PageAt(offset int) (int, bool) {
	i := sort.Search(len(d.Pages), func(i int) bool { return d.Pages[i].End > offset })
	return i, i < len(d.Pages) && d.Pages[i].Start <= offset
}

// Box returns the box around the words of Text[start:end] that are on the page where it starts.
// Only a PDF's own text has boxes.
func (d *Document) Box(start, end int) (Box, bool) {
	i, ok := d.PageAt(start)
	if !ok {
		return Box{}, false
	}
	page := d.Pages[i]
	first := sort.Search(len(page.words), func(i int) bool { return page.Start+int(page.words[i].end) > start })
	last := sort.Search(len(page.words), func(i int) bool { return page.Start+int(page.words[i].start) >= end })
	if first >= last {
		return Box{}, false
	}
	all := page.words[first].rect
	for _, w := range page.words[first:last] {
		all = all.with(w.rect)
	}
	return Box{fraction(all.left), fraction(all.top), fraction(all.right), fraction(all.bottom)}, true
}

// fraction rounds to four places, and keeps within the page.
func fraction(f float32) float64 { return float64(int(min(max(f, 0), 1)*1e4+0.5)) / 1e4 }

// WithTranscripts returns a copy in which the pages with the given indexes have the given texts
// in place of their own, and no boxes. They stay marked as pictures.
func (d *Document) WithTranscripts(transcripts map[int]string) *Document {
	pages := slices.Clone(d.Pages)
	texts := make([]string, len(pages))
	for i, page := range pages {
		texts[i] = d.Text[page.Start:page.End]
		if transcript, ok := transcripts[i]; ok {
			texts[i] = tidy(transcript)
			pages[i].words = nil
		}
	}
	return &Document{Text: join(pages, texts), Pages: pages, Omitted: d.Omitted}
}

// join makes one text of the pages' texts, and sets where each is in it.
func join(pages []Page, texts []string) string {
	if len(pages) == 0 {
		return ""
	}
	severalFiles := pages[0].File != pages[len(pages)-1].File
	size := 0
	for _, text := range texts {
		size += len(text) + len(PageBreak)
	}
	var all strings.Builder
	all.Grow(size)
	for i := range pages {
		page := &pages[i]
		if i > 0 {
			all.WriteString(PageBreak)
		}
		if severalFiles && page.Number == 1 {
			all.WriteString("=== " + page.File + " ===\n")
		}
		page.Start = all.Len()
		all.WriteString(texts[i])
		page.End = all.Len()
	}
	return all.String()
}
