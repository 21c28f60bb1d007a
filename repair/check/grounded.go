package check

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/repair"
)

// Grounded is a [repair.Check] that the strings and numbers it selects occur in
// the input: strings as whole words, case and white space aside, and numbers by
// value. Null, absent and boolean values are not looked for.
type Grounded []Selector

// groundedWant is one distinct value, and the places where it was found.
type groundedWant struct {
	atoms []groundedAtom
	uses  int
	spans []repair.Span
}

// hit keeps as many places as the reply has uses for.
func (w *groundedWant) hit(t groundedText, from, to int) {
	if w != nil && len(w.spans) < w.uses {
		w.spans = append(w.spans, repair.Span{Start: int(t[from].start), End: int(t[to-1].end)})
	}
}

// groundedSearch looks for all the values of a reply at once.
type groundedSearch struct{ texts, numbers map[string]*groundedWant }

// groundedUse is a value at its place in the reply. It is the nth of its kind under its selector.
type groundedUse struct {
	selectorLeaf
	asText, asNumber *groundedWant
	nth              int
}

// Check reports where each value occurs, and a problem for each that does not.
func (g Grounded) Check(_ context.Context, s *repair.Subject) (found repair.Findings, _ error) {
	search := groundedSearch{map[string]*groundedWant{}, map[string]*groundedWant{}}
	uses := g.uses(s.Output.JSON, search)
	if len(uses) == 0 {
		return found, nil
	}
	t := groundedFold(s.Input)
	search.findNumbers(t, t.numerals())
	search.findTexts(t)
	for _, use := range uses {
		if span, ok := use.span(); ok {
			found.Evidence = append(found.Evidence, span)
		} else {
			found.Problems = append(found.Problems, use.problem())
		}
	}
	return found, nil
}

func (g Grounded) uses(value json.RawMessage, search groundedSearch) (uses []groundedUse) {
	type kind struct {
		selector int
		text     string
	}
	seen := map[kind]int{}
	for leaf := range selectorLeaves(value) {
		i := slices.IndexFunc(g, func(s Selector) bool { picked, _ := s.covers(leaf.pointer); return picked })
		if i < 0 {
			continue
		}
		use := groundedUse{selectorLeaf: leaf, nth: seen[kind{i, leaf.text}]}
		seen[kind{i, leaf.text}]++
		if !leaf.isNumber {
			use.asText = groundedAdd(search.texts, leaf.text)
		}
		if leaf.isNumber || groundedIsDecimal(leaf.text) {
			use.asNumber = groundedAdd(search.numbers, groundedCanonical(leaf.text))
		}
		uses = append(uses, use)
	}
	return uses
}

func groundedAdd(wants map[string]*groundedWant, key string) *groundedWant {
	if wants[key] == nil {
		wants[key] = &groundedWant{}
	}
	wants[key].uses++
	return wants[key]
}

// span gives repeats of a value successive places, as far as there are any.
func (u groundedUse) span() (repair.Span, bool) {
	for _, want := range []*groundedWant{u.asText, u.asNumber} {
		if want != nil && len(want.spans) > 0 {
			span := want.spans[min(u.nth, len(want.spans)-1)]
			span.Path = string(u.pointer)
			return span, true
		}
	}
	return repair.Span{}, false
}

func (u groundedUse) problem() repair.Problem {
	message := jsonvalue.Brief(u.text) + " does not occur in the input; copy the text exactly as it stands there"
	if u.isNumber {
		message = jsonvalue.Brief(json.Number(u.text)) + " does not occur in the input; use the number that stands there, with its sign"
	}
	return repair.Problem{Path: string(u.pointer), Message: message, Check: repair.CheckGrounded}
}

func (s groundedSearch) findNumbers(t groundedText, numerals []groundedNumeral) {
	if len(s.numbers) == 0 {
		return
	}
	habit := groundedHabitOf(numerals)
	for _, n := range numerals {
		for _, value := range n.values(habit) {
			s.numbers[groundedCanonical(value)].hit(t, n.from, n.to)
		}
	}
}

// groundedBase is the base of the polynomial hash of a run of atoms.
const groundedBase = 0x9E3779B97F4A7C15

// groundedPrefixes returns the hash of each prefix, from which that of any run follows in one step.
func groundedPrefixes(atoms []groundedAtom) []uint64 {
	hashes := make([]uint64, len(atoms)+1)
	for i, atom := range atoms {
		hashes[i+1] = hashes[i]*groundedBase + atom.hash
	}
	return hashes
}

// groundedShape is a length in atoms, with groundedBase to that power.
type groundedShape struct {
	length int
	power  uint64
}

// index returns the texts by hash, and their lengths by first atom.
func (s groundedSearch) index() (byHash map[uint64][]*groundedWant, shapes map[uint64][]groundedShape) {
	byHash, shapes = map[uint64][]*groundedWant{}, map[uint64][]groundedShape{}
	for text, want := range s.texts {
		if want.atoms = groundedFold(repair.Input{Text: text}).atoms(); len(want.atoms) == 0 {
			continue
		}
		shape := groundedShape{len(want.atoms), 1}
		for range shape.length {
			shape.power *= groundedBase
		}
		if first := want.atoms[0].hash; !slices.Contains(shapes[first], shape) {
			shapes[first] = append(shapes[first], shape)
		}
		hash := groundedPrefixes(want.atoms)[shape.length]
		byHash[hash] = append(byHash[hash], want)
	}
	return byHash, shapes
}

// findTexts makes one pass over the input, however many values there are.
func (s groundedSearch) findTexts(t groundedText) {
	if len(s.texts) == 0 {
		return
	}
	byHash, shapes := s.index()
	atoms := t.atoms()
	prefixes := groundedPrefixes(atoms)
	for i, first := range atoms {
		if !t.splits(int(first.from)) {
			continue
		}
		for _, shape := range shapes[first.hash] {
			end := i + shape.length
			if end > len(atoms) || !t.splits(int(atoms[end-1].to)) {
				continue
			}
			hash := prefixes[end] - prefixes[i]*shape.power
			if wants := byHash[hash]; len(wants) > 0 {
				byHash[hash] = slices.DeleteFunc(wants, func(want *groundedWant) bool {
					if slices.EqualFunc(want.atoms, atoms[i:end], func(a, b groundedAtom) bool { return a.hash == b.hash }) {
						want.hit(t, int(first.from), int(atoms[end-1].to))
					}
					return len(want.spans) == want.uses
				})
			}
		}
	}
}
