package loss

import (
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// A variant is the repair with some changes, for the checks to judge. The repair's nodes stay as they are.
type variant struct {
	added    map[*node][]*node
	replaced map[*node]*node
}

func newVariant() variant {
	return variant{added: map[*node][]*node{}, replaced: map[*node]*node{}}
}

// follow returns the nodes on the way from root to a path, and whether the last of them is at that path.
func (v variant) follow(root *node, path string) (way []*node, found bool) {
	n := v.current(root)
	way = append(way, n)
	for token := range jsontext.Pointer(path).Tokens() {
		children := slices.Concat(n.children, v.added[n])
		i, err := strconv.Atoi(token)
		if n.kind == object || err != nil {
			i = slices.IndexFunc(children, func(member *node) bool { return member.key == token })
		}
		if i < 0 || i >= len(children) {
			return way, false
		}
		n = v.current(children[i])
		way = append(way, n)
	}
	return way, true
}

func (v variant) current(n *node) *node {
	if replacement := v.replaced[n]; replacement != nil {
		return replacement
	}
	return n
}

func (v variant) appendJSON(out []byte, n *node) []byte {
	n = v.current(n)
	switch n.kind {
	case null:
		return append(out, "null"...)
	case text:
		return appendQuoted(out, n.text)
	case list:
		return append(v.appendChildren(append(out, '['), n), ']')
	case object:
		return append(v.appendChildren(append(out, '{'), n), '}')
	}
	return append(out, n.text...)
}

// appendChildren leaves out a key that comes again, which would make the whole unreadable.
func (v variant) appendChildren(out []byte, n *node) []byte {
	start := len(out)
	written := map[string]bool{}
	for _, children := range [][]*node{n.children, v.added[n]} {
		for _, child := range children {
			if written[child.key] {
				continue
			}
			if len(out) > start {
				out = append(out, ',')
			}
			if n.kind == object {
				written[child.key] = true
				out = append(appendQuoted(out, child.key), ':')
			}
			out = v.appendJSON(out, child)
		}
	}
	return out
}

func appendQuoted(out []byte, s string) []byte {
	out, _ = jsontext.AppendQuote(out, s) // invalid UTF-8 is replaced
	return out
}

// zeroed is a copy of n in which every number is zero.
func zeroed(n *node) *node {
	if n.isNumeral() {
		return newScalar(n.kind, "0")
	}
	if n.isScalar() {
		return newScalar(n.kind, n.text)
	}
	copied := &node{kind: n.kind}
	for _, child := range n.children {
		copied.add(child.key, zeroed(child))
	}
	return copied
}
