package split

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/internal/jsonvalue"
)

// node is a JSON value that keeps the order of its keys, and knows where it came from.
type node struct {
	kind jsontext.Kind

	// text is a string without its quotes, or another scalar as it is spelt.
	text string

	// children are the items of a list, or the members of an object, which have keys.
	children []*node
	key      string

	// origin is where a value was read. One that the merge made has sources instead.
	origin  Origin
	sources []*node

	// found is where a list's item occurs in its part.
	found []occurrence

	knownLikeness string

	// unstated marks a zero that the part does not have, or a yes or a no without its quote.
	unstated bool

	// quote is the place of the words that a yes or a no rests on, or empty.
	quote Range
}

// parse reads valid JSON, which is the value of a reading.
func parse(value json.RawMessage, reading int) *node {
	return decode(jsontext.NewDecoder(bytes.NewBuffer(value)), Origin{Reading: reading})
}

func decode(dec *jsontext.Decoder, origin Origin) *node {
	token, err := dec.ReadToken()
	if err != nil {
		return &node{kind: jsontext.KindNull, text: "null", origin: origin}
	}
	n := &node{kind: token.Kind(), origin: origin}
	if n.isScalar() {
		n.text = token.String()
		return n
	}
	for !slices.Contains([]jsontext.Kind{jsontext.KindEndObject, jsontext.KindEndArray, 0}, dec.PeekKind()) {
		key := strconv.Itoa(len(n.children))
		if n.isObject() {
			name, _ := dec.ReadToken()
			key = name.String()
		}
		child := decode(dec, Origin{origin.Reading, jsonvalue.Child(origin.Path, key)})
		child.key = key
		n.children = append(n.children, child)
	}
	_, _ = dec.ReadToken()
	return n
}

func (n *node) isObject() bool { return n.kind == jsontext.KindBeginObject }
func (n *node) isList() bool   { return n.kind == jsontext.KindBeginArray }
func (n *node) isScalar() bool { return !n.isObject() && !n.isList() }

func (n *node) makeNull() {
	n.kind = jsontext.KindNull
	n.text = "null"
}

// at returns the value that a JSON Pointer names in one that was parsed, or nil.
func (n *node) at(pointer string) *node {
	for _, key := range jsonvalue.Tokens(pointer) {
		if n == nil {
			return nil
		}
		n = n.member(key)
	}
	return n
}

func (n *node) member(key string) *node {
	if i := slices.IndexFunc(n.children, func(child *node) bool { return child.key == key }); i >= 0 {
		return n.children[i]
	}
	return nil
}

func (n *node) appendJSON(b []byte) []byte {
	if n.kind == jsontext.KindString {
		b, _ = jsontext.AppendQuote(b, n.text) // it came from valid JSON
		return b
	}
	if n.isScalar() {
		return append(b, n.text...)
	}
	b = append(b, byte(n.kind))
	for i, child := range n.children {
		if i > 0 {
			b = append(b, ',')
		}
		if n.isObject() {
			b, _ = jsontext.AppendQuote(b, child.key)
			b = append(b, ':')
		}
		b = child.appendJSON(b)
	}
	if n.isObject() {
		return append(b, '}')
	}
	return append(b, ']')
}

// meaning is the same for two values that differ only in the order of keys, in
// keys that are null, in the spelling of numbers, or in white space.
func (n *node) meaning() string {
	switch {
	case n.kind == jsontext.KindString:
		return strconv.Quote(strings.Join(strings.Fields(n.text), " "))
	case n.kind == jsontext.KindNumber:
		return fmt.Sprint(jsonvalue.ToDecimal(n.text))
	case n.isScalar():
		return n.text
	}
	var members []string
	for _, child := range n.children {
		if n.isList() {
			members = append(members, child.meaning())
		} else if child.kind != jsontext.KindNull {
			members = append(members, strconv.Quote(child.key)+child.meaning())
		}
	}
	if n.isObject() {
		slices.Sort(members)
	}
	return string(n.kind) + strings.Join(members, ",") + ")"
}

// all yields the value and everything inside it.
func (n *node) all() iter.Seq[*node] {
	return func(yield func(*node) bool) { n.walk(yield) }
}

func (n *node) walk(yield func(*node) bool) bool {
	if !yield(n) {
		return false
	}
	for _, child := range n.children {
		if !child.walk(yield) {
			return false
		}
	}
	return true
}

// leaves returns the strings and numbers of a value.
func (n *node) leaves() (leaves []*node) {
	for inner := range n.all() {
		if inner.kind == jsontext.KindString || inner.kind == jsontext.KindNumber {
			leaves = append(leaves, inner)
		}
	}
	return leaves
}

// isFigure holds for a number, and for an amount that is written as a string.
func (n *node) isFigure() bool {
	if n.kind != jsontext.KindString {
		return n.kind == jsontext.KindNumber
	}
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(n.text, "-"), ".")
	return isDigits(whole) && isDigits(fraction)
}

func isDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }
