package schema

import (
	"maps"

	"github.com/santhosh-tekuri/jsonschema/v5"
)

// evaluated is the members of one value that some keyword has judged. It is nil
// unless unevaluatedProperties or unevaluatedItems will ask.
type evaluated map[member]bool

func (e evaluated) note(m member) {
	if e != nil {
		e[m] = true
	}
}

// branch returns an empty set for a subschema whose notes count only if it passes.
func (e evaluated) branch() evaluated {
	if e == nil {
		return nil
	}
	return evaluated{}
}

func (r *run) merge(into, from evaluated) {
	if into != nil {
		r.steps -= 2 * len(from)
		maps.Copy(into, from)
	}
}

func (b *builder) addUnevaluatedRules(n *node, s *jsonschema.Schema) {
	if rest := b.node(s.UnevaluatedProperties); rest != nil {
		n.tracks = true
		addObjectRule(n, func(r *run, object map[string]any, seen evaluated) bool {
			return r.everyMember(object, func(key string, v any) bool {
				defer seen.note(keyed(key))
				return seen[keyed(key)] || r.judgeMember(rest, key, v)
			})
		})
	}
	if rest := b.node(s.UnevaluatedItems); rest != nil {
		n.tracks = true
		addArrayRule(n, func(r *run, items []any, seen evaluated) bool {
			return every(r, items, func(i int, item any) bool {
				defer seen.note(indexed(i))
				return seen[indexed(i)] || r.descend(rest, item, indexed(i))
			})
		})
	}
}
