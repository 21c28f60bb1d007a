package split

import (
	"slices"
	"sort"

	"github.com/go-json-experiment/json/jsontext"
)

// mayRepeatAnother returns an item whose place is not known, and may be one where another part has read
// something else, or nil.
func mayRepeatAnother(entries []*entry) *node {
	var claims []*entry
	isGuess := map[*entry]bool{}
	guessed := map[*occurrence]bool{} // the copies in one list share what was found
	for _, e := range entries {
		found := e.items[0].found
		if e.place.Len() > 0 {
			claims = append(claims, e)
		} else if len(found) > 0 && !guessed[&found[0]] {
			guessed[&found[0]] = true
			for _, o := range found {
				guess := &entry{e.items, o.Range}
				isGuess[guess] = true
				claims = append(claims, guess)
			}
		}
	}
	sortByPlace(claims)
	for i, claim := range claims {
		for _, earlier := range claims[max(i-maxCompared, 0):i] {
			switch {
			case !claim.isSameAs(earlier):
			case isGuess[claim]:
				return claim.items[0]
			case isGuess[earlier]:
				return earlier.items[0]
			}
		}
	}
	return nil
}

// skipsOwnPlace reports whether a part that lists a value seems to have passed over a
// copy in its own stretch, which another part has. More likely its copies were placed wrongly.
func (m *merger) skipsOwnPlace(listings []listing, entries []*entry) bool {
	return slices.ContainsFunc(entries, func(e *entry) bool {
		i := sort.Search(len(listings), func(i int) bool { return m.partOf(listings[i]).End > e.place.Start })
		isOwn := i < len(listings) && m.partOf(listings[i]).overlaps(e.place)
		return isOwn && !e.isListedBy(listings[i].items[0].origin.Reading)
	})
}

// mayBeHalfOfAnother returns an item that a cut may have fallen into, or nil: a part
// that was shown its place does not list it, but lists one that has all of it and more.
func (m *merger) mayBeHalfOfAnother(entries []*entry, lists []*node) *node {
	listOf := map[int]*node{}
	for _, list := range lists {
		listOf[list.origin.Reading] = list
	}
	for _, e := range entries {
		item := slices.MaxFunc(e.items, func(a, b *node) int { return len(a.likeness()) - len(b.likeness()) })
		own := item.origin.Reading
		for _, other := range []int{0, own - 1, own + 1} { // the first has the opening
			list := listOf[other]
			if list == nil || e.isListedBy(other) || !m.doc.Readings[other].Part.mayShow(e) {
				continue
			}
			if slices.ContainsFunc(list.children, item.isHalfOf) {
				return item
			}
		}
	}
	return nil
}

func (e *entry) isListedBy(reading int) bool {
	return slices.ContainsFunc(e.items, func(n *node) bool { return n.origin.Reading == reading })
}

func (p Part) mayShow(e *entry) bool {
	shows := func(r Range) bool { return slices.ContainsFunc(p.Shown, r.overlaps) }
	if e.place.Len() > 0 {
		return shows(e.place)
	}
	return slices.ContainsFunc(e.items[0].found, func(o occurrence) bool { return shows(o.Range) })
}

func (n *node) isHalfOf(whole *node) bool {
	if !n.isObject() || !whole.isObject() || n.likeness() == whole.likeness() {
		return false
	}
	return !slices.ContainsFunc(n.children, func(member *node) bool {
		same := whole.member(member.key)
		return member.kind != jsontext.KindNull && (same == nil || same.likeness() != member.likeness())
	})
}
