package split

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/emend/emend/internal/jsonvalue"
)

// index finds values in one part. It compares words without their case, and numbers by value.
type index struct {
	tokens  []token
	words   map[string][]hit
	numbers map[jsonvalue.Decimal][]hit

	// phrases has the strings that have been looked for.
	phrases map[string][]hit
}

// token is a run of letters or of digits.
type token struct {
	Range
	word            string
	isDigits        bool
	line, paragraph int
}

// hit is a run of tokens, by the indexes of its first and its last.
type hit struct{ first, last int }

func newIndex(text string, p Part, isJSON bool) *index {
	x := &index{words: map[string][]hit{}, numbers: map[jsonvalue.Decimal][]hit{}, phrases: map[string][]hit{}}
	t := tokenizer{isJSON: isJSON}
	for _, r := range p.Shown {
		t.add(text, r)
	}
	x.tokens = t.tokens
	for i, token := range x.tokens {
		x.words[token.word] = append(x.words[token.word], hit{i, i})
		if token.isDigits {
			x.addNumbers(text, i)
		}
	}
	return x
}

type tokenizer struct {
	isJSON          bool
	tokens          []token
	line, paragraph int
}

func isWordRune(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r) }

// standsAlone holds for the letters of scripts that put no spaces between words.
func standsAlone(r rune) bool {
	return r >= utf8.RuneSelf && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai)
}

func isDigit(r rune) bool { return r >= '0' && r <= '9' }

func (t *tokenizer) add(text string, r Range) {
	t.line++
	t.paragraph++
	lineIsEmpty := true
	for at := r.Start; at < r.End; {
		rest := text[at:r.End]
		first, size := utf8.DecodeRuneInString(rest)
		if t.isJSON && first == '\\' {
			size = escapeLen(rest)
		}
		switch mark := rest[:size]; {
		case isWordRune(first):
			size = wordLen(rest)
			t.tokens = append(t.tokens,
				token{Range{at, at + size}, strings.ToLower(rest[:size]), isDigit(first), t.line, t.paragraph})
			lineIsEmpty = false
		case mark == "\n" || mark == "\f" || mark == `\n` || t.isJSON && (mark == "}" || mark == "]"):
			t.line++
			if lineIsEmpty {
				t.paragraph++
			}
			lineIsEmpty = true
		}
		at += size
	}
}

func wordLen(text string) int {
	first, size := utf8.DecodeRuneInString(text)
	if standsAlone(first) {
		return size
	}
	for i, r := range text {
		if !isWordRune(r) || standsAlone(r) || isDigit(r) != isDigit(first) {
			return i
		}
	}
	return len(text)
}

// addNumbers adds each number that may begin at a token. A comma may
// stand between thousands, before a fraction or between two numbers; a dot never does the last.
func (x *index) addNumbers(text string, first int) {
	const maxGroups, maxDigits = 6, 40
	if first > 0 && x.separator(text, first-1) == '.' {
		return
	}
	add := func(number string, last int) {
		value := jsonvalue.ToDecimal(number)
		if hits := x.numbers[value]; len(hits) > 0 && hits[len(hits)-1].first == first {
			hits[len(hits)-1].last = last
			return
		}
		x.numbers[value] = append(x.numbers[value], hit{first, last})
	}
	whole := ""
	for i := first; i < first+maxGroups && len(x.tokens[i].word) <= maxDigits; i++ {
		group := x.tokens[i].word
		isThousands := i == first || len(group) == 3
		next := x.separator(text, i)
		if next != '.' && i > first {
			add(whole+"."+group, i)
		}
		if next != '.' && isThousands {
			add(whole+group, i)
		}
		if next == 0 || !isThousands {
			return
		}
		whole += group
	}
}

// separator returns the mark that joins a run of digits to the next, or zero.
func (x *index) separator(text string, i int) byte {
	if i+1 == len(x.tokens) {
		return 0
	}
	this, next := x.tokens[i], x.tokens[i+1]
	between := text[this.End:next.Start]
	if !this.isDigits || !next.isDigits || len(between) != 1 || !strings.ContainsAny(between, ".,'") {
		return 0
	}
	return between[0]
}

// find returns the places of a string or a number, in order.
func (x *index) find(leaf *node) []hit {
	if leaf.isFigure() {
		return x.numbers[jsonvalue.ToDecimal(strings.TrimPrefix(leaf.text, "-"))]
	}
	hits, known := x.phrases[leaf.text]
	if !known {
		hits = x.findWords(wordsOf(leaf.text))
		x.phrases[leaf.text] = hits
	}
	return hits
}

func wordsOf(text string) (words []string) {
	var t tokenizer
	t.add(text, Range{0, len(text)})
	for _, token := range t.tokens {
		words = append(words, token.word)
	}
	return words
}

func (x *index) findWords(words []string) (hits []hit) {
	if len(words) == 0 {
		return nil
	}
	rarest := 0
	for i, word := range words {
		if len(x.words[word]) < len(x.words[words[rarest]]) {
			rarest = i
		}
	}
	spells := func(t token, word string) bool { return t.word == word }
	for _, h := range x.words[words[rarest]] {
		first := h.first - rarest
		end := first + len(words)
		if first >= 0 && end <= len(x.tokens) && slices.EqualFunc(x.tokens[first:end], words, spells) {
			hits = append(hits, hit{first, end - 1})
		}
	}
	return hits
}
