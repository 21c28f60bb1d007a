package rescue

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/emend/emend/repair/internal/lazy"
)

// Names finds a key, an enum's member or a label however it is cased or spaced,
// except where case has a meaning, as in a unit. The zero value is empty.
type Names struct {
	exact   map[string]string
	folded  map[string]meaning
	longest int
}

type meaning struct {
	name      string
	symbols   []string
	ambiguous bool
}

// Add makes spelling stand for name.
func (n *Names) Add(spelling, name string) {
	if n.exact == nil {
		n.exact = map[string]string{}
		n.folded = map[string]meaning{}
	}
	n.exact[spelling] = name
	n.longest = max(n.longest, len(spelling))
	key := fold(spelling)
	earlier, taken := n.folded[key]
	ambiguous := earlier.ambiguous || taken && earlier.name != name
	n.folded[key] = meaning{name, symbols(spelling), ambiguous}
}

// Find returns the name that text stands for, unless it could be several.
func (n *Names) Find(text string) (string, bool) {
	if !n.has(text) {
		text = strings.TrimSpace(text)
	}
	if name, ok := n.exact[text]; ok || len(text) > 4*n.longest {
		return name, ok
	}
	found, ok := n.folded[fold(text)]
	return found.name, ok && !found.ambiguous && slices.Equal(symbols(text), found.symbols)
}

func (n *Names) has(spelling string) bool {
	_, ok := n.exact[spelling]
	return ok
}

var prefixedUnit = lazy.Regexp(`^(?i:[mpn](?:[glms]|mol|bar|bit|byte))(?:/|$)`)

// symbols lists the parts of a name whose case has a meaning. They are short words with a capital inside, such as
// mW or MHz, and names such as Mg, pF or kb, which case turns from milli to mega, pico to peta, or bits to bytes.
func symbols(name string) (list []string) {
	const longestSymbol = 4
	isShortUnit := len(name) <= 2 && startsWithAny(name, "mMpP") || len(name) == 2 && endsWithAny(name, "bB")
	if isShortUnit || prefixedUnit().MatchString(name) {
		return []string{name}
	}
	for word := range strings.FieldsFuncSeq(name, func(r rune) bool { return !isLetter(r) }) {
		_, first := utf8.DecodeRuneInString(word)
		isMixed := strings.ContainsFunc(word[first:], unicode.IsUpper) && strings.ContainsFunc(word, unicode.IsLower)
		if isMixed && utf8.RuneCountInString(word) <= longestSymbol {
			list = append(list, word)
		}
	}
	return list
}

// fold removes case, differences in how accents are encoded, and the separators between
// words. Those at the ends and between digits carry meaning: A- is not A, nor 1-2 12.
func fold(text string) string {
	text = norm.NFC.String(strings.TrimSpace(text))
	out := make([]byte, 0, 64)
	var previous rune
	wordEnd := 0
	for i, r := range text {
		if r == '_' || r == '-' || r == ' ' {
			continue
		}
		gap := text[wordEnd:i]
		startsNumber := isDigit(r) && (isDigit(previous) || len(gap) > 1)
		if previous == 0 || startsNumber {
			out = append(out, gap...)
		}
		out = utf8.AppendRune(out, unicode.ToLower(r))
		_, size := utf8.DecodeRuneInString(text[i:])
		previous = r
		wordEnd = i + size
	}
	return string(append(out, text[wordEnd:]...))
}
