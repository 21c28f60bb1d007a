package rescue

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/emend/emend/internal/jsonvalue"
)

var (
	errCutOff   = errors.New("the JSON is cut off before its end")
	errLeftOut  = errors.New("part of the JSON is left out; write all of it")
	errValue    = errors.New("expected a quoted string, a plain number, true, false, null, an object or an array")
	errKey      = errors.New("expected a quoted key and a colon")
	errNoComma  = errors.New("expected a comma or a closing bracket; write numbers plainly and escape quotes inside strings")
	errTrailing = errors.New("text follows the JSON value")
)

// parser reads JSON and the slips in it that have one reading. It never goes
// back, and on an error it stays where the fault is.
type parser struct {
	text  string
	pos   int
	depth int
	log   fixes

	// spare holds nodes allocated ahead, in batches that grow with the input.
	spare []node
}

// parseWhole reads all of text as one value that lies depth levels deep.
func parseWhole(text string, depth int) (*node, fixes, error) {
	p := parser{text: strings.TrimSpace(text), depth: depth}
	n := new(node)
	err := p.value(n)
	if err == nil && p.rest() != "" {
		err = errTrailing
	}
	return n, p.log, err
}

func (p *parser) rest() string { return p.text[p.pos:] }

// explain adds the text round the fault to an error of the parser's.
func (p *parser) explain(err error) error {
	if errors.Is(err, errCutOff) {
		return err
	}
	const reach = 24
	near := p.text[max(0, p.pos-reach):min(len(p.text), p.pos+reach)]
	return fmt.Errorf("invalid JSON near `%s`: %w", strings.Join(strings.Fields(strings.ToValidUTF8(near, "")), " "), err)
}

func (p *parser) newNode() *node {
	if len(p.spare) == 0 {
		p.spare = make([]node, min(4+p.pos/8, 512))
	}
	n := &p.spare[0]
	p.spare = p.spare[1:]
	return n
}

// value reads into n, which on an error holds what came before it.
func (p *parser) value(n *node) (err error) {
	if p.pos == len(p.text) {
		return errCutOff
	}
	switch p.text[p.pos] {
	case '{':
		return p.container(n, kindObject, '}')
	case '[':
		return p.container(n, kindArray, ']')
	case '(':
		return p.tuple(n)
	}
	if q := quoteAt(p.rest()); q != nil {
		n.kind = kindString
		n.text, err = p.string(q)
		return err
	}
	return p.literal(n)
}

func (p *parser) container(n *node, k kind, closer byte) error {
	if p.depth++; p.depth > jsonvalue.MaxDepth {
		return jsonvalue.ErrDepth
	}
	n.kind = k
	p.pos++
	var last *node
	for link := &n.first; ; link = &last.next {
		more, err := p.separator(k, last, closer)
		if !more {
			return err
		}
		last = p.newNode()
		if k == kindObject {
			if last.key, err = p.key(); err != nil {
				return err
			}
		}
		*link = last
		if err := p.value(last); err != nil {
			return err
		}
	}
}

// tuple reads a Python tuple. It needs a comma and a space, since (5) and
// (1,234) are how accounts write negative amounts.
func (p *parser) tuple(n *node) error {
	start := p.pos
	if err := p.container(n, kindArray, ')'); err != nil {
		return err
	}
	if text := p.text[start:p.pos]; n.first != nil && !strings.Contains(text, ", ") && !strings.HasSuffix(text, ",)") {
		return errValue
	}
	p.log.add(FixPython)
	return nil
}

// separator moves on from the child last, which is nil at the start, to the
// next one or past the closing bracket.
func (p *parser) separator(parent kind, last *node, closer byte) (more bool, err error) {
	start := p.pos
	if err := p.space(parent); err != nil {
		return false, err
	}
	comma := last != nil && p.text[p.pos] == ','
	if comma {
		p.pos++
		if err := p.space(parent); err != nil {
			return false, err
		}
	}
	switch {
	case p.text[p.pos] == closer:
		if comma {
			p.log.add(FixTrailingComma)
		}
		p.pos++
		p.depth--
		return false, nil
	case isEllipsis(p.rest()):
		return false, errLeftOut
	case comma || last == nil:
		return true, nil
	case commaImplied(parent, last, p.text[start:p.pos], p.rest()):
		p.log.add(FixMissingComma)
		return true, nil
	}
	return false, errNoComma
}

// commaImplied says whether a gap can only be a missing comma. Within a line,
// [1 234] may be one number and ["a" "b"] one string.
func commaImplied(parent kind, last *node, gap, rest string) bool {
	switch {
	case strings.Contains(gap, "\n"):
		return true
	case parent == kindObject:
		return quoteAt(rest) != nil && (gap != "" || last.kind != kindString)
	}
	return last.kind == kindObject && rest[0] == '{' || last.kind == kindArray && rest[0] == '['
}

func isEllipsis(text string) bool {
	return strings.HasPrefix(text, "..") || strings.HasPrefix(text, "…")
}

// key reads a key and its colon, up to the value.
func (p *parser) key() (key string, err error) {
	if q := quoteAt(p.rest()); q != nil {
		if key, err = p.string(q); err != nil {
			return "", err
		}
	} else {
		if key = p.word(); key == "" {
			return "", errKey
		}
		p.pos += len(key)
		p.log.add(FixUnquotedKey)
	}
	if err := p.space(kindObject); err != nil {
		return "", err
	}
	if p.text[p.pos] != ':' {
		return "", errKey
	}
	p.pos++
	return key, p.space(kindObject)
}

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
