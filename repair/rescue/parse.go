package rescue

import (
	"errors"
	"fmt"
	"strings"

	"github.com/emend/emend/internal/jsonvalue"
)

var (
	errCutOff   = errors.New("the JSON is cut off before its end")
	errLeftOut  = errors.New("part of the JSON is left out; write all of it")
	errValue    = errors.New("expected a quoted string, a plain number, true, false, null, an object or an array")
	errKey      = errors.New("expected a quoted key and a colon")
	errNoComma  = errors.New("expected a comma or a closing bracket; write numbers plainly, escape quotes in strings")
	errTrailing = errors.New("text follows the JSON value")
)

// parser reads JSON and the slips in it that have one reading. It never goes
// back, and on an error it stays where the fault is.
type parser struct {
	text  string
	pos   int
	depth int
	log   fixes

	// onLine is the value that last ended on this line, and nextComment a comment that waits for its value.
	onLine      *node
	nextComment string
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
	if errors.Is(err, errCutOff) || errors.Is(err, jsonvalue.ErrDepth) {
		return err
	}
	const reach = 24
	near := p.text[max(0, p.pos-reach):min(len(p.text), p.pos+reach)]
	near = strings.Join(strings.Fields(strings.ToValidUTF8(near, "")), " ")
	return fmt.Errorf("invalid JSON near `%s`: %w", near, err)
}

// value reads into n, and gives it the comment that came before it.
func (p *parser) value(n *node) error {
	n.comment = p.nextComment
	p.nextComment = ""
	p.onLine = nil
	err := p.bareValue(n)
	p.onLine = n
	return err
}

func (p *parser) bareValue(n *node) (err error) {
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
	p.depth++
	if p.depth > jsonvalue.MaxDepth {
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
		last = new(node)
		if k == kindObject {
			last.key, err = p.key()
			if err != nil {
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
	text := p.text[start:p.pos]
	if n.first != nil && !strings.HasSuffix(text, ",)") && !strings.Contains(text, ", ") {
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
		standsForMember := p.nextComment != "" || comma && last.comment != ""
		if standsForMember {
			return false, errLeftOut
		}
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
// [1 234] may be one number and ["a" "b"] one string. In "Graz," the comma may
// be data, or may have slipped inside the quote.
func commaImplied(parent kind, last *node, gap, rest string) bool {
	switch {
	case last.kind == kindString && endsWithAny(last.text, ", ;，、"):
		return false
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
	p.onLine = nil
	key, err = p.name()
	if err != nil {
		return "", err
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

func (p *parser) name() (string, error) {
	if q := quoteAt(p.rest()); q != nil {
		return p.string(q)
	}
	word := p.word()
	if word == "" {
		return "", errKey
	}
	p.pos += len(word)
	p.log.add(FixUnquotedKey)
	return word, nil
}
