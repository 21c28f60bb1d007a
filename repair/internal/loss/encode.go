package loss

import "github.com/go-json-experiment/json/jsontext"

// A variant is the repair with some changes, for the checks to judge. The repair's nodes stay as they are.
type variant struct {
	added    map[*node][]*node
	replaced map[*node]*node
}

func newVariant() variant {
	return variant{added: map[*node][]*node{}, replaced: map[*node]*node{}}
}

func (v variant) appendJSON(out []byte, n *node) []byte {
	if replacement := v.replaced[n]; replacement != nil {
		return variant{}.appendJSON(out, replacement)
	}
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
