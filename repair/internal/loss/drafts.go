package loss

import (
	"cmp"
	"slices"
)

// withoutDrafts removes the values that a reply has itself taken back: those that its last value revises, if the model
// has given that value's items again. Repeated has the [itemsHash] of each value that it has given since.
func withoutDrafts(values []*node, repeated map[uint64]bool) []*node {
	if len(values) < 2 {
		return values
	}
	last := values[len(values)-1]
	if last.cut || !repeated[itemsHash(last)] {
		return values
	}
	kept := itemsIn(last)
	return slices.DeleteFunc(values, func(old *node) bool { return old != last && isDraft(old, last, kept) })
}

// isDraft reports whether old has the form of last and all its items. A value with other items may be a continuation.
func isDraft(old, last *node, items []*node) bool {
	if old.kind != last.kind || old.kind == object && keysHash(old) != keysHash(last) {
		return false
	}
	had := countCopies(itemsIn(old))
	return !slices.ContainsFunc(items, func(item *node) bool { return had[item.hash] == 0 })
}

// itemsHash is the same for values with the same lists, so that a repair may mend a field beside them.
// A value with no items is compared whole.
func itemsHash(n *node) uint64 {
	var sum uint64
	for _, item := range itemsIn(n) {
		sum += item.hash
	}
	return cmp.Or(sum, n.hash)
}

func itemsIn(n *node) []*node {
	var items []*node
	for _, l := range listsIn([]*node{n}) {
		items = append(items, l.children...)
	}
	return items
}
