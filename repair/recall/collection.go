package recall

import (
	"math"
	"slices"
)

// What the parts of an index take in memory, with the room that maps and slices keep spare.
const (
	collectionBytes  = 1024
	entryBytes       = 320
	termBytes        = 104
	postingBytes     = 10
	termInClassBytes = 24
)

// collection is the inverted index of one scope.
type collection struct {
	entries   slots[*entry]
	terms     slots[term]
	byFeature map[feature]int32
	labels    map[string]int
	inClass   map[termInClass]int32
	bytes     int

	// shortness is, by an entry's slot, one over the root of its number of terms.
	shortness []float32
}

type entry struct {
	Case

	// order is higher for a case that was added later.
	order uint64
	slot  int32
	terms []int32

	// class is the hash of [Case.Class].
	class feature
}

func (e *entry) bytes() int {
	return entryBytes + len(e.ID) + len(e.Scope) + len(e.Input) + len(e.Value) + len(e.Class) + postingBytes*len(e.terms)
}

// term is a feature that some entries have.
type term struct {
	// postings has their slots, in order.
	postings []int32
	feature  feature

	// commonness is the logarithm of one more than their number.
	commonness float32

	// pairs counts the pairs of them that have the same class.
	pairs int64
}

func (t *term) setPostings(postings []int32) {
	if cap(postings) > 4*len(postings) {
		postings = slices.Clone(postings)
	}
	t.postings = postings
	t.commonness = float32(math.Log(float64(len(postings) + 1)))
}

func newCollection() *collection {
	return &collection{
		byFeature: map[feature]int32{}, labels: map[string]int{}, inClass: map[termInClass]int32{}, bytes: collectionBytes,
	}
}

func (c *collection) add(e *entry, found []feature) {
	e.slot = c.entries.put(e)
	e.terms = make([]int32, len(found))
	for i, f := range found {
		e.terms[i] = c.termOf(f)
		t := &c.terms.items[e.terms[i]]
		at, _ := slices.BinarySearch(t.postings, e.slot)
		t.setPostings(slices.Insert(t.postings, at, e.slot))
	}
	if int(e.slot) == len(c.shortness) {
		c.shortness = append(c.shortness, 0)
	}
	c.shortness[e.slot] = float32(1 / math.Sqrt(float64(max(len(found), 1))))
	for _, label := range e.Labels {
		c.labels[label]++
	}
	if e.Class != "" {
		c.countIn(e)
	}
	c.bytes += e.bytes()
}

// termOf returns the slot of a feature's term, which it makes if need be.
func (c *collection) termOf(f feature) int32 {
	slot, known := c.byFeature[f]
	if !known {
		slot = c.terms.put(term{feature: f})
		c.byFeature[f] = slot
		c.bytes += termBytes
	}
	return slot
}

func (c *collection) remove(e *entry) {
	if e.Class != "" {
		c.countOut(e)
	}
	for _, slot := range e.terms {
		t := &c.terms.items[slot]
		at, _ := slices.BinarySearch(t.postings, e.slot)
		t.setPostings(slices.Delete(t.postings, at, at+1))
		if len(t.postings) == 0 {
			delete(c.byFeature, t.feature)
			c.terms.drop(slot)
			c.bytes -= termBytes
		}
	}
	for _, label := range e.Labels {
		c.labels[label]--
	}
	c.entries.drop(e.slot)
	c.bytes -= e.bytes()
}

// slots gives each item a small number, which is used again once the item is dropped.
type slots[T any] struct {
	items []T
	free  []int32
}

func (s *slots[T]) len() int { return len(s.items) - len(s.free) }

func (s *slots[T]) put(item T) int32 {
	if len(s.free) == 0 {
		s.items = append(s.items, item)
		return int32(len(s.items) - 1)
	}
	slot := s.free[len(s.free)-1]
	s.free = s.free[:len(s.free)-1]
	s.items[slot] = item
	return slot
}

func (s *slots[T]) drop(slot int32) {
	clear(s.items[slot : slot+1])
	s.free = append(s.free, slot)
}
