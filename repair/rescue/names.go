package rescue

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Names finds a key, an enum's member or a label however it is cased or spaced.
// The zero value is empty.
type Names struct {
	exact   map[string]string
	folded  map[string]meaning
	longest int
}

type meaning struct {
	name      string
	ambiguous bool
}

// Add makes spelling stand for name.
func (n *Names) Add(spelling, name string) {
	if n.exact == nil {
		n.exact, n.folded = map[string]string{}, map[string]meaning{}
	}
	n.exact[spelling] = name
	n.longest = max(n.longest, len(spelling))
	key := fold(spelling)
	earlier, taken := n.folded[key]
	n.folded[key] = meaning{name, earlier.ambiguous || taken && earlier.name != name}
}

// Find returns the name that text stands for, unless it could be several.
func (n *Names) Find(text string) (string, bool) {
	if name, ok := n.exact[text]; ok {
		return name, true
	}
	if text = strings.TrimSpace(text); len(text) > 4*n.longest {
		return "", false
	}
	if name, ok := n.exact[text]; ok {
		return name, true
	}
	found, ok := n.folded[string(appendFolded(make([]byte, 0, 64), text))]
	return found.name, ok && !found.ambiguous
}

func (n *Names) has(spelling string) bool {
	_, ok := n.exact[spelling]
	return ok
}

func fold(text string) string { return string(appendFolded(nil, text)) }

// appendFolded removes case, and the separators between words. Those at the
// ends and between digits carry meaning: A- is not A, nor 1-2 12.
func appendFolded(out []byte, text string) []byte {
	text = strings.TrimSpace(text)
	var previous rune
	wordEnd := 0
	for i, r := range text {
		if r == '_' || r == '-' || r == ' ' {
			continue
		}
		if gap := text[wordEnd:i]; previous == 0 || isDigit(r) && (isDigit(previous) || len(gap) > 1) {
			out = append(out, gap...)
		}
		out = utf8.AppendRune(out, unicode.ToLower(r))
		_, size := utf8.DecodeRuneInString(text[i:])
		previous, wordEnd = r, i+size
	}
	return append(out, text[wordEnd:]...)
}
