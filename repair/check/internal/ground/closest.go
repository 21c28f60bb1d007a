package ground

import (
	"slices"

	"github.com/emend/emend/repair/internal/month"
)

const (
	// minLikeness is the score that a passage must beat. Pointing at a passage that has little to do with a value
	// would turn an invented value into a wrong one that passes.
	minLikeness = 0.6

	// maxLikened is the length of the longest value, in characters, for which a passage is sought.
	maxLikened = 200

	// maxLikenSteps bounds the work for one value, beyond one pass over the input.
	maxLikenSteps = 1 << 21

	pairKinds = 1 << 14
)

// A pair is the hash of two neighbouring characters of a word, or of a character and the word's edge.
type pair uint16

func pairOf(a, b rune) pair { return pair((uint32(a)*0x9E3779B1 + uint32(b)) * 0x85EBCA6B >> 18) }

// A word is a run of letters, a run of digits, or one character of a script without spaces.
type word struct {
	from, to int32 // in the text

	// pairsEnd is where its pairs end, and those of the next word begin.
	pairsEnd int32
}

// A wording is a text as its words and their pairs, which is how likeness is measured: neither the order of words
// counts, nor what is between them.
type wording struct {
	text  text
	words []word
	pairs []pair
}

func newWording(t text) *wording {
	w := &wording{text: t}
	for i := 0; i < len(t); i++ {
		if !t[i].isInWord() {
			continue
		}
		end := max(t.skip(i, t[i].flags&alphanumeric), i+1)
		w.addPairs(t[i:end])
		w.words = append(w.words, word{from: int32(i), to: int32(end), pairsEnd: int32(len(w.pairs))})
		i = end - 1
	}
	return w
}

func (w *wording) addPairs(t text) {
	before := ' '
	for _, r := range datePart(t.String()) {
		w.pairs = append(w.pairs, pairOf(before, r))
		before = r
	}
	w.pairs = append(w.pairs, pairOf(before, ' '))
}

func (w *wording) pairsOf(i int) []pair {
	var start int32
	if i > 0 {
		start = w.words[i-1].pairsEnd
	}
	return w.pairs[start:w.words[i].pairsEnd]
}

// datePart makes the parts of a date alike in its usual notations, since dates are what models rewrite most.
func datePart(word string) string {
	if number := month.Number(word); number != "" {
		return number
	}
	if len(word) == 4 && (word[:2] == "19" || word[:2] == "20") {
		word = word[2:]
	}
	if len(word) == 2 && word[0] == '0' {
		return word[1:]
	}
	return word
}

// closest returns the part of w's text that is most like value, as whole tokens, or nothing if no part is near.
func (w *wording) closest(value text) text {
	if len(value) > maxLikened {
		return nil
	}
	m := matcher{input: w, value: newWording(value), best: minLikeness, steps: maxLikenSteps}
	for _, p := range m.value.pairs {
		m.wanted[p]++
	}
	m.search()
	if m.best == minLikeness {
		return nil
	}
	return w.text.widen(int(w.words[m.first].from), int(w.words[m.last].to), value)
}

// A matcher finds the run of an input's words that is most like a value.
type matcher struct {
	input, value *wording

	// wanted counts the value's pairs, and taken those of them that the run in hand has.
	wanted, taken [pairKinds]uint8

	// related is how many of each word's pairs the value has, or zero if that is less than half.
	related []int32

	// best is the likeness of the words from first to last.
	best        float64
	first, last int

	steps int
}

// likeness is from 0 to 1. What a passage lacks counts twice as much as what it adds.
func (m *matcher) likeness(shared, size int) float64 {
	return 3 * float64(shared) / float64(2*len(m.value.pairs)+size)
}

func (m *matcher) search() {
	words := len(m.input.words)
	m.related = make([]int32, words)
	for i := range words {
		m.related[i] = m.relatedPairs(m.input.pairsOf(i))
	}
	reach := 2*len(m.value.words) + 1
	var within int // the related pairs of the words that a run from i can reach
	for i := words - 1; i >= 0; i-- {
		within += int(m.related[i])
		if i+reach < words {
			within -= int(m.related[i+reach])
		}
		most := min(within, len(m.value.pairs))
		if m.related[i] > 0 && m.steps > 0 && m.likeness(most, most) >= m.best {
			m.tryFrom(i, min(i+reach, words))
		}
	}
}

func (m *matcher) relatedPairs(pairs []pair) int32 {
	var n int32
	for _, p := range pairs {
		if m.wanted[p] > 0 {
			n++
		}
	}
	if int(2*n) < len(pairs) {
		return 0
	}
	return n
}

// tryFrom scores the runs that begin at word first and end before word end. Of equals, the earliest wins.
func (m *matcher) tryFrom(first, end int) {
	var shared, size int
	for i := first; i < end && (i == first || m.input.adjoins(i)); i++ {
		pairs := m.input.pairsOf(i)
		size += len(pairs)
		if size > 3*len(m.value.pairs) {
			break
		}
		if m.related[i] == 0 {
			continue
		}
		shared += m.take(pairs)
		if score := m.likeness(shared, size); score > minLikeness && score >= m.best {
			m.best = score
			m.first, m.last = first, i
		}
	}
	for _, p := range m.value.pairs {
		m.taken[p] = 0
	}
	m.steps -= size + len(m.value.pairs)
}

func (m *matcher) take(pairs []pair) (n int) {
	for _, p := range pairs {
		if m.taken[p] < m.wanted[p] {
			m.taken[p]++
			n++
		}
	}
	return n
}

// adjoins reports whether word i can be in one passage with the word before it.
func (w *wording) adjoins(i int) bool {
	const maxGap = 8
	gap := w.text[w.words[i-1].to:w.words[i].from]
	return len(gap) <= maxGap && !gap.contains(barrier)
}

// widen returns t[from:to] with the rest of its tokens and brackets, and with the signs that value has at its ends.
func (t text) widen(from, to int, value text) text {
	lead, trail := value.signsAtEnds()
	if t[from:to].contains(')') {
		lead = slices.Concat(lead, text{{r: '('}})
	}
	if t[from:to].contains('(') {
		trail = slices.Concat(trail, text{{r: ')'}})
	}
	least, most := max(from-maxLikened, 0), min(to+maxLikened, len(t))
	for from > least && (!t.splits(from) || lead.hasSign(t[from-1])) {
		from--
	}
	for to < most && (!t.splits(to) || trail.hasSign(t[to])) {
		to++
	}
	return t[from:to]
}

// signsAtEnds returns what comes before the first word and after the last. There must be a word.
func (t text) signsAtEnds() (lead, trail text) {
	first, last := 0, len(t)-1
	for !t[first].isInWord() {
		first++
	}
	for !t[last].isInWord() {
		last--
	}
	return t[:first], t[last+1:]
}

func (t text) hasSign(c char) bool { return !c.is(space) && t.contains(c.r) }
