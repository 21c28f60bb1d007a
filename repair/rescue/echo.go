package rescue

import (
	"errors"
	"slices"
)

var errEcho = errors.New("the reply repeats the schema; give the values that it describes")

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
	isKeyword := slices.Contains([]string{"$schema", "required", "additionalProperties"}, member.key)
	return o.hasKeyword(member) || isKeyword && !o.declares(member.key)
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
