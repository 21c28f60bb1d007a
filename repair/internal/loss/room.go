package loss

import (
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// This file finds the gaps that the task leaves no room for. It asks the checks about variants of the repair, and
// so needs to understand no schema, rule or message: a problem that stays whatever the value is, is about the place.

// maxProbedLists bounds the lists of one repair that are tested for being full, as each test runs every check.
const maxProbedLists = 16

// A field is a place that is the same in every item of a list, as /lines/*/amount is.
type field struct {
	parent *field
	key    string
}

func (s *search) fieldOf(n *node) *field {
	if n.parent == nil {
		return nil
	}
	if s.fieldByNode[n] == nil {
		s.fieldByNode[n] = s.fieldIn(n.parent, n.key)
	}
	return s.fieldByNode[n]
}

func (s *search) fieldIn(parent *node, key string) *field {
	f := field{s.fieldOf(parent), key}
	if s.fields[f] == nil {
		s.fields[f] = &f
	}
	return s.fields[f]
}

// withoutUnwantedKeys removes the keys that the schema forbids, and those that it says nothing of and nobody misses.
func (s *search) withoutUnwantedKeys(gaps []gap) []gap {
	samples := map[*field]gap{}
	for _, g := range gaps {
		if g.kind == missingKey {
			samples[s.fieldIn(g.at, g.old.key)] = g
		}
	}
	if len(samples) == 0 {
		return gaps
	}
	withNumber := s.formWith(samples, "-0.5")
	withList := s.formWith(samples, "[[]]")
	return slices.DeleteFunc(gaps, func(g gap) bool {
		if g.kind != missingKey {
			return false
		}
		f := s.fieldIn(g.at, g.old.key)
		switch {
		case withNumber[f] != withList[f]:
			return false
		case withNumber[f] != "":
			return true
		case s.schemaWords().untypedKeys[g.old.key]:
			return false
		}
		return g.reshaped || !s.MayBeFragment && !s.isInDocument(g)
	})
}

// formWith gives each missing key the same value, and returns what the schema says of each.
func (s *search) formWith(keys map[*field]gap, value string) map[*field]string {
	v := newVariant()
	fields := make(map[*node]*field, len(keys))
	for f, g := range keys {
		member := parse(value)
		member.key = f.key
		fields[member] = f
		v.added[g.at] = append(v.added[g.at], member)
	}
	messages := map[*field]string{}
	for _, p := range s.CheckForm(v.appendJSON(nil, s.root)) {
		way, found := v.follow(s.root, p.Path)
		if f := fields[way[len(way)-1]]; found && f != nil {
			messages[f] += p.Message
		}
	}
	return messages
}

// withoutFullLists removes the items of lists that are as long as the checks allow.
func (s *search) withoutFullLists(gaps []gap) []gap {
	return slices.DeleteFunc(gaps, func(g gap) bool {
		return g.isItem() && !g.padded && s.isFull(g.at, g.old)
	})
}

func (s *search) isFull(items, missing *node) bool {
	if full, known := s.full[items]; known {
		return full
	}
	length := len(items.children)
	if limit, known := s.limits[s.fieldOf(items)]; known && length >= limit {
		return true
	}
	if length == 0 || len(s.full) == maxProbedLists {
		return false
	}
	s.full[items] = s.refusesAnother(items, missing)
	if s.full[items] {
		s.limits[s.fieldOf(items)] = length
	}
	return s.full[items]
}

// refusesAnother reports whether a list can take no further item. That is so when adding the missing one brings
// a problem which is not about its numbers, as a sum's is, and which does not come when it replaces another item.
func (s *search) refusesAnother(items, missing *node) bool {
	added := jsontext.Pointer(items.pointer() + "/" + strconv.Itoa(len(items.children)))
	suspects := slices.DeleteFunc(s.checkLonger(items, missing), func(p Problem) bool {
		return p.Source == Grounding || added.Contains(jsontext.Pointer(p.Path))
	})
	if slices.ContainsFunc(suspects, s.hasProblem) {
		// A problem that the repair has already is about this list only if it goes with the items.
		unrelated := s.checkReplaced(items, &node{kind: list})
		suspects = slices.DeleteFunc(suspects, func(p Problem) bool { return slices.Contains(unrelated, p) })
	}
	if len(suspects) == 0 {
		return false
	}
	withZeros := s.checkLonger(items, zeroed(missing))
	swapped := s.checkReplaced(items.children[len(items.children)-1], missing)
	return slices.ContainsFunc(suspects, func(p Problem) bool {
		return slices.Contains(withZeros, p) && countAt(swapped, p.Path) <= countAt(s.Problems, p.Path)
	})
}

func (s *search) checkLonger(items, extra *node) []Problem {
	v := newVariant()
	v.added[items] = []*node{extra}
	return s.Check(v.appendJSON(nil, s.root))
}

func (s *search) checkReplaced(n, replacement *node) []Problem {
	v := newVariant()
	v.replaced[n] = replacement
	return s.Check(v.appendJSON(nil, s.root))
}

func (s *search) hasProblem(p Problem) bool { return slices.Contains(s.Problems, p) }

func countAt(problems []Problem, path string) int {
	count := 0
	for _, p := range problems {
		if p.Path == path {
			count++
		}
	}
	return count
}
