package rescue

import (
	"errors"
	"slices"
	"strings"
)

var (
	errEcho    = errors.New("the reply repeats the schema; give the values that it describes")
	errForeign = errors.New("the object has none of the schema's keys; put the values directly under those keys")
)

// unwrap returns the value that n merely wraps, and the fix that this is; or nil.
func (o options) unwrap(n *node) (inner *node, fix string) {
	switch {
	case n.kind == kindArray && o.kinds()&kindArray == 0:
		inner, fix = n.only(), FixOneElement
		if inner != nil && inner.kind != kindObject && (inner.kind != kindString || o.kinds()&kindObject == 0) {
			return nil, ""
		}
	case n.kind != kindObject || n.first == nil || !o.isRecord():
	case n.only() == nil || n.first.key == "properties":
		inner, fix = o.schemaBody(n), FixProperties
	case o.isWrapperKey(n.first):
		inner, fix = n.first, FixWrapper
	}
	switch {
	case inner == nil || !o.resembles(inner):
		return nil, ""
	case n.kind&o.kinds() != 0 && inner.kind != kindString && !o.holdsRecord(inner): // n may be the value itself
		return nil, ""
	}
	return inner, fix
}

// isWrapperKey judges an object's only member. Any foreign name can wrap an
// object or an array, but around a scalar the name is most of the message.
func (o options) isWrapperKey(member *node) bool {
	if name, declared := o.property(member.key); declared { // as in {"Tags": {"tags": []}}
		return o.ofKind(kindObject).member(name).kinds()&kindObject == 0 && member.member(name) != nil
	}
	if isNoAnswerKey(member.key) {
		return false
	}
	return member.kind&kindContainer != 0 || o.kinds()&kindContainer != 0 && member.kind == kindString ||
		o.kinds()&kindContainer == 0 && slices.Contains([]string{"value", "result", "answer", "output"}, fold(member.key))
}

func isNoAnswerKey(key string) bool {
	key = strings.ToLower(key)
	return containsAny(key, "error", "warning", "refusal", "applicable", "example", "template", "draft", "missing", "exclude", "invalid") ||
		key == "input" || key == "required" || key == "not"
}

// schemaBody returns the values that sit where the schema has its properties
// or its items, provided that all beside them only repeats the schema.
func (o options) schemaBody(n *node) *node {
	body := n.member("properties")
	if o.kinds()&kindObject == 0 {
		body = n.member("items")
	}
	if body == nil || o.declares(body.key) || o.describes(body) {
		return nil
	}
	for member := range n.children() {
		if member != body && (member.key == body.key || !o.isSchemaTalk(member)) {
			return nil
		}
	}
	return body
}

// isSchemaTalk says whether a member holds no data. A title or a description
// may, unless it is the schema's own.
func (o options) isSchemaTalk(member *node) bool {
	return o.hasKeyword(member) ||
		slices.Contains([]string{"$schema", "required", "additionalProperties"}, member.key) && !o.declares(member.key)
}

// hasKeyword says whether a member is a copy of one in the schema.
func (o options) hasKeyword(member *node) bool {
	for _, s := range o {
		for _, keywords := range s.sources {
			if value, ok := keywords[member.key]; ok && member.kind == kindOf(value) && member.equals(value) {
				return true
			}
		}
	}
	return false
}

// describes says whether an object holds a declared property's schema in place of its value.
func (o options) describes(object *node) bool {
	for member := range object.children() {
		if member.kind != kindObject || !o.declares(member.key) {
			continue
		}
		declared := o.ofKind(kindObject).member(member.key)
		for keyword := range member.children() {
			if !declared.declares(keyword.key) && declared.hasKeyword(keyword) {
				return true
			}
		}
	}
	return false
}

// isEcho says whether a value is the schema, in whole or for the most part.
func (g *Guide) isEcho(value *node) bool {
	if value.kind != kindObject || value.first == nil {
		return false
	}
	for member := range value.children() {
		if !g.root.hasKeyword(member) {
			return g.root.isDescribedBy(value)
		}
	}
	// A lone title that is also the schema's may be chance.
	return value.only() == nil || !g.root.declares(value.first.key)
}

func (o options) isDescribedBy(object *node) bool {
	body := object.member("properties")
	return body != nil && !o.declares("properties") && o.describes(body)
}

// checkRecord refuses an object that optional keys would let through although
// it is not the answer: the schema, an error, a refusal, or a wrapper that has other members.
func (o options) checkRecord(object *node, isRoot bool) error {
	if o.kinds()&kindObject == 0 || !o.isRecord() {
		return nil
	}
	if o.isDescribedBy(object) {
		return errEcho
	}
	if body := object.member("properties"); body != nil && !o.declares("properties") && o.knows(body) {
		return errForeign
	}
	if o.knows(object) {
		return nil
	}
	for member := range object.children() {
		if isRoot && (isNoAnswerKey(member.key) || member.key == "properties" || refuses(member.text)) || o.holdsRecord(member) {
			return errForeign
		}
	}
	return nil
}
