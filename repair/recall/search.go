package recall

import (
	"cmp"
	"math"
	"slices"
	"sync"
)

// A search first scores entries roughly, by the query's rarest terms, and then the best of them exactly.
const (
	// maxPostings bounds the work of the first stage.
	maxPostings = 150_000

	// spareCandidates is how many more than its limit a search scores exactly.
	spareCandidates = 112
)

// search is the working memory of one query.
type search struct {
	*collection

	// rarest is the weight of a term that no entry has.
	rarest float32

	// terms are those of the query that the collection has, the rarest first, and length is the query's.
	terms  []int32
	length float64

	// unknownTerms counts those of the query that no entry has.
	unknownTerms int

	// inQuery is by a term's slot, and scores by an entry's. Both are all zero between searches.
	inQuery []bool
	scores  []float32
}

var searches = sync.Pool{New: func() any { return new(search) }}

type candidate struct {
	*entry
	score float64
}

// better orders candidates by score, and equal ones the newest first.
func better(a, b candidate) int {
	return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(b.order, a.order))
}

func (c *collection) nearest(q Query, found []feature) []Match {
	s := searches.Get().(*search)
	defer searches.Put(s)
	s.begin(c, found)
	defer s.end()

	candidates := s.candidates(q.Limit + spareCandidates)
	for i := range candidates {
		candidates[i].score = s.similarity(candidates[i].entry)
	}
	slices.SortFunc(candidates, better)

	var matches []Match
	var matched, skipped []*entry
	for _, candidate := range candidates {
		m := Match{Case: candidate.Case, Similarity: candidate.score}
		isRepeat := slices.ContainsFunc(matches, func(other Match) bool { return other.Input == m.Input })
		switch {
		case q.Skip != nil && q.Skip(m):
			skipped = append(skipped, candidate.entry)
		case !isRepeat:
			matches = append(matches, m)
			matched = append(matched, candidate.entry)
		}
		if len(matches) == q.Limit {
			break
		}
	}
	if len(c.inClass) > 0 {
		s.weighClasses(matches, matched, skipped)
	}
	return matches
}

func (s *search) begin(c *collection, found []feature) {
	s.collection = c
	s.rarest = smoothing + float32(math.Log(float64(c.entries.len()+1)))
	s.inQuery = zeroes(s.inQuery, len(c.terms.items))
	s.scores = zeroes(s.scores, len(c.entries.items))
	s.terms = s.terms[:0]
	var squares float64
	for _, f := range found {
		slot, known := c.byFeature[f]
		if !known {
			squares += float64(s.rarest * s.rarest)
			continue
		}
		squares += float64(s.squaredWeight(slot))
		s.terms = append(s.terms, slot)
		s.inQuery[slot] = true
	}
	s.length = math.Sqrt(squares)
	s.unknownTerms = len(found) - len(s.terms)
	slices.SortStableFunc(s.terms, func(a, b int32) int {
		return cmp.Compare(c.terms.items[a].commonness, c.terms.items[b].commonness)
	})
}

func (s *search) end() {
	for _, slot := range s.terms {
		s.inQuery[slot] = false
	}
	clear(s.scores)
	s.collection = nil
}

// zeroes resizes a slice that is all zero up to its capacity.
func zeroes[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

// smoothing is the weight of a term that every entry has.
const smoothing = 2

func (s *search) squaredWeight(slot int32) float32 {
	weight := s.rarest - s.collection.terms.items[slot].commonness
	return weight * weight
}

// candidates returns the n entries with the best rough scores.
func (s *search) candidates(n int) []candidate {
	scores := s.scores
	left := maxPostings
	for _, slot := range s.terms {
		postings := s.collection.terms.items[slot].postings
		weight := s.squaredWeight(slot)
		for _, entry := range postings {
			scores[entry] += weight
		}
		left -= len(postings)
		if left <= 0 {
			break
		}
	}

	best := make([]candidate, 0, 2*n)
	keepBest := func() {
		slices.SortFunc(best, better)
		best = best[:min(n, len(best))]
	}
	least := float32(math.SmallestNonzeroFloat32)
	for slot, score := range slices.Backward(scores) { // the newest first, mostly, since they win ties
		score *= s.shortness[slot]
		if score < least {
			continue
		}
		best = append(best, candidate{s.entries.items[slot], float64(score)})
		if len(best) == cap(best) {
			keepBest()
			least = float32(best[n-1].score)
		}
	}
	keepBest()
	return best
}

func (s *search) similarity(e *entry) float64 {
	var shared, squares float64
	for _, slot := range e.terms {
		weight := float64(s.squaredWeight(slot))
		squares += weight
		if s.inQuery[slot] {
			shared += weight
		}
	}
	return cosine(shared, s.length, squares)
}

// cosine is of two vectors, given their dot product, the length of one and the squared length of the other.
// It is rounded, so that it is the same on every machine and just 1 for the same words.
func cosine(shared, length, squares float64) float64 {
	if shared == 0 {
		return 0
	}
	return math.Round(1e4*shared/(length*math.Sqrt(squares))) / 1e4
}
