package rescue

import (
	"cmp"
	"errors"
	"strings"
)

var errForeign = errors.New("the object has none of the schema's keys; put the values directly under those keys")

// unwrap returns the value that n merely wraps, and the fix that this is; or nil.
func (o options) unwrap(n *node) (inner *node, fix string) {
	inner, fix = o.wrapped(n)
	couldBeTheValue := n.kind&o.kinds() != 0
	if inner == nil || couldBeTheValue && !o.holdsRecord(inner) {
		return nil, ""
	}
	return inner, fix
}

// wrapped returns what is inside n if n has the form of a wrapper.
func (o options) wrapped(n *node) (inner *node, fix string) {
	switch {
	case n.kind == kindArray && o.kinds()&kindArray == 0:
		item := n.only()
		if item != nil && (item.kind == kindObject || item.kind == kindString && o.kinds()&kindObject != 0) {
			return item, FixOneElement
		}
	case n.kind != kindObject || n.first == nil || !o.isRecord():
	case toolArguments(n) != nil && !o.knows(n):
		return toolArguments(n), FixWrapper
	case n.only() == nil || n.first.key == "properties":
		return o.schemaBody(n), FixProperties
	case o.isWrapperKey(n.first):
		return n.first, FixWrapper
	}
	return nil, ""
}

// toolArguments returns the arguments of an object that is only a tool call written as text; or nil.
func toolArguments(object *node) *node {
	arguments := cmp.Or(object.member("arguments"), object.member("parameters"))
	for member := range object.children() {
		if member != arguments && member.key != "name" && member.text != "function" {
			return nil
		}
	}
	if object.member("name") == nil {
		return nil
	}
	return arguments
}

// isWrapperKey says whether the key of an object's only member adds nothing to
// its value. In {"free_from": ["nuts"]} the key is most of the message.
func (o options) isWrapperKey(member *node) bool {
	if name, declared := o.property(member.key); declared { // as in {"Tags": {"tags": []}}
		return o.ofKind(kindObject).member(name).kinds()&kindObject == 0 && member.member(name) != nil
	}
	return isAnswerName(member.key) || o.hasTitle(member.key) || o.ofKind(kindArray).item(0).hasTitle(member.key)
}

// hasTitle says whether key is the title of the schema, or its plural.
func (o options) hasTitle(key string) bool {
	for _, s := range o {
		for _, keywords := range s.sources {
			title, _ := keywords["title"].(string)
			if title != "" && strings.TrimSuffix(fold(key), "s") == strings.TrimSuffix(fold(title), "s") {
				return true
			}
		}
	}
	return false
}

// knows says whether an object has any of the declared keys.
func (o options) knows(object *node) bool {
	for member := range object.children() {
		if _, ok := o.property(member.key); ok {
			return true
		}
	}
	return false
}

// holdsRecord says whether there is an object with declared keys anywhere in n, or encoded in it.
func (o options) holdsRecord(n *node) bool {
	if n.kind == kindString {
		inner, _ := decode(strings.TrimSpace(n.text), 0)
		return inner != nil && o.knows(inner)
	}
	for child := range n.children() {
		if o.holdsRecord(child) {
			return true
		}
	}
	return n.kind == kindObject && o.knows(n)
}

// checkRecord refuses an object that optional keys would let through although it
// is not the answer: the schema, an error, a refusal, or a wrapper that has a meaning.
func (o options) checkRecord(object *node, isRoot bool) error {
	if o.kinds()&kindObject == 0 || !o.isRecord() {
		return nil
	}
	if o.isDescribedBy(object) {
		return errEcho
	}
	for _, body := range []*node{object.member("properties"), toolArguments(object)} {
		if body != nil && !o.declares(body.key) && o.holdsRecord(body) {
			return errForeign
		}
	}
	if object.first == nil || o.knows(object) {
		return nil
	}
	isTyped := o.kinds() != kindAny
	if isRoot && isTyped || o.holdsRecord(object) {
		return errForeign
	}
	// A schema without a type says little, so only what reads as a message is refused.
	for member := range object.children() {
		isMessage := member.key == "error" || member.key == "properties" || strings.Contains(member.text, " ")
		if isRoot && isMessage {
			return errForeign
		}
	}
	return nil
}
