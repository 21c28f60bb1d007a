package loss

import (
	"iter"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A word is what values and the document are compared by: a run of letters in lower case, one character of a
// script without spaces, a symbol, or a numeral. All the ways to write a number give the same word.

// words yields each word of a text, with its spelling there.
func words(s string) iter.Seq2[string, string] {
	return func(yield func(word, spelt string) bool) {
		for s != "" {
			size := wordSize(s)
			if size == 0 {
				_, size = utf8.DecodeRuneInString(s)
			} else if !yieldWords(s[:size], yield) {
				return
			}
			s = s[size:]
		}
	}
}

func splitWords(s string) []string {
	var split []string
	for word := range words(s) {
		split = append(split, word)
	}
	return split
}

// wordSize measures the word that s starts with; zero if none.
func wordSize(s string) int {
	first, size := utf8.DecodeRuneInString(s)
	switch {
	case isNumeral(s):
		return numeralSize(s)
	case isLetter(first):
		return len(s) - len(strings.TrimLeftFunc(s, isLetter))
	case unicode.In(first, unicode.Letter, unicode.Number, unicode.Sc, unicode.So):
		return size
	}
	return 0
}

// isLetter holds for the letters of scripts that put spaces between words.
func isLetter(r rune) bool {
	if r < utf8.RuneSelf {
		return unicode.IsLetter(r)
	}
	unspaced := unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai)
	return !unspaced && unicode.In(r, unicode.Letter, unicode.Mark)
}

func isNumeral(word string) bool { return word != "" && '0' <= word[0] && word[0] <= '9' }

const separators = ".,'"

func isSeparator(r rune) bool { return strings.ContainsRune(separators, r) }

// numeralSize measures digits with single separators between them.
func numeralSize(s string) int {
	end := 0
	for isNumeral(s[end:]) {
		end++
		if end < len(s) && isSeparator(rune(s[end])) && isNumeral(s[end+1:]) {
			end++
		}
	}
	return end
}

// groupedNumber is a number with thousands separators. The first group is the whole part.
var groupedNumber = regexp.MustCompile(`^([1-9]\d{0,2}(?:[.,']\d{3})+)(?:[.,](\d+))?$`)

// yieldWords yields one word, or the numbers in a numeral that is no single number: 2.3.2026, or 2,5.00 in a CSV.
func yieldWords(spelt string, yield func(word, spelt string) bool) bool {
	if !isNumeral(spelt) {
		return yield(strings.ToLower(spelt), spelt)
	}
	parts := strings.FieldsFunc(spelt, isSeparator)
	if len(parts) == 1 {
		return yield(numberWord(spelt, ""), spelt)
	}
	if len(parts[1]) == 3 {
		if groups := groupedNumber.FindStringSubmatch(spelt); groups != nil {
			whole := strings.Join(strings.FieldsFunc(groups[1], isSeparator), "")
			return yield(numberWord(whole, groups[2]), spelt)
		}
	}
	if len(parts) == 2 {
		return yield(numberWord(parts[0], parts[1]), spelt)
	}
	if strings.Contains(spelt, ",") {
		parts = strings.Split(spelt, ",")
	}
	for _, part := range parts {
		if !yieldWords(part, yield) {
			return false
		}
	}
	return true
}

// numberWord is a number's significant digits, so that 2.5M meets 2500000, and 12.50 meets 1250 cents.
// One such digit would meet too much, so then the number keeps its scale.
func numberWord(whole, fraction string) string {
	digits := strings.Trim(whole+fraction, "0")
	if len(digits) > 1 {
		return digits
	}
	whole = strings.TrimLeft(whole, "0")
	if whole != "" {
		return whole
	}
	return strings.TrimRight("0."+strings.TrimRight(fraction, "0"), ".")
}

// wordCounts says how often each word occurs.
type wordCounts map[string]int

func countWords(n *node) wordCounts {
	counts := wordCounts{}
	for word := range n.allWords() {
		counts[word]++
	}
	return counts
}

// overlaps reports whether n has one of the words.
func (c wordCounts) overlaps(n *node) bool {
	return n.has(func(scalar *node) bool {
		return slices.ContainsFunc(scalar.words, func(word string) bool { return c[word] > 0 })
	})
}

// hasMost reports whether the words that occur make up more than half of the text.
func (c wordCounts) hasMost(words []string) bool {
	balance := 0
	for _, word := range words {
		if c[word] > 0 {
			balance += utf8.RuneCountInString(word)
		} else {
			balance -= utf8.RuneCountInString(word)
		}
	}
	return balance > 0
}
