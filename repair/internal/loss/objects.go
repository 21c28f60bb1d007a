package loss

import (
	"slices"
	"strings"
)

// compareObjects pairs members by key. Those that are left may have been renamed, wrapped or unwrapped.
func (a *alignment) compareObjects(members []*node, now *node) {
	before := membersByKey(members)
	after := membersByKey(now.children)
	var gone, added []*node
	for _, member := range members {
		switch {
		case before[member.key] != member:
		case arePaired(member, after[member.key]):
			a.compare(member, after[member.key])
		default:
			gone = append(gone, member)
		}
	}
	if len(gone) == 0 {
		return
	}
	for _, member := range now.children {
		if !arePaired(before[member.key], member) {
			added = append(added, member)
		}
	}
	r := newReshaping(now, after, added)
	for _, member := range gone {
		a.follow(member, r)
	}
}

// arePaired reports whether two members with the same key are counterparts. An object that has become a scalar
// is rather a wrapper that was named after one of its keys.
func arePaired(old, now *node) bool {
	if old == nil || now == nil || old.isEmpty() {
		return false
	}
	return old.kind != object || !now.isScalar() || now.isEmpty()
}

// follow looks for a member that is gone among those that were added.
func (a *alignment) follow(old *node, r *reshaping) {
	if old.kind == text && strings.ContainsAny(old.text, "{[") && r.byKey[foldKey(old.key)] == nil {
		a.followAll(scan(old.text), r)
	}
	if old.isEmpty() {
		return
	}
	if counterpart := r.counterpart(old); counterpart != nil && !r.taken[counterpart] {
		r.taken[counterpart] = true
		a.compare(old, counterpart)
		return
	}
	keyIsGone := old.key != "" && r.members[old.key] == nil
	if keyIsGone {
		a.gaps = append(a.gaps, gap{kind: missingKey, old: old, at: r.object, reshaped: len(r.byKey) > 0})
	}
	// An object under a key that the schema does not name may be a wrapper.
	isNamed := keyIsGone && a.schemaWords().keys[old.key]
	if old.kind == object && !isNamed {
		a.followAll(old.children, r)
	}
}

func (a *alignment) followAll(members []*node, r *reshaping) {
	for _, member := range members {
		a.follow(member, r)
	}
}

// A reshaping is an object of the repair, with an index of the members that it has gained, at any depth of objects.
type reshaping struct {
	object  *node
	members map[string]*node

	byKey     map[string]*node
	lists     wordIndex
	emptyList *node
	taken     map[*node]bool
}

func newReshaping(now *node, members map[string]*node, added []*node) *reshaping {
	r := &reshaping{object: now, members: members, byKey: map[string]*node{}, taken: map[*node]bool{}}
	for queue := slices.Clone(added); len(queue) > 0; queue = queue[1:] {
		member := queue[0]
		if key := foldKey(member.key); r.byKey[key] == nil {
			r.byKey[key] = member
		}
		if member.kind == object {
			queue = append(queue, member.children...)
		}
	}
	lists := listsIn(added)
	r.lists = newWordIndex(lists)
	if i := slices.IndexFunc(lists, (*node).isEmpty); i >= 0 {
		r.emptyList = lists[i]
	}
	return r
}

var keyMarks = strings.NewReplacer("_", "", "-", "", " ", "")

func foldKey(key string) string { return strings.ToLower(keyMarks.Replace(key)) }

// counterpart returns the added member that has old's key, or else its content; nil if there is none.
func (r *reshaping) counterpart(old *node) *node {
	if same := r.byKey[foldKey(old.key)]; arePaired(old, same) {
		return same
	}
	switch old.kind {
	case list:
		if likest, _ := r.lists.likest(old); likest != nil {
			return likest
		}
		return r.emptyList
	case object:
		return r.renamed(old)
	}
	return nil
}

// renamed returns the added object that has old's keys. It is nil for a wrapper, whose keys have moved up.
func (r *reshaping) renamed(old *node) *node {
	var renamed *node
	for _, member := range old.children {
		moved := r.byKey[foldKey(member.key)]
		if moved == nil {
			continue
		}
		if moved.parent == r.object {
			return nil
		}
		renamed = moved.parent
	}
	return renamed
}
