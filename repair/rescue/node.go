package rescue

import (
	"encoding/json"
	"iter"
	"strconv"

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

func (n *node) len() (count int) {
	for range n.children() {
		count++
	}
	return count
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
	n.kind, n.text, n.first = other.kind, other.text, other.first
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

// data converts the node to maps and slices. It fails on a duplicate key.
func (n *node) data() (any, *jsonvalue.Error) {
	switch n.kind {
	case kindNull:
		return nil, nil
	case kindBool:
		return n.text == "true", nil
	case kindString:
		return n.text, nil
	case kindArray:
		return n.arrayData()
	case kindObject:
		return n.objectData()
	}
	return json.Number(n.text), nil
}

func (n *node) arrayData() (any, *jsonvalue.Error) {
	items := make([]any, 0, n.len())
	for child := range n.children() {
		item, err := child.data()
		if err != nil {
			return nil, under(strconv.Itoa(len(items)), err)
		}
		items = append(items, item)
	}
	return items, nil
}

func (n *node) objectData() (any, *jsonvalue.Error) {
	members := make(map[string]any, n.len())
	for child := range n.children() {
		value, err := child.data()
		before := len(members)
		if members[child.key] = value; len(members) == before {
			err = &jsonvalue.Error{Err: jsonvalue.ErrDuplicate}
		}
		if err != nil {
			return nil, under(child.key, err)
		}
	}
	return members, nil
}

func under(key string, err *jsonvalue.Error) *jsonvalue.Error {
	err.Path = jsonvalue.Child("", key) + err.Path
	return err
}

// equals compares the node with a part of a schema.
func (n *node) equals(value any) bool {
	data, err := n.data()
	return err == nil && jsonvalue.Equal(data, value)
}
