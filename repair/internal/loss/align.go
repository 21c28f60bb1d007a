package loss

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// A gap is a part of an earlier value that has no counterpart in the repair.
type gap struct {
	kind gapKind
	old  *node

	// at is the repair's object or list that lacks old, or the value that stands in its place.
	at *node

	// reshaped says that the object has gained keys, so that old's key may have been one of a wrong form.
	reshaped bool

	// padded says that the list is filled up with repeated or empty items.
	padded bool
}

type gapKind uint8

const (
	missingKey  gapKind = iota
	missingItem         // of a list
	missingCopy         // of an item that the document has several times
	emptied             // null, "" or a placeholder has its place
	overwritten         // something unlike it has its place
)

// An alignment finds the counterpart in the repair of each part of an earlier value.
type alignment struct {
	*search
	gaps []gap
}

func (a *alignment) compare(old, now *node) {
	if old.kind == text && !now.isScalar() {
		old = unpack(old)
	}
	switch {
	case old.isEmpty():
	case old.kind == list && now.kind == list:
		a.compareLists(old.children, now)
	case old.kind == object && now.kind == object:
		a.compareObjects(old.children, now)
	case old.kind == object && now.kind == list:
		a.compareLists(a.asItems(old, now), now)
	case old.kind == list && now.kind == object:
		a.compareObjects(asMembers(old, now), now)
	case now.isEmpty(), a.saysNothing(now) && !a.saysNothing(old):
		a.gaps = append(a.gaps, gap{kind: emptied, old: old, at: now})
	case a.overwrites(old, now):
		a.gaps = append(a.gaps, gap{kind: overwritten, old: old, at: now})
	}
}

var noValue = regexp.MustCompile(`^(?i:n/a|none|null|unknown)$`)

// saysNothing holds for a string such as "N/A", unless the schema has it as a label.
func (a *alignment) saysNothing(n *node) bool { return noValue.MatchString(n.text) && !a.isLabel(n) }

// overwrites tells filler, such as "N/A" for a name in the document, from a correction. In a list, where no key
// says what a place is for, any unlike item is another item.
func (a *alignment) overwrites(old, now *node) bool {
	if !old.isScalar() || !now.isScalar() || old.hash == now.hash {
		return false
	}
	if !a.document().has(old) || countWords(old).overlaps(now) {
		return false
	}
	if now.parent != nil && now.parent.kind == list {
		return true
	}
	return a.isFiller(now)
}

// isFiller holds for zero, and for text that is not in the document, or not as often as in the repair.
func (a *alignment) isFiller(n *node) bool {
	if n.isNumeral() {
		return a.isStandInZero(n)
	}
	hasItsPlace := func(word string) bool { return a.document().counts[word] >= a.held[word] }
	isFound := a.document().has(n) && slices.ContainsFunc(n.words, hasItsPlace)
	return !isFound && !a.isLabel(n)
}

// isStandInZero holds for a zero that the document lacks, which models write for a number that they cannot find.
func (s *search) isStandInZero(n *node) bool {
	return n.isNumeral() && n.words[0] == "0" && !s.document().has(n)
}

// unpack reads a string where a list or object belongs: as JSON, or else as items with commas between.
func unpack(s *node) *node {
	if values := scan(s.text); len(values) > 0 {
		return slices.MaxFunc(values, bySize)
	}
	items := &node{kind: list}
	for item := range strings.FieldsFuncSeq(s.text, func(r rune) bool { return strings.ContainsRune(",;\n", r) }) {
		items.add("", newScalar(text, strings.TrimSpace(item)))
	}
	return items
}

func bySize(a, b *node) int { return cmp.Compare(a.size, b.size) }

// asItems reads an object where a list belongs: as one item, as a wrapper, or as items by name.
func (a *alignment) asItems(old, now *node) []*node {
	if len(now.children) > 0 && sharesKey(old, membersByKey(now.children[0].children)) {
		return []*node{old}
	}
	wrapped := listsIn(old.children)
	if len(wrapped) == 0 {
		return old.children
	}
	if largest := slices.MaxFunc(wrapped, bySize); now.isEmpty() && !a.answersAnotherQuestion(largest) {
		return largest.children
	}
	if likest, _ := newWordIndex(wrapped).likest(now); likest != nil {
		return likest.children
	}
	return nil
}

// answersAnotherQuestion reports whether a list of names stands under a phrase of the document that the task does
// not use, as {"free_from": ["nuts"]} does when the task asks for allergens. To have it put back would invite a lie.
func (a *alignment) answersAnotherQuestion(names *node) bool {
	phrase := splitWords(names.key)
	asked := countWords(newScalar(text, a.Instructions+" "+string(a.Schema)))
	areNames := !slices.ContainsFunc(names.children, func(item *node) bool { return item.kind != text })
	return areNames && a.document().counts.hasMost(phrase) && !asked.hasMost(phrase)
}

// asMembers reads a list where an object belongs: as that object in brackets, or as one of its lists.
func asMembers(old, now *node) []*node {
	wanted := membersByKey(now.children)
	var members []*node
	for _, item := range old.children {
		if sharesKey(item, wanted) {
			members = append(members, item.children...)
		}
	}
	if members == nil {
		return []*node{{kind: object, children: []*node{old}, size: old.size}}
	}
	return members
}

func sharesKey(n *node, members map[string]*node) bool {
	return n.kind == object && slices.ContainsFunc(n.children, func(m *node) bool { return members[m.key] != nil })
}

// membersByKey keeps the largest of the members that have the same key.
func membersByKey(members []*node) map[string]*node {
	byKey := make(map[string]*node, len(members))
	for _, member := range members {
		if other := byKey[member.key]; other == nil || member.size > other.size {
			byKey[member.key] = member
		}
	}
	return byKey
}

// listsIn returns the lists among the members, and in their objects at any depth.
func listsIn(members []*node) []*node {
	var lists []*node
	for _, member := range members {
		switch member.kind {
		case list:
			lists = append(lists, member)
		case object:
			lists = append(lists, listsIn(member.children)...)
		}
	}
	return lists
}

// A wordIndex finds, among some nodes, the one most like another. It has the words that only one of them has.
type wordIndex map[string]*node

func newWordIndex(nodes []*node) wordIndex {
	index := wordIndex{}
	for _, n := range nodes {
		for word := range n.allWords() {
			if owner, seen := index[word]; !seen {
				index[word] = n
			} else if owner != nil && owner.hash != n.hash {
				index[word] = nil
			}
		}
	}
	return index
}

// likest returns the node that shares the most text with n, and how much; nil if none shares any.
func (index wordIndex) likest(n *node) (best *node, score int) {
	scores := map[*node]int{}
	for word := range n.allWords() {
		owner := index[word]
		if owner == nil {
			continue
		}
		scores[owner] += len(word)
		if scores[owner] > score {
			best = owner
			score = scores[owner]
		}
	}
	return best, score
}
