package ground

import (
	"slices"

	"github.com/emend/emend/internal/jsonvalue"
	"github.com/emend/emend/repair"
)

// A search looks for all the values of a reply at once.
type search struct {
	strings map[string]*target
	numbers map[jsonvalue.Decimal]*target

	input    text
	numerals []numeral
	index    index

	// prefixes holds the hash of each prefix of the input's hashed characters.
	prefixes []uint64
}

// A target is one distinct value, and the places where it was found.
type target struct {
	text   text // of a string
	places []place

	// wanted is how many more places are kept.
	wanted int
}

// So many places of a value are kept to choose from, and so many more for each time that the reply has it.
const (
	basePlaces   = 256
	placesPerUse = 4
)

func addTarget[K comparable](targets map[K]*target, value K) *target {
	t := targets[value]
	if t == nil {
		t = &target{wanted: basePlaces}
		targets[value] = t
	}
	t.wanted += placesPerUse
	return t
}

func (t *target) foundAt(match text) {
	if t == nil || t.wanted == 0 {
		return
	}
	t.wanted--
	t.places = append(t.places, place{int(match[0].start), int(match[len(match)-1].end), match.hasDecimalMark()})
}

// run divides the input into tokens and finds the targets that no earlier run has found.
func (s *search) run() {
	s.numerals = s.input.tokenize(s.numerals[:0])
	s.findNumbers()
	s.findStrings()
	closeFound(s.numbers)
	closeFound(s.strings)
}

func closeFound[K comparable](targets map[K]*target) {
	for _, t := range targets {
		if len(t.places) > 0 {
			t.wanted = 0
		}
	}
}

func (s *search) findNumbers() {
	if len(s.numbers) == 0 {
		return
	}
	marks := decimalMarksOf(s.numerals)
	var values []jsonvalue.Decimal
	for _, n := range s.numerals {
		values = n.appendValues(values[:0], marks)
		for _, value := range values {
			s.numbers[value].foundAt(s.input[n.from:n.to])
		}
	}
}

// hashBase is the base of a polynomial hash, by which that of any run follows from two prefixes.
const hashBase = 0x9E3779B97F4A7C15

// isHashed leaves out the characters in which a value may differ from its match.
func (c char) isHashed() bool { return !c.is(space) && c.r != '-' }

// A length is a number of hashed characters, with hashBase to that power.
type length struct {
	chars int
	power uint64
}

// An index holds the strings that are looked for.
type index struct {
	byHash map[uint64][]*target

	// lengths are those of the strings, by the low bits of their first character.
	lengths [64][]length
	chars   int
}

// fill empties x, and adds the strings that are still wanted.
func (x *index) fill(targets map[string]*target) {
	x.byHash = make(map[uint64][]*target, len(targets))
	x.chars = 0
	for i := range x.lengths {
		x.lengths[i] = x.lengths[i][:0]
	}
	for value, t := range targets {
		if t.wanted == 0 {
			continue
		}
		t.text = fold(nil, repair.Input{Text: value}).trim()
		if len(t.text) == 0 {
			continue
		}
		t.text.markLineEndHyphens()
		x.add(t)
	}
}

func (x *index) add(t *target) {
	var hash uint64
	l := length{power: 1}
	for _, c := range t.text {
		if c.isHashed() {
			hash = hash*hashBase + uint64(c.r)
			l.chars++
			l.power *= hashBase
		}
	}
	if lengths := x.lengthsFrom(t.text[0]); !slices.Contains(*lengths, l) {
		*lengths = append(*lengths, l)
	}
	x.byHash[hash] = append(x.byHash[hash], t)
	x.chars += len(t.text)
}

func (x *index) lengthsFrom(first char) *[]length { return &x.lengths[int(first.r)%len(x.lengths)] }

func (s *search) hashPrefixes() {
	var hash uint64
	prefixes := append(slices.Grow(s.prefixes[:0], len(s.input)+1), hash)
	for _, c := range s.input {
		if c.isHashed() {
			hash = hash*hashBase + uint64(c.r)
			prefixes = append(prefixes, hash)
		}
	}
	s.prefixes = prefixes
}

// Comparing places whose hash agrees may take this many steps for each
// character, and so many more. Only a contrived input needs them; what has not
// been found by then counts as missing.
const (
	stepsPerChar = 32
	baseSteps    = 1 << 20
)

// findStrings makes one pass over the input, however many strings there are.
func (s *search) findStrings() {
	x := &s.index
	x.fill(s.strings)
	if len(x.byHash) == 0 {
		return
	}
	s.hashPrefixes()
	steps := baseSteps + stepsPerChar*(len(s.input)+x.chars)
	hashed := 0
	for i, c := range s.input {
		if !c.is(space|joined) && len(*x.lengthsFrom(c)) > 0 {
			steps -= s.findAt(x, i, hashed)
			if steps < 0 || len(x.byHash) == 0 {
				return
			}
		}
		if c.isHashed() {
			hashed++
		}
	}
}

// findAt finds the strings that begin at character i, which so many hashed
// characters precede. It returns the steps that it took.
func (s *search) findAt(x *index, i, hashed int) (steps int) {
	for _, l := range *x.lengthsFrom(s.input[i]) {
		if hashed+l.chars >= len(s.prefixes) {
			continue
		}
		hash := s.prefixes[hashed+l.chars] - s.prefixes[hashed]*l.power
		targets := x.byHash[hash]
		if targets == nil {
			continue
		}
		for _, t := range targets {
			end, ok := s.input.match(i, t.text)
			steps += 1 + end - i
			if ok && s.input.splits(end) {
				t.foundAt(s.input[i:end])
			}
		}
		x.byHash[hash] = slices.DeleteFunc(targets, func(t *target) bool { return t.wanted == 0 })
		if len(x.byHash[hash]) == 0 {
			delete(x.byHash, hash)
		}
	}
	return steps
}

// match compares value with the text from i on, and returns where it stopped.
// White space counts only between two letters or two digits, and a hyphen that
// breaks a word only if both have it.
func (t text) match(i int, value text) (end int, ok bool) {
	var last char
	for j := 0; j < len(value); {
		nextI := t.skipSpace(i)
		nextJ := value.skipSpace(j)
		got := t.at(nextI)
		want := value[nextJ]
		sameSpacing := (nextI > i) == (nextJ > j)
		switch {
		case got.r == want.r:
			if !sameSpacing && last.is(want.flags&(letter|digit)) {
				return nextI, false
			}
			last = want
			i = nextI + 1
			j = nextJ + 1
		case got.is(wordBreak):
			i = t.skipSpace(nextI + 1)
		case want.is(wordBreak):
			j = value.skipSpace(nextJ + 1)
		default:
			return nextI, false
		}
	}
	return i, true
}
