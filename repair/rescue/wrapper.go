package rescue

import (
	"errors"
	"slices"
	"strings"

	"github.com/emend/emend/internal/jsonvalue"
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
		if inner != nil && inner.kind != kindObject {
			return nil, ""
		}
	case n.kind != kindObject || n.first == nil || !o.isRecord():
	case n.only() == nil || n.first.key == "properties":
		inner, fix = o.schemaBody(n), FixProperties
	case o.isWrapperKey(n.first):
		inner, fix = n.first, FixWrapper
	}
	if inner == nil || !o.resembles(inner) {
		return nil, ""
	}
	return inner, fix
}

// isWrapperKey judges an object's only member. Any foreign name can wrap an
// object or an array, but around a scalar the name is most of the message.
func (o options) isWrapperKey(member *node) bool {
	if _, declared := o.property(member.key); declared || isNoAnswerKey(member.key) {
		return false
	}
	return member.kind&kindContainer != 0 || o.kinds()&kindContainer != 0 && member.kind == kindString ||
		o.kinds()&kindContainer == 0 && slices.Contains([]string{"value", "result", "answer", "output"}, fold(member.key))
}

func isNoAnswerKey(key string) bool {
	return containsAny(fold(key), "error", "warning", "refusal", "notapplicable", "example", "template", "draft", "missing") ||
		fold(key) == "input" || fold(key) == "required"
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
		if member != body && member.key != "$schema" && !o.hasKeyword(member) {
			return nil
		}
	}
	return body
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
	if keywords, _ := g.schema.(map[string]any); len(keywords) == value.len() && keywords[value.first.key] != nil && value.equals(keywords) {
		return true
	}
	return g.root.isDescribedBy(value)
}

func (o options) isDescribedBy(object *node) bool {
	body := object.member("properties")
	return body != nil && !o.declares("properties") && o.describes(body)
}

// checkRecord refuses an object that optional keys would let through although
// it is not the answer: the schema, an error, or a wrapper that has other members.
func (o options) checkRecord(object *node) error {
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
		if isNoAnswerKey(member.key) || o.holdsRecord(member) {
			return errForeign
		}
	}
	return nil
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

func (o options) holdsRecord(n *node) bool {
	for child := range n.children() {
		if o.holdsRecord(child) {
			return true
		}
	}
	return n.kind == kindObject && o.knows(n)
}

// resembles says whether a value is an attempt at what is wanted, valid or not.
func (o options) resembles(n *node) bool {
	wanted := o.kinds()
	switch {
	case n.kind == kindObject && wanted&kindObject != 0:
		return n.first == nil || !o.isRecord() || o.holdsRecord(n) || n.only() != nil && n.first.kind == kindString && o.resembles(n.first)
	case n.kind == kindObject:
		inner, _ := o.unwrap(n)
		return inner != nil || wanted&kindArray != 0 && o.item(0).kinds()&kindObject != 0 && o.item(0).resembles(n)
	case n.kind == kindArray && wanted&kindArray != 0:
		// Numbers where there should be none are citations.
		return n.first == nil || n.first.kind&kindNumber == 0 || o.ofKind(kindArray).item(0).kinds()&kindNumber != 0
	case n.kind == kindArray:
		return n.first != nil && n.first.kind&kindContainer != 0 && o.resembles(n.first)
	case n.kind == kindString && wanted&kindContainer != 0:
		inner, _ := decode(strings.TrimSpace(n.text), 0)
		return inner != nil && o.resembles(inner)
	}
	return wanted&kindContainer == 0
}

// Suspects says whether a reply that is valid as it stands should go through
// [JSON] all the same, because it may not mean what it says. It is quick.
func (g *Guide) Suspects(reply string, data any) bool {
	return escapesIn(reply)&(escapeLaTeX|escapeShort|escapeForeign) != 0 ||
		g.root.suspects(data) || kindOf(data) == kindObject && jsonvalue.Equal(data, g.schema)
}

func (o options) suspects(data any) bool {
	switch k := kindOf(data); k {
	case kindFloat:
		return slices.ContainsFunc(o, func(s *shape) bool { return s.kinds&kindNumber == kindInteger })
	case kindArray:
		o = o.ofKind(k)
		for i, item := range data.([]any) {
			if o.item(i).suspects(item) {
				return true
			}
		}
	case kindObject:
		return o.ofKind(k).suspectsObject(data.(map[string]any))
	}
	return false
}

func (o options) suspectsObject(object map[string]any) bool {
	known := false
	for key, value := range object {
		name, declared := o.property(key)
		if declared && name != key || !declared && key == "properties" || o.member(key).suspects(value) {
			return true
		}
		known = known || declared
	}
	return !known && len(object) > 0 && o.isRecord()
}
