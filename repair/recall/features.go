package recall

import (
	"slices"
	"unicode"
)

// comparedBytes is how much of a text's start decides its similarity.
const comparedBytes = 4 << 10

// A feature is the hash of a word, or of three characters in a row of a word with a space at each end.
type feature uint32

// features returns those of a text, sorted, each once. Case and punctuation do not count.
func features(text string) []feature {
	text = text[:min(len(text), comparedBytes)]
	found := make([]feature, 0, len(text)+len(text)/4)
	word := append(make([]rune, 0, 32), ' ')
	endWord := func() {
		if len(word) > 1 {
			found = appendWord(found, append(word, ' '))
			word = word[:1]
		}
	}
	for _, r := range text {
		if isInWord(r) {
			word = append(word, unicode.ToLower(r))
		} else {
			endWord()
		}
		if unicode.Is(unicode.Han, r) { // a script with no spaces, whose characters have a meaning each
			found = append(found, hash([]rune{r}))
		}
	}
	endWord()
	slices.Sort(found)
	return slices.Compact(found)
}

// isInWord counts emoji as letters.
func isInWord(r rune) bool {
	if r <= unicode.MaxASCII {
		return unicode.IsLetter(r) || unicode.IsDigit(r)
	}
	return r != unicode.ReplacementChar && unicode.In(r, unicode.L, unicode.M, unicode.N, unicode.So)
}

func appendWord(found []feature, word []rune) []feature {
	found = append(found, hash(word))
	for i := 0; i+3 <= len(word); i++ {
		found = append(found, hash(word[i:i+3]))
	}
	return found
}

// hash is FNV-1a over code points. It has no seed, so that all workers find the same neighbors.
func hash(runes []rune) feature {
	h := feature(2166136261)
	for _, r := range runes {
		h = (h ^ feature(r)) * 16777619
	}
	return h
}
