package ground

import "strings"

// maxTagLength bounds the search for the end of a tag or of a link's address.
const maxTagLength = 500

var emphasisTags = wordSet("b i u em strong mark sub")

// withoutMarkup returns t without what Markdown, HTML and mail add to a text.
// Emphasis leaves nothing behind. Any other tag leaves a line break, so that the cells
// 1 and 234 of a table are not read as one number.
func (t text) withoutMarkup() text {
	plain := make(text, 0, len(t))
	atLineStart := true
	for i := 0; i < len(t); {
		c := t[i]
		if atLineStart && c.r == '>' { // quotes a mail
			i++
			continue
		}
		atLineStart = c.r == '\n' || c.r == barrier || atLineStart && c.is(space)

		if end := max(t.emphasisEnd(i), t.linkMarkEnd(i)); end > i {
			i = end
			continue
		}
		if end := t.tagEnd(i); end > i {
			if !emphasisTags[strings.Trim(t[i:end].String(), "</>")] {
				plain = append(plain, char{r: '\n', start: c.start, end: t[end-1].end, flags: space})
			}
			i = end
			continue
		}
		plain = append(plain, c)
		i++
	}
	plain.joinWords()
	return plain
}

// emphasisEnd returns the end of a mark such as ** at i, or else i.
func (t text) emphasisEnd(i int) int {
	const longest = len("***")
	mark := t[i].r
	if !isOneOf(mark, "*_`") || t.at(i-1).r == mark {
		return i
	}
	end := i
	for t.at(end).r == mark {
		end++
	}
	before, after := t.at(i-1), t.at(end)
	standsAlone := before.is(space) && after.is(space)
	isInsideWord := before.is(alphanumeric) && after.is(alphanumeric)
	isBoldLetters := mark == '*' && end-i == 2 && before.is(letter) && after.is(letter)
	if end-i > longest || standsAlone || isInsideWord && !isBoldLetters {
		return i
	}
	return end
}

// linkMarkEnd returns the end of either part that [text](address) adds to its text, or else i.
func (t text) linkMarkEnd(i int) int {
	labelEnd := i
	if t[i].r == '[' {
		labelEnd = t.closing(i, ']')
	}
	if t.at(labelEnd).r != ']' || t.at(labelEnd+1).r != '(' {
		return i
	}
	addressEnd := t.closing(labelEnd+1, ')')
	switch {
	case addressEnd < 0:
		return i
	case t[i].r == '[':
		return i + 1
	}
	return addressEnd + 1
}

// tagEnd returns the end of an HTML tag at i, or else i.
func (t text) tagEnd(i int) int {
	if t[i].r != '<' {
		return i
	}
	name := i + 1
	if t.at(name).r == '/' {
		name++
	}
	afterName := t.at(t.skip(name, alphanumeric))
	if !t.at(name).is(letter) || !afterName.is(space) && !isOneOf(afterName.r, "/>") {
		return i
	}
	return max(i, t.closing(i, '>')+1)
}

// closing returns the place of the mark that closes the one at i, or -1 if another opens first.
func (t text) closing(i int, mark rune) int {
	for j := i + 1; j < min(len(t), i+maxTagLength); j++ {
		switch t[j].r {
		case mark:
			return j
		case t[i].r, barrier:
			return -1
		}
	}
	return -1
}
