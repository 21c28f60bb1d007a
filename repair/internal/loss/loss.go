// Package loss finds what a repair has lost of the replies before it.
//
// The rule: a repair may correct, move or rename anything, but what an earlier reply held must still be there,
// unless the task has no room for it or the document does not support it.
//
// [Find] applies it in three steps. It aligns each earlier value with the repair, which leaves gaps. It drops the
// gaps that there is no room for: a forbidden key, an item of a full list. Then it drops those that were invented.
// In doubt a gap is a loss. The package does no I/O, and runs the checks a bounded number of times for each reply.
package loss

import (
	"slices"

	"github.com/emend/emend/internal/jsonvalue"
)

// Repair is a value that follows earlier replies, with what it is judged by.
type Repair struct {
	// JSON is the value, and Problems what the checks found in it.
	JSON     []byte
	Problems []Problem

	// MayBeFragment says that the model was asked for some values only, and so may have left out any key.
	MayBeFragment bool

	Instructions, Document string
	Schema                 []byte

	// CheckForm judges a variant of the value by the schema, and Check by every check.
	CheckForm, Check func(value []byte) []Problem
}

// Problem is one thing that a check finds wrong with a value.
type Problem struct {
	Path, Message string
	Source        Source
}

// Source is the kind of check that found a problem.
type Source uint8

// The sources of problems, from the one that says least about a value to the one that says most.
const (
	// Rule is any check that may relate several values.
	Rule Source = iota + 1

	// Form is the schema.
	Form

	// Grounding finds values that are not in the document.
	Grounding
)

// Loss is what is missing at one place.
type Loss struct {
	// Path is a JSON Pointer into the repair: to a list that lacks items, or to where a value should be.
	Path string

	// Items is how many items the list lacks, and zero for a single value.
	Items int

	// Values are the first few that are missing, as short JSON.
	Values []string
}

const (
	maxLosses     = 20
	maxValues     = 5 // of one loss
	maxValueBytes = 120

	// maxCompared is how many of the values in one reply are compared, the largest first.
	maxCompared = 8
)

// A search is one call of [Find]. Most repairs have no gap, so its indexes are built on first use.
type search struct {
	Repair
	root *node
	held wordCounts

	index *document
	named *schemaWords

	full   map[*node]bool
	limits map[*field]int // the length of a full list
	copied map[*node]bool

	fields      map[field]*field
	fieldByNode map[*node]*field
}

// Find returns what the repair has lost of the earlier replies, which may be cut, malformed or amid prose.
func Find(r Repair, earlier []string) []Loss {
	s := &search{
		Repair: r, root: parse(string(r.JSON)),
		full: map[*node]bool{}, limits: map[*field]int{}, copied: map[*node]bool{},
		fields: map[field]*field{}, fieldByNode: map[*node]*field{},
	}
	s.held = countWords(s.root)
	var losses []Loss
	repeated := map[uint64]bool{itemsHash(s.root): true}
	for _, reply := range slices.Backward(earlier) {
		values := slices.DeleteFunc(scan(reply), (*node).isEmpty)
		values = withoutDrafts(values, repeated)
		if len(values) == 1 && !values[0].cut {
			repeated[itemsHash(values[0])] = true
		}
		if len(values) == 0 {
			values = s.rowLists(reply)
		}
		slices.SortStableFunc(values, func(a, b *node) int { return bySize(b, a) })
		for _, old := range values[:min(len(values), maxCompared)] {
			losses = merge(losses, group(s.lost(old)))
		}
	}
	return losses
}

func (s *search) lost(old *node) []gap {
	a := alignment{search: s}
	a.compare(old, s.root)
	if len(a.gaps) == 0 || s.isSchema(old) || s.isExample(old) {
		return nil
	}
	before := countWords(old)
	gaps := slices.DeleteFunc(a.gaps, func(g gap) bool { return s.wordsAreKept(g, before) || s.isSchema(g.old) })
	gaps = s.withoutUnwantedKeys(gaps)
	gaps = s.supported(gaps)
	return s.withoutFullLists(gaps)
}

func (s *search) document() *document {
	if s.index == nil {
		s.index = newDocument(s.Document)
	}
	return s.index
}

func (s *search) schemaWords() *schemaWords {
	if s.named == nil {
		s.named = newSchemaWords(string(s.Schema))
	}
	return s.named
}

// pointer is the path of the gap's value, or of its list.
func (g gap) pointer() string {
	if g.kind == missingKey {
		return jsonvalue.Child(g.at.pointer(), g.old.key)
	}
	return g.at.pointer()
}

func (g gap) isItem() bool { return g.kind == missingItem || g.kind == missingCopy }

// group makes one loss of the gaps at each place.
func group(gaps []gap) []Loss {
	var losses []Loss
	lists := map[*node]int{}
	for _, g := range gaps {
		i, listed := lists[g.at]
		if !listed && len(losses) == maxLosses {
			continue
		}
		if !listed {
			i = len(losses)
			losses = append(losses, Loss{Path: g.pointer()})
		}
		l := &losses[i]
		if g.isItem() {
			lists[g.at] = i
			l.Items++
		}
		if len(l.Values) < maxValues {
			l.Values = append(l.Values, jsonvalue.Clip(string(variant{}.appendJSON(nil, g.old)), maxValueBytes))
		}
	}
	return losses
}

// merge keeps, for each place, the greater loss, and of equal ones the first.
func merge(losses, more []Loss) []Loss {
	for _, loss := range more {
		i := slices.IndexFunc(losses, func(l Loss) bool { return l.Path == loss.Path })
		switch {
		case i < 0 && len(losses) < maxLosses:
			losses = append(losses, loss)
		case i >= 0 && loss.Items > losses[i].Items:
			losses[i] = loss
		}
	}
	return losses
}
