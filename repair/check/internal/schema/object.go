package schema

import (
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/repair/check/internal/ecma"
)

// addObjectRule adds a rule that all values but objects pass.
func addObjectRule(n *node, holds func(r *run, object map[string]any, seen evaluated) bool) {
	n.add(func(r *run, v any, seen evaluated) bool {
		object, ok := v.(map[string]any)
		return !ok || holds(r, object, seen)
	})
}

// everyMember goes in order of keys when explaining, so that a capped list of
// problems is the same each time.
func (r *run) everyMember(object map[string]any, holds func(key string, v any) bool) bool {
	if !r.explaining {
		for key, v := range object {
			if !r.spend(1+len(key)/bytesPerStep) || !holds(key, v) {
				return false
			}
		}
		return true
	}
	const sortCost = 4
	return r.spend(sortCost*len(object)) &&
		every(r, slices.Sorted(maps.Keys(object)), func(_ int, key string) bool {
			return r.spend(len(key)/bytesPerStep) && holds(key, object[key])
		})
}

func (b *builder) addObjectRules(n *node, s *jsonschema.Schema) {
	addCountRule(n, s.MinProperties, s.MaxProperties, "key", func(_ *run, v map[string]any) int { return len(v) })
	m := &memberRules{named: make(map[string]*node, len(s.Properties)), others: b.either(s.AdditionalProperties)}
	for key, sub := range s.Properties {
		m.named[key] = b.node(sub)
	}
	for re, sub := range s.PatternProperties {
		if compiled := b.pattern(re); compiled != nil {
			m.patterned = append(m.patterned, patterned{compiled, b.node(sub)})
		}
	}
	slices.SortFunc(m.patterned, func(a, b patterned) int { return strings.Compare(a.re.String(), b.re.String()) })
	if len(s.Required) > 0 {
		addObjectRule(n, func(r *run, object map[string]any, _ evaluated) bool {
			return m.require(r, object, s.Required, "required key is missing")
		})
	}
	if len(m.named) > 0 || len(m.patterned) > 0 || m.others != nil {
		addObjectRule(n, func(r *run, object map[string]any, seen evaluated) bool {
			return r.everyMember(object, func(key string, v any) bool { return m.judge(r, key, v, seen) })
		})
	}
	if names := b.node(s.PropertyNames); names != nil {
		addObjectRule(n, func(r *run, object map[string]any, _ evaluated) bool {
			return r.everyMember(object, func(key string, _ any) bool { return r.judgeKey(names, key) })
		})
	}
	addDependencies(b, n, m, s.Dependencies)
	addDependencies(b, n, m, s.DependentRequired)
	addDependencies(b, n, m, s.DependentSchemas)
}

// memberRules are properties, patternProperties and additionalProperties.
type memberRules struct {
	named     map[string]*node
	patterned []patterned
	others    *node
}

type patterned struct {
	re   *ecma.Regexp
	node *node
}

func (m *memberRules) judge(r *run, key string, v any, seen evaluated) bool {
	valid := true
	n, known := m.named[key]
	if known {
		valid = r.judgeMember(n, key, v)
	}
	for _, p := range m.patterned {
		if r.matches(p.re, key) {
			known = true
			valid = r.judgeMember(p.node, key, v) && valid
		}
	}
	if known || m.others != nil {
		seen.note(keyed(key))
	}
	if known || m.others == nil {
		return valid
	}
	if m.others.never && r.explaining && len(m.named) == 0 && len(m.patterned) == 1 {
		return r.extraKey(key, "expected a key matching "+showPattern(m.patterned[0].re))
	}
	return r.judgeMember(m.others, key, v)
}

func (r *run) judgeMember(n *node, key string, v any) bool {
	if n.never {
		return r.extraKey(key, "the schema does not allow it here")
	}
	return r.descend(n, v, keyed(key))
}

func (r *run) extraKey(key, why string) bool {
	return r.explaining && r.report(fault{
		at: r.at.child(keyed(key)), blame: blameExtra, text: "unexpected key " + jsonvalue.Brief(key) + ": " + why,
	})
}

// judgeKey applies propertyNames, and says that its faults are about the key.
func (r *run) judgeKey(names *node, key string) bool {
	if names.never {
		return r.judgeMember(names, key, nil)
	}
	first := len(r.faults)
	valid := r.descend(names, key, keyed(key))
	for i, f := range r.faults[first:] {
		r.faults[first+i] = fault{at: f.at, blame: blameExtra, text: "invalid key: " + f.message()}
	}
	return valid
}

func (m *memberRules) require(r *run, object map[string]any, keys []string, text string) bool {
	return every(r, keys, func(_ int, key string) bool {
		r.steps -= len(key) / bytesPerStep
		if _, ok := object[key]; ok || !r.explaining {
			return ok
		}
		f := fault{at: r.at.child(keyed(key)), blame: blameMissing, text: text}
		if n := m.named[key]; n != nil && n.want != "" {
			f.text += "; expected " + n.want
		}
		return r.report(f)
	})
}

// addDependencies takes keys that each require either more keys or a schema.
func addDependencies[T any](b *builder, n *node, m *memberRules, dependencies map[string]T) {
	for _, key := range slices.Sorted(maps.Keys(dependencies)) {
		keys, _ := any(dependencies[key]).([]string)
		sub := b.either(dependencies[key])
		text := "key is missing, and is required when " + jsonvalue.Brief(key) + " is present"
		addObjectRule(n, func(r *run, object map[string]any, seen evaluated) bool {
			if _, ok := object[key]; !ok {
				return true
			}
			if sub != nil {
				return r.apply(sub, object, seen)
			}
			return m.require(r, object, keys, text)
		})
	}
}
