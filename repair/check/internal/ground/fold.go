package ground

import (
	"html"
	"slices"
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

// fold prepares an input, or a value to be looked for. It reuses the memory of buffer.
func fold(buffer text, in repair.Input) text {
	f := folder{text: slices.Grow(buffer[:0], utf8.RuneCountInString(in.Text))}
	if in.IsJSON {
		f.addJSON(in.Text)
	} else {
		f.addText(in.Text)
	}
	if strings.Contains(in.Text, "&") || strings.Contains(in.Text, `\`) {
		f.unescape()
	}
	f.text.joinWords()
	return f.text
}

// A folder builds a text.
type folder struct {
	text  text
	known map[rune]text // the folded forms of the characters beyond ASCII so far
}

var asciiChars = func() (chars [utf8.RuneSelf]char) {
	for r := range rune(utf8.RuneSelf) {
		chars[r] = foldRune(r)[0]
	}
	return chars
}()

// add folds r, which the source has from start to end.
func (f *folder) add(r rune, start, end int32) {
	if r < utf8.RuneSelf {
		f.text = append(f.text, char{asciiChars[r].r, start, end, asciiChars[r].flags})
		return
	}
	folded, ok := f.known[r]
	if !ok {
		if f.known == nil {
			f.known = map[rune]text{}
		}
		folded = foldRune(r)
		f.known[r] = folded
	}
	for _, c := range folded {
		f.text = append(f.text, char{c.r, start, end, c.flags})
	}
}

func (f *folder) addText(source string) {
	var at int32
	t := f.text
	for i, r := range source {
		if r < utf8.RuneSelf { // as add does, at a third of the cost
			t = append(t, char{asciiChars[r].r, at, at + 1, asciiChars[r].flags})
		} else {
			f.text = t
			f.add(inContext(r, source[i:]), at, at+1)
			t = f.text
		}
		at++
	}
	f.text = t
}

// inContext tells the wide comma that groups digits from the one that ends a clause. rest begins with r.
func inContext(r rune, rest string) rune {
	if r != '，' {
		return r
	}
	next, _ := utf8.DecodeRuneInString(strings.TrimPrefix(rest, "，"))
	if '０' <= next && next <= '９' {
		return ','
	}
	return r
}

// addJSON adds the values of compact JSON. Its keys, nulls and punctuation become barriers.
func (f *folder) addJSON(source string) {
	var at int32
	quoted := false
	for source != "" {
		r, size := utf8.DecodeRuneInString(source)
		r = inContext(r, source)
		switch {
		case quoted && r == '\\':
			r, size = readJSONEscape(source)
		case quoted && r == '"':
			r = barrier
			quoted = false
		case quoted:
		case r == '"':
			r = barrier
			size = max(1, keyLength(source))
			quoted = size == 1
		case strings.HasPrefix(source, "null"):
			r = barrier
			size = len("null")
		case isOneOf(r, "{}[],:"):
			r = barrier
		}
		end := at + int32(utf8.RuneCountInString(source[:size]))
		f.add(r, at, end)
		if !quoted && len(f.text) > 0 {
			f.text[len(f.text)-1].flags |= bare
		}
		source = source[size:]
		at = end
	}
}

// keyLength returns the length of the JSON string that s begins with if it is a key, and otherwise 0.
func keyLength(s string) int {
	end := 1
	for end < len(s) && s[end] != '"' {
		if s[end] == '\\' {
			end++
		}
		end++
	}
	if end >= len(s) || !strings.HasPrefix(strings.TrimSpace(s[end+1:]), ":") {
		return 0
	}
	return end + 1
}

// readJSONEscape reads the escape that s begins with.
func readJSONEscape(s string) (r rune, size int) {
	const unitSize = len(`\u0000`)
	unit := func(i int) rune {
		n, _ := strconv.ParseUint(s[i+2:i+unitSize], 16, 16)
		return rune(n)
	}
	if len(s) < 2 {
		return '\\', 1
	}
	if control := strings.IndexByte("bfnrt", s[1]); control >= 0 {
		return rune("\b\f\n\r\t"[control]), 2
	}
	switch {
	case s[1] != 'u' || len(s) < unitSize:
		return rune(s[1]), 2
	case len(s) >= 2*unitSize && utf16.IsSurrogate(unit(0)):
		return utf16.DecodeRune(unit(0), unit(unitSize)), 2 * unitSize
	}
	return unit(0), unitSize
}

// unescape replaces the escapes of HTML and Markdown, such as &amp; and \_, with what they stand for.
func (f *folder) unescape() {
	escaped := f.text
	f.text = escaped[:0] // no escape is shorter than its meaning
	for len(escaped) > 0 {
		meaning, size := readMarkupEscape(escaped)
		if size == 0 {
			f.text = append(f.text, escaped[0])
			escaped = escaped[1:]
			continue
		}
		start, end := escaped[0].start, escaped[size-1].end
		escaped = escaped[size:]
		f.add(meaning, start, end)
	}
}

// readMarkupEscape reads the escape that t begins with. Its size is 0 if there is none.
func readMarkupEscape(t text) (meaning rune, size int) {
	switch t[0].r {
	case '\\':
		if next := t.at(1).r; isOneOf(next, "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~") {
			return next, 2
		}
	case '&':
		end := t.skip(2, alphanumeric) + 1
		if t.at(end-1).r != ';' {
			return 0, 0
		}
		if decoded := []rune(html.UnescapeString(t[:end].String())); len(decoded) == 1 {
			return decoded[0], end
		}
	}
	return 0, 0
}

// joinWords makes each run of letters and digits one token, and reads the raised point of 0·5 as a point.
func (t text) joinWords() {
	var last flags
	for i := range t {
		c := &t[i]
		if c.is(alphanumeric) && last&alphanumeric != 0 {
			c.flags |= joined
		}
		isRaisedPoint := last&digit != 0 && isOneOf(c.r, "·∙⋅‧") && t.at(i+1).is(digit)
		if isRaisedPoint {
			c.r = '.'
		}
		last = c.flags
	}
}

// softHyphens are what typesetters and PDF readers put where a word is or may be broken.
const softHyphens = "\u00AD\uFFFE\x02¬"

// foldRune returns the characters that r is compared as.
func foldRune(r rune) text {
	var own flags
	switch {
	case isOneOf(r, softHyphens):
		own = wordBreak
	case isOneOf(r, "–—―"):
		own = dash
	case unicode.IsUpper(r):
		own = capital
	}
	var folded text
	for _, plain := range plainForm(r) {
		folded = append(folded, char{r: plain, flags: classify(plain) | own})
	}
	folded.join(0, folded.skipBack(len(folded), space))
	return folded
}

// plainForm spells a character without its case, width and typographic form.
func plainForm(r rune) string {
	switch {
	case r == '−', isOneOf(r, softHyphens), unicode.Is(unicode.Pd, r):
		return "-"
	case r < utf8.RuneSelf:
		return string(unicode.ToLower(r))
	case isOneOf(r, "\u00A0\u2007\u2009\u202F"):
		return string(thinSpace)
	case isOneOf(r, "\u200B®™"):
		return " "
	case unicode.Is(unicode.Cf, r), r == 'ـ', '\u064B' <= r && r <= '\u0652': // Arabic's filler and optional vowels
		return ""
	case isOneOf(r, "‘’‚ʼ′´"):
		return "'"
	case isOneOf(r, "“”„«»″"):
		return `"`
	case r == 'İ', r == 'ı':
		return "i"
	case r == '٫':
		return "."
	case r == '٬':
		return ","
	case r == '，':
		return ", "
	case r == '…', 'ﬀ' <= r && r <= 'ﬆ':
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
