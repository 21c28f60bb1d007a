package document

import (
	"math"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// A textPage is PDFium's list of a page's characters, in the order of drawing.
// Where it sees a gap or a new line, it has put white space.
type textPage struct {
	*pdfPage
	list   uint64
	chars  []rune
	pieces []piece

	garbled bool // its fonts do not say which characters they draw
}

func (p *pdfPage) readText() *textPage {
	t := &textPage{pdfPage: p, list: p.call("FPDFText_LoadPage", p.handle)}
	if t.list == 0 {
		p.fail(damaged("PDF"))
	}
	defer p.call("FPDFText_ClosePage", t.list)
	t.readChars()
	if t.garbled = t.isGarbled(); t.garbled {
		return t
	}
	start := 0
	for i, r := range t.chars {
		switch {
		case isGap(r):
			t.addWord(start, i)
			start = i + 1
		case isLineEndHyphen(r):
			t.addWord(start, i+1)
			start = i + 1
		}
	}
	t.addWord(start, len(t.chars))
	return t
}

// isGap leaves out the spaces that do not break, since they belong to a number or a name.
func isGap(r rune) bool { return r == ' ' || r == '\t' || r == '\r' || r == '\n' }

// isLineEndHyphen is true of what PDFium puts in place of a hyphen and the line break after it.
func isLineEndHyphen(r rune) bool { return r == 0x02 || r == 0xFFFE }

// readChars takes the text in one call, unless that leaves out characters and so shifts the indexes.
func (t *textPage) readChars() {
	count := max(0, t.int("FPDFText_CountChars", t.list))
	buffer := t.allocate(2 * (count + 1))
	defer t.call("free", buffer)
	written := t.int("FPDFText_GetText", t.list, 0, uint64(count), buffer) - 1
	units := t.units(buffer, max(0, min(written, count)))
	t.chars = make([]rune, count)
	for i := range t.chars {
		if len(units) == count && !utf16.IsSurrogate(rune(units[i])) {
			t.chars[i] = rune(units[i])
		} else {
			units = nil
			t.chars[i] = rune(t.call("FPDFText_GetUnicode", t.list, uint64(i)))
		}
	}
}

// isGarbled tries up to 64 characters from all over the page. A few bullets or symbols do no harm.
func (t *textPage) isGarbled() bool {
	tried, unknown := 0, 0
	for i := 0; i < len(t.chars); i += len(t.chars)/64 + 1 {
		r := t.chars[i]
		if isGap(r) {
			continue
		}
		tried++
		if r == utf8.RuneError || unicode.Is(unicode.Co, r) || t.is("FPDFText_HasUnicodeMapError", t.list, uint64(i)) {
			unknown++
		}
	}
	return unknown > 2 && unknown*4 > tried
}

// addWord asks only for the boxes of the first and last character, since calls take most of the time.
// If these do not fit one word, it takes the characters one by one.
func (t *textPage) addWord(start, end int) {
	if start == end {
		return
	}
	first := t.charBox(start)
	last := first
	if end-start > 1 {
		last = t.charBox(end - 1)
	}
	heading := rightwards
	if last.left <= first.left || !near(first.top, last.top, first.height()/20) {
		heading = t.heading(start)
	}
	if heading == slanted || isOneWord(heading.level(first), heading.level(last), end-start) {
		t.addPiece(start, end, first.with(last), heading)
		return
	}
	word, previous := first, first
	for i := start + 1; i < end; i++ {
		box := t.charBox(i)
		if t.startsWord(i, heading.level(previous), heading.level(box)) {
			t.addPiece(start, i, word, heading)
			start, word = i, box
		}
		word, previous = word.with(box), box
	}
	t.addPiece(start, end, word, heading)
}

func isOneWord(first, last rect, chars int) bool {
	height := first.height()
	isLevel := near(first.top, last.top, height/10) && near(first.bottom, last.bottom, height/10)
	charWidth := max(0.6*height, first.width()) // the latter in fonts of fixed width
	return isLevel && first.gap(last) <= height/5+charWidth*float32(chars-2)
}

// startsWord also parts a raised digit from the number before it, so that a footnote's mark is no part of that.
func (t *textPage) startsWord(i int, previous, box rect) bool {
	height := max(previous.height(), box.height())
	if previous.area() == 0 || box.area() == 0 { // an accent
		return false
	}
	if unicode.IsDigit(t.chars[i-1]) && unicode.IsDigit(t.chars[i]) && !near(previous.bottom, box.bottom, height/5) {
		return true
	}
	return !previous.isBeside(box) || previous.gap(box) > height/2
}

func (t *textPage) charBox(i int) rect {
	return t.upright(t.rect("FPDFText_GetLooseCharBox", t.list, uint64(i)))
}

func (t *textPage) heading(i int) heading {
	// The angle is clockwise, and is that of the character's slant if it has one.
	turns := float64(t.float("FPDFText_GetCharAngle", t.list, uint64(i))) / (math.Pi / 2)
	nearest := math.Round(turns)
	if math.Abs(turns-nearest) > 0.25 {
		return slanted
	}
	return heading((int(nearest) + t.turns) & 3)
}

func (t *textPage) addPiece(start, end int, box rect, heading heading) {
	text := strings.TrimSpace(printable(t.chars[start:end]))
	if text == "" {
		return
	}
	w := piece{rect: box, text: text, heading: heading}
	if start > 1 && unicode.IsDigit(t.chars[start]) && unicode.IsDigit(t.chars[start-2]) {
		w.placed = t.is("FPDFText_IsGenerated", t.list, uint64(start-1))
	}
	t.pieces = append(t.pieces, w)
}

func printable(chars []rune) string {
	var text strings.Builder
	for i := 0; i < len(chars); i++ {
		r := chars[i]
		switch {
		case isLineEndHyphen(r), r == '\u00AD': // a soft hyphen that is drawn is a hyphen
			r = '-'
		case utf16.IsSurrogate(r) && i+1 < len(chars):
			i++
			r = utf16.DecodeRune(r, chars[i])
		case r == 0, r == '\uFEFF':
			continue
		case unicode.IsControl(r):
			r = utf8.RuneError
		}
		text.WriteRune(r)
	}
	return text.String()
}
