package rescue

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/emend/emend/internal/jsonvalue"
)

// word returns the unquoted token at the parser's place.
func (p *parser) word() string {
	rest := p.rest()
	for i, r := range rest {
		if !isLetter(r) && !isDigit(r) && r != '_' && r != '-' && r != '+' && r != '.' && r != '$' {
			return rest[:i]
		}
	}
	return rest
}

func (p *parser) literal(n *node) error {
	word := p.word()
	if k := numberKind(word); k != 0 {
		if err := jsonvalue.CheckNumber(word); err != nil {
			return err
		}
		n.kind, n.text = k, word
	} else if n.kind, n.text = keyword(word); n.kind == 0 {
		return errValue
	} else if n.text != word {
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

// numberKind is zero unless text is exactly a JSON number.
func numberKind(text string) kind {
	whole := strings.TrimPrefix(text, "-")
	rest, ok := cutDigits(whole)
	if !ok || whole[0] == '0' && len(whole)-len(rest) > 1 {
		return 0
	}
	if rest == "" {
		return kindInteger
	}
	if rest[0] == '.' {
		rest, ok = cutDigits(rest[1:])
	}
	if ok && len(rest) > 1 && (rest[0] == 'e' || rest[0] == 'E') {
		if rest = rest[1:]; rest[0] == '+' || rest[0] == '-' {
			rest = rest[1:]
		}
		rest, ok = cutDigits(rest)
	}
	if !ok || rest != "" {
		return 0
	}
	return kindFloat
}

func cutDigits(text string) (rest string, found bool) {
	i := 0
	for i < len(text) && isDigit(rune(text[i])) {
		i++
	}
	return text[i:], i > 0
}

func isDigit(r rune) bool { return '0' <= r && r <= '9' }

func isLetter(r rune) bool {
	return 'a' <= r|0x20 && r|0x20 <= 'z' || r >= utf8.RuneSelf && unicode.IsLetter(r)
}
