package rescue

import (
	"encoding/json"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/emend/emend/internal/jsonvalue"
)

// word returns the unquoted token at the parser's place.
func (p *parser) word() string {
	isPart := func(r rune) bool { return isLetter(r) || isDigit(r) || strings.ContainsRune("_-+.$", r) }
	return p.text[p.pos : len(p.text)-len(strings.TrimLeftFunc(p.rest(), isPart))]
}

func (p *parser) literal(n *node) error {
	word := p.word()
	n.kind, n.text = keyword(word)
	switch {
	case n.kind == 0:
		n.kind, n.text = numberKind(word), word
		if n.kind == 0 {
			return errValue
		}
		if err := jsonvalue.CheckNumber(word); err != nil {
			return err
		}
	case n.text != word:
		p.log.add(FixPython)
	}
	p.pos += len(word)
	return nil
}

func keyword(word string) (kind, string) {
	switch word {
	case "true", "True", "TRUE":
		return kindBool, "true"
	case "false", "False", "FALSE":
		return kindBool, "false"
	case "null", "Null", "NULL", "None":
		return kindNull, "null"
	}
	return 0, ""
}

// numberKind is zero unless text, which has no white space around it, is a JSON number.
func numberKind(text string) kind {
	if !startsWithAny(text, "-0123456789") || !json.Valid([]byte(text)) {
		return 0
	}
	return kindOf(json.Number(text))
}

func isDigit(r rune) bool { return '0' <= r && r <= '9' }

func isLetter(r rune) bool {
	return 'a' <= r|0x20 && r|0x20 <= 'z' || r >= utf8.RuneSelf && unicode.IsLetter(r)
}
