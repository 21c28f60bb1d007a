package openai

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/emend/emend/internal/jsonvalue"
)

// A node is a JSON object that keeps its order, since a model writes keys in the schema's order.
type node []member

type member struct {
	name  string
	value jsontext.Value
}

// parseNode returns nil for anything but a valid object. The members' values are parts of v.
func parseNode(v jsontext.Value) node {
	dec := jsontext.NewDecoder(bytes.NewBuffer(v), lenient)
	if open, err := dec.ReadToken(); err != nil || open.Kind() != '{' {
		return nil
	}
	n := make(node, 0, 8)
	for dec.PeekKind() != '}' {
		token, err := dec.ReadToken()
		if err != nil {
			return nil
		}
		name := token.String()
		value, err := dec.ReadValue()
		if err != nil {
			return nil
		}
		end := int(dec.InputOffset())
		n = append(n, member{name, v[end-len(value) : end : end]})
	}
	return n
}

// MarshalJSONTo writes the members in order.
func (n node) MarshalJSONTo(enc *jsontext.Encoder) error { return enc.WriteValue(n.json()) }

// json encodes the object. Its values are JSON already, and are not read again.
func (n node) json() jsontext.Value {
	size := len("{}")
	for _, m := range n {
		size += len(m.name) + len(m.value) + len(`"":,`)
	}
	out := append(make([]byte, 0, size), '{')
	for i, m := range n {
		if i > 0 {
			out = append(out, ',')
		}
		out, _ = jsontext.AppendQuote(out, m.name) // fails only on a name that is not UTF-8
		out = append(out, ':')
		out = append(out, m.value...)
	}
	return append(out, '}')
}

func (n node) index(name string) int {
	return slices.IndexFunc(n, func(m member) bool { return m.name == name })
}

func (n node) get(name string) jsontext.Value {
	if i := n.index(name); i >= 0 {
		return n[i].value
	}
	return nil
}

func (n node) has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return n.index(name) >= 0 })
}

func (n *node) set(name string, v any) { n.put(member{name, encode(v)}) }

// put replaces the member of the same name, or else adds m.
func (n *node) put(m member) {
	if i := n.index(m.name); i >= 0 {
		(*n)[i] = m
		return
	}
	*n = append(*n, m)
}

func (n node) types() []string {
	if one := decode[string](n.get("type")); one != "" {
		return []string{one}
	}
	return decode[[]string](n.get("type"))
}

func (n node) is(kind string) bool { return slices.Equal(n.types(), []string{kind}) }

// describesObject reports whether the root schema n asks for an object and nothing else.
func (n node) describesObject() bool {
	if section, name, ok := definition(decode[string](n.get("$ref"))); ok && !n.has("type") {
		n = parseNode(parseNode(n.get(section)).get(name))
	}
	return n.is("object") || !n.has("type") && n.has("properties")
}

// definition splits a reference to one of the root's own definitions.
func definition(ref string) (section, name string, ok bool) {
	pointer, local := jsonvalue.RefPointer(ref)
	section, name, _ = strings.Cut(strings.TrimPrefix(pointer, "/"), "/")
	inSection := section == "$defs" || section == "definitions"
	needsEscapes := strings.ContainsAny(name, "/~%") // which providers do not read alike
	return section, name, local && inSection && !needsEscapes
}

// decode returns the zero value for JSON of another type.
func decode[T any](v jsontext.Value) T {
	var out, zero T
	if json.Unmarshal(v, &out) != nil {
		return zero
	}
	return out
}

var deterministic = json.Deterministic(true)

// encode is for values made of parsed JSON, which always encode.
func encode(v any) jsontext.Value {
	out, _ := json.Marshal(v, deterministic)
	return out
}
