// Package ground finds the values of a reply in its input.
//
// A string must stand there as whole tokens, and a number by its value. Both
// texts are first folded, which removes the differences that change no meaning.
// All the values are then looked for in one pass. What is still missing is
// looked for again with the input's markup taken out. A value that occurs more
// than once is placed nearest its siblings.
package ground

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/repair"
	"github.com/emend/emend/repair/check/internal/selector"
)

// Paths is a [repair.Check] that the strings and numbers it selects occur in
// the input. Null, absent and boolean values are not looked for.
type Paths []selector.Selector

// Check reports where each value occurs, and a problem for each that does not.
func (paths Paths) Check(_ context.Context, subject *repair.Subject) (repair.Findings, error) {
	s := searches.Get().(*search)
	defer s.release()

	uses := paths.uses(subject.Output.JSON, s)
	if len(uses) == 0 {
		return repair.Findings{}, nil
	}
	s.input = fold(s.input, subject.Input)
	s.run()
	if slices.ContainsFunc(uses, use.isMissing) {
		s.input = fold(s.input, subject.Input).withoutMarkup() // anew, as a run marks the text
		s.run()
	}
	return findings(uses, subject.Input.Text, s.input), nil
}

// JudgesParts implements [repair.PartCheck]. An item has another index in a part's list than in the merged one.
func (paths Paths) JudgesParts() bool { return !slices.ContainsFunc(paths, selector.Selector.HasIndex) }

func findings(uses []use, source string, input text) repair.Findings {
	choosePlaces(uses, source)
	var found repair.Findings
	var missing []use
	for i, u := range uses {
		if u.isMissing() {
			missing = append(missing, u)
		} else if !u.isHint {
			span := repair.Span{Path: u.Pointer, Start: u.place.start, End: u.place.end}
			found.Evidence = append(slices.Grow(found.Evidence, len(uses)-i), span)
		}
	}
	found.Problems = problems(missing, source, input)
	return found
}

// A use is a value at its place in the reply.
type use struct {
	selector.Leaf
	asString, asNumber *target

	// isHint says that the value is not selected. It is looked for only to place its siblings.
	isHint bool

	place place
}

// maxHintBytes leaves out texts that are more likely the model's own words than the input's.
const maxHintBytes = 100

// uses returns the selected values of a reply with their hints, and adds their targets to s.
// The hints of a value in a list's entry are the entry's other strings.
func (paths Paths) uses(reply json.RawMessage, s *search) []use {
	all := make([]use, 0, 16)
	for leaf := range selector.Leaves(reply) {
		isHint := !paths.covers(leaf.Pointer)
		mayHint := !leaf.IsNumber && len(leaf.Text) <= maxHintBytes && isListEntry(parent(leaf.Pointer))
		if !isHint || mayHint {
			all = append(all, use{Leaf: leaf, isHint: isHint})
		}
	}
	uses := all[:0]
	for siblings := range bySiblings(all) {
		if slices.ContainsFunc(siblings, func(u use) bool { return !u.isHint }) {
			uses = append(uses, siblings...)
		}
	}
	for i, u := range uses {
		if !u.IsNumber {
			uses[i].asString = addTarget(s.strings, u.Text)
		}
		if u.IsNumber || IsDecimal(u.Text) {
			uses[i].asNumber = addTarget(s.numbers, jsonvalue.ToDecimal(u.Text))
		}
	}
	return uses
}

func (paths Paths) covers(pointer string) bool {
	return slices.ContainsFunc(paths, func(path selector.Selector) bool {
		picked, _ := path.Covers(pointer)
		return picked
	})
}

// places are where the value was found, in the input's order.
func (u use) places() []place {
	for _, t := range []*target{u.asString, u.asNumber} {
		if t != nil && len(t.places) > 0 {
			return t.places
		}
	}
	return nil
}

func (u use) isMissing() bool { return !u.isHint && len(u.places()) == 0 }

var decimalString = regexp.MustCompile(`^-?(0|[1-9]\d*)\.\d+$`)

// IsDecimal recognises an amount that a schema has as a string, to keep it exact.
func IsDecimal(s string) bool {
	return strings.Contains(s, ".") && decimalString.MatchString(s) && jsonvalue.CheckNumber(s) == nil
}

// searches keeps the buffers of finished searches, which are many times the size of an input.
var searches = sync.Pool{New: func() any {
	return &search{strings: map[string]*target{}, numbers: map[jsonvalue.Decimal]*target{}}
}}

// release returns s to the pool, unless it has grown too large to keep.
func (s *search) release() {
	const maxChars, maxTargets = 1 << 16, 256
	if cap(s.input) > maxChars || len(s.strings)+len(s.numbers) > maxTargets {
		return
	}
	clear(s.strings)
	clear(s.numbers)
	searches.Put(s)
}
