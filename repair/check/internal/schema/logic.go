package schema

import (
	"github.com/santhosh-tekuri/jsonschema/v5"
)

func (b *builder) addLogicRules(n *node, s *jsonschema.Schema) {
	for _, part := range b.list(s.AllOf) {
		n.add(func(r *run, v any, seen evaluated) bool { return r.apply(part, v, seen) })
	}
	if len(s.AnyOf) > 0 {
		n.add(b.union(s.AnyOf).anyOf)
	}
	if len(s.OneOf) > 0 {
		n.add(b.union(s.OneOf).oneOf)
	}
	if banned := b.node(s.Not); banned != nil {
		want := "a value that does not match " + b.quote(s.Not)
		n.add(func(r *run, v any, _ evaluated) bool {
			return !r.passes(banned, v, nil) || r.expected(blameDetail, want, v)
		})
	}
	if condition := b.node(s.If); condition != nil {
		then, otherwise := b.node(s.Then), b.node(s.Else)
		n.add(func(r *run, v any, seen evaluated) bool {
			next := otherwise
			if r.passes(condition, v, seen) {
				next = then
			}
			return next == nil || r.apply(next, v, seen)
		})
	}
}

// passes tries a subschema whose failure is no fault in itself.
func (r *run) passes(n *node, v any, seen evaluated) bool {
	own := seen.branch()
	valid := r.quietly(func() bool { return r.apply(n, v, own) })
	if valid {
		r.merge(seen, own)
	}
	return valid
}
