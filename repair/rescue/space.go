package rescue

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// space skips white space and comments inside a container. Unless it fails,
// there is more text.
func (p *parser) space(parent kind) error {
	for p.pos < len(p.text) {
		switch c := p.text[p.pos]; {
		case c == '\n':
			p.onLine = nil
			p.pos++
		case c == ' ' || c == '\t' || c == '\r':
			p.pos++
		case c == '/' || c == '#':
			comment := commentAt(p.rest())
			if comment == "" {
				return nil
			}
			if err := p.comment(comment, parent); err != nil {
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

// comment skips a comment and keeps it with the value that it is about: the one
// before it on its line, or else the next. Among items it may stand for more of them.
func (p *parser) comment(text string, parent kind) error {
	if parent == kindArray {
		return errLeftOut
	}
	place := &p.nextComment
	if p.onLine != nil {
		place = &p.onLine.comment
	}
	if *place != "" {
		return errComment
	}
	*place = text
	p.pos += len(text)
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
