package schema

import (
	"reflect"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v5"
)

const (
	// worthRemembering is the cost, in steps, from which a verdict is kept.
	worthRemembering = 128
	maxRemembered    = 1 << 18 // verdicts and their faults
)

// A memoKey is one subschema applied to one value. Only through references can
// that happen twice, and remembering it keeps recursive unions from doubling
// the work at each level.
type memoKey struct {
	node       *node
	scope      *scope
	explaining bool

	// An object or array is known by its address, any other value by its visit.
	address uintptr
	visit   int
}

type verdict struct {
	valid  bool
	faults []fault
	seen   evaluated
}

func (r *run) keyFor(n *node, v any) memoKey {
	key := memoKey{node: n, scope: r.scope, explaining: r.explaining, visit: r.visit}
	if value := reflect.ValueOf(v); (value.Kind() == reflect.Map || value.Kind() == reflect.Slice) && value.Len() > 0 {
		key.address = value.Pointer()
		key.visit = value.Len()
	}
	return key
}

// follow applies the target of a reference.
func (r *run) follow(n *node, v any, seen evaluated) bool {
	key := r.keyFor(n, v)
	if known, ok := r.memo[key]; ok && (seen == nil || known.seen != nil) {
		r.merge(seen, known.seen)
		for _, f := range known.faults {
			r.report(f)
		}
		return known.valid
	}
	// The target gets room for a full list of faults, which a later use may need.
	steps := r.steps
	outerFault := r.firstFault
	own := seen.branch()
	r.firstFault = len(r.faults)
	valid := r.apply(n, v, own)
	r.faults = r.faults[:min(len(r.faults), r.firstFault+maxProblems)]
	if steps-r.steps >= worthRemembering {
		r.remember(key, verdict{valid, slices.Clone(r.faults[r.firstFault:]), own})
	}
	r.firstFault = outerFault
	r.merge(seen, own)
	return valid
}

func (r *run) remember(key memoKey, v verdict) {
	r.remembered += 1 + len(v.faults) + len(v.seen)
	if r.memo == nil || r.remembered > maxRemembered {
		r.memo = map[memoKey]verdict{}
		r.remembered = 0
	}
	r.memo[key] = v
}

func (b *builder) addReferenceRules(n *node, s *jsonschema.Schema) {
	if target := b.node(s.Ref); target != nil {
		n.add(func(r *run, v any, seen evaluated) bool { return r.follow(target, v, seen) })
	}
	if target := s.RecursiveRef; target != nil {
		n.add(dynamicRule(b.node(target), recursiveAnchor, target.RecursiveAnchor))
	}
	if target := s.DynamicRef; target != nil {
		n.add(dynamicRule(b.node(target), target.DynamicAnchor, target.DynamicAnchor != "" && !b.refersByPointer(s)))
	}
}

// dynamicRule follows the outermost anchor of that name in scope, if the target is such an anchor.
func dynamicRule(target *node, anchor string, isDynamic bool) rule {
	return func(r *run, v any, seen evaluated) bool {
		chosen := target
		for s := r.scope; isDynamic && s != nil && r.spend(1); s = s.outer {
			if n := s.anchors.byName[anchor]; n != nil {
				chosen = n
			}
		}
		return r.follow(chosen, v, seen)
	}
}

// anchors are the dynamic anchors of one schema resource.
type anchors struct{ byName map[string]*node }

// recursiveAnchor is the name under which a $recursiveAnchor is kept. No $dynamicAnchor can have it.
const recursiveAnchor = "#"

func (b *builder) placeInResource(n *node, s *jsonschema.Schema) {
	name := b.resourceOf(s)
	if b.resources[name] == nil {
		b.resources[name] = &anchors{map[string]*node{}}
	}
	n.anchors = b.resources[name]
	if s.DynamicAnchor != "" {
		n.anchors.byName[s.DynamicAnchor] = n
	}
	if s.RecursiveAnchor {
		n.anchors.byName[recursiveAnchor] = n
	}
}

// A scope is the chain of resources with dynamic anchors that evaluation has entered.
type scope struct {
	outer   *scope
	anchors *anchors
}

func (r *run) enter(a *anchors) {
	if a == nil || len(a.byName) == 0 {
		return
	}
	for s := r.scope; s != nil; s = s.outer {
		r.steps--
		if s.anchors == a {
			return
		}
	}
	r.scope = &scope{r.scope, a}
}
