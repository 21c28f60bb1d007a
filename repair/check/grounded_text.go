package check

import (
	"hash/maphash"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
	"golang.org/x/text/width"

	"github.com/emend/emend/repair"
)

const (
	// groundedBreak stands for JSON's own punctuation, so that no match runs from one value into the next.
	groundedBreak = unicode.MaxRune

	// groundedThinSpace stands for the spaces that typesetters put inside a number.
	groundedThinSpace = '\u202F'
)

// groundedChar is a character in the form that is compared.
type groundedChar struct {
	r rune

	// start and end are its place in the source, in code points.
	start, end int32

	// joined says that it is in one word or number with the character before.
	joined bool
}

// groundedText is a text without the differences that grounding ignores.
type groundedText []groundedChar

// groundedFold prepares an input, or a value to be looked for.
func groundedFold(in repair.Input) groundedText {
	t := make(groundedText, 0, utf8.RuneCountInString(in.Text))
	var folded map[rune]string
	var at int32
	for rest, quoted := in.Text, false; rest != ""; {
		r, size := utf8.DecodeRuneInString(rest)
		points := 1
		switch {
		case r == '，' && strings.IndexAny(rest[size:min(size+3, len(rest))], "０１２３４５６７８９") == 0:
			r = ','
		case !in.IsJSON:
		case r == '\\':
			r, size = groundedUnescape(rest)
			points = size
		case r == '"':
			r, quoted = groundedBreak, !quoted
		case !quoted && strings.ContainsRune("{}[],:", r):
			r = groundedBreak
		}
		start := at
		rest, at = rest[size:], at+int32(points)
		if r < utf8.RuneSelf {
			t = t.add(unicode.ToLower(r), start, at)
			continue
		}
		plain, ok := folded[r]
		if !ok {
			if plain = groundedPlain(r); folded == nil {
				folded = map[rune]string{}
			}
			folded[r] = plain
		}
		for _, r := range plain {
			t = t.add(r, start, at)
		}
	}
	return t
}

func (t groundedText) add(r rune, start, end int32) groundedText {
	joined := groundedIsMark(r) || groundedInWord(r) && groundedInWord(t.at(len(t)-1))
	if len(t) > 0 && t[len(t)-1].start == start {
		joined = true // parts of one character of the source
	}
	return append(t, groundedChar{r, start, end, joined})
}

// at returns a space beyond either end.
func (t groundedText) at(i int) rune {
	if i < 0 || i >= len(t) {
		return ' '
	}
	return t[i].r
}

// splits reports whether a match may begin or end before character i.
func (t groundedText) splits(i int) bool { return i >= len(t) || !t[i].joined }

func (t groundedText) String() string {
	var b strings.Builder
	for _, c := range t {
		b.WriteRune(c.r)
	}
	return b.String()
}

// groundedUnescape reads the JSON escape that s begins with.
func groundedUnescape(s string) (r rune, size int) {
	unit := func(i int) rune {
		n, _ := strconv.ParseUint(s[min(i+2, len(s)):min(i+6, len(s))], 16, 16)
		return rune(n)
	}
	switch {
	case len(s) < 2:
		return '\\', 1
	case s[1] != 'u' && strings.IndexByte("bfnrt", s[1]) >= 0:
		return rune("\b\f\n\r\t"[strings.IndexByte("bfnrt", s[1])]), 2
	case s[1] != 'u' || len(s) < 6:
		return rune(s[1]), 2
	case len(s) >= 12 && utf16.IsSurrogate(unit(0)):
		return utf16.DecodeRune(unit(0), unit(6)), 12
	}
	return unit(0), 6
}

// groundedPlain spells a character without its case, width and typographic form.
func groundedPlain(r rune) string {
	switch {
	case strings.ContainsRune("\u00A0\u2007\u2009\u202F", r):
		return string(groundedThinSpace)
	case r == '\u200B':
		return " "
	case unicode.Is(unicode.Cf, r):
		return ""
	case r == '−' || unicode.Is(unicode.Pd, r):
		return "-"
	case strings.ContainsRune("‘’ʼ", r):
		return "'"
	case strings.ContainsRune("“”„", r):
		return `"`
	case r == 'İ' || r == 'ı':
		return "i"
	case r == '٫':
		return "."
	case r == '٬':
		return ","
	case r == '，': // ends a clause, unless digits of its own width follow
		return ", "
	case 'ﬀ' <= r && r <= 'ﬆ':
		return norm.NFKD.String(string(r))
	case unicode.IsDigit(r):
		zero := r
		for unicode.IsDigit(zero - 1) {
			zero--
		}
		return string('0' + (r-zero)%10)
	}
	return norm.NFD.String(cases.Fold().String(width.Fold.String(string(r))))
}

// groundedUnspaced are the scripts in which a word may end after any character. Korean
// has spaces, but writes its particles onto the word before.
var groundedUnspaced = []*unicode.RangeTable{
	unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul,
	unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar, unicode.Tibetan,
}

func groundedIsDigit(r rune) bool { return '0' <= r && r <= '9' }
func groundedIsMark(r rune) bool  { return r >= '\u0300' && unicode.IsMark(r) }

func groundedInWord(r rune) bool { return groundedIsDigit(r) || groundedIsLetter(r) }

// groundedIsLetter is true in scripts that put spaces between words, and of a fraction, so that 1½ is not 1.
func groundedIsLetter(r rune) bool {
	if r < utf8.RuneSelf {
		return 'a' <= r && r <= 'z'
	}
	if '¼' <= r && r <= '¾' || '⅐' <= r && r <= '⅞' {
		return true
	}
	return (unicode.IsLetter(r) || groundedIsMark(r)) && r != 'ー' && !unicode.In(r, groundedUnspaced...)
}

// groundedAtom is a run of letters, a run of digits or one other character: t[from:to].
// Texts are compared atom by atom, so the white space between atoms does not count.
type groundedAtom struct {
	hash     uint64
	from, to int32
}

var groundedSeed = maphash.MakeSeed()

func (t groundedText) atoms() []groundedAtom {
	atoms := make([]groundedAtom, 0, len(t)/4+1)
	var word []byte
	for i := 0; i < len(t); {
		from, first := i, t[i].r
		if i++; unicode.IsSpace(first) {
			continue
		}
		digits, letters := groundedIsDigit(first), groundedIsLetter(first)
		word = utf8.AppendRune(word[:0], first)
		for ; digits && groundedIsDigit(t.at(i)) || letters && groundedIsLetter(t.at(i)); i++ {
			word = utf8.AppendRune(word, t[i].r)
		}
		atoms = append(atoms, groundedAtom{maphash.Bytes(groundedSeed, word), int32(from), int32(i)})
	}
	return atoms
}
