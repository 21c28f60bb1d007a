package rescue

import "strings"

// knows says whether an object has any of the declared keys.
func (o options) knows(object *node) bool {
	for member := range object.children() {
		if _, ok := o.property(member.key); ok {
			return true
		}
	}
	return false
}

// holdsRecord says whether there is an object with declared keys anywhere in n.
func (o options) holdsRecord(n *node) bool {
	if n.kind == kindObject && o.knows(n) {
		return true
	}
	for child := range n.children() {
		if o.holdsRecord(child) {
			return true
		}
	}
	return false
}

// admits says whether a value has an allowed type, or may get one by mending.
func (o options) admits(n *node) bool {
	return n.kind&o.kinds() != 0 || o.resembles(n)
}

// resembles says whether a value is an attempt at what is wanted, valid or not.
func (o options) resembles(n *node) bool {
	wanted := o.kinds()
	switch {
	case n.kind == kindObject && wanted&kindObject != 0:
		return n.first == nil || !o.isRecord() || o.holdsRecord(n) || n.only() != nil && n.first.kind == kindString && o.resembles(n.first)
	case n.kind == kindObject:
		inner, _ := o.unwrap(n)
		item := o.ofKind(kindArray).item(0)
		return inner != nil || wanted&kindArray != 0 && item.kinds()&kindObject != 0 && (!item.isRecord() || item.knows(n))
	case n.kind == kindArray && wanted&kindArray != 0:
		return n.first == nil || o.ofKind(kindArray).item(0).resemblesItem(n.first)
	case n.kind == kindArray:
		return n.first != nil && n.first.kind&(kindContainer|kindString) != 0 && o.resembles(n.first)
	case n.kind == kindString && wanted&kindContainer != 0:
		inner, _ := decode(strings.TrimSpace(n.text), 0)
		return inner != nil && o.resembles(inner)
	}
	return wanted&kindContainer == 0
}

func (o options) resemblesItem(item *node) bool {
	if item.kind&kindNumber != 0 {
		return o.kinds()&kindNumber != 0 // or else it is a citation
	}
	return item.kind != kindString || o.admits(item)
}
