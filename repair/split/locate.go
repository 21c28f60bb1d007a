package split

import (
	"slices"
	"sort"

	"github.com/go-json-experiment/json/jsontext"
)

// occurrence is a place where the strings and numbers of a value stand together.
type occurrence struct {
	Range

	// wordsBeside counts the other words on its line, as far as they are near.
	wordsBeside int
}

// sentenceWords is the fewest other words that make a line a sentence which mentions a value.
const sentenceWords = 5

func (o occurrence) fillsLine() bool    { return o.wordsBeside == 0 }
func (o occurrence) isInSentence() bool { return o.wordsBeside >= sentenceWords }

// nearby is the most tokens that lie between two things that stand together.
const nearby = 40

// locate returns the places where most of a value's leaves stand together.
func (x *index) locate(value *node) []occurrence {
	var leaves [][]hit
	for _, leaf := range value.leaves() {
		if hits := x.find(leaf); len(hits) > 0 {
			leaves = append(leaves, hits)
		}
	}
	found, _ := x.together(leaves, nil)
	return found
}

// together returns the places of the rarest leaf that have most of the others, and then of the hints, on their
// line or else in their paragraph. It also returns how many of the leaves each has.
func (x *index) together(leaves, hints [][]hit) (found []occurrence, near int) {
	if len(leaves) == 0 {
		return nil, 0
	}
	rarest := slices.MinFunc(leaves, func(a, b []hit) int { return len(a) - len(b) })
	var best int
	var spans []hit
	for _, anchor := range rarest {
		span, count, score := x.gather(anchor, leaves)
		_, _, hinted := x.gather(anchor, hints)
		score += hinted
		last := len(spans) - 1
		switch {
		case score > best:
			best = score
			near = count
			spans = append(spans[:0], span)
		case score < best:
		case span.first <= spans[last].last: // the same place, by another of its words
			spans[last].last = max(spans[last].last, span.last)
		default:
			spans = append(spans, span)
		}
	}
	for _, span := range spans {
		place := Range{x.tokens[span.first].Start, x.tokens[span.last].End}
		found = append(found, occurrence{place, x.wordsBeside(span.first, -1) + x.wordsBeside(span.last, 1)})
	}
	return found, near
}

// gather returns the span of the leaves that are near an anchor, their number, and a score for how near they are.
func (x *index) gather(anchor hit, leaves [][]hit) (span hit, count, score int) {
	span = anchor
	for _, hits := range leaves {
		if h, closeness := x.nearest(anchor, hits); closeness > 0 {
			span = hit{min(span.first, h.first), max(span.last, h.last)}
			count++
			score += closeness
		}
	}
	return span, count, score
}

// nearest returns the hit that is nearest to an anchor, with 2 if it is on its line, 1 in its paragraph, and else 0.
func (x *index) nearest(anchor hit, hits []hit) (best hit, closeness int) {
	after := sort.Search(len(hits), func(i int) bool { return hits[i].first >= anchor.first })
	least := nearby
	for _, h := range hits[max(after-1, 0):min(after+1, len(hits))] {
		distance := max(h.first-anchor.last, anchor.first-h.last)
		a, b := x.tokens[anchor.first], x.tokens[h.first]
		c := 1
		if a.line == b.line {
			c = 2
		}
		isNear := a.paragraph == b.paragraph && distance <= nearby
		if isNear && (c > closeness || c == closeness && distance <= least) {
			best = h
			closeness = c
			least = distance
		}
	}
	return best, closeness
}

// wordsBeside counts the words before a token on its line, or with a step of 1 those after it.
func (x *index) wordsBeside(token, step int) (words int) {
	for n := 1; n <= nearby; n++ {
		i := token + n*step
		if i < 0 || i >= len(x.tokens) || x.tokens[i].line != x.tokens[token].line {
			break
		}
		if !x.tokens[i].isDigits {
			words++
		}
	}
	return words
}

// annotate notes in a part's value what the merge needs to know of the part's text.
func (x *index) annotate(value *node) {
	located := map[string][]occurrence{}
	for n := range value.all() {
		n.unstated = n.isFigure() && isZero(n.text) && len(x.find(n)) == 0
		if !n.isList() {
			continue
		}
		for _, item := range n.children {
			key := item.likeness()
			if _, known := located[key]; !known {
				located[key] = x.locate(item)
			}
			item.found = located[key]
		}
	}
}

// source returns the places that a value was most likely read from. One that the
// model has reworded, such as a date, is found by half of its words. Those of its key are hints.
func (x *index) source(value *node, key string) []occurrence {
	var whole, words, hints [][]hit
	wanted := 0
	for _, leaf := range value.leaves() {
		if hits := x.find(leaf); len(hits) > 0 {
			whole = append(whole, hits)
		}
		for _, word := range wordsOf(leaf.text) {
			wanted++
			if hits := x.findWord(word); len(hits) > 0 {
				words = append(words, hits)
			}
		}
	}
	for _, word := range wordsOf(key) {
		hints = append(hints, x.words[word])
	}
	if found, _ := x.together(whole, hints); len(found) > 0 {
		return found
	}
	if found, near := x.together(words, hints); 2*near > wanted {
		return found
	}
	return nil
}

// findWord finds digits by their value, so that 03 is 3.
func (x *index) findWord(word string) []hit {
	if isDigits(word) && len(x.words[word]) == 0 {
		return x.find(&node{kind: jsontext.KindNumber, text: word})
	}
	return x.words[word]
}
