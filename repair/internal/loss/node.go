package loss

import (
	"hash/maphash"
	"iter"
	"strconv"
	"strings"

	"github.com/emend/emend/internal/jsonvalue"
)

type kind uint8

const (
	null kind = iota
	boolean
	number
	text
	list
	object
)

// A node is a JSON value, or as much of one as a reply holds.
type node struct {
	kind kind

	// cut says that the reply ended before the node did.
	cut bool

	// text is a scalar as spelt, and a string without its quotes.
	text     string
	words    []string
	children []*node

	parent *node
	index  int
	key    string

	// size counts the scalars inside that say something.
	size int

	// hash is the same for nodes with the same scalars, whatever their keys and order.
	hash uint64
}

var hashSeed = maphash.MakeSeed()

func newScalar(k kind, spelt string) *node {
	n := &node{kind: k, text: spelt}
	if IsPlaceholder(spelt) {
		return n
	}
	n.words = splitWords(spelt)
	if len(n.words) == 0 {
		return n
	}
	n.size = 1
	n.hash = hashScalar(n)
	return n
}

func hashScalar(n *node) uint64 {
	if n.isNumeral() {
		if value, err := strconv.ParseFloat(n.text, 64); err == nil {
			return maphash.Comparable(hashSeed, value)
		}
	}
	return maphash.String(hashSeed, strings.ToLower(strings.TrimSpace(n.text)))
}

// IsPlaceholder reports whether a string is a blank to fill in, such as "<value>".
func IsPlaceholder(s string) bool {
	name, opens := strings.CutPrefix(strings.TrimSpace(s), "<")
	name, closes := strings.CutSuffix(name, ">")
	return opens && closes && !strings.ContainsAny(name, "<>@/.")
}

func (n *node) add(key string, child *node) {
	child.parent = n
	child.index = len(n.children)
	child.key = key
	n.children = append(n.children, child)
	n.size += child.size
	n.hash += child.hash
}

func (n *node) isScalar() bool { return n.kind != list && n.kind != object }

// isEmpty holds for null, "", "…", a placeholder, and a list or object of nothing else.
func (n *node) isEmpty() bool { return n.size == 0 }

func (n *node) isNumeral() bool { return len(n.words) == 1 && isNumeral(n.words[0]) }

// isSmallNumber holds for a single digit from 1 to 9.
func (n *node) isSmallNumber() bool {
	return len(n.text) == 1 && n.isNumeral() && n.text != "0"
}

func (n *node) isInRecordOfList() bool {
	return n.parent != nil && n.parent.kind == object && n.parent.parent != nil && n.parent.parent.kind == list
}

// scalars yields those in n that say something.
func (n *node) scalars() iter.Seq[*node] {
	return func(yield func(*node) bool) { n.visit(yield) }
}

func (n *node) visit(yield func(*node) bool) bool {
	if n.isScalar() {
		return n.isEmpty() || yield(n)
	}
	for _, child := range n.children {
		if !child.visit(yield) {
			return false
		}
	}
	return true
}

// has reports whether some scalar in n meets the condition.
func (n *node) has(condition func(*node) bool) bool {
	return !n.visit(func(scalar *node) bool { return !condition(scalar) })
}

func (n *node) allWords() iter.Seq[string] {
	return func(yield func(string) bool) {
		for scalar := range n.scalars() {
			for _, word := range scalar.words {
				if !yield(word) {
					return
				}
			}
		}
	}
}

// pointer is the JSON Pointer of n in its value.
func (n *node) pointer() string {
	switch {
	case n.parent == nil:
		return ""
	case n.parent.kind == list:
		return n.parent.pointer() + "/" + strconv.Itoa(n.index)
	}
	return jsonvalue.Child(n.parent.pointer(), n.key)
}
