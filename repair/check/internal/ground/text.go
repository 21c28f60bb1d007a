package ground

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// barrier stands for JSON's keys and punctuation, so that no match runs from one value into the next.
	barrier = unicode.MaxRune

	// thinSpace stands for the spaces that typesetters put inside a number.
	thinSpace = '\u202F'
)

// A char is a character in the form that is compared.
type char struct {
	r rune

	// start and end are its place in the source, in code points.
	start, end int32

	flags flags
}

type flags uint16

const (
	letter flags = 1 << iota // of a script that puts spaces between words
	digit
	space
	capital   // it was written in upper case
	dash      // it reads as "-" but is no hyphen
	wordBreak // a hyphen that may only be there to break a word across lines
	bare      // it is outside the strings of JSON
	joined    // it is in one token with the character before

	alphanumeric = letter | digit
)

// is reports whether c has any of the flags.
func (c char) is(f flags) bool { return c.flags&f != 0 }

// isInWord reports whether c is a letter or digit of any script.
func (c char) isInWord() bool { return c.is(alphanumeric) || unicode.IsLetter(c.r) }

// A text is an input or a value without the differences that grounding ignores.
type text []char

// at returns a space beyond either end.
func (t text) at(i int) char {
	if i < 0 || i >= len(t) {
		return char{r: ' ', flags: space}
	}
	return t[i]
}

// splits reports whether a match may begin or end before character i.
func (t text) splits(i int) bool { return !t.at(i).is(joined) }

func (t text) splitAt(i int) { t[i].flags &^= joined }

// join makes t[from:to] part of one token.
func (t text) join(from, to int) {
	for i := from + 1; i < to; i++ {
		t[i].flags |= joined
	}
}

// skip returns the end of the characters from i on that have any of the flags.
func (t text) skip(i int, f flags) int {
	for i < len(t) && t[i].is(f) {
		i++
	}
	return i
}

// skipBack returns the start of the characters before i that have any of the flags.
func (t text) skipBack(i int, f flags) int {
	for i > 0 && t[i-1].is(f) {
		i--
	}
	return i
}

func (t text) skipSpace(i int) int { return t.skip(i, space) }

func (t text) trim() text {
	t = t[t.skipSpace(0):]
	return t[:t.skipBack(len(t), space)]
}

func (t text) contains(r rune) bool {
	for _, c := range t {
		if c.r == r {
			return true
		}
	}
	return false
}

func (t text) String() string {
	var buffer [32]byte
	return string(t.appendTo(buffer[:0]))
}

func (t text) appendTo(b []byte) []byte {
	for _, c := range t {
		b = utf8.AppendRune(b, c.r)
	}
	return b
}

// clip returns as much of t[from:to] as there is.
func (t text) clip(from, to int) text { return t[min(max(from, 0), len(t)):min(to, len(t))] }

func isOneOf(r rune, set string) bool { return strings.ContainsRune(set, r) }

// unspaced are the scripts in which a word may end after any character. Korean
// has spaces, but writes its particles onto the word before.
var unspaced = []*unicode.RangeTable{
	unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul,
	unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar, unicode.Tibetan,
}

// classify gives the flags of a folded character. A fraction counts as a letter, so that 1½ is not 1.
func classify(r rune) flags {
	switch {
	case '0' <= r && r <= '9':
		return digit
	case unicode.IsSpace(r):
		return space
	case '¼' <= r && r <= '¾', '⅐' <= r && r <= '⅞':
		return letter
	}
	var f flags
	if unicode.IsMark(r) {
		f = joined
	}
	isSpaced := r < utf8.RuneSelf || r != 'ー' && !unicode.In(r, unspaced...)
	if isSpaced && (unicode.IsLetter(r) || unicode.IsMark(r)) {
		f |= letter
	}
	return f
}
