package loss

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/emend/emend/repair/internal/month"
)

// A document is the index of a job's input. It is far more lenient than grounding: a value that is found by
// mistake costs a review, and one that is missed may be lost.
type document struct {
	counts wordCounts

	// longNumerals has the numbers that are spelt with more than two characters.
	longNumerals map[string]bool
	hasDecimals  bool

	// stems has the start of each word, with and without its first letter.
	stems map[string]bool

	// near has the numerals and months that stand close enough to be parts of one date.
	near map[[2]string]bool
}

// dateSpan is how many words apart the parts of a date can be, as in "2nd of March 2026".
const dateSpan = 4

func newDocument(input string) *document {
	d := &document{
		counts: wordCounts{}, stems: map[string]bool{}, longNumerals: map[string]bool{}, near: map[[2]string]bool{},
	}
	var recent [dateSpan]string
	position := 0
	for word, spelt := range words(input) {
		d.counts[word]++
		if isNumeral(word) && len(spelt) > 2 {
			d.longNumerals[word] = true
			d.hasDecimals = d.hasDecimals || strings.ContainsAny(spelt, separators)
		}
		part := datePart(word, spelt)
		for _, earlier := range recent {
			if part != "" && earlier != "" {
				d.near[[2]string{earlier, part}] = true
			}
		}
		recent[position%dateSpan] = part
		position++
	}
	for word := range d.counts {
		_, first := utf8.DecodeRuneInString(word)
		d.stems[stem(word)] = true
		d.stems[stem(word[first:])] = true
	}
	return d
}

// stem is the first four letters of a word.
func stem(word string) string {
	letters := []rune(word)
	return string(letters[:min(len(letters), 4)])
}

// hasInflected reports whether the document has a text only in another form: with a case ending, as Russian gives
// a name, or with a letter before it, as Arabic writes "and".
func (d *document) hasInflected(scalar *node) bool {
	isMissing := func(word string) bool { return isNumeral(word) || !d.stems[stem(word)] }
	return !d.has(scalar) && !slices.ContainsFunc(scalar.words, isMissing)
}

// datePart is the number that a word would stand for in a date, or "".
func datePart(word, spelt string) string {
	if !isNumeral(word) {
		return month.Number(word)
	}
	if len(spelt) > len("2026") || strings.ContainsAny(spelt, separators) {
		return ""
	}
	return strings.TrimLeft(spelt, "0")
}

var isoDate = regexp.MustCompile(`^(\d{4})-0?(\d\d?)-0?(\d\d?)`)

// has reports whether the document has a scalar: most of its words, or for a date its day beside its month or year.
func (d *document) has(scalar *node) bool {
	if scalar.kind == boolean {
		return false
	}
	if date := isoDate.FindStringSubmatch(scalar.text); date != nil {
		day := date[3]
		return d.areNear(day, date[2]) || d.areNear(day, date[1])
	}
	return d.counts.hasMost(scalar.words)
}

func (d *document) areNear(a, b string) bool {
	return d.near[[2]string{a, b}] || d.near[[2]string{b, a}]
}

// times is how often the document can have n, going by the rarest of the words that it has.
func (d *document) times(n *node) int {
	least := 0
	for word := range n.allWords() {
		if count := d.counts[word]; count > 0 && (least == 0 || count < least) {
			least = count
		}
	}
	return least
}
