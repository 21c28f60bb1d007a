package loss

import "hash/maphash"

// schemaWords is what a schema spells out, wherever in it.
type schemaWords struct {
	keys        map[string]bool
	untypedKeys map[string]bool // those of the keys that have no "type"
	labels      map[string]bool // the values of "enum" and "const"
	objects     map[uint64]bool // by hash
}

func newSchemaWords(schema string) *schemaWords {
	w := &schemaWords{
		keys: map[string]bool{}, untypedKeys: map[string]bool{}, labels: map[string]bool{}, objects: map[uint64]bool{},
	}
	w.collect(parse(schema))
	return w
}

func (w *schemaWords) collect(n *node) {
	if n.kind == object {
		w.objects[n.hash+keysHash(n)] = true
	}
	for _, child := range n.children {
		if n.key == "properties" {
			w.keys[child.key] = true
			if membersByKey(child.children)["type"] == nil {
				w.untypedKeys[child.key] = true
			}
		}
		if n.key == "enum" || child.key == "const" {
			w.labels[child.text] = true
		}
		w.collect(child)
	}
}

func keysHash(n *node) uint64 {
	var sum uint64
	for _, member := range n.children {
		sum += maphash.String(hashSeed, member.key)
	}
	return sum
}

// isSchema reports whether n is the schema or a part of it, which small models reply with.
func (s *search) isSchema(n *node) bool {
	return n.kind == object && s.schemaWords().objects[n.hash+keysHash(n)]
}

func (s *search) isLabel(scalar *node) bool {
	return scalar.kind == boolean || s.schemaWords().labels[scalar.text]
}
