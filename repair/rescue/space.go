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
	start := p.pos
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
			if err := p.comment(comment, parent, p.text[start-1], ownLine); err != nil {
				return err
			}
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

// comment skips a comment, unless it may be data. The last byte of JSON before it is previous.
func (p *parser) comment(text string, parent kind, previous byte, ownLine bool) error {
	if previous == '"' && !ownLine && strings.Contains(text, `"`) &&
		(p.text[p.pos-1] == '"' || strings.HasSuffix(strings.TrimRight(text, blank), `",`)) {
		return errNoComma // the rest of a string that has unescaped quotes
	}
	p.pos += len(text)
	isLast := place{after: p.rest()}.isFollowedBy("]}")
	amongItems := parent == kindArray && (isLast || ownLine || text[1] == '*')
	if standsForData(text, amongItems || isLast && (ownLine || previous == ',')) {
		return errLeftOut
	}
	p.log.add(FixComment)
	return nil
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
	if containsAny(comment, "...", "…", "and so on") {
		return true
	}
	for word := range strings.FieldsFuncSeq(strings.ToLower(comment), isNotLetter) {
		switch word {
		case "omitted", "truncated", "elided", "snip", "brevity", "etc":
			return true
		case "more", "remaining", "remainder", "rest", "other", "others", "additional", "further", "continue",
			"continues", "continued", "repeat", "similar", "similarly", "skipped", "shown", "todo", "follow":
			if couldBeItem {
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
