package split

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/emend/emend/internal/schemawalk"
)

// entry is one item of a merged list.
type entry struct {
	// items are its readings, each by another part.
	items []*node

	// place is where the text has it, or empty if that is not known.
	place Range
}

// listing is the copies of one value in one part's list.
type listing struct {
	items []*node

	// between lies after the item before the first copy, and before
	// the one after the last, as far as their places are known.
	between Range
}

func (l listing) found() []occurrence { return l.items[0].found }

// mergeLists joins the items that are the same place in the text. They keep the order of the parts and of their lists.
func (m *merger) mergeLists(lists []*node, path string, place schemawalk.Place) *node {
	itemPlace := place.Step(schemawalk.Any)
	isSet := slices.Contains(place.Values("uniqueItems"), any(true))
	isChoice := len(itemPlace.Values("enum")) > 0
	groups := groupEqual(lists)
	mayHaveNames := !slices.ContainsFunc(lists, hasFigures) && !slices.ContainsFunc(groups, areRepeated)

	conflictsBefore := len(m.conflicts)
	var entries []*entry
	for _, listings := range groups {
		once := isSet || isChoice && !areRepeated(listings) || mayHaveNames && isMentioned(listings)
		placed, isClear := m.enter(listings, once, mayHaveNames)
		if !isClear {
			m.addConflict(path, listings[0].items[:1])
		}
		entries = append(entries, placed...)
	}
	entries = joinByPlace(entries)
	doubtful := cmp.Or(mayRepeatAnother(entries), m.mayBeHalfOfAnother(entries, lists))
	if doubtful != nil && len(m.conflicts) == conflictsBefore {
		m.addConflict(path, []*node{doubtful})
	}

	position := map[*node]int{}
	for _, list := range lists {
		for _, item := range list.children {
			position[item] = len(position)
		}
	}
	for _, e := range entries {
		slices.SortFunc(e.items, func(a, b *node) int { return position[a] - position[b] })
	}
	slices.SortFunc(entries, func(a, b *entry) int { return position[a.items[0]] - position[b.items[0]] })

	merged := &node{kind: lists[0].kind, key: lists[0].key, sources: lists}
	for _, e := range entries {
		merged.children = append(merged.children, m.mergeItem(e.items, path, itemPlace))
	}
	return merged
}

// mergeItem returns the one value for the readings of an item. They may complete each other, but not differ.
func (m *merger) mergeItem(items []*node, listPath string, place schemawalk.Place) *node {
	isAlike := !slices.ContainsFunc(items[1:], func(n *node) bool { return n.likeness() != items[0].likeness() })
	if isAlike {
		merged := *items[0]
		merged.sources = items
		return &merged
	}
	trial := merger{doc: m.doc}
	if merged := trial.merge(items, "", place); len(trial.conflicts) == 0 {
		return merged
	}
	var answers []*node
	if list := m.settlement.at(listPath); list != nil {
		answers = list.children
	}
	return m.settle(listPath, items, answers)
}

// likeness is the same for items that the text cannot tell apart.
func (n *node) likeness() string {
	if n.knownLikeness == "" {
		n.knownLikeness = strings.ToLower(n.meaning())
	}
	return n.knownLikeness
}

// groupEqual returns the listings of each distinct item, in the order of the parts.
func groupEqual(lists []*node) (groups [][]listing) {
	known := map[string]int{}
	for _, list := range lists {
		bounds := boundsOf(list.children)
		for i, item := range list.children {
			key := item.likeness()
			if _, isKnown := known[key]; !isKnown {
				known[key] = len(groups)
				groups = append(groups, nil)
			}
			group := &groups[known[key]]
			if n := len(*group); n == 0 || (*group)[n-1].items[0].origin.Reading != item.origin.Reading {
				*group = append(*group, listing{between: bounds[i]})
			}
			own := &(*group)[len(*group)-1]
			own.items = append(own.items, item)
			own.between.End = bounds[i].End
		}
	}
	return groups
}

// boundsOf returns, for each item, the range between the nearest items that are listed as often as they occur.
func boundsOf(items []*node) []Range {
	copies := map[string]int{}
	for _, item := range items {
		copies[item.likeness()]++
	}
	places := make([]Range, len(items))
	seen := map[string]int{}
	for i, item := range items {
		if key := item.likeness(); copies[key] == len(item.found) {
			places[i] = item.found[seen[key]].Range
			seen[key]++
		}
	}

	bounds := make([]Range, len(items))
	start, end := 0, math.MaxInt
	for i, place := range places {
		bounds[i].Start = start
		if place.Len() > 0 {
			start = place.End
		}
	}
	for i, place := range slices.Backward(places) {
		bounds[i].End = end
		if place.Len() > 0 {
			end = place.Start
		}
	}
	return bounds
}

// enter returns the entries for one value, and whether it is clear how many there are.
func (m *merger) enter(listings []listing, once, mayBeName bool) (entries []*entry, isClear bool) {
	isAny := func(listing, occurrence) bool { return true }
	fillsLine := func(_ listing, o occurrence) bool { return o.fillsLine() }
	isInOrder := func(l listing, o occurrence) bool { return o.Start >= l.between.Start && o.End <= l.between.End }
	isOwn := func(l listing, o occurrence) bool {
		return o.overlaps(m.partOf(l).continuous())
	}
	if once {
		return []*entry{oneEntry(listings)}, true
	}
	for _, filter := range []func(listing, occurrence) bool{isAny, fillsLine} {
		if entries, allPlaced := place(listings, filter); allPlaced {
			return joinByPlace(entries), true
		}
	}
	if mayBeName && isListedOnceForMany(listings) {
		return []*entry{oneEntry(listings)}, true
	}
	entries, allPlaced := place(listings, isAny, isInOrder, isOwn)
	entries = joinByPlace(entries)
	return entries, allPlaced && !m.skipsOwnPlace(listings, entries) || !maySharePlaces(listings)
}

func (m *merger) partOf(l listing) Part { return m.doc.Readings[l.items[0].origin.Reading].Part }

// continuous is the part's stretch with its overlap.
func (p Part) continuous() Range {
	for _, r := range p.Shown {
		if r.overlaps(p.Range) {
			return r
		}
	}
	return p.Range
}

// place returns an entry for each copy. A part's copies have places if one of the filters leaves just as many.
func place(listings []listing, filters ...func(listing, occurrence) bool) (entries []*entry, allPlaced bool) {
	allPlaced = true
	for _, l := range listings {
		var places []occurrence
		for _, keeps := range filters {
			places = slices.DeleteFunc(slices.Clone(l.found()), func(o occurrence) bool { return !keeps(l, o) })
			if len(places) == len(l.items) {
				break
			}
		}
		if len(places) != len(l.items) {
			allPlaced = false
			places = make([]occurrence, len(l.items))
		}
		for i, item := range l.items {
			entries = append(entries, &entry{[]*node{item}, places[i].Range})
		}
	}
	return entries, allPlaced
}

func hasFigures(list *node) bool { return slices.ContainsFunc(list.leaves(), (*node).isFigure) }

func areRepeated(listings []listing) bool {
	return slices.ContainsFunc(listings, func(l listing) bool { return len(l.items) > 1 })
}

// isMentioned reports whether a value stands for a thing, such as a party or a topic, and
// not for a line of the text: a part has it within a sentence, or not in so many words.
func isMentioned(listings []listing) bool {
	return slices.ContainsFunc(listings, func(l listing) bool {
		return len(l.found()) == 0 || slices.ContainsFunc(l.found(), occurrence.isInSentence)
	})
}

// isListedOnceForMany reports whether a part lists a value once that it has in several places, not all of them lines.
func isListedOnceForMany(listings []listing) bool {
	return slices.ContainsFunc(listings, func(l listing) bool {
		return len(l.found()) > 1 && slices.ContainsFunc(l.found(), func(o occurrence) bool { return !o.fillsLine() })
	})
}

// oneEntry is the entry for a value that counts once. Its place is the first that the text has it at.
func oneEntry(listings []listing) *entry {
	e := &entry{}
	for _, l := range listings {
		e.items = append(e.items, l.items[0])
		if e.place.Len() == 0 && len(l.found()) > 0 {
			e.place = l.found()[0].Range
		}
	}
	return e
}

// maySharePlaces reports whether two parts may have read a value at the same place.
func maySharePlaces(listings []listing) bool {
	var places []Range
	for _, l := range listings {
		if len(l.found()) == 0 {
			return len(listings) > 1
		}
		for _, o := range l.found() {
			places = append(places, o.Range)
		}
	}
	return len(join(places)) < len(places)
}

// maxCompared is how many places before it a place is compared with, so that even if all overlap the time is linear.
const maxCompared = 16

func sortByPlace(entries []*entry) {
	slices.SortStableFunc(entries, func(a, b *entry) int {
		return cmp.Or(a.place.Start-b.place.Start, a.place.End-b.place.End)
	})
}

// joinByPlace makes one entry of those that overlap in the text, unless one part lists both.
func joinByPlace(entries []*entry) (joined []*entry) {
	sortByPlace(entries)
	for _, e := range entries {
		recent := joined[max(len(joined)-maxCompared, 0):]
		if i := slices.IndexFunc(recent, e.isSameAs); i >= 0 {
			recent[i].items = append(recent[i].items, e.items...)
		} else {
			joined = append(joined, e)
		}
	}
	return joined
}

func (e *entry) isSameAs(other *entry) bool {
	isListedTwice := func(item *node) bool { return other.isListedBy(item.origin.Reading) }
	return e.place.overlaps(other.place) && !slices.ContainsFunc(e.items, isListedTwice)
}
