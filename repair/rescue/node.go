package rescue

import (
	"iter"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/internal/jsonvalue"
)

// kind is a set of JSON types.
type kind uint8

const (
	kindNull kind = 1 << iota
	kindBool
	kindInteger // a number spelt with digits alone
	kindFloat   // any other number
	kindString
	kindArray
	kindObject

	kindNumber    = kindInteger | kindFloat
	kindContainer = kindArray | kindObject
	kindAny       = kindNull | kindBool | kindNumber | kindString | kindContainer
)

// node is a JSON value that keeps the order of its keys and the spelling of its numbers.
type node struct {
	kind kind

	// key is the node's name in its object.
	key string

	// text is a string's content, or another scalar's JSON.
	text string

	// comment is the comment that the reply has on the value, with its marks.
	comment string

	first, next *node
}

// children yields an array's items or an object's members.
func (n *node) children() iter.Seq[*node] {
	return func(yield func(*node) bool) {
		for child := n.first; child != nil; child = child.next {
			if !yield(child) {
				return
			}
		}
	}
}

// only returns the child of a node that has exactly one, and else nil.
func (n *node) only() *node {
	if n.first == nil || n.first.next != nil {
		return nil
	}
	return n.first
}

// member returns nil when the object has no such key.
func (n *node) member(key string) *node {
	for child := range n.children() {
		if child.key == key {
			return child
		}
	}
	return nil
}

// become gives n the value of other, and keeps n's place in its parent.
func (n *node) become(other *node) {
	n.kind = other.kind
	n.text = other.text
	n.first = other.first
	n.comment += other.comment
}

func (n *node) appendJSON(out []byte) []byte {
	switch n.kind {
	case kindString:
		return appendQuoted(out, n.text)
	case kindArray:
		return append(n.appendChildren(append(out, '[')), ']')
	case kindObject:
		return append(n.appendChildren(append(out, '{')), '}')
	}
	return append(out, n.text...)
}

func (n *node) appendChildren(out []byte) []byte {
	for child := range n.children() {
		if child != n.first {
			out = append(out, ',')
		}
		if n.kind == kindObject {
			out = append(appendQuoted(out, child.key), ':')
		}
		out = child.appendJSON(out)
	}
	return out
}

func appendQuoted(out []byte, text string) []byte {
	out, _ = jsontext.AppendQuote(out, text) // fails only on invalid UTF-8, which is refused earlier
	return out
}

// equals compares the node with a decoded value.
func (n *node) equals(value any) bool {
	_, data, err := jsonvalue.Parse(string(n.appendJSON(nil)))
	return err == nil && jsonvalue.Equal(data, value)
}
