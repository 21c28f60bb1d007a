package schema

import (
	"cmp"
	"fmt"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"github.com/emend/emend/internal/jsonvalue"
)

// addArrayRule adds a rule that all values but arrays pass.
func addArrayRule(n *node, holds func(r *run, items []any, seen evaluated) bool) {
	n.add(func(r *run, v any, seen evaluated) bool {
		items, ok := v.([]any)
		return !ok || holds(r, items, seen)
	})
}

// every goes on after a failure only while more faults are wanted.
func every[T any](r *run, list []T, holds func(i int, item T) bool) bool {
	valid := true
	for i, item := range list {
		valid = r.spend(1) && holds(i, item) && valid
		if r.settled(valid) {
			break
		}
	}
	return valid
}

func (b *builder) addArrayRules(n *node, s *jsonschema.Schema) {
	addCountRule(n, s.MinItems, s.MaxItems, "item", func(_ *run, v []any) int { return len(v) })
	prefix := b.list(s.PrefixItems)
	rest := cmp.Or(b.node(s.Items2020), b.either(s.Items))
	if tuple, ok := s.Items.([]*jsonschema.Schema); ok {
		prefix = b.list(tuple)
		rest = b.either(s.AdditionalItems)
	}
	if len(prefix) > 0 || rest != nil {
		addArrayRule(n, itemsRule(prefix, rest))
	}
	if s.UniqueItems {
		addArrayRule(n, uniqueItems)
	}
	if s.Contains != nil {
		addArrayRule(n, b.containsRule(s))
	}
}

func itemsRule(prefix []*node, rest *node) func(*run, []any, evaluated) bool {
	return func(r *run, items []any, seen evaluated) bool {
		if rest == nil {
			items = items[:min(len(items), len(prefix))]
		}
		return every(r, items, func(i int, item any) bool {
			seen.note(indexed(i))
			if i < len(prefix) {
				return r.descend(prefix[i], item, indexed(i))
			}
			return r.descend(rest, item, indexed(i))
		})
	}
}

func uniqueItems(r *run, items []any, _ evaluated) bool {
	const insertCost = 4
	set := valueSet{}
	return every(r, items, func(i int, item any) bool {
		r.steps -= insertCost
		first, repeated := set.add(r, item, i)
		return !repeated || r.explaining && r.report(fault{
			at:   r.at.child(indexed(i)),
			text: fmt.Sprintf("expected unique items, got %s again (first at index %d)", jsonvalue.Brief(item), first),
		})
	})
}

func (b *builder) containsRule(s *jsonschema.Schema) func(*run, []any, evaluated) bool {
	wanted := b.node(s.Contains)
	quoted := b.quote(s.Contains)
	least, most := span(s.MinContains, s.MaxContains)
	return func(r *run, items []any, seen evaluated) bool {
		got := 0
		for i := 0; i < len(items) && r.gaveUp == nil; i++ {
			if r.quietly(func() bool { return r.descend(wanted, items[i], indexed(i)) }) {
				got++
				if s.ContainsEval {
					seen.note(indexed(i))
				}
			}
		}
		return least <= got && got <= most || r.explaining && r.report(fault{
			at:   r.at,
			text: fmt.Sprintf("expected %s matching %s, got %d", describeCount(got, least, most, "item"), quoted, got),
		})
	}
}
