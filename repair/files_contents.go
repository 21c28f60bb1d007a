package repair

import (
	"context"
	"slices"
	"sort"
	"unicode/utf8"

	"github.com/emend/emend/repair/document"
	"github.com/emend/emend/repair/internal/codepoint"
)

// Contents is a job's input and files as one text, into which the job's evidence points.
type Contents struct {
	// Text has the input first, and a form feed between pages.
	Text  string `json:"text"`
	Pages []Page `json:"pages"`

	// Partial says that a page without text has not been transcribed.
	Partial bool `json:"partial,omitzero"`

	// doc has the places of the words. It is nil in contents that were stored.
	doc *document.Document
}

// Page is a page of a file. A format without pages has one.
type Page struct {
	File   string `json:"file"`
	Number int    `json:"page"`

	// Start and End are the page's code points in [Contents.Text], End excluded.
	Start int `json:"start"`
	End   int `json:"end"`

	// Transcribed says that the text is what a model read in a picture of the page.
	Transcribed bool `json:"transcribed,omitzero"`

	// Drawable says that [Render] can make a picture of the page.
	Drawable bool `json:"drawable,omitzero"`
}

// Box is a rectangle on an upright page, in fractions of its width and height from the top left corner.
type Box struct {
	Left   float64 `json:"left"`
	Top    float64 `json:"top"`
	Right  float64 `json:"right"`
	Bottom float64 `json:"bottom"`
}

// Contents returns the text of the job's files with the transcripts so far, or nil if no file has been read.
func (s *State) Contents() *Contents {
	open := s.files
	if open == nil || open.doc == nil {
		return nil
	}
	if open.contents != nil {
		return open.contents
	}
	transcripts := s.transcriptsByIndex()
	doc := open.doc
	if len(transcripts) > 0 {
		doc = doc.WithTranscripts(transcripts)
	}
	prefix := open.prefix()
	c := &Contents{Text: prefix + doc.Text, doc: open.doc}
	runes, counted := utf8.RuneCountInString(prefix), 0
	for i, p := range doc.Pages {
		page := Page{File: p.File, Number: p.Number, Drawable: p.Width > 0}
		_, page.Transcribed = transcripts[i]
		page.Start = runes + utf8.RuneCountInString(doc.Text[counted:p.Start])
		page.End = page.Start + utf8.RuneCountInString(doc.Text[p.Start:p.End])
		runes = page.End
		counted = p.End
		c.Pages = append(c.Pages, page)
		c.Partial = c.Partial || p.Picture && !page.Transcribed
	}
	return c
}

// prefix is the job's own input as it comes before the files' text.
func (open *OpenFiles) prefix() string {
	if isBlank(open.input.Text) {
		return ""
	}
	return open.input.Text + document.PageBreak
}

// FindWords reads the files of stored contents again, so that [Contents.Place] gives boxes.
func (c *Contents) FindWords(ctx context.Context, files []File) (err error) {
	if c.doc == nil {
		c.doc, err = readDocument(ctx, files)
	}
	return err
}

// Place returns the spans with the file and the page on which each starts, and with its box where that is known.
func (c *Contents) Place(spans []Span) []Span {
	placed := slices.Clone(spans)
	for i := range placed {
		span := &placed[i]
		index := sort.Search(len(c.Pages), func(i int) bool { return c.Pages[i].End > span.Start })
		if index == len(c.Pages) || c.Pages[index].Start > span.Start {
			continue // it is in the input, or in a file's name
		}
		page := c.Pages[index]
		span.File = page.File
		span.Page = page.Number
		span.Transcribed = page.Transcribed
		span.Box = c.box(index, span.Start-page.Start, span.End-page.Start)
	}
	return placed
}

// box is that of a range of code points on the page with an index, or zero.
func (c *Contents) box(index, start, end int) Box {
	page := c.Pages[index]
	if c.doc == nil || len(c.doc.Pages) != len(c.Pages) || page.Transcribed || !page.Drawable {
		return Box{}
	}
	read := c.doc.Pages[index]
	text := c.doc.Text[read.Start:read.End]
	if utf8.RuneCountInString(text) != page.End-page.Start { // another release has read it in another way
		return Box{}
	}
	box, _ := c.doc.Box(read.Start+codepoint.Offset(text, start), read.Start+codepoint.Offset(text, end))
	return Box(box)
}

// Render draws a page of the files, as a model is shown it.
func Render(ctx context.Context, files []File, page Page) (document.Image, error) {
	whole, err := documentFiles(files)
	if err != nil {
		return document.Image{}, err
	}
	return document.Render(ctx, whole, page.File, page.Number, document.Options{})
}
