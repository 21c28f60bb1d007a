package recall

import "math"

// Where cases have classes, a word matters if it tells the classes apart, however common it is. "Card" is in many of
// a bank's queries and says little. "Refund" is in many too, but nearly all of those have one of two labels.

// A termInClass stands for the entries of one class that have a term.
type termInClass struct {
	term  int32
	class feature
}

// spread says how the entries that have a term are spread over the classes.
type spread struct {
	entries int64

	// pairs counts the pairs of them that have the same class.
	pairs int64
}

// squaredWeight says how well the term tells classes apart. It is the root of the chance that two entries
// with the term have the same class. One more pair is counted, at a low chance, which gives a middling weight to a
// term that is too rare to judge.
func (s spread) squaredWeight() float64 {
	const priorChance = 0.05
	allPairs := s.entries * (s.entries - 1) / 2
	return math.Sqrt((float64(s.pairs) + priorChance) / float64(allPairs+1))
}

// countIn adds an entry to the counts of its class.
func (c *collection) countIn(e *entry) {
	for _, slot := range e.terms {
		key := termInClass{slot, e.class}
		others := c.inClass[key]
		c.inClass[key] = others + 1
		c.terms.items[slot].pairs += int64(others)
		if others == 0 {
			c.bytes += termInClassBytes
		}
	}
}

// countOut undoes countIn.
func (c *collection) countOut(e *entry) {
	for _, slot := range e.terms {
		key := termInClass{slot, e.class}
		others := c.inClass[key] - 1
		c.inClass[key] = others
		c.terms.items[slot].pairs -= int64(others)
		if others == 0 {
			delete(c.inClass, key)
			c.bytes -= termInClassBytes
		}
	}
}

// A comparison sets a query beside entries, with each term weighted by how well it tells classes apart.
type comparison struct {
	*search

	// changed has the spread of the terms of skipped entries, without those entries.
	changed map[int32]spread

	// length is the query's.
	length float64
}

// newComparison leaves the skipped entries out of the weights, which would otherwise give their classes away.
func (s *search) newComparison(skipped []*entry) *comparison {
	c := &comparison{search: s, changed: map[int32]spread{}}
	gone := map[termInClass]int32{}
	for _, e := range skipped {
		for _, slot := range e.terms {
			key := termInClass{slot, e.class}
			gone[key]++
			without := c.spreadOf(slot)
			without.entries--
			without.pairs -= int64(s.inClass[key] - gone[key])
			c.changed[slot] = without
		}
	}
	squares := float64(s.unknownTerms) * spread{}.squaredWeight()
	for _, slot := range s.terms {
		squares += c.spreadOf(slot).squaredWeight()
	}
	c.length = math.Sqrt(squares)
	return c
}

func (c *comparison) spreadOf(slot int32) spread {
	if changed, ok := c.changed[slot]; ok {
		return changed
	}
	t := &c.collection.terms.items[slot]
	return spread{entries: int64(len(t.postings)), pairs: t.pairs}
}

// A pool is a weighted sum of entries.
type pool struct {
	amounts map[int32]float64

	// shared is its dot product with the query, and squares its squared length.
	shared, squares float64
}

// add puts an entry in a pool, with a share for its weight, and returns the entry's own cosine with the query.
func (c *comparison) add(p *pool, e *entry, share float64) (fit float64) {
	var shared, squares float64
	for _, slot := range e.terms {
		weight := c.spreadOf(slot).squaredWeight()
		squares += weight
		if c.inQuery[slot] {
			shared += weight
		}
	}
	amount := share / math.Sqrt(squares)
	p.shared += amount * shared
	for _, slot := range e.terms {
		before := p.amounts[slot]
		after := before + amount
		p.amounts[slot] = after
		p.squares += c.spreadOf(slot).squaredWeight() * (after*after - before*before)
	}
	return cosine(shared, c.length, squares)
}

// weighClasses sets the Fit and the Support of each match, whose entry is at the same index.
func (s *search) weighClasses(matches []Match, entries, skipped []*entry) {
	c := s.newComparison(skipped)
	pools := map[feature]*pool{}
	for i, e := range entries {
		if pools[e.class] == nil {
			pools[e.class] = &pool{amounts: map[int32]float64{}}
		}
		m := &matches[i]
		m.Fit = c.add(pools[e.class], e, m.Similarity*m.Similarity)
	}
	for i, e := range entries {
		p := pools[e.class]
		matches[i].Support = cosine(p.shared, c.length, p.squares)
	}
}
