package rescue

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// space skips white space and comments inside a container. Unless it fails,
// there is more text.
func (p *parser) space(parent kind) error {
	ownLine := false
	for p.pos < len(p.text) {
		switch c := p.text[p.pos]; {
		case c == ' ' || c == '\t' || c == '\r' || c == '\n':
			ownLine = ownLine || c == '\n'
			p.pos++
		case c == '/' || c == '#':
			comment := commentAt(p.rest())
			if comment == "" {
				return nil
			}
			if p.pos += len(comment); standsForData(comment, ownLine || parent == kindArray) {
				return errLeftOut
			}
			p.log.add(FixComment)
		case c >= utf8.RuneSelf:
			r, size := utf8.DecodeRuneInString(p.rest())
			if !unicode.IsSpace(r) && r != '\ufeff' && r != '\u200b' {
				return nil
			}
			p.pos += size
			p.log.add(FixSpace)
		default:
			return nil
		}
	}
	return errCutOff
}

// commentAt returns the comment that text starts with, if any.
func commentAt(text string) string {
	switch {
	case strings.HasPrefix(text, "/*"):
		if end := strings.Index(text[2:], "*/"); end >= 0 {
			return text[:end+len("/**/")]
		}
		return text
	case strings.HasPrefix(text, "//"), strings.HasPrefix(text, "# "):
		line, _, _ := strings.Cut(text, "\n")
		return line
	}
	return ""
}

// standsForData spots a comment such as "// 20 more rows", whose removal would
// pass a part off as the whole. Everyday words count only where an item could be.
func standsForData(comment string, couldBeItem bool) bool {
	if strings.Contains(comment, "...") || strings.Contains(comment, "…") {
		return true
	}
	for word := range strings.FieldsFuncSeq(strings.ToLower(comment), isNotLetter) {
		switch word {
		case "omitted", "truncated", "elided", "snip", "brevity", "etc":
			return true
		case "more", "remaining", "remainder", "rest", "other", "others", "additional", "further", "so", "continue",
			"continues", "continued", "repeat", "similar", "similarly", "skipped", "shown", "todo", "follow":
			if couldBeItem && (word != "so" || strings.Contains(comment, "so on")) {
				return true
			}
		}
	}
	return false
}

func isNotLetter(r rune) bool { return !isLetter(r) }

func containsAny(text string, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}
