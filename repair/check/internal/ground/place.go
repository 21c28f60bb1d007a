package ground

import (
	"cmp"
	"iter"
	"slices"
	"sort"
	"strings"
)

// A place is where a value stands in the input, in code points.
type place struct {
	start, end int

	// isAmount says that it is a number with a decimal mark.
	isAmount bool
}

// nearby is how many of a value's places are weighed on each side of its neighbour's.
const nearby = 32

// A placer picks, for each value that occurs more than once, the place that it was most likely read from.
type placer struct {
	source string
	taken  map[int]bool

	// breaks are the positions of the source's line breaks, once they are needed. lines are the texts that follow them.
	breaks []int
	lines  []string

	// last is the furthest place of the siblings that were placed before.
	last place
}

// choosePlaces gives each use that was found one of its places.
func choosePlaces(uses []use, source string) {
	p := placer{source: source, taken: map[int]bool{}}
	for siblings := range bySiblings(uses) {
		p.placeSiblings(siblings)
	}
}

// bySiblings yields the uses in runs that are members of one object. Each entry of a plain list is alone.
func bySiblings(uses []use) iter.Seq[[]use] {
	return func(yield func([]use) bool) {
		for from := 0; from < len(uses); {
			to := from + 1
			for to < len(uses) && areSiblings(uses[from].Pointer, uses[to].Pointer) {
				to++
			}
			if !yield(uses[from:to]) {
				return
			}
			from = to
		}
	}
}

func areSiblings(a, b string) bool { return parent(a) == parent(b) && !isListEntry(a) }

func parent(pointer string) string { return pointer[:max(strings.LastIndexByte(pointer, '/'), 0)] }

func isListEntry(pointer string) bool {
	step := pointer[strings.LastIndexByte(pointer, '/')+1:]
	return step != "" && strings.Trim(step, "0123456789") == ""
}

// placeSiblings starts with the value that has the fewest places, and puts the others near it.
func (p *placer) placeSiblings(siblings []use) {
	var found []*use
	for i := range siblings {
		if len(siblings[i].places()) > 0 {
			found = append(found, &siblings[i])
		}
	}
	slices.SortStableFunc(found, func(a, b *use) int { return cmp.Compare(len(a.places()), len(b.places())) })
	for i, u := range found {
		if i == 0 {
			u.place = p.best(u, p.last, true)
			p.last = u.place
		} else {
			u.place = p.best(u, found[0].place, false)
		}
		p.taken[u.place.start] = true
		if u.place.start > p.last.start {
			p.last = u.place
		}
	}
}

// best returns the place of u that suits a neighbour's best. With onward, one that follows the neighbour is preferred.
func (p *placer) best(u *use, neighbor place, onward bool) place {
	places := u.places()
	if len(places) == 1 {
		return places[0]
	}
	wantsAmount := u.asNumber != nil && strings.Contains(u.Text, ".")
	label := labelOf(u.Pointer)
	neighborLine := p.line(neighbor.start)
	flaws := func(at place) [6]int {
		isBefore := at.start < neighbor.start
		gap := at.start - neighbor.end
		if isBefore {
			gap = 2 * (neighbor.start - at.end) // a value more often follows what names it
		}
		lines := p.line(at.start) - neighborLine
		return [...]int{
			count(wantsAmount && !at.isAmount), count(p.taken[at.start]), count(label != "" && !p.isLabelled(at, label)),
			count(onward && isBefore), max(lines, -lines), gap,
		}
	}
	next := sort.Search(len(places), func(i int) bool { return places[i].start >= neighbor.start })
	places = places[max(next-nearby, 0):min(next+nearby, len(places))]
	best, fewest := places[0], flaws(places[0])
	for _, at := range places[1:] {
		its := flaws(at)
		if slices.Compare(its[:], fewest[:]) < 0 {
			best, fewest = at, its
		}
	}
	return best
}

// labelOf returns the words that may name a value in the input, which are its key. A member of a list's entry has none:
// its key heads a column.
func labelOf(pointer string) string {
	if isListEntry(pointer) || isListEntry(parent(pointer)) {
		return ""
	}
	return strings.ReplaceAll(pointer[strings.LastIndexByte(pointer, '/')+1:], "_", " ")
}

// isLabelled reports whether a place's line starts with a label, in any letter case.
func (p *placer) isLabelled(at place, label string) bool {
	number := p.line(at.start)
	line := strings.TrimLeft(p.lines[number-1], " \t|*")
	return len(line) >= len(label) && strings.EqualFold(line[:len(label)], label)
}

func count(flaw bool) int {
	if flaw {
		return 1
	}
	return 0
}

func (p *placer) line(position int) int {
	if p.breaks == nil {
		p.breaks = []int{-1}
		p.lines = []string{p.source}
		at := 0
		for i, r := range p.source {
			if r == '\n' || r == '\f' {
				p.breaks = append(p.breaks, at)
				p.lines = append(p.lines, p.source[i+1:])
			}
			at++
		}
	}
	line, _ := slices.BinarySearch(p.breaks, position)
	return line
}
