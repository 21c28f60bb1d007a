// Package ground finds the values of a reply in its input.
//
// A string must stand there as whole tokens, and a number by its value. Both
// texts are first folded, which removes the differences that change no meaning.
// All the values are then looked for in one pass. What is still missing is
// looked for again with the input's markup taken out.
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
	var found repair.Findings
	var missing []use
	for i, u := range uses {
		if span, ok := u.span(); ok {
			found.Evidence = append(slices.Grow(found.Evidence, len(uses)-i), span)
		} else {
			missing = append(missing, u)
		}
	}
	found.Problems = problems(missing, source, input)
	return found
}

// A use is a value at its place in the reply.
type use struct {
	selector.Leaf
	asString, asNumber *target

	// repeat counts the equal values before it under the same selector.
	repeat int
}

// uses returns the selected values of a reply, and adds their targets to s.
func (paths Paths) uses(reply json.RawMessage, s *search) []use {
	type selected struct {
		path int
		text string
	}
	repeats := map[selected]int{}
	uses := make([]use, 0, 16)
	for leaf := range selector.Leaves(reply) {
		path := paths.index(leaf.Pointer)
		if path < 0 {
			continue
		}
		key := selected{path, leaf.Text}
		u := use{Leaf: leaf, repeat: repeats[key]}
		repeats[key]++
		if !leaf.IsNumber {
			u.asString = addTarget(s.strings, leaf.Text)
		}
		if leaf.IsNumber || IsDecimal(leaf.Text) {
			u.asNumber = addTarget(s.numbers, jsonvalue.ToDecimal(leaf.Text))
		}
		uses = append(uses, u)
	}
	return uses
}

// index returns the first of paths that picks the value at pointer, or -1.
func (paths Paths) index(pointer string) int {
	return slices.IndexFunc(paths, func(path selector.Selector) bool {
		picked, _ := path.Covers(pointer)
		return picked
	})
}

// span gives repeats of a value successive places, as far as there are any.
func (u use) span() (repair.Span, bool) {
	for _, t := range []*target{u.asString, u.asNumber} {
		if t != nil && len(t.spans) > 0 {
			span := t.spans[min(u.repeat, len(t.spans)-1)]
			span.Path = u.Pointer
			return span, true
		}
	}
	return repair.Span{}, false
}

func (u use) isMissing() bool {
	_, found := u.span()
	return !found
}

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
