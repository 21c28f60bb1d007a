package loss

import (
	"cmp"
	"slices"
)

// A pairing finds the counterparts of the items of one list: first equal items, then like ones, then those
// that are left, in order.
type pairing struct {
	*alignment
	now *node

	// taken has the items of now that are a counterpart already, or may not be one.
	taken  map[*node]bool
	padded bool
}

func (a *alignment) compareLists(items []*node, now *node) {
	p := pairing{alignment: a, now: now, taken: make(map[*node]bool, len(now.children))}
	left := p.pairEqual(items)
	if len(left) == 0 {
		return
	}
	p.takePadding()
	copies := countCopies(items)
	left = p.pairLike(left)
	// A repeat must not take the place of an item that has only this chance.
	slices.SortStableFunc(left, func(a, b *node) int { return cmp.Compare(copies[a.hash], copies[b.hash]) })
	left = p.pairInOrder(left)

	unseen := countCopies(left)
	for _, item := range left {
		isCopy := unseen[item.hash] < copies[item.hash]
		unseen[item.hash]--
		switch {
		case !isCopy:
			a.gaps = append(a.gaps, gap{kind: missingItem, old: item, at: now, padded: p.padded})
		case p.isCounted(item, copies[item.hash]):
			a.gaps = append(a.gaps, gap{kind: missingCopy, old: item, at: now, padded: p.padded})
		}
	}
}

func countCopies(items []*node) map[uint64]int {
	copies := make(map[uint64]int, len(items))
	for _, item := range items {
		copies[item.hash]++
	}
	return copies
}

// isCounted reports whether each copy of an item stands for something of its own, as two equal charges do.
// A name or a tag says no more the second time, and neither does a reply that runs away.
func (p *pairing) isCounted(item *node, copies int) bool {
	return item.has((*node).isNumeral) && p.document().times(item) >= copies
}

func (p *pairing) pair(old, now *node) {
	p.taken[now] = true
	p.compare(old, now)
}

func (p *pairing) pairEqual(items []*node) (left []*node) {
	equal := make(map[uint64][]*node, len(p.now.children))
	for _, item := range p.now.children {
		equal[item.hash] = append(equal[item.hash], item)
	}
	for _, item := range items {
		if item.isEmpty() {
			continue
		}
		queue := equal[item.hash]
		if len(queue) == 0 {
			left = append(left, item)
			continue
		}
		equal[item.hash] = queue[1:]
		p.pair(item, queue[0])
	}
	return left
}

// takePadding rules out empty items, and the copies of an item beyond those that the document has.
func (p *pairing) takePadding() {
	seen := make(map[uint64]int, len(p.now.children))
	for _, item := range p.now.children {
		seen[item.hash]++
		if p.taken[item] {
			continue
		}
		if item.isEmpty() || p.isSurplus(item, seen[item.hash]) {
			p.taken[item] = true
			p.padded = true
		}
	}
}

// isSurplus reports whether the nth copy of an item is one too many. Scores and answers may well repeat.
func (p *pairing) isSurplus(item *node, nth int) bool {
	if nth == 1 || item.kind == boolean {
		return false
	}
	times := p.document().times(item)
	isScore := item.kind == number && times == 0
	return nth > times && !isScore
}

// pairLike pairs items that share words which no other item of the repair has, the likest first.
func (p *pairing) pairLike(items []*node) []*node {
	type match struct {
		old, now *node
		score    int
	}
	index := newWordIndex(p.now.children)
	var matches []match
	for _, item := range items {
		if likest, score := index.likest(item); likest != nil {
			matches = append(matches, match{item, likest, score})
		}
	}
	slices.SortStableFunc(matches, func(a, b match) int { return cmp.Compare(b.score, a.score) })
	paired := make(map[*node]bool, len(matches))
	for _, m := range matches {
		if !p.taken[m.now] {
			paired[m.old] = true
			p.pair(m.old, m.now)
		}
	}
	return slices.DeleteFunc(items, func(item *node) bool { return paired[item] })
}

// pairInOrder takes each new item for a correction of the next old one, unless that is a record of the document
// which it has nothing in common with.
func (p *pairing) pairInOrder(items []*node) (left []*node) {
	for _, now := range p.now.children {
		if p.taken[now] {
			continue
		}
		held := countWords(now)
		for len(items) > 0 && !p.taken[now] {
			old := items[0]
			items = items[1:]
			areScalars := old.isScalar() && now.isScalar()
			if areScalars || held.overlaps(old) || !old.has(p.document().has) {
				p.pair(old, now)
			} else {
				left = append(left, old)
			}
		}
	}
	return append(left, items...)
}
