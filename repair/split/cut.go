// Package split cuts a long text into parts, and merges the values that were read from them.
//
// A part shows a stretch of the text, after what is needed to understand it: the
// document's opening, a table's header, and the end of the stretch before. The
// merge never guesses: what it cannot tell from the text is a [Conflict].
// The package does no I/O, and calls no model.
package split

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// Range is a span of the text in bytes, End excluded.
type Range struct {
	Start int `json:"start"`
	End   int `json:"end"`
}

// Len is the number of bytes.
func (r Range) Len() int { return r.End - r.Start }

func (r Range) in(text string) string { return text[r.Start:r.End] }

func (r Range) overlaps(other Range) bool { return r.Start < other.End && other.Start < r.End }

// Stretch is a span of the text that is to be read.
type Stretch struct {
	Range

	// Header is that of the last table to begin before the stretch, if any.
	Header Range `json:"header,omitzero"`
}

// Form says what kind of text is cut.
type Form string

// The forms of a text. The parts of a string or a list are valid JSON, with all that stands around it.
const (
	Plain      Form = ""
	JSONString Form = "string"
	JSONList   Form = "list"
)

// Part is a stretch, and all that a model is shown with it.
type Part struct {
	Stretch

	// Shown is in the order of the text. No two of its ranges touch.
	Shown []Range `json:"shown"`
	Form  Form    `json:"form,omitzero"`
}

// gap is what stands for the text that is left out before Shown[i].
func (p Part) gap(i int) string {
	switch {
	case i == 0 || p.Form == JSONList:
		return ""
	case p.Form == JSONString:
		return `\n[…]\n`
	}
	return "\n[…]\n"
}

// Text returns what a model is shown of the text.
func (p Part) Text(text string) string {
	var b strings.Builder
	for i, r := range p.Shown {
		b.WriteString(p.gap(i))
		b.WriteString(r.in(text))
	}
	return b.String()
}

// Source returns the offset in the whole text of a byte of [Part.Text].
func (p Part) Source(offset int) int {
	for i, r := range p.Shown {
		offset = max(offset-len(p.gap(i)), 0)
		if offset < r.Len() {
			return r.Start + offset
		}
		offset -= r.Len()
	}
	return p.End
}

// Cutter cuts one text.
type Cutter struct {
	Form Form `json:"form,omitzero"`

	// Body is what is cut. Every part has the rest of the text too.
	Body Range `json:"body"`
}

// Shares of a part's size, and limits in bytes, for what is shown before its stretch.
const (
	openingShare = 8
	maxOpening   = 1200
	headerShare  = 6
	overlapShare = 10
	maxOverlap   = 1500

	// longOverlapShare is the most that the overlap takes in order to begin at the start of a line.
	longOverlapShare = 4
)

// Cut returns the part that begins a stretch, and the rest of that, which may be empty. The part shows
// at most size bytes of the body, unless one item of a JSON list is larger. It takes time in proportion to size.
func (c Cutter) Cut(text string, s Stretch, size int) (first Part, rest Stretch) {
	if c.Form == JSONList {
		return c.cutList(text, s, size)
	}
	context := c.context(text, s, size)
	room := size
	for _, r := range context {
		room -= r.Len()
	}
	first = Part{Stretch: s, Form: c.Form}
	if s.Len() > room {
		first.End = c.lastBreak(text, Range{s.Start, s.Start + room})
	}
	first.Shown = c.framed(text, append(context, first.Range))
	rest = Stretch{Range{first.End, s.End}, c.lastHeader(text, first.Stretch)}
	return first, rest
}

// context returns what is shown before a stretch.
func (c Cutter) context(text string, s Stretch, size int) []Range {
	if s.Start == c.Body.Start {
		return nil
	}
	overlap := c.overlap(text, s.Start, size)
	context := []Range{c.opening(text, min(size/openingShare, maxOpening, s.Start-c.Body.Start)), overlap}
	ahead := Range{overlap.Start, min(s.Start+size/2, s.End)}
	if s.Header.Len() <= size/headerShare && c.hasRowsOf(text, s.Header, ahead) {
		context = append(context, s.Header)
	}
	return join(context)
}

// opening is the start of the body, up to the rows of a table.
func (c Cutter) opening(text string, size int) Range {
	opening := Range{c.Body.Start, c.Body.Start + size}
	for header := range c.headers(text, Range{opening.Start, min(opening.End+maxRow, c.Body.End)}) {
		if header.End <= opening.End {
			return Range{opening.Start, header.End}
		}
	}
	if size == 0 {
		return opening
	}
	if end := strings.LastIndex(opening.in(text), c.newline()); end > 0 { // never half of a line that may be a row
		return Range{opening.Start, opening.Start + end + len(c.newline())}
	}
	return Range{opening.Start, c.lastBreak(text, opening)}
}

// overlap is the end of the text before an offset, from the start of a paragraph, line, sentence or word.
func (c Cutter) overlap(text string, end, size int) Range {
	from := func(length int) int { return max(end-length, c.Body.Start) }
	usual := from(min(size/overlapShare, maxOverlap))
	longest := from(size / longOverlapShare)
	newline := c.newline()
	if i := strings.LastIndex(text[longest:usual], newline+newline); i >= 0 && longest+i >= from(2*(end-usual)) {
		return Range{longest + i + 2*len(newline), end}
	}
	if i := strings.LastIndex(text[longest:usual], newline); i >= 0 {
		return Range{longest + i + len(newline), end}
	}
	for _, mark := range []string{newline, ". ", "。", " "} {
		if i := strings.Index(text[usual:end], mark); i >= 0 && usual+i+len(mark) < end {
			return Range{usual + i + len(mark), end}
		}
	}
	if c.Form == JSONString { // it could begin inside an escape
		return Range{end, end}
	}
	for usual < end && !utf8.RuneStart(text[usual]) {
		usual++
	}
	return Range{usual, end}
}

func (c Cutter) newline() string {
	if c.Form == JSONString {
		return `\n`
	}
	return "\n"
}

// breaks are what a part may end with, the best first.
var breaks = map[Form][]string{
	Plain:      {"\f", "\n\n", "\n\r\n", "\n", ". ", "。", "},", " "},
	JSONString: {`\f`, `\n\n`, `\n\r\n`, `\n`, ". ", "。", " "},
}

// lastBreak returns the best place to end in the second half of r. It is always after r's start.
func (c Cutter) lastBreak(text string, r Range) int {
	half := r.Start + r.Len()/2
	for _, mark := range breaks[c.Form] {
		if i := strings.LastIndex(text[half:r.End], mark); i >= 0 {
			return half + i + len(mark)
		}
	}
	end := r.Start + c.charLen(text[r.Start:])
	for end < r.End && end+c.charLen(text[end:]) <= r.End {
		end += c.charLen(text[end:])
	}
	return end
}

// charLen is the length of the character, or the escape, that a text begins with.
func (c Cutter) charLen(text string) int {
	if c.Form == JSONString && text[0] == '\\' {
		return escapeLen(text)
	}
	_, n := utf8.DecodeRuneInString(text)
	return n
}

// framed adds what stands around the body to some ranges of it.
func (c Cutter) framed(text string, ranges []Range) []Range {
	return join(append(ranges, Range{0, c.Body.Start}, Range{c.Body.End, len(text)}))
}

// join sorts ranges, drops the empty ones, and makes one of those that touch.
func join(ranges []Range) (joined []Range) {
	slices.SortFunc(ranges, func(a, b Range) int { return a.Start - b.Start })
	for _, r := range ranges {
		last := len(joined) - 1
		switch {
		case r.Len() == 0:
		case last >= 0 && r.Start <= joined[last].End:
			joined[last].End = max(joined[last].End, r.End)
		default:
			joined = append(joined, r)
		}
	}
	return joined
}
