package split

import (
	"iter"
	"strings"
)

// NewCutter returns the cutter for a text whose parts are to have at most size bytes. Of compact
// JSON it cuts the one long string or list, if the rest leaves that room, and otherwise it cuts it as plain text.
func NewCutter(text string, isJSON bool, size int) Cutter {
	whole := Range{0, len(text)}
	for value := whole; isJSON && len(text)-value.Len() <= size/2; {
		inside := Range{value.Start + 1, value.End - 1}
		kind := text[value.Start]
		if kind == '"' {
			return Cutter{JSONString, inside}
		}
		if kind != '[' && kind != '{' || inside.Len() <= 0 {
			break
		}
		longest := longestValue(text, inside)
		if kind == '[' && len(text)-longest.Len() > size/2 {
			return Cutter{JSONList, inside}
		}
		value = longest
	}
	return Cutter{Plain, whole}
}

// Frame is the number of bytes that every part has beside those of the body.
func (c Cutter) Frame(text string) int { return len(text) - c.Body.Len() }

func longestValue(text string, inside Range) (longest Range) {
	for value := range values(text, inside) {
		if value.Len() > longest.Len() {
			longest = value
		}
	}
	return longest
}

// values yields the items of a list, or the keys and members of an object, from inside its brackets.
func values(text string, inside Range) iter.Seq[Range] {
	return func(yield func(Range) bool) {
		start := inside.Start
		depth := 0
		inString := false
		for i := start; i < inside.End; i++ {
			switch c := text[i]; {
			case c == '\\':
				i++
			case c == '"':
				inString = !inString
			case inString:
			case c == '[' || c == '{':
				depth++
			case c == ']' || c == '}':
				depth--
			case depth == 0 && (c == ',' || c == ':'):
				if !yield(Range{start, i}) {
					return
				}
				start = i + 1
			}
		}
		yield(Range{start, inside.End})
	}
}

// cutList cuts between items. They are whole, so no overlap is needed.
func (c Cutter) cutList(text string, s Stretch, size int) (first Part, rest Stretch) {
	first = Part{Stretch: s, Form: JSONList}
	for item := range values(text, s.Range) {
		if item.Start > s.Start && item.End-s.Start > size {
			break
		}
		first.End = item.End
	}
	first.Shown = c.framed(text, []Range{first.Range})
	return first, Stretch{Range: Range{min(first.End+len(","), s.End), s.End}}
}

// escapeLen is the length of the escape that a JSON string's text begins with. A surrogate pair is one.
func escapeLen(text string) int {
	const unicodeEscape = len(`\u0000`)
	switch {
	case !strings.HasPrefix(text, `\u`):
		return min(2, len(text))
	case len(text) >= 2*unicodeEscape && strings.EqualFold(text[2:3], "d") && strings.ContainsAny(text[3:4], "89abAB"):
		return 2 * unicodeEscape
	}
	return min(unicodeEscape, len(text))
}
