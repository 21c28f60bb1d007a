package confidence

import (
	"sort"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A skeleton is the letters and digits of a text, in lower case. Rescue changes quotes, escapes, case and
// punctuation, so a value has the same skeleton as the text that it was read from.
type skeleton struct {
	letters string

	// sources has, for each byte of letters, where its character is in the text.
	sources []span
}

// A span is a range of bytes, with the end excluded.
type span struct{ start, end int }

func newSkeleton(text string) skeleton {
	var letters strings.Builder
	var sources []span
	for at := 0; at < len(text); {
		r, size := nextCharacter(text[at:])
		if isLetterOrDigit(r) {
			letters.WriteRune(unicode.ToLower(r))
		}
		for len(sources) < letters.Len() {
			sources = append(sources, span{at, at + size})
		}
		at += size
	}
	return skeleton{letters.String(), sources}
}

func isLetterOrDigit(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// nextCharacter reads a character or an escape, which may have been escaped again.
func nextCharacter(text string) (r rune, size int) {
	rest := strings.TrimLeft(text, `\`)
	slashes := len(text) - len(rest)
	if slashes == 0 {
		return utf8.DecodeRuneInString(text)
	}
	const unicodeEscape = len("u0000")
	if len(rest) >= unicodeEscape && rest[0] == 'u' {
		if code, err := strconv.ParseUint(rest[1:unicodeEscape], 16, 16); err == nil {
			return rune(code), slashes + unicodeEscape
		}
	}
	if rest != "" && strings.IndexByte("bfnrt", rest[0]) >= 0 {
		return ' ', slashes + 1
	}
	return '\\', slashes
}

// indexAt returns the first of the letters that is at or after an offset in the text.
func (s skeleton) indexAt(offset int) int {
	return sort.Search(len(s.sources), func(i int) bool { return s.sources[i].start >= offset })
}

// source returns where n letters from index are in the text.
func (s skeleton) source(index, n int) span {
	return span{s.sources[index].start, s.sources[index+n-1].end}
}

// hasWords reports whether letters are at index, and neither start nor end inside a word.
func (s skeleton) hasWords(index int, letters string) bool {
	return letters != "" && strings.HasPrefix(s.letters[index:], letters) &&
		s.isWordBoundary(index) && s.isWordBoundary(index+len(letters))
}

func (s skeleton) isWordBoundary(index int) bool {
	return index == 0 || index == len(s.sources) || s.sources[index-1].end < s.sources[index].start
}

// findWords returns the first index from start up to limit that has letters as whole words, or -1.
func (s skeleton) findWords(letters string, start, limit int) int {
	searched := s.letters[:min(limit+len(letters), len(s.letters))]
	for index := start; index < len(searched) && letters != ""; index++ {
		ahead := strings.Index(searched[index:], letters)
		if ahead < 0 {
			break
		}
		index += ahead
		if s.hasWords(index, letters) {
			return index
		}
	}
	return -1
}
